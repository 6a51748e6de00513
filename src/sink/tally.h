/* How many of a table's vectors are trusted, and the largest of those. Such a table starts with
 * the components and then the flag. The largest is that of the first two. */
#ifndef SUBPIX_SINK_TALLY_H
#define SUBPIX_SINK_TALLY_H

#include "sink/notes.h"
#include "subpix/run.h"

/* Start from zeros. */
typedef struct flow_tally {
    int64_t vectors, masked, trusted;
    double largest; /* displacement, px */
} flow_tally;

void tally_vector(flow_tally *self, double u, double v, uint32_t flag);

/* Of a record in pixels. */
flow_tally tally_record(const spx_record *record, int flag_column, size_t points);

void add_tally(flow_tally *self, flow_tally other);

/* Sets the tally's notes, or without one, sets them to "unknown". */
spx_status note_tally(const flow_tally *self, notes *target);

/* Adds the tally of another file. Returns false if its notes have none. */
bool add_noted_tally(flow_tally *self, const notes *stored);

/* Masked vectors are left out unless there are no others, so that such a run still trusts none. */
static inline void report_tally(const flow_tally *self, spx_run_report *report) {
    report->vectors = self->vectors - (self->masked < self->vectors ? self->masked : 0);
    report->trusted_vectors = self->trusted;
    report->largest_displacement = self->largest;
}

#endif
