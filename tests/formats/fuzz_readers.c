/* libFuzzer's entry to the readers that we wrote: BMP, PGM, MRC, EER, camera makers' files, TIFF's
 * descriptions and tables. The input is probed and decoded as a file, and PGM also as a pipe. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "formats/format_table.h"
#include "formats/photron_header.h"
#include "source/pipe.h"
#include "subpix/io.h"

enum { MOST_FRAMES = 4, MOST_BYTES = 1 << 22 };

/* Some formats are known by their extension alone, so the open file is given a name. */
static void read_as_file(const char *path, const char *name, spx_reading reading) {
    decoder input = {0};
    file_layout layout = {0};
    if (decoder_open(&input, path) == SPX_OK)
        input.path = name;
    if (input.path && probe_file(&input, &reading, &layout) == SPX_OK &&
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
    for (int is_xml = 0; is_xml < 2; is_xml++)
        parse_photron_header((const char *)bytes, count, is_xml, &(photron_header){0});

    const int file = memfd_create("input", 0);
    if (write(file, bytes, count) != (ssize_t)count)
        abort();
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    read_as_file(path, "input", spx_reading_defaults());
    read_as_file(path, "input.im7", spx_reading_defaults());
    read_as_file(path, "input", (spx_reading){.channel = 0, .plane = 0, .group = 2, .upsample = 2});
    read_as_pipe(path);
    read_as_table(path);
    close(file);
    return 0;
}
