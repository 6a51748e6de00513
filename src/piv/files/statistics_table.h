/* The statistics of a flow, as one record on the grid of its vectors. */
#ifndef SUBPIX_PIV_FILES_STATISTICS_TABLE_H
#define SUBPIX_PIV_FILES_STATISTICS_TABLE_H

#include "piv/files/flow_sums.h"
#include "sink/sink.h"

typedef struct statistics_table {
    spx_method method; /* it describes the columns */
    spx_column columns[SPX_MAX_STATISTICS + 1];
    const void *values[SPX_MAX_STATISTICS];
    spx_record record;
    void *memory;
} statistics_table;

/* Makes it from sums that are finished, logs what a user should know of it, and turns the spec of
 * the vectors into its own. `first_pair` is the number of the recording's first. The table may not
 * be moved, and the caller frees its memory. */
spx_status statistics_table_make(statistics_table *self, const flow_sums *sums, int64_t first_pair,
                                 sink_spec *spec);

#endif
