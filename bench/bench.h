/* What the workloads share. Each prints one line of JSON; docs/performance.md explains it. */
#ifndef SUBPIX_BENCH_BENCH_H
#define SUBPIX_BENCH_BENCH_H

#include <subpix/subpix.h>

typedef struct bench_options {
    char device[256];
    int threads, size, rounds;
    int width, height; /* 0 for the workload's own */
    int pageable, mask;
    int patches[2];
    spx_piv_params piv;
    char openpiv[SPX_OPTION_TEXT_SIZE], peers[SPX_OPTION_TEXT_SIZE];
    char folder[SPX_OPTION_TEXT_SIZE];
} bench_options;

enum { MOST_ROUNDS = 1000 };

/* Seconds for one job: the median of the rounds, and their 10th and 90th percentiles. */
typedef struct timing {
    double median, low, high;
} timing;

void piv_workload(const bench_options *options);
void stream_workload(const bench_options *options);
void stereo_workload(const bench_options *options);
void track_workload(const bench_options *options);
void shift_workload(const bench_options *options);
void align_workload(const bench_options *options);
void focus_workload(const bench_options *options);
void recording_workload(const bench_options *options);
void memory_workload(const bench_options *options);
void decoding_workload(const bench_options *options);
void floors_workload(const bench_options *options);

/* A benchmark has no use for a partial result, so a failure ends the program. */
void must(spx_status status);
void *must_have(void *memory);
double within_limit(double error, double limit);

double seconds_now(void);
spx_device *open_device(const bench_options *options);

/* Warms up, then times rounds of as many jobs as take about a fifth of a second. */
timing time_jobs(void (*run)(void *context, int jobs), void *context, int rounds);
timing summarise(double *seconds, int count);

void begin_report(const char *workload, const spx_device *device, const bench_options *options);
void report_number(const char *name, double value);
void report_size(int width, int height);
void report_timing(const char *name, timing result);
void end_report(void);

#endif
