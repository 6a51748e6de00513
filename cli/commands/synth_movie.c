/* subpix synth movie */
#include <stdlib.h>
#include <string.h>

#include "commands/synth.h"

enum { MOVIE, GAIN, TRUTH, LOCAL_TRUTH };
enum { GRID = 5, FRAMES_AT_ONCE = 8 };

/* Making the scene costs more than a frame does, so several frames share that. */
typedef struct frame_supply {
    const spx_synth_movie_params *params;
    char *pixels;
} frame_supply;

static spx_status paint_frame(const void *context, int number, const spx_image *frame) {
    const frame_supply *supply = context;
    const size_t bytes = (size_t)frame->width * (size_t)frame->height * frame->type;
    const int left = supply->params->frames - number;
    if (number % FRAMES_AT_ONCE == 0)
        TRY(spx_synth_movie(supply->params, number, left < FRAMES_AT_ONCE ? left : FRAMES_AT_ONCE,
                            frame->type, supply->pixels));
    memcpy((void *)frame->data, supply->pixels + (size_t)(number % FRAMES_AT_ONCE) * bytes, bytes);
    return SPX_OK;
}

static spx_status paint_gain(const void *params, int number, const spx_image *frame) {
    (void)number;
    spx_synth_movie_gain(params, (float *)frame->data);
    return SPX_OK;
}

static void print_drift(const void *context, FILE *stream) {
    const spx_synth_movie_params *params = context;
    fputs("frame,dx,dy\n", stream);
    for (int frame = 0; frame < params->frames; frame++) {
        double dx, dy;
        spx_synth_movie_truth(params, frame, (params->width - 1) / 2.0, (params->height - 1) / 2.0,
                              &dx, &dy);
        fprintf(stream, "%d,%.6f,%.6f\n", frame, dx, dy);
    }
}

/* On the grid of `subpix align --patches 5,5 --local FILE`. */
static void print_local_motion(const void *context, FILE *stream) {
    const spx_synth_movie_params *params = context;
    fputs("frame,x,y,dx,dy\n", stream);
    for (int i = 0; i < params->frames * GRID * GRID; i++) {
        const int frame = i / (GRID * GRID), column = i % GRID, row = i / GRID % GRID;
        const double x = (column + 1.0) * params->width / (GRID + 1) - 0.5;
        const double y = (row + 1.0) * params->height / (GRID + 1) - 0.5;
        double dx, dy;
        spx_synth_movie_truth(params, frame, x, y, &dx, &dy);
        fprintf(stream, "%d,%.6f,%.6f,%.6f,%.6f\n", frame, x, y, dx, dy);
    }
}

static spx_status write_movie(const void *context, sample_path *paths) {
    const spx_synth_movie_params *params = context;
    spx_image blank = {NULL, params->width, params->height, 0, SPX_U16};
    const frame_supply supply = {
        params, calloc((size_t)blank.width * (size_t)blank.height, FRAMES_AT_ONCE * SPX_U16)};
    const spx_status status =
        supply.pixels ? write_frames(paths[MOVIE], blank, params->frames, paint_frame, &supply)
                      : out_of_memory();
    free(supply.pixels);
    TRY(status);
    blank.type = SPX_F32;
    TRY(write_frames(paths[GAIN], blank, 1, paint_gain, params));
    TRY(write_text(paths[TRUTH], print_drift, params));
    return write_text(paths[LOCAL_TRUTH], print_local_motion, params);
}

int synth_movie(int count, char **words) {
    spx_synth_movie_params params = spx_synth_movie_defaults();
    const sample_kind kind = {
        .usage = "Usage: subpix synth movie -o FOLDER [OPTION]...\n\n"
                 "Writes movie.tif and its gain.tif, the true drift of its centre as truth.csv,\n"
                 "and the true motion on a grid as local_truth.csv.",
        .settings = {spx_synth_movie_options(), &params},
        .names = {"movie.tif", "gain.tif", "truth.csv", "local_truth.csv"},
        .write = write_movie,
    };
    return make_sample(&kind, count, words);
}
