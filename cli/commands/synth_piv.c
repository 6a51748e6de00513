/* subpix synth piv */
#include <stdlib.h>
#include <string.h>

#include "commands/synth.h"

enum { TRUTH_STEP = 16 };
enum { FIRST, SECOND, TRUTH };

static spx_status copy_frame(const void *pixels, int number, const spx_image *frame) {
    (void)number;
    memcpy((void *)frame->data, pixels, (size_t)frame->width * (size_t)frame->height);
    return SPX_OK;
}

/* On the grid that `subpix piv` has by default. */
static void print_truth(const void *context, FILE *stream) {
    const spx_synth_piv_params *params = context;
    fputs("x,y,u,v\n", stream);
    for (int y = TRUTH_STEP; y + TRUTH_STEP <= params->height; y += TRUTH_STEP) {
        for (int x = TRUTH_STEP; x + TRUTH_STEP <= params->width; x += TRUTH_STEP) {
            double u, v;
            spx_synth_piv_truth(params, x - 0.5, y - 0.5, &u, &v);
            fprintf(stream, "%.1f,%.1f,%.6f,%.6f\n", x - 0.5, y - 0.5, u, v);
        }
    }
}

static spx_status write_pair(const void *context, sample_path *paths) {
    const spx_synth_piv_params *params = context;
    const spx_image blank = {NULL, params->width, params->height, 0, SPX_U8};
    const size_t bytes = (size_t)params->width * (size_t)params->height;
    char *pixels = calloc(2, bytes);
    if (!pixels)
        return out_of_memory();
    spx_status status = spx_synth_piv(params, SPX_U8, pixels, pixels + bytes);
    for (size_t i = FIRST; i <= SECOND && status == SPX_OK; i++)
        status = write_frames(paths[i], blank, 1, copy_frame, pixels + i * bytes);
    free(pixels);
    return status == SPX_OK ? write_text(paths[TRUTH], print_truth, params) : status;
}

int synth_piv(int count, char **words) {
    spx_synth_piv_params params = spx_synth_piv_defaults();
    const sample_kind kind = {
        .usage = "Usage: subpix synth piv -o FOLDER [OPTION]...\n\n"
                 "Writes frame_a.tif and frame_b.tif, and their true motion as truth.csv.",
        .settings = {spx_synth_piv_options(), &params},
        .names = {"frame_a.tif", "frame_b.tif", "truth.csv"},
        .write = write_pair,
    };
    return make_sample(&kind, count, words);
}
