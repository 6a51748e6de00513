/* Two cameras that look at a plate of dots, and at a swirling jet that crosses a light sheet. */
#include <stdlib.h>

#include "base/image.h"
#include "base/option_table.h"
#include "plate/model.h"
#include "synth/particles.h"
#include "synth/random.h"

static const double PX_PER_MM = 10, SHEET_THICKNESS = 1.5, DOT_RADIUS = 0.6, DOT_LIGHT = 200;

#define OPTIONS_OF spx_synth_stereo_params

const spx_option *spx_synth_stereo_options(void) {
    static const spx_option options[] = {
        {WHOLE(width, "PX", 256, SPX_MAX_SIDE), .help = "of the images, at 10 px a mm"},
        {WHOLE(height, "PX", 256, SPX_MAX_SIDE), .help = "of the images"},
        {WHOLE(seed, "N", 0, INT32_MAX), .help = "of the random particles and noise"},
        {REAL(angle, "DEGREES", 5, 55), .help = "of each camera from square on"},
        {REAL(amplitude, "MM", -10, 10), .help = "the jet's displacement through the sheet"},
        {RANGED(sheet, SPX_OPTION_REALS, "A,B,C", -5, 5), .capacity = 3,
         .help = "it lies at z = A + B x + C y"},
        {0},
    };
    return options;
}

spx_synth_stereo_params spx_synth_stereo_defaults(void) {
    return (spx_synth_stereo_params){512, 512, .angle = 35, .amplitude = 0.3,
                                     .sheet = {0.8, 0.01, -0.005}};
}

/* A pinhole with some barrel distortion, four times the frame's longer side away. */
spx_camera_model spx_synth_stereo_camera(const spx_synth_stereo_params *params, int camera) {
    const double turn = (camera ? -1 : 1) * params->angle * M_PI / 180,
                 roll = camera ? -0.03 : 0.02;
    const double distance = 4 * MAX(params->width, params->height) / PX_PER_MM;
    const double middle[] = {(params->width - 1) / 2.0, (params->height - 1) / 2.0};
    const double half[] = {middle[0] / PX_PER_MM / cos(turn), middle[1] / PX_PER_MM};
    const double right[] = {cos(turn), 0, -sin(turn), 0}, down[] = {0, 1, 0, 0};
    const double depth[] = {sin(turn) / distance, 0, cos(turn) / distance, 1};
    spx_camera_model model = {{params->width, params->height},
                              .distortion_centre = {middle[0], middle[1]},
                              .radial = {-0.01},
                              .x_range = {-half[0], half[0]},
                              .y_range = {-half[1], half[1]},
                              .z_range = {-2, 2},
                              .unit = "mm"};
    for (int k = 0; k < 4; k++) {
        model.projection[k] =
            PX_PER_MM * (cos(roll) * right[k] - sin(roll) * down[k]) + middle[0] * depth[k];
        model.projection[4 + k] =
            PX_PER_MM * (sin(roll) * right[k] + cos(roll) * down[k]) + middle[1] * depth[k];
        model.projection[8 + k] = depth[k];
    }
    return model;
}

void spx_synth_stereo_truth(const spx_synth_stereo_params *params, double x, double y,
                            double motion[3]) {
    const double core = MIN(params->width, params->height) / PX_PER_MM / 4;
    const double through = params->amplitude * exp(-(x * x + y * y) / (core * core));
    motion[0] = -2 * through * y / core;
    motion[1] = 2 * through * x / core;
    motion[2] = through;
}

/* Half the sides of a box, in mm, that holds all that either camera sees. */
static double reach_of(const spx_camera_model *camera, int axis) {
    return 1.3 * (axis ? camera->y_range : camera->x_range)[1] + 10;
}

