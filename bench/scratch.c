#include "scratch.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *name_frame(const scratch *self, int index, char path[PATH_SIZE]) {
    snprintf(path, PATH_SIZE, "%s/%d.pgm", self->folder, index);
    return path;
}

static bool write_pgm(const char *path, const char *pixels, size_t side) {
    FILE *stream = fopen(path, "wb");
    if (!stream)
        return false;
    const bool written = fprintf(stream, "P5 %zu %zu 255\n", side, side) > 0 &&
                         fwrite(pixels, side, side, stream) == side;
    return fclose(stream) == 0 && written;
}

scratch write_scratch(const bench_options *options, const scene *pairs, int side, int distinct,
                      int frames) {
    scratch self = {.frames = frames};
    snprintf(self.folder, PATH_SIZE, "%s/subpix-bench-XXXXXX", options->folder);
    bool written = mkdtemp(self.folder);
    for (int i = 0; i < frames && written; i++) {
        char path[PATH_SIZE], original[PATH_SIZE];
        name_frame(&self, i, path);
        written = i < distinct ? write_pgm(path, scene_frame(pairs, i), (size_t)side)
                               : link(name_frame(&self, i % distinct, original), path) == 0;
    }
    if (!written) {
        spx_set_error("cannot write frames under %s: %m", options->folder);
        remove_scratch(&self);
        must(SPX_ERROR_OUTPUT);
    }
    snprintf(self.output, PATH_SIZE, "%s/fields.nc", self.folder);
    return self;
}

void remove_scratch(const scratch *self) {
    char path[PATH_SIZE];
    for (int i = 0; i < self->frames; i++)
        unlink(name_frame(self, i, path));
    unlink(self->output);
    rmdir(self->folder);
}

spx_run_params scratch_run(const bench_options *options, const scratch *self, const char **input) {
    spx_run_params params = spx_run_defaults();
    *input = self->folder;
    params.inputs = input;
    params.input_count = 1;
    params.output = self->output;
    params.pairs = SPX_PAIRS_ALTERNATE;
    params.threads = options->threads;
    snprintf(params.device, sizeof params.device, "%s", options->device);
    return params;
}
