/* A method as a table, for code that serves all of them: the driver, the command and bindings. */
#ifndef SUBPIX_METHOD_H
#define SUBPIX_METHOD_H

#include "image.h"
#include "option.h"

#define SPX_MAX_COLUMNS 16
#define SPX_MAX_AXES 2

/* What a value measures, which decides how a pixel's size and the frame interval convert it. */
typedef enum spx_quantity {
    SPX_NUMBER,       /* float without a unit */
    SPX_LENGTH,       /* float, pixels */
    SPX_DISPLACEMENT, /* float, pixels from a job's first frame to its last */
    SPX_FLAGS,        /* uint32_t of SPX_FLAG_ bits */
    SPX_INDEX,        /* uint32_t that counts from 0 */
    SPX_HEIGHT,       /* float, in the plan's height_unit */
    SPX_RATE,         /* float, a displacement over a length */
    SPX_STRESS,       /* float, a displacement squared */
} spx_quantity;

/* A table ends with an entry whose name is NULL. */
typedef struct spx_column {
    const char *name, *meaning;
    spx_quantity quantity;
    const char *unit; /* if its quantity does not give it */
} spx_column;

/* Evenly spaced coordinates along one side of a record. */
typedef struct spx_axis {
    spx_column column;
    int length;
    double start, step;
} spx_axis;

typedef struct spx_plan_info {
    spx_device *device; /* where the plan runs; valid as long as the plan */
    int queue_depth;    /* jobs that can be submitted before one is fetched */
    int axis_count;
    spx_axis axes[SPX_MAX_AXES]; /* the first varies fastest */
    const char *height_unit;     /* like the next, valid as long as the plan, and may be NULL */
    const char *const *notes;    /* name, text, ..., NULL: what else defines the results */
    size_t state_size;           /* bytes, if a job's result depends on the jobs before it */
    const spx_column *columns;   /* if not the method's own, which it then starts with */

    /* If the axes lie on a plane of the world, and not on the frame: the size of its px, else 0. */
    double scale;
    const char *length_unit;
    double origin[2]; /* otherwise, the pixel of the frame at which they are 0 */
    /* With a scale: the first camera, valid as long as the plan, and that plane as z = a + b x + c
     * y. */
    const struct spx_camera_model *camera;
    double sheet[3];
    uint64_t reserved[7];
} spx_plan_info;

/* What a camera said of a frame. */
typedef struct spx_stamp {
    uint64_t frame, nanoseconds; /* by its own counter and clock */
} spx_stamp;

/* One job's results: for each column, a value at every point of the axes. */
typedef struct spx_record {
    uint64_t tag;
    const void *columns[SPX_MAX_COLUMNS];
    const void *details; /* the same in the method's own form, if it has more to tell */
    const void *state;   /* what the plan remembers after this job */
    /* A run adds the job's first frame, and if that is from a camera, its stamp. */
    const spx_image *frame;
    const spx_stamp *stamp;
    /* The columns after the first SPX_MAX_COLUMNS, which only the statistics of a flow have. */
    const void *const *more_columns;
    void *reserved[1];
} spx_record;

/* The verbs behave as the method's own typed functions do. */
typedef struct spx_method {
    const char *name, *summary;
    const char *convention; /* what its numbers mean, for result files */
    const char *job_name;   /* "pair" or "frame": the first column of a result file */
    int frames_per_job;     /* 1 or 2 */
    const spx_option *options;
    const spx_column *columns;
    size_t params_size;
    void (*defaults)(void *params);
    spx_status (*check)(const void *params);
    spx_status (*create)(spx_device *device, int width, int height, spx_pixel type,
                         const void *params, void **plan, spx_plan_info *info);
    spx_status (*submit)(void *plan, const spx_image *frames, uint64_t tag);
    spx_status (*fetch)(void *plan, double timeout, spx_record *record);
    void (*destroy)(void *plan);

    /* Each may be NULL. The first is `create` for several devices. The second has a new plan go on
     * from a record's state. */
    spx_status (*create_shared)(spx_device *const *devices, int count, int width, int height,
                                spx_pixel type, const void *params, void **plan,
                                spx_plan_info *info);
    void (*restore)(void *plan, const void *state);
    /* May be NULL. It is a quicker `submit`, for frames that stay as they are until their record is
     * fetched. */
    spx_status (*submit_lent)(void *plan, const spx_image *frames, uint64_t tag);
    void *reserved[5];
} spx_method;

#endif