static void draw_dot(const spx_camera_model *camera, double x, double y, double z, float *image) {
    const local_view view = view_of_place(camera, (double[]){z, 0, 0}, x, y);
    const double radius = x == 0 && y == 0 ? 1.7 * DOT_RADIUS : DOT_RADIUS;
    const int reach = (int)(1.5 * radius * PX_PER_MM) + 3, *size = camera->frame_size;
    if (!(fabs(view.pixel[0]) + fabs(view.pixel[1]) < 4 * SPX_MAX_SIDE))
        return;
    const int left = (int)view.pixel[0] - reach, top = (int)view.pixel[1] - reach;
    for (int row = MAX(top, 0); row < MIN(top + 2 * reach + 2, size[1]); row++) {
        for (int column = MAX(left, 0); column < MIN(left + 2 * reach + 2, size[0]); column++) {
            double offset[2] = {column - view.pixel[0], row - view.pixel[1]};
            in_basis(view.along[0], view.along[1], offset, offset);
            const double outside = (hypot(offset[0], offset[1]) - radius) * PX_PER_MM;
            image[row * size[0] + column] += (float)(DOT_LIGHT * (1 - tanh(outside)) / 2);
        }
    }
}

static void draw_plate(const spx_camera_model *camera, double z, float *image) {
    const int across = (int)(reach_of(camera, 0) / SPX_SYNTH_SPACING);
    const int down = (int)(reach_of(camera, 1) / SPX_SYNTH_SPACING);
    for (int row = -down; row <= down; row++)
        for (int column = -across; column <= across; column++)
            draw_dot(camera, column * SPX_SYNTH_SPACING, row * SPX_SYNTH_SPACING, z, image);
}

/* Every frame of either camera uses the same random numbers, and so gets the same particles. */
static void draw_sheet(const spx_synth_stereo_params *params, const spx_synth_piv_params *look,
                       const spx_camera_model *camera, double time, float *image) {
    const double wide = reach_of(camera, 0), high = reach_of(camera, 1), *sheet = params->sheet;
    uint64_t state = (uint64_t)params->seed << 32;
    for (int64_t left = llround(4 * wide * high * look->density * PX_PER_MM * PX_PER_MM); left > 0;
         left--) {
        const double x = wide * (2 * random_uniform(&state) - 1),
                     y = high * (2 * random_uniform(&state) - 1);
        const double above = SHEET_THICKNESS * 0.6 * (2 * random_uniform(&state) - 1);
        double point[3] = {x, y, sheet[0] + sheet[1] * x + sheet[2] * y + above}, motion[3],
               pixel[2];
        spx_synth_stereo_truth(params, x, y, motion);
        for (int axis = 0; axis < 3; axis++)
            point[axis] += time * motion[axis];
        spx_camera_project(camera, point, pixel);
        if (fabs(pixel[0]) + fabs(pixel[1]) < 4 * SPX_MAX_SIDE)
            draw_particle(look, pixel[0], pixel[1],
                          2 * (above + time * motion[2]) / SHEET_THICKNESS, image);
    }
}

/* Shows the plate at `z`, or if that is NaN, the sheet's `frame`. */
static spx_status take_picture(const spx_synth_stereo_params *params, int camera, double z,
                               int frame, spx_pixel type, void *pixels) {
    REQUIRE(params && is_pixel_type(type) && pixels);
    TRY(spx_options_check(spx_synth_stereo_options(), params));
    TRY(check_image_size(params->width, params->height));
    const spx_camera_model model = spx_synth_stereo_camera(params, camera);
    spx_synth_piv_params look = spx_synth_piv_defaults();
    look.width = params->width;
    look.height = params->height;
    float *image = calloc((size_t)look.width * (size_t)look.height, sizeof *image);
    if (!image)
        return OUT_OF_MEMORY();
    if (isnan(z))
        draw_sheet(params, &look, &model, frame - 0.5, image);
    else
        draw_plate(&model, z, image);
    const uint64_t picture = isnan(z) ? 2 * (uint64_t)frame + 1 : 2 * (uint64_t)llround(1000 * z);
    const uint64_t state = ((uint64_t)params->seed << 32) + 4 * picture + (camera ? 2 : 1);
    expose_frame(&look, image, state, type, pixels);
    free(image);
    return SPX_OK;
}

spx_status spx_synth_plate(const spx_synth_stereo_params *params, int camera, double z,
                           spx_pixel type, void *pixels) {
    REQUIRE(isfinite(z));
    return take_picture(params, camera, z, 0, type, pixels);
}

spx_status spx_synth_stereo(const spx_synth_stereo_params *params, int camera, int frame,
                            spx_pixel type, void *pixels) {
    return take_picture(params, camera, NAN, frame, type, pixels);
}
