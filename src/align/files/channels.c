#include "align/files/channels.h"

#include <limits.h>
#include <stdlib.h>

spx_status count_channels(const catalogue *files, int *channels) {
    const part *first = NULL;
    *channels = 1;
    for (const part *file = files->parts; file < files->parts + files->count; file++) {
        const int own = MAX(file->layout.channels, 1);
        if (!file->layout.shape.width)
            continue;
        if (first && own != *channels)
            return FAIL(SPX_ERROR_ARGUMENT,
                        "the files of one movie must have the same channels, but %s has %d and %s "
                        "has %d; align them apart",
                        part_name(first), *channels, part_name(file), own);
        first = file;
        *channels = own;
    }
    return SPX_OK;
}

spx_status channel_reader_open(channel_reader *self, const catalogue *files, int channels,
                               int capacity) {
    *self = (channel_reader){files, channels - 1, capacity};
    if (!self->others)
        return SPX_OK;
    const size_t count = (size_t)self->others * (size_t)capacity;
    self->frames = calloc(count, sizeof *self->frames);
    self->pixels = calloc(count, frame_bytes(files->shape));
    self->selections = calloc((size_t)self->others, sizeof *self->selections);
    return self->frames && self->pixels && self->selections ? SPX_OK : OUT_OF_MEMORY();
}

static int channel_of(const channel_reader *self, int other) {
    return other + (other >= self->files->reading.channel);
}

/* Moves on to the file that has this frame of the measured channel. */
static spx_status find_file(channel_reader *self, int64_t number) {
    const part *file = self->file ? self->file : self->files->parts;
    for (; number >= self->file_start + part_length(file); file++)
        self->file_start += part_length(file);
    spx_reading reading = self->files->reading;
    for (int other = 0; file != self->file && other < self->others; other++) {
        reading.channel = channel_of(self, other);
        TRY(select_frames(file->path, &reading, false, &file->layout, &self->selections[other]));
    }
    self->file = file;
    return SPX_OK;
}

static spx_status read_frame(channel_reader *self, int other, int64_t in_file, void *pixels) {
    const file_layout *layout = &self->file->layout;
    if (in_file >= self->selections[other].frames)
        return FAIL(SPX_ERROR_INPUT, "%s", layout->damage ? layout->damage : "it ends before that");
    TRY(decoder_open(&self->input, self->file->path));
    return decode_selected(&self->input, layout, &self->selections[other], in_file,
                           self->files->shape, pixels);
}

static spx_status read_time(channel_reader *self, int64_t number, int index) {
    TRY(find_file(self, number));
    const int64_t in_file = number - self->file_start;
    for (int other = 0; other < self->others; other++) {
        const size_t slot = (size_t)other * (size_t)self->capacity + (size_t)index;
        void *pixels = self->pixels + slot * frame_bytes(self->files->shape);
        const spx_status status = read_frame(self, other, in_file, pixels);
        if (status != SPX_OK) {
            char name[PATH_MAX];
            decoder_close(&self->input);
            name_in_part(self->file, in_file, name, sizeof name);
            return FAIL(status, "frame %lld, %s, channel %d: %s", (long long)number, name,
                        channel_of(self, other), spx_last_error());
        }
    }
    return SPX_OK;
}

spx_status channel_reader_read(channel_reader *self, int64_t number, spx_image *measured,
                               int count) {
    const frame_shape shape = self->files->shape;
    for (int i = 0; self->others && i < count; i++) {
        const spx_status status = measured[i].data ? read_time(self, number + i, i) : SPX_OK;
        if (status != SPX_OK && status != SPX_ERROR_INPUT)
            return status;
        if (status != SPX_OK) {
            spx_log(SPX_LOG_WARNING, "skipping %s", spx_last_error());
            self->skipped_frames++;
            measured[i].data = NULL;
        }
        for (int slot = i; slot < self->others * self->capacity; slot += self->capacity)
            self->frames[slot] = (spx_image){
                measured[i].data ? self->pixels + (size_t)slot * frame_bytes(shape) : NULL,
                shape.width, shape.height, 0, shape.type};
    }
    return SPX_OK;
}

void channel_reader_close(channel_reader *self) {
    decoder_free(&self->input);
    free(self->frames);
    free(self->pixels);
    free(self->selections);
}
