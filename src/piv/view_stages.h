/* A camera's mapping as the kernels and the host's vector code know it, and the stages that use it.
 *
 * The mapping is held at nodes, on the corners of cells of the plane's pixels, and is linear
 * between them. That is within about 0.01 px of a real camera, and alike for both frames. */
#ifndef SUBPIX_PIV_VIEW_STAGES_H
#define SUBPIX_PIV_VIEW_STAGES_H

#include "device/stage_kinds.h"
#include "dsp/scalar.h"
#include "piv/field.h"

enum { VIEW_CELL = 8 };

/* A node of the map has the sensor's pixel that shows it, and the step on the plane that looks like
 * a step along z. A node of places has the pixel to sample in the first frame and in the second. */
enum { NODE_PIXEL = 0, NODE_SLOPE = 2, NODE_FLOATS = 4 };

typedef struct view_shape {
    int nodes[2];
    int plane[2], sensor[2]; /* px */
} view_shape;

typedef struct view_setup {
    pixel_layout mask;
    view_shape shape;
    piv_grid grid;
    int planes;         /* of a field */
    int from[2], to[2]; /* the pitch and the rows of the binned frames */
} view_setup;

/* Makes both frames on the plane from those of the sensor, which are floats. */
typedef struct sampling {
    pixel_layout from[2], to[2];
    view_shape shape;
    int taps;     /* along each axis: 2, 4 or 8 */
    float margin; /* px along the sensor's border that are left out, no fewer than the taps need */
} sampling;

/* The taps for a place start so many px before the pixel that it lies in. */
#define TAPS_BEFORE(taps) ((taps) / 2 - 1)

/* The weights for a place `f` px into its pixel; a macro, so that it serves vectors too. Two taps
 * are linear, and four are Keys's cubic. Eight are a sinc under a window, without the sine that all
 * of them share, so they must be divided by their sum. */
#define SAMPLING_WEIGHTS(weights, f, taps)                                                         \
    do {                                                                                           \
        (weights)[0] = 1 - (f);                                                                    \
        (weights)[1] = (f);                                                                        \
        if ((taps) == 4)                                                                           \
            CUBIC_WEIGHTS(weights, f, VIEW_SHARPNESS);                                             \
        if ((taps) == 8)                                                                           \
            SINC_WEIGHTS(weights, 1e-6F + (1 - 2e-6F) * (f));                                      \
    } while (0)
#define VIEW_SHARPNESS (-0.7F)
#define SINC_WEIGHTS(weights, f)                                                                   \
    do {                                                                                           \
        SPX_UNROLL                                                                                 \
        for (int k = 0; k < 8; k++) {                                                              \
            (weights)[k] = (f) + (float)(3 - k);                                                   \
            (weights)[8] = 1 - (weights)[k] * (weights)[k] * (1.0F / 16);                          \
            (weights)[k] = (weights)[8] * (weights)[8] * (k % 2 ? 1.0F : -1.0F) / (weights)[k];    \
        }                                                                                          \
        (weights)[8] = 1 / ((weights)[0] + (weights)[1] + (weights)[2] + (weights)[3] +            \
                            (weights)[4] + (weights)[5] + (weights)[6] + (weights)[7]);            \
        SPX_UNROLL                                                                                 \
        for (int k = 0; k < 8; k++)                                                                \
            (weights)[k] *= (weights)[8];                                                          \
    } while (0)
enum { WEIGHT_ROOM = 9 }; /* the last is scratch */

/* The map at one place. */
typedef struct map_point {
    float pixel[2], slope[2];
    float along[2][2]; /* the sensor's px for one of the plane's, along x and along y */
} map_point;

/* Beyond the nodes, the outermost cell is continued. */
SPX_INLINE map_point map_at(INPUT map, view_shape shape, float x, float y) {
    const float across = (x + 0.5F) / VIEW_CELL, down = (y + 0.5F) / VIEW_CELL;
    const int column = (int)clamp_float(across, 0, (float)(shape.nodes[0] - 2));
    const int row = (int)clamp_float(down, 0, (float)(shape.nodes[1] - 2));
    const float right = across - (float)column, lower = down - (float)row;
    const int above = NODE_FLOATS * (row * shape.nodes[0] + column);
    const int below = above + NODE_FLOATS * shape.nodes[0];
    map_point own;
    SPX_UNROLL
    for (int k = 0; k < NODE_FLOATS; k++) {
        const float top = map[above + NODE_FLOATS + k] - map[above + k];
        const float bottom = map[below + NODE_FLOATS + k] - map[below + k];
        const float rise = map[below + k] - map[above + k] + right * (bottom - top);
        const float value = map[above + k] + (right * top + lower * rise);
        if (k < NODE_SLOPE) {
            own.pixel[k % 2] = value;
            own.along[0][k % 2] = (top + lower * (bottom - top)) / VIEW_CELL;
            own.along[1][k % 2] = rise / VIEW_CELL;
        } else {
            own.slope[k % 2] = value;
        }
    }
    return own;
}

SPX_INLINE bool is_on_sensor(view_shape shape, float x, float y, float margin) {
    return x >= margin && y >= margin && x < (float)(shape.sensor[0] - 1) - margin &&
           y < (float)(shape.sensor[1] - 1) - margin;
}

/* Whether the camera sees enough of the window around a place that its vector stands there. The
 * middle half of each side must lie on the sensor. */
SPX_INLINE bool sees_window(view_shape shape, piv_grid grid, map_point middle) {
    const float wide = (float)grid.window[0] / 4, high = (float)grid.window[1] / 4;
    const float reach_x = wide * fabs(middle.along[0][0]) + high * fabs(middle.along[1][0]);
    const float reach_y = wide * fabs(middle.along[0][1]) + high * fabs(middle.along[1][1]);
    return is_on_sensor(shape, middle.pixel[0] - reach_x, middle.pixel[1] - reach_y, 0) &&
           is_on_sensor(shape, middle.pixel[0] + reach_x, middle.pixel[1] + reach_y, 0);
}

#define VIEW_STAGES(X)                                                                             \
    X(place_nodes, MAP, view_setup, 3, 0)                                                          \
    X(project_bins, MAP, view_setup, 3, 0)                                                         \
    X(project_mask, MAP, view_setup, 3, 0)                                                         \
    X(flag_unseen, MAP, view_setup, 2, 0)

enum { VIEW_STAGES(STAGE_NUMBER) };

#endif
