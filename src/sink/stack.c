/* Stacks of frames, as TIFF or MRC. */
#include "sink/stack.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/image.h"
#include "base/threads.h"
#include "formats/format.h"
#include "formats/mrc.h"
#include "formats/tiff_open.h"
#include "sink/draft.h"
#include "sink/hyperstack.h"

/* A frame of so many pixels is measured on a second thread while it is written. */
enum { PIXELS_FOR_A_THREAD = 1 << 18, STATISTICS_LANES = 8 };

/* About the first pixel, so that a high level does not cancel. */
typedef struct statistics {
    double origin, sum, squares;
    float least, greatest;
} statistics;

struct spx_stack {
    draft draft;
    int file;
    bool is_mrc, keeps_type, reverses_rows;
    int channels;
    int64_t expected, frames;
    frame_shape shape;
    double pixel_size; /* angstrom, or 0 */
    double interval;   /* seconds, or 0 */
    float *pixels;
    spx_status failure;
    tiff_file tiff;
    statistics seen;
};

spx_status check_stack_name(const char *path) {
    if (!has_extension(path, "tif tiff mrc mrcs"))
        return FAIL(SPX_ERROR_ARGUMENT, "%s has no known format; end it in .tif, .mrc or .mrcs",
                    path);
    return SPX_OK;
}

spx_status spx_stack_create(const char *path, int64_t frames, spx_stack **stack) {
    REQUIRE(path && stack);
    *stack = NULL;
    TRY(check_stack_name(path));
    spx_stack *self = malloc(sizeof *self);
    if (!self)
        return OUT_OF_MEMORY();
    *self = (spx_stack){.is_mrc = has_extension(path, "mrc mrcs"), .expected = frames};
    const spx_status status = draft_create(&self->draft, path, &self->file);
    if (status == SPX_OK)
        *stack = self;
    else
        free(self);
    return status;
}

void spx_stack_keep_type(spx_stack *stack) {
    if (stack && !stack->pixels)
        stack->keeps_type = !stack->is_mrc;
}

void spx_stack_set_pixel_size(spx_stack *stack, double angstrom) {
    if (stack)
        stack->pixel_size = angstrom > 0 ? angstrom : 0;
}

void stack_set_channels(spx_stack *stack, int channels) {
    stack->channels = channels;
}

void stack_reverse_rows(spx_stack *stack) {
    stack->reverses_rows = true;
}

void stack_set_interval(spx_stack *stack, double seconds) {
    stack->interval = seconds > 0 ? seconds : 0;
}

static bool is_hyperstack(const spx_stack *self) {
    return self->channels > 1 && !self->is_mrc;
}

static spx_status start(spx_stack *self, const spx_image *frame) {
    self->shape =
        (frame_shape){frame->width, frame->height, self->keeps_type ? frame->type : SPX_F32};
    self->pixels = malloc(frame_bytes(self->shape));
    if (!self->pixels)
        return OUT_OF_MEMORY();
    if (self->is_mrc || is_hyperstack(self))
        return lseek(self->file, self->is_mrc ? sizeof(uint32_t) * MRC_WORDS : HYPERSTACK_START,
                     SEEK_SET) < 0
                   ? cannot_write(self->draft.path, errno)
                   : SPX_OK;
    const double bytes = (double)self->expected * (double)(frame_bytes(self->shape) + 512);
    tiff_open(&self->tiff, self->file, self->expected < 0 || bytes > UINT32_MAX ? "w8" : "w", 0);
    return self->tiff.tiff ? SPX_OK : cannot_write(self->draft.path, errno);
}

/* Gives the pixels as the file has them. They are copied only if the frame's own will not do. */
static const void *stored_pixels(const spx_stack *self, const spx_image *frame) {
    const size_t row_bytes = (size_t)frame->width * self->shape.type;
    if (frame->type == self->shape.type && image_stride(frame) == row_bytes && !self->reverses_rows)
        return frame->data;
    const sample_format samples = {frame->type == SPX_F32 ? FLOAT_SAMPLES : UNSIGNED_SAMPLES,
                                   8 * (int)frame->type, HOST_IS_BIG_ENDIAN, 1};
    for (int y = 0; y < frame->height; y++)
        convert_row(&samples, image_row(frame, self->reverses_rows ? frame->height - 1 - y : y),
                    frame->width, self->shape.type, (char *)self->pixels + (size_t)y * row_bytes);
    return self->pixels;
}

