/* Reads the channels that are not measured, a chunk at a time, in step with the one that is. */
#ifndef SUBPIX_ALIGN_FILES_CHANNELS_H
#define SUBPIX_ALIGN_FILES_CHANNELS_H

#include "source/source.h"

/* Start from zeros. The other channels are numbered from 0, without the measured one. */
typedef struct channel_reader {
    const catalogue *files;
    int others, capacity;
    spx_image *frames; /* [other][capacity] */
    char *pixels;
    selection *selections; /* of each other channel, in the file at hand */
    const part *file;
    int64_t file_start; /* the number of its first frame */
    decoder input;
    int64_t skipped_frames;
} channel_reader;

/* Refuses files that differ in that. */
spx_status count_channels(const catalogue *files, int *channels);

spx_status channel_reader_open(channel_reader *self, const catalogue *files, int channels,
                               int capacity);

/* Reads the partners of the measured frames, of which the first has this number. A time that
 * cannot be read in one channel is lost in all, so that their sums are of the same frames. */
spx_status channel_reader_read(channel_reader *self, int64_t number, spx_image *measured,
                               int count);

static inline const spx_image *frames_of_channel(const channel_reader *self, int other) {
    return self->frames + other * self->capacity;
}

void channel_reader_close(channel_reader *self);

#endif
