/* The subpix-bench command: its options, its clock and its report. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "../cli/json.h"
#include "../cli/options.h"
#include "bench.h"

static const double ROUND_SECONDS = 0.2;

void must(spx_status status) {
    if (status == SPX_OK)
        return;
    fprintf(stderr, "subpix-bench: %s\n", spx_last_error());
    exit(status == SPX_ERROR_ARGUMENT || status == SPX_ERROR_NO_DEVICE ? 2 : 1);
}

void *must_have(void *memory) {
    if (!memory) {
        fprintf(stderr, "subpix-bench: out of memory\n");
        exit(1);
    }
    return memory;
}

double within_limit(double error, double limit) {
    if (!(error < limit)) {
        spx_set_error("an answer is wrong: its error is %g, and may be %g", error, limit);
        must(SPX_ERROR_DEVICE);
    }
    return error;
}

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

spx_device *open_device(const bench_options *options) {
    spx_device *device;
    must(spx_device_open(*options->device ? options->device : NULL, &device));
    must(spx_device_set_threads(device, options->threads));
    return device;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

timing summarise(double *seconds, int count) {
    qsort(seconds, (size_t)count, sizeof *seconds, by_value);
    return (timing){(seconds[(count - 1) / 2] + seconds[count / 2]) / 2, seconds[count / 10],
                    seconds[count - 1 - count / 10]};
}

timing time_jobs(void (*run)(void *context, int jobs), void *context, int rounds) {
    int jobs = 1;
    for (double taken = 0; taken < ROUND_SECONDS * 2 / 3;) {
        jobs *= 2;
        const double start = seconds_now();
        run(context, jobs);
        taken = seconds_now() - start;
    }
    double seconds[MOST_ROUNDS];
    for (int round = 0; round < rounds; round++) {
        const double start = seconds_now();
        run(context, jobs);
        seconds[round] = (seconds_now() - start) / jobs;
    }
    return summarise(seconds, rounds);
}

void begin_report(const char *workload, const spx_device *device, const bench_options *options) {
    const spx_device_info *info = spx_device_describe(device);
    const char *const texts[][2] = {{"workload", workload},
                                    {"device", info->selector},
                                    {"name", info->name},
                                    {"driver", info->driver}};
    for (int i = 0; i < 4; i++) {
        fputs(i ? ", " : "{", stdout);
        print_json_text(texts[i][0], texts[i][1]);
    }
    report_number("threads", options->threads);
}

void report_number(const char *name, double value) {
    printf(isfinite(value) ? ", \"%s\": %.5g" : ", \"%s\": null", name, value);
}

void report_size(int width, int height) {
    report_number("width", width);
    report_number("height", height);
}

void report_timing(const char *name, timing result) {
    printf(", \"%s\": {\"median_ms\": %.5g, \"spread_ms\": [%.5g, %.5g]}", name,
           1e3 * result.median, 1e3 * result.low, 1e3 * result.high);
}

void end_report(void) {
    puts("}");
}

static void print_warning(void *user, spx_log_level level, const char *line) {
    (void)user;
    if (level == SPX_LOG_WARNING)
        fprintf(stderr, "subpix-bench: %s\n", line);
}

#define FIELD(member) .name = #member, .offset = offsetof(bench_options, member)
#define TEXT(member)                                                                               \
    FIELD(member), .type = SPX_OPTION_TEXT, .capacity = sizeof((bench_options *)0)->member

static const spx_option table[] = {
    {TEXT(device), .placeholder = "DEVICE", .help = "as for subpix"},
    {FIELD(threads), .type = SPX_OPTION_INT, .placeholder = "N", .max = 1024,
     .help = "for the CPU's work; 0 is one a core"},
    {FIELD(size), .type = SPX_OPTION_INT, .placeholder = "PX", .min = 256, .max = 16384,
     .help = "the side of a frame, for PIV"},
    {FIELD(width), .type = SPX_OPTION_INT, .placeholder = "PX", .max = 16384,
     .help = "of a frame, for the others; 0 is the workload's own"},
    {FIELD(height), .type = SPX_OPTION_INT, .placeholder = "PX", .max = 16384, .help = "likewise"},
    {FIELD(rounds), .type = SPX_OPTION_INT, .placeholder = "N", .min = 1, .max = MOST_ROUNDS,
     .help = "timings to take the median of"},
    {FIELD(pageable), .type = SPX_OPTION_SWITCH,
     .help = "piv and track: frames start in ordinary memory, as NumPy's do"},
    {FIELD(patches), .type = SPX_OPTION_INT_LIST, .placeholder = "NX,NY", .min = 1, .max = 64,
     .capacity = 2, .traits = SPX_OPTION_OPTIONAL,
     .help = "align: the movie domes too, and these measure it"},
    {FIELD(mask), .type = SPX_OPTION_SWITCH, .help = "piv: a disc is masked"},
    {TEXT(openpiv), .placeholder = "PYTHON",
     .help = "piv: time OpenPIV alone, in this interpreter"},
    {TEXT(peers), .placeholder = "PYTHON", .help = "time all the workload's peers likewise"},
    {TEXT(folder), .placeholder = "FOLDER",
     .help = "where temporary files may go; for decoding, the files"},
    {0},
};

static const struct {
    const char *name;
    void (*run)(const bench_options *options);
} workloads[] = {
    {"piv", piv_workload},       {"stream", stream_workload},     {"dense", stream_workload},
    {"stereo", stereo_workload}, {"track", track_workload},       {"shift", shift_workload},
    {"align", align_workload},   {"focus", focus_workload},       {"recording", recording_workload},
    {"memory", memory_workload}, {"decoding", decoding_workload}, {"floors", floors_workload},
};

int main(int count, char **words) {
    bench_options options = {.size = 2048, .rounds = 9, .folder = "/tmp"};
    options.piv = spx_piv_defaults();
    options.piv.dense = count > 1 && strcmp(words[1], "dense") == 0;
    if (!options.piv.dense && !(count > 1 && strcmp(words[1], "stereo") == 0))
        options.piv.passes[2] = 0;
    command_line line = {
        .usage =
            "Usage: subpix-bench WORKLOAD [OPTION]...\n\n"
            "Times a workload, checks its answers, and prints one line of JSON. The workloads\n"
            "are piv, stream, dense, stereo, track, shift, align, focus, recording, memory,\n"
            "decoding and floors.\n"
            "Those of PIV also take the options of subpix piv that define its results.",
        .settings =
            (spx_settings[]){{table, &options}, {spx_piv_method()->options, &options.piv}, {0}},
    };
    spx_set_log(print_warning, NULL);
    must(parse_command_line(&line, count - 1, words + 1));
    if (line.showed_help)
        return 0;
    const char *name = line.operand_count == 1 ? line.operands[0] : "";
    for (size_t i = 0; i < sizeof workloads / sizeof *workloads; i++) {
        if (strcmp(name, workloads[i].name) == 0) {
            workloads[i].run(&options);
            return 0;
        }
    }
    spx_set_error("name one workload; see --help");
    must(SPX_ERROR_ARGUMENT);
}
