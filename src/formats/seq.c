/* Norpix StreamPix sequences without compression. A time stamp follows each frame. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formats/camera_file.h"

enum {
    VERSION = 28,
    WIDTH = 548,
    HEIGHT = 552,
    BITS = 556,
    IMAGE_BYTES = 564,
    IMAGE_FORMAT = 568,
    FRAMES = 572,
    ORIGIN = 576,
    FRAME_STEP = 580,
    RATE = 584,
    COMPRESSION = 620
};
enum { MAGIC = 0xFEED, FORMAT_GREY = 100, FORMAT_MOSAIC = 101, FORMAT_BGR = 200 };
enum { OLD_START = 1024, NEW_START = 8192, FIRST_NEW_VERSION = 5, OLD_STAMP = 6, NEW_STAMP = 8 };

typedef struct sequence {
    frame_shape shape;
    raster first;
    uint64_t image_bytes, stamp_bytes, step;
} sequence;

static bool recognises(const decoder *input) {
    return u32_at(input->head) == MAGIC;
}

static spx_status read_samples(const uint8_t *head, sample_format *samples) {
    const uint32_t format = u32_at(head + IMAGE_FORMAT), bits = u32_at(head + BITS);
    if (format == FORMAT_MOSAIC)
        return refuse_mosaic();
    if (u32_at(head + COMPRESSION))
        return FAIL(SPX_ERROR_INPUT, "its frames are compressed; export them uncompressed");
    if (format == FORMAT_GREY && (bits == 8 || bits == 16))
        *samples = (sample_format){UNSIGNED_SAMPLES, (int)bits, false, 1};
    else if (format == FORMAT_BGR && bits == 24)
        *samples = (sample_format){UNSIGNED_SAMPLES, 8, false, 3, BGR};
    else
        return FAIL(SPX_ERROR_INPUT,
                    "its image format is %u with %u bits; export it uncompressed, in grey of 8 or "
                    "16 bits or in 24-bit BGR",
                    format, bits);
    return SPX_OK;
}

/* The header has a field for its own size, but that says 1024 in every version. */
static spx_status read_header(const decoder *input, sequence *self) {
    const uint8_t *head = input->head;
    const bool is_new = u32_at(head + VERSION) >= FIRST_NEW_VERSION;
    TRY(check_claim(input, OLD_START, 1));
    *self = (sequence){.first.start = is_new ? NEW_START : OLD_START,
                       .image_bytes = u32_at(head + IMAGE_BYTES),
                       .stamp_bytes = is_new ? NEW_STAMP : OLD_STAMP,
                       .step = u32_at(head + FRAME_STEP)};
    TRY(read_samples(head, &self->first.samples));
    TRY(make_shape(u32_at(head + WIDTH), u32_at(head + HEIGHT), &self->first.samples,
                   &self->shape));
    TRY(find_stride(self->shape, self->image_bytes, &self->first));
    if (self->step < self->image_bytes + self->stamp_bytes)
        return FAIL(SPX_ERROR_INPUT, "its header is damaged: its frames would overlap");
    return check_claim(input, self->first.start + self->image_bytes + self->stamp_bytes, 1);
}

/* A frame without a stamp has the time NaN. */
static spx_status read_times(const decoder *input, const sequence *self, file_layout *layout) {
    layout->times = calloc((size_t)layout->frames, sizeof *layout->times);
    if (!layout->times)
        return OUT_OF_MEMORY();
    uint32_t first = 0;
    for (int i = 0; i < layout->frames; i++) {
        uint8_t stamp[NEW_STAMP] = {0};
        TRY(read_at(input, self->first.start + (uint64_t)i * self->step + self->image_bytes,
                    self->stamp_bytes, stamp));
        first = first ? first : u32_at(stamp);
        const double fraction = 1e-3 * u16_at(stamp + 4) + 1e-6 * u16_at(stamp + 6);
        layout->times[i] =
            u64_at(stamp) ? seconds_from_midnight(u32_at(stamp), first) + fraction : NAN;
    }
    return SPX_OK;
}

/* The header's count is stale after a crash, and the file may have been made larger than was
 * needed. So a frame beyond that count is real if it is stamped later than the one before. */
static spx_status settle_count(const decoder *input, const sequence *self, file_layout *layout) {
    const int64_t claimed = u32_at(input->head + FRAMES);
    const int held = layout->frames;
    int real = (int)MIN(MAX(claimed, 1), held);
    while (real < held && layout->times[real] >= layout->times[real - 1])
        real++;
    layout->frames = real;
    const uint64_t length = input->size - self->first.start;
    const bool ends_between = length % self->step == 0;
    if (real < claimed && !ends_between)
        return note_if_cut(layout, claimed);
    if (real != claimed || real != held)
        spx_log(SPX_LOG_WARNING,
                "%s may have a false frame count: its header claims %lld frames and it has room "
                "for %d, of which %d are read",
                input->path, (long long)claimed, held, real);
    if (real == claimed || real < held || length <= (uint64_t)held * self->step)
        return SPX_OK;
    spx_set_error("it is cut short after %d frames", real);
    return note_damage(layout);
}

/* The stated rate is only a suggestion for playing, so it counts only if there are no stamps. */
static void fall_back_on_rate(const decoder *input, file_layout *layout) {
    for (int i = 0; i < layout->frames; i++)
        if (!isnan(layout->times[i]))
            return;
    free(layout->times);
    layout->times = NULL;
    const uint64_t bits = u64_at(input->head + RATE);
    double rate;
    memcpy(&rate, &bits, sizeof rate);
    layout->interval = isnormal(rate) && rate > 0 ? 1 / rate : 0;
}

static spx_status probe(decoder *input, file_layout *layout) {
    sequence self;
    TRY(read_header(input, &self));
    const uint64_t first_end = self.first.start + self.image_bytes + self.stamp_bytes;
    const int64_t held = 1 + (int64_t)((input->size - first_end) / self.step);
    TRY(check_frame_count(held));
    TRY(check_frame_count(MAX(u32_at(input->head + FRAMES), 1)));
    layout->shape = self.shape;
    layout->frames = (int)held;
    TRY(read_times(input, &self, layout));
    TRY(settle_count(input, &self, layout));
    if (u32_at(input->head + ORIGIN) && layout->times[layout->frames - 1] < layout->times[0])
        return FAIL(SPX_ERROR_INPUT,
                    "it was recorded in a loop, so its frames are not stored in order of time; "
                    "export it as a plain sequence");
    fall_back_on_rate(input, layout);
    return SPX_OK;
}

static spx_status decode(decoder *input, const file_layout *layout, int frame, frame_shape wanted,
                         void *pixels) {
    (void)layout;
    sequence self;
    TRY(read_header(input, &self));
    TRY(check_shape(self.shape, wanted));
    self.first.start += (uint64_t)frame * self.step;
    return read_raster(input, &self.first, wanted, pixels);
}

const image_format seq_format = {"Norpix SEQ", "seq", recognises, probe, decode};
