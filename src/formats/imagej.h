/* The description that ImageJ puts in a TIFF's first directory. */
#ifndef SUBPIX_FORMATS_IMAGEJ_H
#define SUBPIX_FORMATS_IMAGEJ_H

#include <stdlib.h>
#include <string.h>

/* The number on the line that `key`, such as "\nimages=", starts. It is 1 if there is no such line,
 * or the description is not ImageJ's. */
static inline long long imagej_count(const char *description, const char *key) {
    const char *line = strncmp(description, "ImageJ=", 7) == 0 ? strstr(description, key) : NULL;
    return line ? strtoll(line + strlen(key), NULL, 10) : 1;
}

#endif
