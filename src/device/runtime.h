/* A vendor's library, loaded when first wanted, so that one binary runs with or without it. */
#ifndef SUBPIX_DEVICE_RUNTIME_H
#define SUBPIX_DEVICE_RUNTIME_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/common.h"

/* A list ends with a NULL name. */
typedef struct runtime_symbol {
    const char *name;
    void *pointer; /* the function pointer to fill in */
    bool optional;
} runtime_symbol;

typedef struct runtime {
    const char *title;
    const char *variable;     /* holds the library's path, or "disabled"; may be NULL */
    const char *libraries[6]; /* tried in order without it */
    const runtime_symbol *symbols;
    spx_status (*start)(void); /* optional; runs once the symbols are in place */

    pthread_mutex_t lock;
    atomic_int generation; /* 1 + fork_generation() of the process that loaded it; 0 if none */
    bool tried;
    spx_status status;
    char problem[512];
} runtime;

/* Every call gives the outcome of the first. SPX_ERROR_NO_DEVICE means absent, and not broken. */
spx_status runtime_load(runtime *self);

/* How many forks lie between the first process that used this library and this one. */
int fork_generation(void);

#endif
