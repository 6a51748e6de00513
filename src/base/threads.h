/* What code with threads needs beyond pthreads. */
#ifndef SUBPIX_BASE_THREADS_H
#define SUBPIX_BASE_THREADS_H

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "base/common.h"

/* The cores that this process may use. */
static inline int usable_cores(void) {
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0)
        return CPU_COUNT(&cores);
    return (int)sysconf(_SC_NPROCESSORS_ONLN);
}

static inline spx_status start_thread(pthread_t *thread, void *(*body)(void *), void *context) {
    const int error = pthread_create(thread, NULL, body, context);
    return error ? FAIL(SPX_ERROR_MEMORY, "cannot start a thread: %s", strerror(error)) : SPX_OK;
}

/* The seconds_now() at which a timeout runs out. */
static inline double deadline_after(double timeout) {
    return timeout < 0 || timeout > 1e9 ? (double)INFINITY : seconds_now() + timeout;
}

static inline void sleep_seconds(double seconds) {
    usleep((useconds_t)(seconds * 1e6));
}

/* Prepares a condition for wait_until(). */
static inline void condition_init(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

/* Waits once for the condition. False means that the deadline had passed. */
static inline bool wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, double deadline) {
    if (isinf(deadline)) {
        pthread_cond_wait(condition, lock);
        return true;
    }
    if (!(seconds_now() < deadline))
        return false;
    const time_t whole = (time_t)deadline;
    const struct timespec end = {whole, (long)((deadline - (double)whole) * 1e9)};
    pthread_cond_timedwait(condition, lock, &end);
    return true;
}

#endif
