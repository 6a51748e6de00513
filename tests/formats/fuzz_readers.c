/* libFuzzer's entry to the readers that we wrote: BMP, PGM, MRC, EER, TIFF's descriptions and
 * tables. The input is probed and decoded as a file, and PGM also as a pipe. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "formats/format_table.h"
#include "source/pipe.h"
#include "subpix/io.h"

enum { MOST_FRAMES = 4, MOST_BYTES = 1 << 22 };

static void read_as_file(const char *path, spx_reading reading) {
    decoder input = {0};
    file_layout layout = {0};
    if (decoder_open(&input, path) == SPX_OK && probe_file(&input, &reading, &layout) == SPX_OK &&
        frame_bytes(layout.shape) < MOST_BYTES) {
        void *pixels = malloc(frame_bytes(layout.shape));
        for (int i = 0; i < MIN(layout.frames, MOST_FRAMES); i++) {
            const int frame = i == MOST_FRAMES - 1 ? layout.frames - 1 : i;
            if (layout.format->decode(&input, &layout, frame, layout.shape, pixels) != SPX_OK)
                decoder_drop_state(&input);
        }
        free(pixels);
    }
    layout_free(&layout);
    decoder_free(&input);
}

static void read_as_pipe(const char *path) {
    const stop_check never = {0};
    frame_pipe *frames;
    if (pipe_open(path, false, &never, &frames) == SPX_OK) {
        const frame_shape shape = pipe_first_shape(frames);
        void *pixels = malloc(frame_bytes(shape));
        while (pipe_read(frames, shape, pixels) != SPX_EMPTY) {
        }
        free(pixels);
    }
    pipe_close(frames);
}

static void read_as_table(const char *path) {
    double *values;
    int64_t rows;
    spx_columns_load(path, (const char *[]){"x", "y", NULL}, &values, &rows);
    free(values);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    char path[32];
    const int file = memfd_create("input", 0);
    if (write(file, bytes, count) != (ssize_t)count)
        abort();
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    read_as_file(path, spx_reading_defaults());
    read_as_file(path, (spx_reading){.channel = 0, .plane = 0, .group = 2, .upsample = 2});
    read_as_pipe(path);
    read_as_table(path);
    close(file);
    return 0;
}
