/* Writes a run's tables, and keeps the running notes of its outputs up to date. The output is
 * touched only when its first record is ready, so bad input loses nothing. */
#ifndef SUBPIX_RUN_RESULTS_H
#define SUBPIX_RUN_RESULTS_H

#include "run/state.h"

/* Adds a record to the output, or to side output `table` - 1. */
spx_status run_write(run *self, int table, const spx_record *record);

/* Counts a record that is not written, and hands it to the caller. */
void show_record(run *self, const spx_record *record);

/* Under `force`, deletes an earlier run's files the first time that it is called. With
 * `keeps_output` the output stays, because it is about to be replaced. */
void remove_earlier_files(run *self, bool keeps_output);

/* Counts the set's frames into the checksum of all that the run has read. */
void count_frames(run *self, const frame_set *set);

/* Sets the running notes. The counts stay unknown until the run `is_complete`. */
spx_status set_running_notes(run *self, bool is_over, bool is_complete);

/* Puts those notes into the tables that are begun, after what is queued for them. */
spx_status save_running_notes(run *self);

/* About once a second, saves what a resumed run would need to go on from this record. */
spx_status save_progress(run *self, const spx_record *record);

/* Has the job finish, if `status` allows it, and closes the tables. It passes on a failure's status
 * and message. */
spx_status finish_results(run *self, spx_status status);

#endif
