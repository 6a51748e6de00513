/* The sums of a summary in a file beside its table, with the notes and the grid of their run. */
#ifndef SUBPIX_RUN_SUMMARY_FILE_H
#define SUBPIX_RUN_SUMMARY_FILE_H

#include <limits.h>

#include "run/summary.h"

/* What a summary's table needs of the records' spec. It holds no pointer. */
typedef struct stored_spec {
    spx_units units;
    int32_t frame_height, axis_count;
    struct {
        char name[32], meaning[160];
        int32_t quantity, length;
        double start, step;
    } axes[SPX_MAX_AXES];
} stored_spec;

const char *name_summary_file(const char *table_path, char name[PATH_MAX]);

spx_status save_summary_file(const summary *own, const sink_spec *records);

/* Fills in the summary's sums and counts, from beside its path. SPX_EMPTY if there is no file. The
 * caller frees the sums and the notes even after a failure. */
spx_status load_summary_file(summary *own, stored_spec *spec, notes *stored);

/* It borrows the texts. */
sink_spec spec_from_stored(const stored_spec *stored);

#endif
