/* The part of correlate_simd.c that reads finished planes, and finds their highest peaks. */
#ifndef SUBPIX_PIV_CORRELATE_SCAN_SIMD_H
#define SUBPIX_PIV_CORRELATE_SCAN_SIMD_H

#include <stdlib.h>

#include "dsp/window_fft_simd.h"
#include "piv/stages.h"

/* The planes of a batch of windows, as restore_rows() leaves them. They are periodic. */
typedef struct plane_batch {
    const phasor *lines;
    int width, height;
} plane_batch;

/* Most lags lie within a period of 0, and need no division. */
VECTOR_INLINE int wrapped(int index, int period) {
    index += index < 0 ? period : 0;
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): no plane is empty */
    return (unsigned)index < (unsigned)period ? index : (index % period + period) % period;
}

/* Column x of the row is at [2 * x]. */
VECTOR_INLINE const vfloat *plane_row(plane_batch planes, int y) {
    const unsigned row = (unsigned)wrapped(y, planes.height);
    return (const vfloat *)(planes.lines + row / 2 * (unsigned)planes.width) + row % 2;
}

typedef struct plane_view {
    plane_batch planes;
    int lane;
    float unit;            /* that makes its values correlation coefficients */
    const float *overlaps; /* a table for each axis, if the windows are tapered */
    float losses[2];       /* or else the overlap that each pixel of lag loses */
} plane_view;

SPX_INLINE float height_at(plane_view view, int x, int y) {
    return view.unit * plane_row(view.planes, y)[2 * wrapped(x, view.planes.width)][view.lane];
}

SPX_INLINE float overlap_at(plane_view view, int axis, int lag) {
    return view.overlaps ? view.overlaps[axis * TABLE_LENGTH + abs(lag)]
                         : 1 - view.losses[axis] * (float)abs(lag);
}

#include "piv/peak.h"

/* The findings of peak.h, for each lane. */
typedef struct plane_findings {
    vfloat at[FINDINGS];
} plane_findings;

static void highest_of_three(const vfloat *row, int width, vfloat *highest) {
    vfloat left = row[2 * (width - 1)], middle = row[0];
    for (int x = 0; x < width - 1; x++) {
        const vfloat right = row[2 * (x + 1)];
        highest[x] = vmax(vmax(left, middle), right);
        left = middle;
        middle = right;
    }
    highest[width - 1] = vmax(vmax(left, middle), row[0]);
}

VECTOR_INLINE vint is_peak(vfloat above, vfloat left, vfloat middle, vfloat right, vfloat below) {
    return (middle > vmax(above, left)) & (middle >= vmax(below, right));
}

/* A key is a peak's height with its position in the low bits, or 0 where there is no peak. */
VECTOR_INLINE vint key_of(vint is_peak, vfloat height, int place_mask, vint place) {
    return is_peak & (((vint)height & ~place_mask) | place);
}

VECTOR_INLINE void rank_key(plane_findings *found, vint bits) {
    vfloat *keys = found->at + FOUND_KEYS, key = (vfloat)bits;
    keys[2] = vmax(keys[2], vmin(keys[1], key));
    keys[1] = vmax(keys[1], vmin(keys[0], key));
    keys[0] = vmax(keys[0], key);
}

/* A row of the planes, with the highest of three points above and below each of its own. */
typedef struct scanned_row {
    const vfloat *points, *above, *below;
    int y, width, place_mask;
    vfloat unit;
} scanned_row;

/* Two columns are ranked as one, since
 * neighbours cannot both be peaks. */
VECTOR_INLINE void scan_whole_row(scanned_row row, plane_findings *found) {
    vint place = (vint){0} + row.y * row.width;
    vfloat left = row.points[2 * (row.width - 1)], even = row.points[0];
    for (int x = 0; x < row.width; x += 2) {
        const vfloat odd = row.points[2 * (x + 1)],
                     right = row.points[x + 2 < row.width ? 2 * (x + 2) : 0];
        const vint at_even = is_peak(row.above[x], left, even, odd, row.below[x]);
        const vint at_odd = is_peak(row.above[x + 1], even, odd, right, row.below[x + 1]);
        rank_key(found, key_of(at_even, even, row.place_mask, place) |
                            key_of(at_odd, odd, row.place_mask, place + 1));
        found->at[FOUND_SQUARES] +=
            (row.unit * even) * (row.unit * even) + (row.unit * odd) * (row.unit * odd);
        place += 2;
        left = odd;
        even = right;
    }
}

VECTOR_INLINE void scan_limited_row(scanned_row row, const window_shape *shape,
                                    plane_findings *found) {
    const int down = abs(lag_at(row.y, shape->plane[1]));
    vfloat left = row.points[2 * (row.width - 1)], middle = row.points[0];
    for (int x = 0; x < row.width; x++) {
        const vfloat right = row.points[x + 1 < row.width ? 2 * (x + 1) : 0],
                     height = row.unit * middle;
        const vint peaks = is_peak(row.above[x], left, middle, right, row.below[x]);
        const int across = abs(lag_at(x, row.width));
        found->at[FOUND_SQUARES] += height * height;
        if (across <= shape->reach[0] && down <= shape->reach[1]) {
            rank_key(found,
                     key_of(peaks, middle, row.place_mask, (vint){0} + row.y * row.width + x));
            if (across == shape->reach[0] || down == shape->reach[1])
                found->at[FOUND_RIM] = vmax(found->at[FOUND_RIM], height);
        } else if (across <= shape->full_reach[0] && down <= shape->full_reach[1]) {
            found->at[FOUND_BEYOND] = vmax(found->at[FOUND_BEYOND], only_where(peaks, height));
            found->at[FOUND_SQUARES_BEYOND] += height * height;
        }
        left = middle;
        middle = right;
    }
}

static plane_findings scan_planes(plane_batch planes, const window_shape *shape, vfloat unit) {
    vfloat highest[3][LARGEST_FUSED_PLANE]; /* over three columns, for the rows around this one */
    plane_findings found = {0};
    const int width = planes.width, place_mask = place_bits(width * planes.height);
    highest_of_three(plane_row(planes, -1), width, highest[0]);
    highest_of_three(plane_row(planes, 0), width, highest[1]);
    for (int y = 0; y < planes.height; y++) {
        highest_of_three(plane_row(planes, y + 1), width, highest[(y + 2) % 3]);
        const scanned_row row = {
            plane_row(planes, y), highest[y % 3], highest[(y + 2) % 3], y, width, place_mask, unit};
        if (shape->is_limited)
            scan_limited_row(row, shape, &found);
        else
            scan_whole_row(row, &found);
    }
    return found;
}

#endif
