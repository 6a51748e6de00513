#include "source/camera_pixels.h"

#include <strings.h>

const camera_format *find_camera_format(const char *name, uint32_t code) {
    static const camera_format formats[] = {
        {"Mono8", 0x01080001, 8},
        {"Mono10", 0x01100003, 10},
        {"Mono12", 0x01100005, 12},
        {"Mono14", 0x01100025, 14},
        {"Mono16", 0x01100007, 16},
        {"Mono12Packed", 0x010c0006, 12, GIGE_PACKED},
        {"Mono12p", 0x010c0047, 12, LOW_BITS_FIRST},
    };
    for (int i = 0; i < LENGTH(formats); i++)
        if (name ? strcasecmp(name, formats[i].name) == 0 : code == formats[i].code)
            return &formats[i];
    return NULL;
}

size_t camera_frame_bytes(const camera_format *format, size_t pixels) {
    return format->packing ? CEIL_DIV(3 * pixels, 2) : format->bits > 8 ? 2 * pixels : pixels;
}

/* The middle byte holds the second pixel's lowest bits in its upper half. Its lower half is the
 * first pixel's lowest bits in GigE Vision's packing, and its highest in the other. */
void unpack_pixels(pixel_packing packing, const uint8_t *bytes, size_t count, uint16_t *pixels) {
    for (size_t i = 0; i < count; i += 2, bytes += 3) {
        const int shared = bytes[1] & 15;
        pixels[i] =
            (uint16_t)(packing == GIGE_PACKED ? bytes[0] << 4 | shared : shared << 8 | bytes[0]);
        if (i + 1 < count)
            pixels[i + 1] = (uint16_t)(bytes[2] << 4 | bytes[1] >> 4);
    }
}

int64_t frames_between(uint64_t before, uint64_t after) {
    if (after >= before)
        return after - before <= INT32_MAX ? (int64_t)(after - before) : 0;
    const int64_t wrapped = (int64_t)(after + UINT16_MAX + (after == 0) - before);
    return before <= UINT16_MAX && wrapped < INT16_MAX ? wrapped : 0;
}
