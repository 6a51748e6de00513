/* Particle image velocimetry: a field of displacements from a pair of images. See docs/piv.md.
 *
 * One thread may submit while another fetches. Otherwise use a plan from one thread at a time. */
#ifndef SUBPIX_PIV_H
#define SUBPIX_PIV_H

#include "method.h"

#define SPX_PIV_MAX_PASSES 16

typedef struct spx_piv spx_piv;

/* Start from spx_piv_defaults(). */
typedef struct spx_piv_params {
    int passes[SPX_PIV_MAX_PASSES]; /* windows of 16, 32 or 64 px, ended by a 0; 64, 32, 32 */
    double overlap;                 /* share of a window that the next covers: 0 to 0.95; 0.5 */
    double median_threshold;        /* of the normalised median test: 0.1 to 1000; 2 */
    double outlier_distance;        /* px from the median that a doubted vector may lie; 3 */
    double submit_timeout;          /* how long a submit waits for another thread's fetch; 0 */
    int queue_depth;                /* pairs in flight: 1 to 256; 4 */
    int leave_on_device;            /* 1 fetches only a field's `array`; 0 */
    uint64_t reserved[64];
} spx_piv_params;

/* The planes of a field's array, each of columns x rows 32-bit values. */
enum { SPX_PIV_U, SPX_PIV_V, SPX_PIV_FLAG, SPX_PIV_CORRELATION, SPX_PIV_PEAK_RATIO };

/* The vector at [row * columns + column] stands at (origin + column * step, origin + row * step),
 * the midpoint of its path. The plan owns the memory, until its next fetch or run. */
typedef struct spx_piv_field {
    uint64_t tag;
    int columns, rows;
    int window, step;         /* px */
    double origin;            /* px */
    const float *u, *v;       /* px that the content moved, right and down */
    const uint32_t *flag;     /* SPX_FLAG_ bits */
    const float *correlation; /* coefficient at the peak, at most 1 */
    const float *peak_ratio;  /* highest peak over the next, 1 to 1000 */
    spx_array *array;         /* the same on the device; with leave_on_device, the rest is NULL */
    void *reserved[8];
} spx_piv_field;

SPX_API spx_piv_params spx_piv_defaults(void);

/* Compiles and allocates all that pairs of this size need. NULL params are the defaults. */
SPX_API spx_status spx_piv_create(spx_device *device, int width, int height, spx_pixel type,
                                  const spx_piv_params *params, spx_piv **piv);

/* Where the plan runs, which under "auto" may not be the device it was made on. Do not close it. */
SPX_API spx_device *spx_piv_device(const spx_piv *piv);

/* Measures one pair and waits. No submitted pair may be waiting to be fetched.
 * Pixels that are NaN or infinite are left out. */
SPX_API spx_status spx_piv_run(spx_piv *piv, const spx_image *first, const spx_image *second,
                               spx_piv_field *field);

/* Starts on a pair, or returns SPX_FULL. The pixels must stay as they are until it is fetched. */
SPX_API spx_status spx_piv_submit(spx_piv *piv, const spx_image *first, const spx_image *second,
                                  uint64_t tag);

/* The oldest submitted pair's field; SPX_TIMEOUT if it is not ready, SPX_EMPTY if there is none. */
SPX_API spx_status spx_piv_fetch(spx_piv *piv, double timeout, spx_piv_field *field);

/* The first pass's field for the pair last fetched or run. It stays on the device until then. */
SPX_API spx_status spx_piv_first_pass(spx_piv *piv, spx_piv_field *field);

/* Waits for pairs in flight, frees the plan and clears the handle. */
SPX_API void spx_piv_destroy(spx_piv **piv);

SPX_API const spx_method *spx_piv_method(void);

#endif
