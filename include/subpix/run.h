/* A whole recording, from files to a result file, for any method. Part of libsubpix-io; see
 * docs/recordings.md. Callbacks run on the calling thread. */
#ifndef SUBPIX_RUN_H
#define SUBPIX_RUN_H

#include "align.h"
#include "beads.h"
#include "camera.h"
#include "focus.h"
#include "force.h"
#include "io.h"
#include "method.h"
#include "piv.h"
#include "plate.h"
#include "shift.h"
#include "stereo.h"

enum { SPX_PAIRS_AUTO, SPX_PAIRS_ALTERNATE, SPX_PAIRS_CONSECUTIVE };

typedef struct spx_run_report {
    int64_t written; /* jobs, by this run */
    int64_t resumed; /* jobs that the output held already */
    int64_t lost;    /* jobs that it lacks, for want of a frame */
    int64_t total;   /* jobs in all, or -1 while that is not known */
    int64_t skipped_frames;
    double seconds;      /* since the plan was ready */
    const char *limiter; /* at the end: "reading", "measuring" or "writing" */
    int64_t untrusted;   /* results that were written with nothing trusted in them */

    /* Of PIV, at the end: the output's vectors, without the masked ones unless all are masked, and
     * the largest that is trusted, in px. */
    int64_t vectors, trusted_vectors;
    double largest_displacement;
    uint64_t reserved[12];
} spx_run_report;

/* How results are converted before they are written. */
typedef struct spx_units {
    double factors[8]; /* by spx_quantity */
    char names[8][72];
    double interval; /* from one frame to the next: dt, or 1 */
} spx_units;

