/* What the stand-in drivers share. STAND_IN_FAULT=NAME:CALLS:CODE makes the function NAME return
 * CODE once it has succeeded CALLS times; a fourth number limits how often it does so. */
#ifndef SUBPIX_TESTS_STAND_IN_H
#define SUBPIX_TESTS_STAND_IN_H

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

static inline int fault_in(const char *name) {
    static atomic_long calls;
    char *rest = getenv("STAND_IN_FAULT");
    if (!rest || strncmp(rest, name, strlen(name)) != 0 || rest[strlen(name)] != ':')
        return 0;
    const long late = calls++ - strtol(rest + strlen(name) + 1, &rest, 10);
    const long code = strtol(rest + 1, &rest, 10);
    return late >= 0 && (!*rest || late < strtol(rest + 1, NULL, 10)) ? (int)code : 0;
}

#endif
