/* A caller's wish to stop, for work that may take long. */
#ifndef SUBPIX_BASE_STOP_H
#define SUBPIX_BASE_STOP_H

#include <stdbool.h>

/* A NULL function never stops. */
typedef struct stop_check {
    int (*should_stop)(void *user);
    void *user;
} stop_check;

static inline bool stop_wanted(const stop_check *stop) {
    return stop->should_stop && stop->should_stop(stop->user);
}

#endif
