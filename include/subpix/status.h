/* Status codes, error messages and the log. The library never prints, exits or aborts. */
#ifndef SUBPIX_STATUS_H
#define SUBPIX_STATUS_H

#define SPX_VERSION "0.3.0"

#ifdef __cplusplus
#define SPX_API extern "C" __attribute__((visibility("default")))
#else
#define SPX_API extern __attribute__((visibility("default")))
#endif

/* Every call that can fail returns SPX_OK or one of the negative codes. */
typedef enum spx_status {
    SPX_OK = 0,
    SPX_ERROR_ARGUMENT = -1,    /* a parameter or option makes no sense */
    SPX_ERROR_INPUT = -2,       /* a file is missing, damaged or of a form that we do not read */
    SPX_ERROR_OUTPUT = -3,      /* writing failed */
    SPX_ERROR_MEMORY = -4,      /* on the host or the device */
    SPX_ERROR_NO_DEVICE = -5,   /* nothing matches the selector */
    SPX_ERROR_DEVICE = -6,      /* the driver reported a fault */
    SPX_ERROR_BUILD = -7,       /* a program did not compile; the message holds the log */
    SPX_ERROR_UNSUPPORTED = -8, /* this device cannot do that */
    SPX_FULL = -9,              /* nothing was submitted: fetch a result first */
    SPX_EMPTY = -10,            /* there is nothing left to fetch or read */
    SPX_TIMEOUT = -11,          /* the result is not ready yet */
    SPX_INTERRUPTED = -12,      /* the caller asked for a stop */
} spx_status;

/* A timeout that never runs out. Timeouts are in seconds; 0 does not wait. */
#define SPX_FOREVER (-1.0)

/* The version of the loaded library, which may be later than SPX_VERSION. */
SPX_API const char *spx_version(void);

/* Why this thread's last failed call failed. Valid until its next call into the library. */
SPX_API const char *spx_last_error(void);

/* Sets that message, for callbacks that return a failure. Arguments may hold spx_last_error(). */
SPX_API void spx_set_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

typedef enum spx_log_level {
    SPX_LOG_WARNING, /* work moved to another device, a frame was skipped */
    SPX_LOG_INFO,    /* choices made for the user */
    SPX_LOG_DEBUG,   /* kernel builds and the cache */
} spx_log_level;

typedef void spx_log_handler(void *user, spx_log_level level, const char *line);

/* Sends the process's log to `handler`, or nowhere (the default) if it is NULL. The handler is
 * called from any thread, one call at a time, and must not call back into the library. */
SPX_API void spx_set_log(spx_log_handler *handler, void *user);

/* Writes one line to that log. */
SPX_API void spx_log(spx_log_level level, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
