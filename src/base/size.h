/* The limits on an image. Within them, no count of pixels overflows an int. */
#ifndef SUBPIX_BASE_SIZE_H
#define SUBPIX_BASE_SIZE_H

#include "base/common.h"
#include "subpix/image.h"

static inline spx_status check_image_size(int64_t width, int64_t height) {
    if (width < 1 || height < 1 || width > SPX_MAX_SIDE || height > SPX_MAX_SIDE ||
        width * height > SPX_MAX_PIXELS)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "an image of %lld x %lld px is outside the limits of 1 to %d px a side and "
                    "%d px in all",
                    (long long)width, (long long)height, SPX_MAX_SIDE, SPX_MAX_PIXELS);
    return SPX_OK;
}

static inline bool is_pixel_type(spx_pixel type) {
    return type == SPX_U8 || type == SPX_U16 || type == SPX_F32;
}

static inline const char *pixel_name(spx_pixel type) {
    return type == SPX_U8 ? "u8" : type == SPX_U16 ? "u16" : type == SPX_F32 ? "f32" : "unknown";
}

static inline size_t image_row_bytes(const spx_image *image) {
    return (size_t)image->width * image->type;
}

static inline size_t image_stride(const spx_image *image) {
    return image->stride ? image->stride : image_row_bytes(image);
}

#endif
