/* The notes that go with a result, and whether two sets of them are of the same run. */
#ifndef SUBPIX_RUN_PROVENANCE_H
#define SUBPIX_RUN_PROVENANCE_H

#include "run/state.h"

#define VERSION_NOTE "subpix_version"
#define FINGERPRINTS_NOTE "input_fingerprints" /* of each file's size and a few of its bytes */
#define DATES_NOTE "input_dates"
#define SIZE_NOTE "input_size"
#define LAST_JOB_NOTE "last_job"
#define FRAMES_CHECKSUM_NOTE "frames_checksum" /* of all pixels up to that job */
#define JOBS_NOTE "jobs"

/* Fills in the run's notes, but for the running ones. */
spx_status describe_run(run *self);

/* The name of the note that says where an output other than the first was written. */
const char *name_path_note(const output_file *file, char name[64]);

/* The sum of these over a run's sets is its frames' checksum, so those of shards add up. */
uint64_t checksum_of_set(const frame_set *set);

/* Returns false if the notes have none. */
bool read_frames_checksum(const notes *stored, uint64_t *checksum);

/* Notes what a complete run has written, lost and skipped, or without a report, that it is unknown.
 */
spx_status note_counts(const spx_run_report *report, notes *target);

/* Whether the files have become larger since the notes were made, and start as they did. */
bool has_input_grown(const catalogue *files, const notes *stored);

/* Fails with the first difference that matters. `ignored` names a note, or is NULL. */
spx_status check_same_notes(const notes *current, const notes *stored, const char *ignored);

#endif
