/* Moves images by any fraction of a pixel, through their Fourier transform. See docs/shift.md.
 *
 * One thread may submit while another fetches. Otherwise use a plan from one thread at a time. */
#ifndef SUBPIX_SHIFT_H
#define SUBPIX_SHIFT_H

#include "image.h"
#include "option.h"

typedef struct spx_shift spx_shift;

enum {
    SPX_BORDER_WRAP, /* what leaves at one side comes in at the other */
    SPX_BORDER_PAD,  /* `fill` comes in */
};

/* Start from spx_shift_defaults(). */
typedef struct spx_shift_params {
    int border;            /* SPX_BORDER_WRAP */
    double fill;           /* 0 */
    double submit_timeout; /* how long a submit waits for another thread's fetch; 0 */
    int queue_depth;       /* batches in flight: 1 to 256; 2 */
    int leave_on_device;   /* 1 fetches only a result's `array`; 0 */
    uint64_t reserved[32];
} spx_shift_params;

/* The plan owns the memory, until its next fetch or run. */
typedef struct spx_shift_result {
    uint64_t tag;
    int count;
    const float *pixels; /* [count][height][width]; NULL with leave_on_device */
    spx_array *array;    /* the same on the device */
    void *reserved[8];
} spx_shift_result;

SPX_API spx_shift_params spx_shift_defaults(void);
SPX_API const spx_option *spx_shift_options(void);

/* Compiles and allocates for up to `batch` images at once. NULL params are the defaults. */
SPX_API spx_status spx_shift_create(spx_device *device, int width, int height, spx_pixel type,
                                    int batch, const spx_shift_params *params, spx_shift **shift);

/* For loops: keeps `*shift` if it was made with the same arguments and at least that batch, and
 * else destroys and creates it. Start from NULL. */
SPX_API spx_status spx_shift_prepare(spx_device *device, int width, int height, spx_pixel type,
                                     int batch, const spx_shift_params *params, spx_shift **shift);

/* Where the plan runs, which under "auto" may not be the device it was made on. Do not close it. */
SPX_API spx_device *spx_shift_device(const spx_shift *shift);

/* Moves the content of each image right by dx and down by dy, and waits. `images` is a view of one
 * or more that lie below each other. `shifts` holds `shift_count` pairs dx, dy: one for all, or one
 * for each. A whole shift copies values exactly. */
SPX_API spx_status spx_shift_run(spx_shift *shift, const spx_image *images, const double *shifts,
                                 int shift_count, spx_shift_result *result);

/* Starts on a batch, or returns SPX_FULL. The pixels must stay as they are until it is fetched. */
SPX_API spx_status spx_shift_submit(spx_shift *shift, const spx_image *images, const double *shifts,
                                    int shift_count, uint64_t tag);

/* The oldest submitted batch; SPX_TIMEOUT if it is not ready, SPX_EMPTY if there is none. A pixel
 * that is not finite gives SPX_ERROR_INPUT for its batch alone, with `tag` set. */
SPX_API spx_status spx_shift_fetch(spx_shift *shift, double timeout, spx_shift_result *result);

/* Waits for batches in flight, frees the plan and clears the handle. */
SPX_API void spx_shift_destroy(spx_shift **shift);

#endif