/* Start from spx_run_defaults(). spx_run_options() describes the fields after `output`. */
typedef struct spx_run_params {
    const char *const *inputs; /* as for spx_source_open(), or one "camera:ID" */
    int input_count;
    const char *output; /* see docs/files.md; ignore SIGPIPE to be told of a closed pipe */

    char device[256]; /* a selector, or for beads several between commas; empty for the default */
    int threads;      /* 0 for one a core */
    int frames[2];    /* the first, and the one after the last or -1 */
    int pairs;        /* SPX_PAIRS_ */
    int gap;          /* frames from the first of a pair to the second; 1 */
    double scale, dt; /* length a pixel and time a frame, NaN (the default) or SPX_AUTO */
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
    const spx_camera_params *camera; /* or NULL for the defaults */

    /* If there is a count, the run takes only that share of the jobs, and says that it is finished
     * in a file beside its output. Name the output with spx_shard_path(). */
    int shard, shard_count;
    const char
        *settings_file; /* or NULL: where the settings came from, so that no output replaces it */
    spx_reading reading;

    /* Or NULL. Sees the plan before anything is measured or written, and may refuse it. */
    spx_status (*on_plan)(void *user, const spx_plan_info *plan);
    uint64_t reserved[36];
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

/* What a run would read, and how it would pair the frames. */
typedef struct spx_recording {
    char format[32]; /* of the first file that can be read */
    int width, height;
    spx_pixel type;
    int files, channels, planes;
    int64_t frames;    /* as spx_source_length() */
    double interval;   /* seconds from one frame to the next, or NaN */
    double pixel_size; /* angstrom, or NaN */
    int has_times;     /* each frame has its own, and not only a nominal rate */
    int pairs;         /* SPX_PAIRS_, or auto if `pairing` says why there are none */
    char first[SPX_OPTION_TEXT_SIZE], last[SPX_OPTION_TEXT_SIZE]; /* files, in reading order */
    char pairing[2 * SPX_OPTION_TEXT_SIZE];                       /* the first pair's frames */
    uint64_t reserved[16];
} spx_recording;

/* It reads only headers. Unless `reading` chooses, it describes a file's first channel and plane.
 */
SPX_API spx_status spx_describe(const spx_run_params *params, spx_recording *recording);

#define SPX_MAX_SHARDS 100000

/* Puts the shard's number before the extension: part.csv becomes part.0.csv. */
SPX_API spx_status spx_shard_path(const char *path, int shard, char named[SPX_OPTION_TEXT_SIZE]);

/* Joins finished shards into the output, whole or not at all. The inputs are their files, or the
 * one name that they were named after. Of the options, it heeds `force`. */
SPX_API spx_status spx_merge(const spx_run_params *params, spx_run_report *report);

/* Where the frames lie in the world. Start from spx_piv_world_defaults(); spx_piv_world_options()
 * describes the fields. */
typedef struct spx_piv_world {
    char camera[SPX_OPTION_TEXT_SIZE];
    double scale_from[5], origin[2];
    uint64_t reserved[16];
} spx_piv_world;

SPX_API spx_piv_world spx_piv_world_defaults(void);
SPX_API const spx_option *spx_piv_world_options(void);

/* Start from zeros; spx_piv_job_options() describes the fields. */
typedef struct spx_piv_job {
    char mask[SPX_OPTION_TEXT_SIZE], background[SPX_OPTION_TEXT_SIZE];
    char statistics[SPX_OPTION_TEXT_SIZE];
    int mask_keeps, plain_statistics;

    /* Each may be NULL. The first is a file that the caller will write, like the run's companion.
     * The second gets the statistics at the end, with the run's `user`, and has them made even if
     * they are not saved. They are in pixels, and the plan lists their columns. */
    const char *report;
    void (*on_statistics)(void *user, const spx_plan_info *plan, const spx_units *units,
                          const spx_record *record);
    const spx_piv_world *world; /* or NULL */
    uint64_t reserved[13];
} spx_piv_job;

SPX_API const spx_option *spx_piv_job_options(void);

#define SPX_MAX_STATISTICS 32

/* Fills in the table of columns that the statistics of a flow of 2 or 3 components have. */
SPX_API spx_status spx_statistics_columns(int components,
                                          spx_column columns[SPX_MAX_STATISTICS + 1]);

/* spx_run() of PIV, with the job's files. An ensemble needs this, and gives one record.
 * The run's output may be NULL if there are statistics to save, a companion or a report. */
SPX_API spx_status spx_run_piv(const spx_piv_params *piv, const spx_piv_job *job,
                               const spx_run_params *params, spx_run_report *report);

/* Start from spx_stereo_job_defaults(); spx_stereo_job_options() describes the fields. */
typedef struct spx_stereo_job {
    char cameras[SPX_OPTION_TEXT_SIZE], sheet[128];
    char second_mask[SPX_OPTION_TEXT_SIZE], second_background[SPX_OPTION_TEXT_SIZE];
    double channels[2];
    uint64_t reserved[16];
} spx_stereo_job;

SPX_API spx_stereo_job spx_stereo_job_defaults(void);
SPX_API const spx_option *spx_stereo_job_options(void);

/* Stereo PIV of two inputs, or of one's channels. The job's files fill in the cameras. `piv_job`
 * has no world, and its mask and background are the first camera's. */
SPX_API spx_status spx_run_stereo(const spx_stereo_params *stereo, const spx_piv_job *piv_job,
                                  const spx_stereo_job *job, const spx_run_params *params,
                                  spx_run_report *report);

/* Start from zeros. Each is a list of numbers between commas, which stands in for that of
 * spx_plate_params unless it is empty. */
typedef struct spx_plate_job {
    char z[1024], origin[1024];
    uint64_t reserved[16];
} spx_plate_job;

SPX_API const spx_option *spx_plate_job_options(void);

/* Fits a camera to the inputs, which show a plate, and saves it as the output, a .yaml file. The
 * run's length_unit is the plate's. The caller frees the fit's dots, even after a failure. */
SPX_API spx_status spx_run_plate(const spx_plate_params *plate, const spx_plate_job *job,
                                 const spx_run_params *params, spx_plate_fit *fit,
                                 spx_run_report *report);

SPX_API spx_status spx_camera_model_save(const spx_camera_model *camera, const char *path);
SPX_API spx_status spx_camera_model_load(const char *path, spx_camera_model *camera);

/* Copies the frames to a stack, as spx_stack_create() names them. Of the options, it heeds
 * `frames`, `reading` and `force`. A job is a frame. */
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

/* Builds a z table from a focus stack and saves it as the output, a .nc file. The reference beads
 * are those that the stack's drift is measured on. The caller destroys `table`. */
SPX_API spx_status spx_run_zlut(const spx_beads_params *beads, const spx_heights *heights,
                                const spx_run_params *params, spx_zlut **table,
                                spx_run_report *report);

/* A calibration, and each frame's part in it. The caller frees the arrays with free(). */
typedef struct spx_focus_stack {
    spx_calibration calibration;
    int64_t count;
    double *distances, *heights; /* a distance is NaN if the frame is flagged */
    void *reserved[8];
} spx_focus_stack;

/* Fits a calibration to a focus stack, and saves it as the output, a .yaml file. */
SPX_API spx_status spx_run_calibrate(const spx_focus_params *focus, const spx_heights *heights,
                                     const spx_run_params *params, spx_focus_stack *stack,
                                     spx_run_report *report);

SPX_API spx_status spx_calibration_save(const spx_calibration *calibration, const char *path);
SPX_API spx_status spx_calibration_load(const char *path, spx_calibration *calibration);

/* Gets each bead's force from the one input, a file of traces. A job is a bead, and a record's
 * details are an spx_force_result. `scale`, `dt` and the units supply what the file does not say;
 * `z_unit` does that for z, and may be NULL. Lengths in `force` are in the traces' unit, and
 * z_surface in z's. */
SPX_API spx_status spx_run_force(const spx_force_params *force, const char *z_unit,
                                 const spx_run_params *params, spx_run_report *report);

/* Start from zeros; spx_force_job_options() describes the fields. The first two stand in for those
 * of spx_force_params, and may also name a file with a value for each bead. */
typedef struct spx_force_job {
    char tether_length[SPX_OPTION_TEXT_SIZE], z_surface[SPX_OPTION_TEXT_SIZE];
    char plateaus[SPX_OPTION_TEXT_SIZE];
    char z_unit[32];
    uint64_t reserved[16];
} spx_force_job;

SPX_API const spx_option *spx_force_job_options(void);

/* spx_run_force() with the job's files. With plateaus, a record has a point for each, and its
 * details are an spx_force_result for each. */
SPX_API spx_status spx_run_force_job(const spx_force_params *force, const spx_force_job *job,
                                     const spx_run_params *params, spx_run_report *report);

/* Start from spx_shift_job_defaults(); spx_shift_job_options() describes the fields. Shifts are in
 * the unit of the run's `scale`. */
typedef struct spx_shift_job {
    double by[2];
    char shifts[SPX_OPTION_TEXT_SIZE];
    int undo;
    uint64_t reserved[16];
} spx_shift_job;

SPX_API spx_shift_job spx_shift_job_defaults(void);
SPX_API const spx_option *spx_shift_job_options(void);

/* Shifts the frames into a stack, which is written whole or not at all. */
SPX_API spx_status spx_run_shift(const spx_shift_params *shift, const spx_shift_job *job,
                                 const spx_run_params *params, spx_run_report *report);

enum { SPX_IMAGES_AUTO, SPX_IMAGES_TIFF, SPX_IMAGES_MRC };
enum { SPX_DRIFT_CSV, SPX_DRIFT_NC, SPX_DRIFT_STAR };

/* What there is to draw of a movie. */
typedef struct spx_aligned_movie {
    int64_t count;
    const float *drift; /* [count][dx, dy], px; NaN for a flagged frame */
    spx_image before, after;
    void *reserved[8];
} spx_aligned_movie;

/* What is written beside the sum. Start from zeros; spx_align_job_options() describes the fields up
 * to `chunk`, and `odd_even`. With `each`, the output and all paths here are folders that exist. */
typedef struct spx_align_job {
    char drift[SPX_OPTION_TEXT_SIZE], aligned[SPX_OPTION_TEXT_SIZE], local[SPX_OPTION_TEXT_SIZE];
    int each, image_format, drift_format, chunk;
    const char *plot; /* or NULL */
    spx_status (*draw)(const spx_aligned_movie *movie, const char *path);
    int odd_even;

    /* Each may be NULL. The first is where the params' gain was read from, which tells whether it
     * is an inverse and lists defects. The second is a file of defects; see docs/relion.md. */
    const char *gain_file, *defects_file;

    /* For RELION's list of micrographs: the spherical aberration in mm, or 0 for 2.7, and the
     * amplitude contrast, or 0 for 0.1. */
    double cs, amplitude_contrast;
    uint64_t reserved[11];
} spx_align_job;

SPX_API const spx_option *spx_align_job_options(void);

/* Aligns the inputs as one movie, whose frames are the jobs, or with `each` as one movie a file,
 * which are the jobs then. `resume` passes over a movie that is finished. */
SPX_API spx_status spx_run_align(const spx_align_params *align, const spx_align_job *job,
                                 const spx_run_params *params, spx_run_report *report);

#endif
