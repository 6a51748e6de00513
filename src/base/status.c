/* The version, each thread's last error message, and the log. */
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/common.h"

/* Long enough for a compiler's log. */
enum { MESSAGE_SIZE = 16384 };

static _Thread_local char last_error[MESSAGE_SIZE];

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static spx_log_handler *log_handler;
static void *log_user;

const char *spx_version(void) {
    return SPX_VERSION;
}

const char *spx_last_error(void) {
    return last_error;
}

void spx_set_error(const char *format, ...) {
    char message[MESSAGE_SIZE]; /* an argument may be last_error itself */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(last_error, message, strlen(message) + 1);
}

static void lock_log(void) {
    pthread_mutex_lock(&log_lock);
}

static void unlock_log(void) {
    pthread_mutex_unlock(&log_lock);
}

/* The lock is held over fork(), so that a child cannot inherit it locked by a thread that it
 * lacks. */
__attribute__((constructor)) static void hold_log_over_fork(void) {
    pthread_atfork(lock_log, unlock_log, unlock_log);
}

void spx_set_log(spx_log_handler *handler, void *user) {
    lock_log();
    log_handler = handler;
    log_user = user;
    unlock_log();
}

void spx_log(spx_log_level level, const char *format, ...) {
    char line[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    lock_log();
    if (log_handler)
        log_handler(log_user, level, line);
    unlock_log();
}
