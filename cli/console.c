#include "console.h"

#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { BAR_WIDTH = 24, EXIT_SIGNALLED = 128 };
static const double REDRAW_SECONDS = 0.1;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* of the line that the bar is on */
static bool bar_shown;
static spx_log_level most_detail = SPX_LOG_INFO;
static const char *job;
static atomic_int caught_signal;
static _Thread_local subpix_caller *caller;
static subpix_caller *runner; /* the caller of the one run, for all of that run's threads */

void console_hand_over(subpix_caller *to) {
    caller = to;
}

static void erase_bar(void) {
    if (bar_shown)
        fputs("\r\033[K", stderr);
    bar_shown = false;
}

/* A file's name must not be able to drive the terminal. */
static void print_line(const char *kind, const char *text) {
    char *line = strdup(text);
    for (char *letter = line; letter && *letter; letter++)
        if ((unsigned char)*letter < ' ' && *letter != '\n' && *letter != '\t')
            *letter = '?';
    pthread_mutex_lock(&lock);
    erase_bar();
    fprintf(stderr, "subpix: %s%s\n", kind, line ? line : "out of memory");
    pthread_mutex_unlock(&lock);
    free(line);
}

static void print_log(void *user, spx_log_level level, const char *line) {
    (void)user;
    if (level <= most_detail)
        print_line(level == SPX_LOG_WARNING ? "warning: " : "", line);
}

static void report_failure(spx_status status, const char *message) {
    if (!caller) {
        print_line("error: ", message);
    } else if (caller->status == SPX_OK) {
        caller->status = status;
        snprintf(caller->message, sizeof caller->message, "%s", message);
    }
}

void console_start(bool quiet) {
    if (caller)
        return;
    const char *debug = getenv("SUBPIX_DEBUG");
    most_detail = debug && strcmp(debug, "1") == 0 ? SPX_LOG_DEBUG
                  : quiet                          ? SPX_LOG_WARNING
                                                   : SPX_LOG_INFO;
    spx_set_log(print_log, NULL);
}

int exit_status_of(spx_status status) {
    if (status == SPX_OK)
        return EXIT_DONE;
    report_failure(status, spx_last_error());
    return status == SPX_ERROR_ARGUMENT || status == SPX_ERROR_INPUT ||
                   status == SPX_ERROR_NO_DEVICE
               ? EXIT_BAD_INPUT
               : EXIT_FAILED;
}

