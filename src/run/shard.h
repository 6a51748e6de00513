/* A run's share of a recording, and the receipt that it leaves beside its output when it is done.
 *
 * A receipt holds the notes that bind, so that shards of different runs are never joined. */
#ifndef SUBPIX_RUN_SHARD_H
#define SUBPIX_RUN_SHARD_H

#include "sink/notes.h"
#include "source/schedule.h"

#define SHARD_NOTE "shard"
#define RECEIPT_ENDING ".done"

typedef struct receipt {
    int shard, shard_count;
    int64_t bytes, jobs, lost_jobs, skipped_frames; /* with no job, there is no output */
    int64_t checksum;                               /* of the output, or -1 in an old receipt */
    notes run;                                      /* the same for every shard */
} receipt;

spx_status refuse_shards(const char *reason);

/* Where share `shard` of `count` things begins. Without shards there is one share. */
static inline int64_t share_start(const spx_run_params *params, int shard, int64_t count) {
    return params->shard_count      ? count * shard / params->shard_count
           : shard == params->shard ? 0
                                    : count;
}

/* Jobs are shared out, not frames, so neighbouring shards may read the same frame. */
spx_status narrow_to_shard(const spx_run_params *params, schedule *plan);

spx_status note_shard(const spx_run_params *params, notes *target);

void withdraw_receipt(const char *output);
spx_status save_receipt(const char *output, const notes *described, const spx_run_report *report);

/* Whether the output's bytes are those that the receipt was written for. */
bool matches_receipt(const char *output, const receipt *given);

/* Refuses a finished shard that has its size but other bytes, which a resumed run would keep. */
spx_status check_undamaged(const char *output);

/* SPX_EMPTY if there is none. The caller frees its notes even after a failure. */
spx_status load_receipt(const char *output, receipt *found);

#endif
