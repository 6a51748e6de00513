/* A run whose records go to its caller, or that has more to do at its end. */
#ifndef SUBPIX_RUN_RUN_H
#define SUBPIX_RUN_RUN_H

#include "sink/sink.h"
#include "source/schedule.h"

/* Each may be NULL or 0. */
typedef struct run_target {
    const sink_format *format; /* if not the output's own; without write(), records are dropped */
    void *owner;               /* for the spec */
    spx_status (*finish)(const sink_spec *spec); /* after the last record of a run that succeeds */
    bool takes_shards;                           /* with that format */
    bool finishes_when_stopped;                  /* too, if there was a record */
    bool is_repeated; /* over the same frames, so its pairs and devices are not logged again */
    int64_t masks;    /* that the caller has, one for each job; or 0 */
    bool tallies;     /* its records are flow fields, whose trusted vectors are counted */
    /* Sees the whole recording before the plan is made, whatever share this run will take. */
    spx_status (*survey)(void *owner, const spx_source *source, const schedule *plan);
} run_target;

/* As spx_run(). */
spx_status run_into(const run_target *target, const spx_method *method, const void *method_params,
                    const spx_run_params *params, spx_run_report *report);

#endif
