/* A table that sums up all the records of a run, as the statistics of a flow do. Its sums are saved
 * in a file beside it, so that a run can be resumed and its shards can be merged. */
#ifndef SUBPIX_RUN_SUMMARY_H
#define SUBPIX_RUN_SUMMARY_H

#include "run/job.h"

/* The receipt of a shard's summary has this note, which holds the name of its kind. */
#define SUMMARY_NOTE "summary"

/* Writes the bytes to a file, or fills them from it. */
typedef spx_status part_visitor(void *context, void *bytes, size_t count);

/* The sums are destroyed even after create() or load() has failed. */
typedef struct summary_kind {
    const char *name;
    const sink_format *const *formats; /* as for sink_format_of() */
    /* `origin` is the first job of the whole recording, and `first` that of this shard. */
    spx_status (*create)(const void *settings, const sink_spec *records, int64_t origin,
                         int64_t first, void **sums);
    void (*add)(void *sums, const spx_record *record);
    spx_status (*save)(void *sums, part_visitor *write, void *context);
    spx_status (*load)(part_visitor *read, void *context, void **sums);
    /* Adds the sums of the next shard. Before the first there are none. */
    spx_status (*join)(void **sums, void *later);
    /* Ends the sums, and turns the records' spec into the table's. The sums own the record. */
    spx_status (*conclude)(void *sums, sink_spec *spec, const spx_record **record);
    void (*destroy)(void *sums);
} summary_kind;

/* A job sets the first five fields, and the rest start as zeros. */
struct summary {
    const summary_kind *kind;
    const char *path; /* the run's output, a side output, or empty if only the caller wants it */
    int table;        /* the run's table that has that path */
    void (*on_record)(void *user, const spx_plan_info *plan, const spx_units *units,
                      const spx_record *record);
    const void *settings; /* for create() */

    void *sums;
    int64_t origin, first;
    int64_t jobs, last_job; /* that are in the sums */
    bool is_complete;       /* an earlier run has written the table */
    double next_save;
};

/* Whether the run's output is a summary, and not its records. */
bool is_summary_alone(const run *self);

/* Each does nothing in a run without a summary. The first follows the choice of the shard. */
spx_status summary_open(run *self, int64_t origin);

/* It passes over a record that the sums hold already, and saves them now and then. */
spx_status summary_take(run *self, const spx_record *record);

/* Loads the sums that an earlier run saved, and that run's notes. SPX_EMPTY if there are none, or
 * they are damaged. */
spx_status summary_recall(run *self, notes *stored);

/* Gives up what was recalled. */
void summary_forget(run *self);

/* Writes the table, of as many records as there were. */
spx_status summary_finish(run *self, bool is_complete);

/* After the tables are closed. It passes on a failure's status. */
spx_status summary_close(run *self, spx_status status);

#endif