static spx_status append_tiff(spx_stack *self, const void *pixels) {
    TIFF *tiff = self->tiff.tiff;
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, self->shape.width);
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, self->shape.height);
    TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, self->shape.height);
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, 8 * self->shape.type);
    TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT,
                 self->shape.type == SPX_F32 ? SAMPLEFORMAT_IEEEFP : SAMPLEFORMAT_UINT);
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    if (self->pixel_size > 0) {
        TIFFSetField(tiff, TIFFTAG_RESOLUTIONUNIT, RESUNIT_CENTIMETER);
        TIFFSetField(tiff, TIFFTAG_XRESOLUTION, 1e8 / self->pixel_size);
        TIFFSetField(tiff, TIFFTAG_YRESOLUTION, 1e8 / self->pixel_size);
    }
    if (TIFFWriteRawStrip(tiff, 0, (void *)pixels, (tmsize_t)frame_bytes(self->shape)) < 0 ||
        !TIFFWriteDirectory(tiff))
        return cannot_write(self->draft.path, errno ? errno : ENOSPC);
    return SPX_OK;
}

static void add_value(statistics *seen, float value) {
    seen->sum += value - seen->origin;
    seen->squares += (value - seen->origin) * (value - seen->origin);
    seen->least = MIN(seen->least, value);
    seen->greatest = MAX(seen->greatest, value);
}

/* Each lane keeps statistics of its own, so that the loop becomes vector code. */
static void add_values(statistics *seen, const float *values, size_t count) {
    double sums[STATISTICS_LANES] = {0}, squares[STATISTICS_LANES] = {0};
    float least[STATISTICS_LANES], greatest[STATISTICS_LANES];
    for (int lane = 0; lane < STATISTICS_LANES; lane++)
        least[lane] = greatest[lane] = values[0];
    for (; count >= STATISTICS_LANES; count -= STATISTICS_LANES, values += STATISTICS_LANES) {
        _Pragma("GCC unroll 1") for (int lane = 0; lane < STATISTICS_LANES; lane++) {
            const double excess = values[lane] - seen->origin;
            sums[lane] += excess;
            squares[lane] += excess * excess;
            least[lane] = MIN(least[lane], values[lane]);
            greatest[lane] = MAX(greatest[lane], values[lane]);
        }
    }
    for (int lane = 0; lane < STATISTICS_LANES; lane++) {
        seen->sum += sums[lane];
        seen->squares += squares[lane];
        seen->least = MIN(seen->least, least[lane]);
        seen->greatest = MAX(seen->greatest, greatest[lane]);
    }
    while (count)
        add_value(seen, values[--count]);
}

static spx_status append_bare(const spx_stack *self, const void *pixels) {
    const int error = write_fully(self->file, pixels, frame_bytes(self->shape));
    return error ? cannot_write(self->draft.path, error) : SPX_OK;
}

typedef struct measured_frame {
    statistics seen;
    const float *values;
    size_t count;
} measured_frame;

static void *measure_frame(void *context) {
    measured_frame *frame = context;
    add_values(&frame->seen, frame->values, frame->count);
    return NULL;
}

static spx_status append_mrc(spx_stack *self, const float *values) {
    const statistics first = {.origin = *values, .least = *values, .greatest = *values};
    measured_frame frame = {self->frames ? self->seen : first, values,
                            frame_bytes(self->shape) / sizeof *values};
    pthread_t thread;
    const bool has_thread = frame.count >= PIXELS_FOR_A_THREAD &&
                            start_thread(&thread, measure_frame, &frame) == SPX_OK;
    const spx_status status = append_bare(self, values);
    if (has_thread)
        pthread_join(thread, NULL);
    else
        measure_frame(&frame);
    if (status == SPX_OK)
        self->seen = frame.seen;
    return status;
}

static spx_status append(spx_stack *self, const spx_image *frame) {
    if (!self->pixels)
        TRY(start(self, frame));
    const void *pixels = stored_pixels(self, frame);
    errno = 0;
    TRY(self->is_mrc          ? append_mrc(self, pixels)
        : is_hyperstack(self) ? append_bare(self, pixels)
                              : append_tiff(self, pixels));
    self->frames++;
    return SPX_OK;
}

