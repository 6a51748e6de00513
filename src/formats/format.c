#include "formats/format.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/image.h"
#include "subpix/io.h"

enum { READ_CHUNK = 1 << 18 };

spx_status decoder_open(decoder *self, const char *path) {
    if (self->path == path)
        return SPX_OK;
    decoder_close(self);
    struct stat status;
    self->file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (self->file < 0)
        return FAIL(SPX_ERROR_INPUT, "it cannot be opened (%s)", strerror(errno));
    self->path = path;
    self->size = fstat(self->file, &status) == 0 ? (uint64_t)status.st_size : 0;
    memset(self->head, 0, sizeof self->head);
    const spx_status result = read_at(self, 0, MIN(self->size, sizeof self->head), self->head);
    if (result != SPX_OK)
        decoder_close(self);
    return result;
}

void decoder_drop_state(decoder *self) {
    if (self->state)
        self->free_state(self->state);
    self->state = NULL;
}

void decoder_close(decoder *self) {
    decoder_drop_state(self);
    if (self->path)
        close(self->file);
    self->path = NULL;
}

void decoder_free(decoder *self) {
    decoder_close(self);
    free(self->scratch);
    free(self->stored);
    free(self->summand);
    *self = (decoder){0};
}

void layout_free(file_layout *layout) {
    free(layout->places);
    free(layout->damage);
    free(layout->details);
    free(layout->times);
    *layout = (file_layout){.format = layout->format, .reading = layout->reading};
}

bool has_extension(const char *path, const char *words) {
    const char *dot = strrchr(path, '.');
    while (dot && *words) {
        const size_t length = strcspn(words, " ");
        if (strlen(dot + 1) == length && strncasecmp(dot + 1, words, length) == 0)
            return true;
        words += length + (words[length] == ' ');
    }
    return false;
}

void cast_votes(size_vote *vote, frame_shape shape, int64_t count) {
    vote->lead += same_size(shape, vote->leader) ? count : -count;
    if (vote->lead < 0)
        *vote = (size_vote){shape, -vote->lead};
}

spx_status make_shape(int64_t width, int64_t height, const sample_format *samples,
                      frame_shape *shape) {
    if (check_image_size(width, height) != SPX_OK)
        return FAIL(SPX_ERROR_INPUT, "its header is damaged or beyond us: %s", spx_last_error());
    TRY(check_samples(samples));
    *shape = (frame_shape){(int)width, (int)height, pixel_type_of(samples)};
    return SPX_OK;
}

spx_status check_shape(frame_shape found, frame_shape wanted) {
    if (!same_size(found, wanted))
        return FAIL(SPX_ERROR_INPUT,
                    "its size is %d x %d px, and the others' %d x %d; give frames of one size",
                    found.width, found.height, wanted.width, wanted.height);
    if (found.type > wanted.type)
        return FAIL(SPX_ERROR_INPUT, "its pixels are %s, and the others' %s",
                    pixel_name(found.type), pixel_name(wanted.type));
    return SPX_OK;
}

spx_status check_claim(const decoder *input, uint64_t bytes, uint64_t best_ratio) {
    if (bytes / best_ratio > input->size)
        return FAIL(SPX_ERROR_INPUT,
                    "its header claims %llu bytes, which a file of %llu cannot hold; it is cut "
                    "short or damaged, so copy it again",
                    (unsigned long long)bytes, (unsigned long long)input->size);
    return SPX_OK;
}

spx_status count_stored_frames(const decoder *input, uint64_t start, uint64_t bytes,
                               int64_t claimed, file_layout *layout) {
    if (claimed < 1 || claimed > SPX_MAX_FRAMES)
        return FAIL(SPX_ERROR_INPUT, "its header claims %lld frames, outside the limits of 1 to %d",
                    (long long)claimed, SPX_MAX_FRAMES);
    TRY(check_claim(input, MIN(start, INT64_MAX) + bytes, 1));
    const uint64_t stored = (input->size - start) / bytes;
    layout->frames = (int)MIN(stored, (uint64_t)claimed);
    if (layout->frames == claimed)
        return SPX_OK;
    spx_set_error("it is cut short after %d of the %lld frames that its header claims",
                  layout->frames, (long long)claimed);
    return note_damage(layout);
}

spx_status add_place(file_layout *layout, uint64_t place) {
    const size_t count = (size_t)layout->frames;
    if (count == SPX_MAX_FRAMES)
        return FAIL(SPX_ERROR_INPUT, "it has more than the limit of %d frames", SPX_MAX_FRAMES);
    if ((count & (count - 1)) == 0) {
        uint64_t *grown = reallocarray(layout->places, MAX(1, 2 * count), sizeof *grown);
        if (!grown)
            return OUT_OF_MEMORY();
        layout->places = grown;
    }
    layout->places[layout->frames++] = place;
    return SPX_OK;
}

spx_status note_damage(file_layout *layout) {
    free(layout->damage);
    layout->damage = strdup(spx_last_error());
    return layout->damage ? SPX_OK : OUT_OF_MEMORY();
}

static spx_status reserve(void **buffer, size_t *size, size_t bytes) {
    if (bytes <= *size)
        return SPX_OK;
    free(*buffer);
    *buffer = malloc(bytes);
    *size = *buffer ? bytes : 0;
    return *buffer ? SPX_OK : OUT_OF_MEMORY();
}

spx_status reserve_scratch(decoder *self, size_t bytes) {
    return reserve(&self->scratch, &self->scratch_size, bytes);
}

spx_status reserve_stored(decoder *self, size_t bytes) {
    return reserve(&self->stored, &self->stored_size, bytes);
}

spx_status read_at(const decoder *input, uint64_t place, size_t bytes, void *target) {
    for (size_t done = 0; done < bytes;) {
        const ssize_t count =
            pread(input->file, (char *)target + done, bytes - done, (off_t)(place + done));
        if (count == 0)
            return FAIL(SPX_ERROR_INPUT, "it is cut short; copy it again");
        if (count < 0 && errno != EINTR)
            return FAIL(SPX_ERROR_INPUT, "it cannot be read (%s)", strerror(errno));
        done += (size_t)MAX(count, 0);
    }
    return SPX_OK;
}

spx_status read_raster(decoder *input, const raster *stored, frame_shape wanted, void *pixels) {
    const size_t row_bytes = (size_t)wanted.width * wanted.type;
    if (is_native(&stored->samples, wanted.type) && stored->stride == row_bytes &&
        !stored->bottom_up)
        return read_at(input, stored->start, frame_bytes(wanted), pixels);

    const size_t padding =
        stored->stride - stored_row_bytes(&stored->samples, (size_t)wanted.width);
    const int chunk_rows = (int)CEIL_DIV(READ_CHUNK, stored->stride);
    TRY(reserve_scratch(input, (size_t)chunk_rows * stored->stride));
    for (int first = 0; first < wanted.height; first += chunk_rows) {
        const int count = MIN(chunk_rows, wanted.height - first);
        TRY(read_at(input, stored->start + (uint64_t)first * stored->stride,
                    (size_t)count * stored->stride - padding, input->scratch));
        for (int i = 0; i < count; i++) {
            const int y = stored->bottom_up ? wanted.height - 1 - first - i : first + i;
            convert_row(&stored->samples, (char *)input->scratch + (size_t)i * stored->stride,
                        wanted.width, wanted.type, (char *)pixels + (size_t)y * row_bytes);
        }
    }
    return SPX_OK;
}
