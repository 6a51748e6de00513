/* Writes a table's records in order. A few threads format and write copies of them, so the caller
 * waits only when all those are busy. */
#ifndef SUBPIX_SINK_TABLE_WRITER_H
#define SUBPIX_SINK_TABLE_WRITER_H

#include "sink/sink.h"

/* Start from zeros, and set the first four fields. */
typedef struct table_writer {
    sink_spec spec;
    const sink_format *format;
    int threads;       /* at most; 0 for one a core */
    flow_tally *tally; /* or NULL: the vectors that are written are counted here */

    void *sink;
    int64_t written; /* read this and the tally only after a flush */
    struct writer_team *team;
} table_writer;

/* The first record creates the file, unless the caller has opened the sink. After a record has
 * failed no later one is written, and a later call gives the failure. */
spx_status table_write(table_writer *self, const spx_record *record);

/* Waits until all the records are in the file. */
spx_status table_flush(table_writer *self);

/* Flushes too. It may be called again, and without any record. */
spx_status table_close(table_writer *self);

#endif
