/* Other programs, timed in Python on a workload's own images. */
#ifndef SUBPIX_BENCH_PEERS_H
#define SUBPIX_BENCH_PEERS_H

#include "rotation.h"

enum { MOST_TRUTHS = 64 };

/* Runs `arguments` on one thread with those bytes as its input. Returns whether it succeeded. */
bool run_python(const char *const *arguments, const void *input, size_t bytes, int output);

/* Adds what peers.py finds to the report, if the options name a Python. `count` images follow each
 * other in `shape`'s memory. */
void report_peers(const bench_options *options, const char *workload, const rotation *device_of,
                  spx_image shape, int count, const double *truths, int truth_count);

#endif
