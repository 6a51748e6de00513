/* subpix synth stereo */
#include "commands/synth.h"

enum { PLATES, RECORDINGS = 2, TRUTH = 4 };
enum { PLANES = 3, PLANE_STEP = 2, TRUTH_STEP = 2 }; /* the steps are in mm */

typedef struct one_camera {
    const spx_synth_stereo_params *params;
    int number;
} one_camera;

static spx_status paint_plate(const void *context, int plane, const spx_image *frame) {
    const one_camera *camera = context;
    return spx_synth_plate(camera->params, camera->number, PLANE_STEP * (plane - 1), frame->type,
                           (void *)frame->data);
}

static spx_status paint_sheet(const void *context, int number, const spx_image *frame) {
    const one_camera *camera = context;
    return spx_synth_stereo(camera->params, camera->number, number, frame->type,
                            (void *)frame->data);
}

static void print_truth(const void *context, FILE *stream) {
    const spx_synth_stereo_params *params = context;
    const spx_camera_model camera = spx_synth_stereo_camera(params, 0);
    const int across = (int)camera.x_range[1] / TRUTH_STEP,
              down = (int)camera.y_range[1] / TRUTH_STEP;
    fputs("x,y,u,v,w\n", stream);
    for (int y = -down * TRUTH_STEP; y <= down * TRUTH_STEP; y += TRUTH_STEP) {
        for (int x = -across * TRUTH_STEP; x <= across * TRUTH_STEP; x += TRUTH_STEP) {
            double motion[3];
            spx_synth_stereo_truth(params, x, y, motion);
            fprintf(stream, "%d,%d,%.6f,%.6f,%.6f\n", x, y, motion[0], motion[1], motion[2]);
        }
    }
}

static spx_status write_cameras(const void *context, sample_path *paths) {
    const spx_synth_stereo_params *params = context;
    const spx_image blank = {NULL, params->width, params->height, 0, SPX_U8};
    spx_status status = SPX_OK;
    for (one_camera camera = {params, 0}; camera.number < 2 && status == SPX_OK; camera.number++) {
        status = write_frames(paths[PLATES + camera.number], blank, PLANES, paint_plate, &camera);
        if (status == SPX_OK)
            status =
                write_frames(paths[RECORDINGS + camera.number], blank, 2, paint_sheet, &camera);
    }
    return status == SPX_OK ? write_text(paths[TRUTH], print_truth, params) : status;
}

int synth_stereo(int count, char **words) {
    spx_synth_stereo_params params = spx_synth_stereo_defaults();
    const sample_kind kind = {
        .usage =
            "Usage: subpix synth stereo -o FOLDER [OPTION]...\n\n"
            "Writes left_plate.tif and right_plate.tif, with dots 5 mm apart at z = -2, 0 and 2,\n"
            "a pair in each of left.tif and right.tif, and their true motion in mm as truth.csv.",
        .settings = {spx_synth_stereo_options(), &params},
        .names = {"left_plate.tif", "right_plate.tif", "left.tif", "right.tif", "truth.csv"},
        .write = write_cameras,
    };
    return make_sample(&kind, count, words);
}
