#include "io/tiff_open.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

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

void tiff_open(tiff_file *self, int file, const char *mode) {
    *self = (tiff_file){0};
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    const int own = fcntl(file, F_DUPFD_CLOEXEC, 0);
    if (options && own >= 0 && lseek(own, 0, SEEK_SET) == 0) {
        TIFFOpenOptionsSetErrorHandlerExtR(options, keep_error, self);
        TIFFOpenOptionsSetWarningHandlerExtR(options, sift_warning, self);
        self->tiff = TIFFFdOpenExt(own, "TIFF", mode, options);
    }
    if (!self->tiff && own >= 0)
        close(own);
    TIFFOpenOptionsFree(options);
}
