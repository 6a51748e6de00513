#include "formats/tiff_open.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/common.h"

static int keep_error(TIFF *tiff, void *user, const char *module, const char *format,
                      va_list arguments) {
    tiff_file *self = user;
    (void)tiff, (void)module;
    if (!self->problem[0])
        vsnprintf(self->problem, sizeof self->problem, format, arguments);
    return 1;
}

/* Most warnings are about tags that we do not use. A codec's mean that it made pixels up. */
static int sift_warning(TIFF *tiff, void *user, const char *module, const char *format,
                        va_list arguments) {
    if (module && (strcmp(module, "JPEGLib") == 0 || strcmp(module, "PackBitsDecode") == 0))
        keep_error(tiff, user, module, format, arguments);
    return 1;
}

/* The header has the first page's offset in 4 bytes from byte 4, or in BigTIFF in 8 from byte 8. */
static void redirect_header(tiff_file *self, uint8_t *bytes, size_t count) {
    if (self->position == 0 && count >= sizeof self->magic)
        memcpy(self->magic, bytes, sizeof self->magic);
    const bool big_endian = self->magic[0] == 'M';
    const uint64_t size = self->magic[big_endian ? 3 : 2] == TIFF_VERSION_BIG ? 8 : 4;
    for (uint64_t at = MAX(self->position, size); at < MIN(self->position + count, 2 * size); at++)
        bytes[at - self->position] =
            (uint8_t)(self->first_page >> 8 * (big_endian ? 2 * size - 1 - at : at - size));
}

static tmsize_t read_bytes(thandle_t handle, void *bytes, tmsize_t wanted) {
    tiff_file *self = handle;
    tmsize_t done = 0;
    for (ssize_t count = 1; count > 0 && done < wanted; done += MAX(count, 0))
        count = pread(self->file, (char *)bytes + done, (size_t)(wanted - done),
                      (off_t)(self->position + (uint64_t)done));
    if (self->first_page)
        redirect_header(self, bytes, (size_t)done);
    self->position += (uint64_t)done;
    return done;
}

static tmsize_t write_bytes(thandle_t handle, void *bytes, tmsize_t wanted) {
    tiff_file *self = handle;
    tmsize_t done = 0;
    for (ssize_t count = 1; count > 0 && done < wanted; done += MAX(count, 0))
        count = pwrite(self->file, (char *)bytes + done, (size_t)(wanted - done),
                       (off_t)(self->position + (uint64_t)done));
    self->position += (uint64_t)done;
    return done;
}

static toff_t size_of(thandle_t handle) {
    struct stat status;
    return fstat(((tiff_file *)handle)->file, &status) == 0 ? (toff_t)status.st_size : 0;
}

static toff_t seek(thandle_t handle, toff_t offset, int from) {
    tiff_file *self = handle;
    self->position = offset + (from == SEEK_END   ? size_of(self)
                               : from == SEEK_CUR ? self->position
                                                  : 0);
    return self->position;
}

static int leave_open(thandle_t handle) {
    (void)handle;
    return 0;
}

void tiff_open(tiff_file *self, int file, const char *mode, uint64_t first_page) {
    *self = (tiff_file){.file = file, .first_page = first_page};
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (!options)
        return;
    TIFFOpenOptionsSetErrorHandlerExtR(options, keep_error, self);
    TIFFOpenOptionsSetWarningHandlerExtR(options, sift_warning, self);
    self->tiff = TIFFClientOpenExt("TIFF", mode, self, read_bytes, write_bytes, seek, leave_open,
                                   size_of, NULL, NULL, options);
    TIFFOpenOptionsFree(options);
}
