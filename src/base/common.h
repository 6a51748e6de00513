/* Small things that every layer uses. */
#ifndef SUBPIX_BASE_COMMON_H
#define SUBPIX_BASE_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#include "subpix/status.h"

/* Sets this thread's message and evaluates to `status`. */
#define FAIL(status, ...) (spx_set_error(__VA_ARGS__), (status))

#define OUT_OF_MEMORY() FAIL(SPX_ERROR_MEMORY, "the host is out of memory")

/* Returns from the calling function if `call` fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        const spx_status tried = (call);                                                           \
        if (tried != SPX_OK)                                                                       \
            return tried;                                                                          \
    } while (0)

/* Guards an entry point against a caller's mistake. */
#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return FAIL(SPX_ERROR_ARGUMENT, "%s needs %s", __func__, #condition);                  \
    } while (0)

#define LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CEIL_DIV(a, b) (((a) + (b)-1) / (b))
#define ROUND_UP(a, b) (CEIL_DIV(a, b) * (b))

/* A cache line, and the widest vector. */
enum { ALIGNMENT = 64 };

static inline double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

#define HASH_START UINT64_C(0xcbf29ce484222325)

/* Continues a 64-bit FNV-1a hash. It detects accidents, not forgeries. */
static inline uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t count) {
    for (size_t i = 0; i < count; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

#endif
