#include "sink/hyperstack.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <tiff.h>
#include <unistd.h>

#include "base/c_locale.h"
#include "formats/samples.h"
#include "sink/draft.h"

/* The start of the file has the first directory, and the values that are too long for it. */
enum { FIRST_DIRECTORY = 8, RESOLUTION_PLACE = 256, DESCRIPTION_PLACE = 264 };
enum { ENTRY_BYTES = 12, MOST_ENTRIES = 14, DIRECTORY_BYTES = 2 + MOST_ENTRIES * ENTRY_BYTES + 6 };

typedef struct entry {
    uint16_t tag, type;
    uint32_t count, value;
} entry;

static uint64_t image_bytes(const hyperstack *self) {
    return (uint64_t)self->width * (uint64_t)self->height * sizeof(float);
}

/* Numbers are in the host's byte order, like the pixels. */
static char *put(char *place, const void *value, size_t bytes) {
    return (char *)memcpy(place, value, bytes) + bytes;
}

static void put_directory(const hyperstack *self, int64_t image, uint32_t description_bytes,
                          uint32_t next, char *start) {
    const uint32_t bytes = (uint32_t)image_bytes(self), has_size = self->pixel_size > 0;
    const entry entries[MOST_ENTRIES] = {
        {TIFFTAG_IMAGEWIDTH, TIFF_LONG, 1, (uint32_t)self->width},
        {TIFFTAG_IMAGELENGTH, TIFF_LONG, 1, (uint32_t)self->height},
        {TIFFTAG_BITSPERSAMPLE, TIFF_SHORT, 1, 32},
        {TIFFTAG_COMPRESSION, TIFF_SHORT, 1, COMPRESSION_NONE},
        {TIFFTAG_PHOTOMETRIC, TIFF_SHORT, 1, PHOTOMETRIC_MINISBLACK},
        {TIFFTAG_IMAGEDESCRIPTION, TIFF_ASCII, description_bytes, DESCRIPTION_PLACE},
        {TIFFTAG_STRIPOFFSETS, TIFF_LONG, 1, HYPERSTACK_START + (uint32_t)image * bytes},
        {TIFFTAG_SAMPLESPERPIXEL, TIFF_SHORT, 1, 1},
        {TIFFTAG_ROWSPERSTRIP, TIFF_LONG, 1, (uint32_t)self->height},
        {TIFFTAG_STRIPBYTECOUNTS, TIFF_LONG, 1, bytes},
        {TIFFTAG_XRESOLUTION, TIFF_RATIONAL, has_size, RESOLUTION_PLACE},
        {TIFFTAG_YRESOLUTION, TIFF_RATIONAL, has_size, RESOLUTION_PLACE},
        {TIFFTAG_RESOLUTIONUNIT, TIFF_SHORT, has_size, RESUNIT_NONE},
        {TIFFTAG_SAMPLEFORMAT, TIFF_SHORT, 1, SAMPLEFORMAT_IEEEFP},
    };
    uint16_t count = 0;
    char *place = start + sizeof count;
    for (int i = 0; i < MOST_ENTRIES; i++) {
        entry own = entries[i];
        if (!own.count)
            continue;
        if (own.type == TIFF_SHORT && HOST_IS_BIG_ENDIAN)
            own.value <<= 16;
        place = put(place, &own, ENTRY_BYTES);
        count++;
    }
    put(start, &count, sizeof count);
    put(place, &next, sizeof next);
}

/* Returns the length of the text, with its end. */
static uint32_t describe(const hyperstack *self, char *text) {
    const locale_t previous = enter_c_locale();
    char *end = text + sprintf(text, "ImageJ=1.11a\nimages=%lld\nchannels=%d\n",
                               (long long)self->times * self->channels, self->channels);
    if (self->times > 1)
        end += sprintf(end, "frames=%lld\n", (long long)self->times);
    end = stpcpy(end, "hyperstack=true\nmode=grayscale\n");
    if (self->pixel_size > 0)
        end = stpcpy(end, "unit=micron\n");
    if (self->interval > 0)
        end += sprintf(end, "finterval=%.9g\n", self->interval);
    leave_c_locale(previous);
    return (uint32_t)(end - text) + 1;
}

/* Pixels a micrometre, as a fraction whose larger term uses most of its 32 bits. */
static void put_resolution(double angstrom, char *place) {
    const double resolution = 1e4 / angstrom, larger = 1e9;
    const double denominator = fmax(floor(larger / fmax(resolution, 1)), 1);
    const uint32_t terms[2] = {(uint32_t)fmin(round(resolution * denominator), larger),
                               (uint32_t)denominator};
    put(place, terms, sizeof terms);
}

static int write_at(int file, uint64_t place, const void *bytes, size_t count) {
    return lseek(file, (off_t)place, SEEK_SET) < 0 ? errno : write_fully(file, bytes, count);
}

/* A file that is too large for 32-bit places has only its first directory, as ImageJ's own have. */
int write_hyperstack_headers(const hyperstack *self, int file) {
    const int64_t images = self->times * self->channels;
    uint64_t place = HYPERSTACK_START + (uint64_t)images * image_bytes(self);
    const bool has_all = place + (uint64_t)images * DIRECTORY_BYTES <= UINT32_MAX;
    char start[HYPERSTACK_START] = {0};
    put(put(put(start, HOST_IS_BIG_ENDIAN ? "MM" : "II", 2), &(uint16_t){TIFF_VERSION_CLASSIC}, 2),
        &(uint32_t){FIRST_DIRECTORY}, 4);
    if (self->pixel_size > 0)
        put_resolution(self->pixel_size, start + RESOLUTION_PLACE);
    put_directory(self, 0, describe(self, start + DESCRIPTION_PLACE),
                  has_all && images > 1 ? (uint32_t)place : 0, start + FIRST_DIRECTORY);
    int error = write_at(file, 0, start, sizeof start);
    for (int64_t image = 1; has_all && !error && image < images; image++) {
        char directory[DIRECTORY_BYTES] = {0};
        const uint64_t next = place + sizeof directory;
        put_directory(self, image, 0, image + 1 < images ? (uint32_t)next : 0, directory);
        error = write_at(file, place, directory, sizeof directory);
        place = next;
    }
    return error;
}