int usage_error(const char *format, ...) {
    char message[SPX_OPTION_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    report_failure(SPX_ERROR_ARGUMENT, message);
    return EXIT_BAD_INPUT;
}

static void describe_progress(const spx_run_report *report, char *text, size_t capacity) {
    const long long done = report->resumed + report->written + report->lost;
    const double rate = (double)report->written / report->seconds;
    if (report->total <= 0 || report->written == 0) {
        snprintf(text, capacity, "%lld %ss, %.1f/s", done, job, rate);
        return;
    }
    char bar[BAR_WIDTH + 1] = "";
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i * report->total < done * BAR_WIDTH ? '#' : '-';
    const long long left = (long long)((double)(report->total - done) / rate + 0.5);
    snprintf(text, capacity, "[%s] %lld/%lld %ss, %.1f/s, %lld:%02lld:%02lld left", bar, done,
             (long long)report->total, job, rate, left / 3600, left / 60 % 60, left % 60);
}

static void draw_progress(void *user, const spx_run_report *report) {
    static double drawn_at;
    (void)user;
    if (report->seconds < drawn_at + REDRAW_SECONDS)
        return;
    drawn_at = report->seconds;
    char text[128];
    describe_progress(report, text, sizeof text);
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    pthread_mutex_lock(&lock);
    fprintf(stderr, "\r%.*s\033[K", window.ws_col ? window.ws_col - 1 : (int)sizeof text, text);
    bar_shown = true;
    pthread_mutex_unlock(&lock);
}

static void note_signal(int number) {
    caught_signal = number;
}

static int was_signalled(void *user) {
    (void)user;
    return caught_signal != 0;
}

static void tell_runner(void *user, const spx_run_report *report) {
    (void)user;
    __atomic_store_n(&runner->total, report->total, __ATOMIC_RELAXED);
    __atomic_store_n(&runner->done, report->resumed + report->written + report->lost,
                     __ATOMIC_RELAXED);
}

static int ask_runner(void *user) {
    (void)user;
    return __atomic_load_n(&runner->stop, __ATOMIC_RELAXED);
}

/* A second Ctrl-C ends the program at once. */
void watch_run(spx_run_params *params, const char *job_name) {
    job = job_name;
    if (caller) {
        runner = caller;
        caller->job_name = job_name;
        params->on_progress = tell_runner;
        params->should_stop = ask_runner;
        return;
    }
    const struct sigaction action = {.sa_handler = note_signal,
                                     .sa_flags = (int)(SA_RESTART | SA_RESETHAND)};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    params->should_stop = was_signalled;
    const bool rows_on_terminal = strcmp(params->output, "-") == 0 && isatty(STDOUT_FILENO);
    if (isatty(STDERR_FILENO) && most_detail > SPX_LOG_WARNING && !rows_on_terminal)
        params->on_progress = draw_progress;
}

static const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

/* Returns whether there are vectors, and none is trusted. */
static bool report_trust(const spx_run_report *report) {
    if (report->trusted_vectors > 0)
        spx_log(SPX_LOG_INFO,
                "%.1f%% of %lld vectors are trusted, and the largest of those is %.2f px",
                floor(1000.0 * (double)report->trusted_vectors / (double)report->vectors) / 10,
                (long long)report->vectors, report->largest_displacement);
    else if (report->vectors > 0)
        spx_log(SPX_LOG_WARNING,
                "none of the %lld vectors is trusted; check that the frames show particles, that "
                "they are paired rightly, and that the first window is over twice the motion",
                (long long)report->vectors);
    return report->vectors > 0 && report->trusted_vectors == 0;
}

int report_run(spx_status status, const spx_run_params *params, const spx_run_report *report) {
    const long long written = report->written, kept = written + report->resumed;
    if (written > 0 && report->limiter)
        spx_log(SPX_LOG_INFO, "%lld %s%s in %.2f s, %.1f %ss/s, limited by %s", written, job,
                plural(written), report->seconds, (double)written / report->seconds, job,
                report->limiter);
    else if (status == SPX_OK && report->resumed)
        spx_log(SPX_LOG_INFO, "%s is complete already", params->output);
    const bool trusts_nothing = report_trust(report);
    const bool skipped = report->skipped_frames > 0 || report->lost > 0;
    if (skipped && kept > 0 && !report->skipped_frames)
        spx_log(SPX_LOG_WARNING, "the output lacks %lld %s%s", (long long)report->lost, job,
                plural(report->lost));
    else if (skipped && kept > 0)
        spx_log(SPX_LOG_WARNING, "%lld frame%s skipped, and the output lacks %lld %s%s",
                (long long)report->skipped_frames, plural(report->skipped_frames),
                (long long)report->lost, job, plural(report->lost));
    if (status == SPX_OK)
        return skipped || trusts_nothing ? EXIT_SKIPPED : EXIT_DONE;

    const int exit_status = exit_status_of(status);
    const bool resumable = params->on_record && params->input_count > 0 &&
                           strncmp(params->inputs[0], "camera:", 7) != 0;
    if (kept > 0 && strcmp(params->output, "-") != 0 && !(caller && caller->is_output_temporary))
        spx_log(SPX_LOG_WARNING, "%s holds %lld whole %s%s%s", params->output, kept, job,
                plural(kept), resumable ? "; add --resume to go on" : "");
    return status == SPX_INTERRUPTED ? EXIT_SIGNALLED + caught_signal : exit_status;
}
