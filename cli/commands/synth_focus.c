/* subpix synth focus */
#include <math.h>

#include "commands/synth.h"

enum { FRAMES, TRUTH, STACK, HEIGHTS };
enum { FRAME_COUNT = 16, PLANES = 11 };

/* The microscope: px between the copies at best focus, and for each micrometre from there. */
static const double SHARP_DISTANCE = 40, DISTANCE_PER_MICROMETRE = 2.5;

static double frame_defocus(int frame) {
    return 9 * sin(0.7 * frame);
}

static double plane_height(int plane) {
    return 2 * plane - (PLANES - 1);
}

static double distance_at(double defocus) {
    return SHARP_DISTANCE + DISTANCE_PER_MICROMETRE * defocus;
}

static spx_status paint(const void *params, double defocus, const spx_image *frame) {
    return spx_synth_focus(params, &(double){distance_at(defocus)}, 1, frame->type,
                           (void *)frame->data);
}

static spx_status paint_frame(const void *params, int number, const spx_image *frame) {
    return paint(params, frame_defocus(number), frame);
}

static spx_status paint_plane(const void *params, int number, const spx_image *frame) {
    return paint(params, plane_height(number), frame);
}

static void print_truth(const void *unused, FILE *stream) {
    (void)unused;
    fputs("frame,distance,defocus\n", stream);
    for (int frame = 0; frame < FRAME_COUNT; frame++)
        fprintf(stream, "%d,%.6f,%.6f\n", frame, distance_at(frame_defocus(frame)),
                frame_defocus(frame));
}

static void print_heights(const void *unused, FILE *stream) {
    (void)unused;
    fputs("z\n", stream);
    for (int plane = 0; plane < PLANES; plane++)
        fprintf(stream, "%g\n", plane_height(plane));
}

static spx_status write_sample(const void *context, sample_path *paths) {
    const spx_synth_focus_params *params = context;
    const spx_image blank = {NULL, params->width, params->height, 0, SPX_U8};
    TRY(write_frames(paths[FRAMES], blank, FRAME_COUNT, paint_frame, params));
    TRY(write_text(paths[TRUTH], print_truth, NULL));
    TRY(write_frames(paths[STACK], blank, PLANES, paint_plane, params));
    return write_text(paths[HEIGHTS], print_heights, NULL);
}

int synth_focus(int count, char **words) {
    spx_synth_focus_params params = spx_synth_focus_defaults();
    const sample_kind kind = {
        .usage = "Usage: subpix synth focus -o FOLDER [OPTION]...\n\n"
                 "Writes frames.tif with its truth.csv, and for a calibration, stack.tif with its\n"
                 "heights.csv. Defocus is in micrometres.",
        .settings = {spx_synth_focus_options(), &params},
        .names = {"frames.tif", "truth.csv", "stack.tif", "heights.csv"},
        .write = write_sample,
    };
    return make_sample(&kind, count, words);
}