spx_status spx_stack_append(spx_stack *stack, const spx_image *frame) {
    REQUIRE(stack && frame && frame->data && is_pixel_type(frame->type));
    REQUIRE(stack->failure == SPX_OK && image_stride(frame) >= image_row_bytes(frame));
    TRY(check_image_size(frame->width, frame->height));
    REQUIRE(!stack->frames ||
            (frame->width == stack->shape.width && frame->height == stack->shape.height &&
             frame->type <= stack->shape.type));
    stack->failure = append(stack, frame);
    return stack->failure;
}

/* A cell of size 0 says that the size of a pixel is not known. */
static spx_status finish_mrc(const spx_stack *self) {
    union {
        int32_t whole;
        float real;
        char bytes[4];
    } words[MRC_WORDS] = {0};
    const int32_t sizes[3] = {self->shape.width, self->shape.height, (int32_t)self->frames};
    for (int axis = 0; axis < 3; axis++) {
        words[MRC_WIDTH + axis].whole = sizes[axis];
        words[MRC_SAMPLING + axis].whole = axis < 2 ? sizes[axis] : 1;
        words[MRC_CELL_SIZE + axis].real =
            (float)(words[MRC_SAMPLING + axis].whole * self->pixel_size);
        words[MRC_CELL_ANGLES + axis].real = 90;
        words[MRC_AXES + axis].whole = axis + 1;
    }
    const statistics *seen = &self->seen;
    const double count = (double)sizes[0] * sizes[1] * sizes[2], offset = seen->sum / count;
    const bool known = isfinite(offset); /* if not, an impossible order of the values says so */
    words[MRC_MINIMUM].real = known ? seen->least : 0;
    words[MRC_MAXIMUM].real = known ? seen->greatest : -1;
    words[MRC_MEAN].real = known ? (float)(seen->origin + offset) : -2;
    words[MRC_DEVIATION].real =
        known ? (float)sqrt(fmax(seen->squares / count - offset * offset, 0)) : -1;
    words[MRC_MODE].whole = MRC_FLOAT32;
    words[MRC_VERSION].whole = 20141;
    memcpy(words[MRC_MAGIC].bytes, (char[]){'M', 'A', 'P', ' '}, 4);
    memset(words[MRC_BYTE_ORDER].bytes, HOST_IS_BIG_ENDIAN ? 0x11 : 0x44, 2);
    const off_t end = (off_t)sizeof words + self->frames * (off_t)frame_bytes(self->shape);
    if (ftruncate(self->file, end) != 0 ||
        pwrite(self->file, words, sizeof words, 0) != (ssize_t)sizeof words)
        return cannot_write(self->draft.path, errno);
    return SPX_OK;
}

static spx_status finish_hyperstack(const spx_stack *self) {
    const hyperstack described = {self->shape.width, self->shape.height,
                                  self->channels,    self->frames / self->channels,
                                  self->pixel_size,  self->interval};
    const int error = write_hyperstack_headers(&described, self->file);
    return error ? cannot_write(self->draft.path, error) : SPX_OK;
}

spx_status spx_stack_close(spx_stack **stack) {
    if (!stack || !*stack)
        return SPX_OK;
    spx_stack *self = *stack;
    *stack = NULL;
    spx_status status = !self->frames         ? SPX_OK
                        : self->is_mrc        ? finish_mrc(self)
                        : is_hyperstack(self) ? finish_hyperstack(self)
                                              : SPX_OK;
    if (self->tiff.tiff) {
        TIFFSetMode(self->tiff.tiff, O_RDONLY); /* a page that failed must not be linked in */
        TIFFClose(self->tiff.tiff);
    }
    if (close(self->file) != 0 && status == SPX_OK)
        status = cannot_write(self->draft.path, errno);
    if (status == SPX_OK && self->frames)
        status = draft_publish(&self->draft);
    else
        draft_discard(&self->draft);
    free(self->pixels);
    free(self);
    return status;
}

void spx_stack_discard(spx_stack **stack) {
    if (stack && *stack)
        (*stack)->frames = 0;
    spx_stack_close(stack);
}
