/* What a plan remembered after a recent job, kept beside an unfinished output. A resumed run goes
 * on from there, or without it from the start, and so repeats an unbroken run exactly. */
#ifndef SUBPIX_RUN_CHECKPOINT_H
#define SUBPIX_RUN_CHECKPOINT_H

#include "sink/sink.h"

#define CHECKPOINT_ENDING ".state"

spx_status checkpoint_save(const sink_spec *spec, const spx_record *record);

/* Restores the plan, and returns the job that it is then past. Returns -1 if there is no sound
 * checkpoint of this run, from `last_job` or before. */
int64_t checkpoint_restore(const sink_spec *spec, int64_t last_job, void *plan);

void checkpoint_remove(const sink_spec *spec);

#endif
