/* One run of a job: what the driver's parts and the job's steps share. */
#ifndef SUBPIX_RUN_STATE_H
#define SUBPIX_RUN_STATE_H

#include "run/job.h"
#include "run/outputs.h"
#include "sink/table_writer.h"

enum { MOST_DEVICES = 16, MAIN_TABLE = 0 };

/* What runs that follow each other can share. Start from zeros. */
typedef struct run_resources {
    input_list inputs;
    spx_device *devices[MOST_DEVICES];
    int device_count;
    frame_pool pool;
    bool has_inputs, has_named_devices;
} run_resources;

struct run {
    run_job job;
    spx_run_params params; /* with the pairing resolved */
    spx_run_report *report;
    run_resources *resources;
    spx_source *source, *other_source; /* the second is that of a second camera, or NULL */
    schedule schedule;
    void *plan;   /* if the method makes it */
    notes notes;  /* of this run */
    notes stored; /* of the output that it resumes */

    /* The output's, and then the side outputs' in their order. A job may change their specs in
     * prepare(), and one with a plan of its own describes that in the first by begin(). */
    table_writer tables[1 + MOST_SIDE_OUTPUTS];

    /* prepare() may set these. The run closes the sources, which have a frame for each record. */
    spx_source *second_source, *other_second_source;
    const char *const *job_notes; /* name, text, ..., NULL: what else defines the results */

    /* begin() may set this. take() then also sees frames that were lost, without data, and frames
     * stay valid until that many have been taken. The last ones stay valid in end_pass(). */
    int batch;
    bool reverses_rows; /* the job gets each frame upside down */

    /* The rest is the driver's. */
    output_list outputs;
    spx_method with_columns; /* the method, if its plan adds to them */
    flow_tally tally;
    feed *frames, *partners;
    bool is_finished;     /* the output is complete already */
    bool removes_earlier; /* an earlier run's files are to go when the first new one is written */
    bool owns_tables;     /* it has begun or continued them, and so may change their notes */
    bool checks_frames;   /* these three are for the notes of what it has read */
    uint64_t frames_checksum;
    int64_t last_job;
    int64_t lost_before;   /* by the run that this one resumes */
    int64_t first_new_job; /* the output holds those before it */
    double start, next_save;
};

/* Makes a call that must happen even after a failure. `status` and the message stay those of the
 * first failure. */
#define KEEP_FIRST_FAILURE(status, call)                                                           \
    do {                                                                                           \
        char first_message[2 * PATH_MAX];                                                          \
        snprintf(first_message, sizeof first_message, "%s", spx_last_error());                     \
        const spx_status later = (call);                                                           \
        (status) = (status) == SPX_OK ? later : FAIL(status, "%s", first_message);                 \
    } while (0)

static inline stop_check stop_of(const spx_run_params *params) {
    return (stop_check){params->should_stop, params->user};
}

#endif
