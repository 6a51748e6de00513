/* What the readers of camera makers' own files share. All of those files are little-endian. */
#ifndef SUBPIX_FORMATS_CAMERA_FILE_H
#define SUBPIX_FORMATS_CAMERA_FILE_H

#include <string.h>

#include "formats/format.h"

enum { SECONDS_A_DAY = 86400 };

static inline uint16_t u16_at(const uint8_t *bytes) {
    return (uint16_t)(bytes[0] | bytes[1] << 8);
}

static inline uint32_t u32_at(const uint8_t *bytes) {
    return u16_at(bytes) | (uint32_t)u16_at(bytes + 2) << 16;
}

static inline uint64_t u64_at(const uint8_t *bytes) {
    return u32_at(bytes) | (uint64_t)u32_at(bytes + 4) << 32;
}

static inline float f32_at(const uint8_t *bytes) {
    const uint32_t bits = u32_at(bytes);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* A double near today's Unix time cannot tell 0.2 us apart, so times count from the midnight
 * before the file's first frame. */
static inline double seconds_from_midnight(uint32_t seconds, uint32_t first) {
    return (double)seconds - (double)(first - first % SECONDS_A_DAY);
}

static inline spx_status refuse_mosaic(void) {
    return FAIL(SPX_ERROR_INPUT,
                "it is a colour mosaic (Bayer), whose fixed pattern would pull every shift towards "
                "even numbers of pixels; export it in grey or RGB from the camera's software");
}

/* Notes damage if the layout has fewer frames than were claimed. */
static inline spx_status note_if_cut(file_layout *layout, int64_t claimed) {
    if (layout->frames >= claimed)
        return SPX_OK;
    spx_set_error("it is cut short after %d of the %lld frames that its header claims",
                  layout->frames, (long long)claimed);
    return note_damage(layout);
}

static inline spx_status check_frame_count(int64_t claimed) {
    if (claimed < 1 || claimed > SPX_MAX_FRAMES)
        return FAIL(SPX_ERROR_INPUT, "its header claims %lld frames, outside the limits of 1 to %d",
                    (long long)claimed, SPX_MAX_FRAMES);
    return SPX_OK;
}

/* Rows are either end to end or padded to 4 bytes, and only the size of a frame tells which. */
static inline spx_status find_stride(frame_shape shape, uint64_t bytes, raster *stored) {
    const size_t row = stored_row_bytes(&stored->samples, (size_t)shape.width);
    stored->stride = bytes == row * (size_t)shape.height ? row : ROUND_UP(row, 4);
    if (bytes != stored->stride * (size_t)shape.height)
        return FAIL(SPX_ERROR_INPUT,
                    "its header is damaged: %d x %d px do not make a frame of %llu bytes",
                    shape.width, shape.height, (unsigned long long)bytes);
    return SPX_OK;
}

#endif
