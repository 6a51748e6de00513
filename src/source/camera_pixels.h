/* The monochrome pixel formats of GenICam's naming convention, and its cameras' frame numbers. */
#ifndef SUBPIX_SOURCE_CAMERA_PIXELS_H
#define SUBPIX_SOURCE_CAMERA_PIXELS_H

#include "base/common.h"

typedef enum pixel_packing { NOT_PACKED, GIGE_PACKED, LOW_BITS_FIRST } pixel_packing;

typedef struct camera_format {
    const char *name;
    uint32_t code;
    int bits;
    pixel_packing packing; /* two pixels in three bytes */
} camera_format;

/* By its code if `name` is NULL. NULL if we do not read it. */
const camera_format *find_camera_format(const char *name, uint32_t code);

size_t camera_frame_bytes(const camera_format *format, size_t pixels);

/* Of a packed format. */
void unpack_pixels(pixel_packing packing, const uint8_t *bytes, size_t count, uint16_t *pixels);

/* How many frames lie from one number to the next, or 0 if that cannot be told. GigE Vision's
 * numbers go from 65535 back to 1. */
int64_t frames_between(uint64_t before, uint64_t after);

#endif
