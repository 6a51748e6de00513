/* A whole recording, from files to a result file, for any method. Part of libsubpix-io; see
 * docs/recordings.md. Callbacks run on the calling thread. */
#ifndef SUBPIX_RUN_H
#define SUBPIX_RUN_H

#include "beads.h"
#include "force.h"
#include "method.h"

enum { SPX_PAIRS_AUTO, SPX_PAIRS_ALTERNATE, SPX_PAIRS_CONSECUTIVE };

typedef struct spx_run_report {
    int64_t written; /* jobs, by this run */
    int64_t resumed; /* jobs that the output held already */
    int64_t lost;    /* jobs that it lacks, for want of a frame */
    int64_t total;   /* jobs in all, or -1 while that is not known */
    int64_t skipped_frames;
    double seconds;      /* since the plan was ready */
    const char *limiter; /* at the end: "reading", "measuring" or "writing" */
    uint64_t reserved[16];
} spx_run_report;

/* How results are converted before they are written. */
typedef struct spx_units {
    double factors[8]; /* by spx_quantity */
    char names[8][72];
    double interval; /* from one frame to the next: dt, or 1 */
} spx_units;

/* Start from spx_run_defaults(). spx_run_options() describes the fields after `output`. */
typedef struct spx_run_params {
    const char *const *inputs; /* as for spx_source_open() */
    int input_count;
    const char *output; /* see docs/files.md; ignore SIGPIPE to be told of a closed pipe */

    char device[256]; /* a selector, or for beads several between commas; empty for the default */
    int threads;      /* 0 for one a core */
    int frames[2];    /* the first, and the one after the last or -1 */
    int pairs;        /* SPX_PAIRS_ */
    int gap;          /* frames from the first of a pair to the second; 1 */
    double scale, dt; /* length a pixel and time a frame, or NaN (the default) */
    char length_unit[32], time_unit[32];
    int resume, force;

    /* A file that the caller will write too, or NULL. It is refused as the output would be. */
    const char *companion;

    /* Each may be NULL. A record is in pixels, and its tag is the job's number. */
    void (*on_record)(void *user, const spx_plan_info *plan, const spx_units *units,
                      const spx_record *record);
    void (*on_progress)(void *user, const spx_run_report *report);
    int (*should_stop)(void *user); /* asked several times a second */
    void *user;

    /* Sees the first frame before the plan is made, and may still change the method's params. */
    spx_status (*on_first_frame)(void *user, const spx_image *frame);
    const spx_settings *noted; /* the caller's own settings, for the output's notes, or NULL */
    uint64_t reserved[62];
} spx_run_params;

SPX_API spx_run_params spx_run_defaults(void);

/* The options that every method takes, and those for one that pairs frames. */
SPX_API const spx_option *spx_run_options(void);
SPX_API const spx_option *spx_pair_options(void);

/* Measures the recording. Frames that cannot be read are logged and counted, and are a failure only
 * if no job is left. After any failure or SPX_INTERRUPTED, the output holds whole records, and a
 * run with `resume` completes it. The report is filled in either way. */
SPX_API spx_status spx_run(const spx_method *method, const void *method_params,
                           const spx_run_params *params, spx_run_report *report);

/* Copies the frames to a stack, as spx_stack_create() names them. Of the options, it heeds `frames`
 * and `force`. A job is a frame. */
SPX_API spx_status spx_convert(const spx_run_params *params, spx_run_report *report);

/* Where the frames of a focus stack were taken: frame k at start + (k / frames_per_plane) * step,
 * or at list[k / frames_per_plane]. */
typedef struct spx_heights {
    double start, step;
    int frames_per_plane;
    const double *list; /* or NULL */
    int64_t count;      /* of the list, which must be that of the planes */
    char unit[32];
} spx_heights;

/* Builds a z table from a focus stack and saves it as the output, a .nc file. The caller destroys
 * `table`. */
SPX_API spx_status spx_run_zlut(const spx_beads_params *beads, const spx_heights *heights,
                                const spx_run_params *params, spx_zlut **table,
                                spx_run_report *report);

/* Gets each bead's force from the one input, a file of traces. A job is a bead, and a record's
 * details are an spx_force_result. `scale`, `dt` and the units supply what the file does not say;
 * `z_unit` does that for z, and may be NULL. Lengths in `force` are in the traces' unit, and
 * z_surface in z's. */
SPX_API spx_status spx_run_force(const spx_force_params *force, const char *z_unit,
                                 const spx_run_params *params, spx_run_report *report);

#endif
