/* What a method tells the driver, so that it can be run from files to files. The driver owns the
 * order of frames, pairing, skipping, progress, stopping, resuming, shards and the claims on files.
 */
#ifndef SUBPIX_RUN_JOB_H
#define SUBPIX_RUN_JOB_H

#include "sink/sink.h"
#include "source/feed.h"

typedef struct run run;
typedef struct summary summary;

/* What is written to the run's `output`. */
typedef enum output_kind {
    OUTPUT_RECORDS,     /* each record as it comes, so a camera may feed it and a run can go on */
    OUTPUT_TABLE,       /* a table that the job gives to run_write() at the end */
    OUTPUT_FILE,        /* a file that finish() writes, with the driver's notes beside it */
    OUTPUT_NETCDF_FILE, /* the same, but finish() puts the notes into it */
    OUTPUT_BARE_FILE,   /* the same without notes, so it cannot be resumed */
} output_kind;

enum { MOST_SIDE_OUTPUTS = 6 };

/* Another file that the job writes. It is left out if its path is NULL or empty. */
typedef struct side_output {
    const char *role; /* the option that names it */
    const char *path;
    bool is_table; /* it has a format, and is written by run_write() */
} side_output;

/* All but the method may be left out. */
typedef struct run_job {
    /* It describes the records. If it has create(), the driver makes the plan from `params`, and
     * uses the method's submit() and fetch() unless the job has its own. */
    const spx_method *method;
    const void *params;
    void *state; /* the job's own */

    /* Inputs. The frames are the run's, and options with SPX_OPTION_INPUT name the others. */
    const spx_settings *settings;
    bool reads_table;  /* the run's one input is not frames, and prepare() reads it */
    bool takes_mosaic; /* a colour camera's raw pattern does it no harm, or it looks for one itself
                        */
    /* If not NULL, the first input and the last are two cameras, whose frames come in step. These
     * are their channels, or -1 for none. */
    const int *channels;

    /* Outputs. */
    output_kind output_kind;
    const sink_format *const *formats; /* as for sink_format_of() */
    side_output side_outputs[MOST_SIDE_OUTPUTS];
    bool has_vectors;   /* the records are those of a flow_tally */
    bool has_origin;    /* the user has chosen where x and y are 0 */
    bool keeps_partial; /* finish() is called after a failure too, if there was a record */
    summary *summary;   /* or NULL: a table that sums up the records */
    bool omits_records; /* they are measured and shown to the caller, but not written */

    /* Resuming and shards. */
    const char *results_since; /* the version in which its default results last changed */
    bool is_always_redone;     /* the caller wants results that are not in the output */
    bool redoes_grown_input;
    const char *why_no_shards; /* or NULL if it can be split */

    /* The steps, in their order. All run on the calling thread, except submit(). */

    /* The inputs are open and the outputs are claimed, but there is no plan yet. The job sees the
     * whole schedule here, whatever share of it this run will take. */
    spx_status (*prepare)(run *self);
    /* There is work to do, and frames are about to be read. */
    spx_status (*begin)(run *self);
    /* `partner` holds the frame of the run's second source that has the set's number, or NULL. */
    spx_status (*submit)(run *self, const frame_set *set, const frame_set *partner);
    spx_status (*fetch)(run *self, spx_record *record);
    /* Sees each record. Without a plan, that has only its number and its frame. */
    spx_status (*take)(run *self, const spx_record *record);
    /* Follows the last record, and may ask for all the frames again. Work that can fail for its
     * input belongs here, since an earlier output is still untouched. */
    spx_status (*end_pass)(run *self, bool *again);
    /* Writes what is not yet written. */
    spx_status (*finish)(run *self);
    /* Always comes last, while the devices are still open, to free a plan of the job's own. */
    void (*release)(run *self);
} run_job;

#endif
