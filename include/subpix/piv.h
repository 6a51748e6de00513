/* Particle image velocimetry: a field of displacements from a pair of images. See docs/piv.md.
 *
 * One thread may submit while another fetches. Otherwise use a plan from one thread at a time. */
#ifndef SUBPIX_PIV_H
#define SUBPIX_PIV_H

#include "method.h"
#include "plate.h"

#define SPX_PIV_MAX_PASSES 16
#define SPX_PIV_MAX_WINDOW 256

typedef struct spx_piv spx_piv;

enum { SPX_WEIGHT_NONE, SPX_WEIGHT_GAUSSIAN, SPX_WEIGHT_LFC };

/* Start from spx_piv_defaults(). */
typedef struct spx_piv_params {
    int passes[SPX_PIV_MAX_PASSES]; /* windows of 8 to 256 px, ended by a 0; 64, 32, 32 */
    double overlap;                 /* share of a window that the next covers: 0 to 0.95; 0.5 */
    double median_threshold;        /* of the normalised median test: 0.1 to 1000; 2 */
    double outlier_distance;        /* px from the median that a doubted vector may lie; 3 */
    double submit_timeout;          /* how long a submit waits for another thread's fetch; 0 */
    int queue_depth;                /* pairs in flight: 1 to 256; 4 */
    int leave_on_device;            /* 1 fetches only a field's `array`; 0 */

    /* The method's options describe these. Each is off, 0 or NaN by default, but `step` is 4. A
     * list ends with a 0, and its last value holds for the later passes. */
    int pass_heights[SPX_PIV_MAX_PASSES], columns[SPX_PIV_MAX_PASSES], rows[SPX_PIV_MAX_PASSES];
    int margins_x[SPX_PIV_MAX_PASSES], margins_y[SPX_PIV_MAX_PASSES];
    int search[SPX_PIV_MAX_PASSES], search_y[SPX_PIV_MAX_PASSES];
    int weighting, direct, ensemble, uncertainty, derivatives, dense, step;
    double roi[4], high_pass, cap, first_blur;
    double least_peak_ratio, u_limits[2], v_limits[2], median_limit, strict_median[2], smoothness;

    /* Each may be NULL, has a frame's size, and is copied by the plan. */
    const spx_image *mask;           /* pixels that are not 0 are left out */
    const spx_image *backgrounds[2]; /* to take from each frame; the first serves both if alone */
    int mask_each_pair;              /* 1 if pairs come by spx_piv_submit_masked() */

    /* With a camera, which may be NULL, vectors are measured on the plate's plane z = 0. Windows
     * and results are then in px of that plane; see a field's `scale`. The roi, the mask, the
     * backgrounds, high_pass and cap stay those of the frames. */
    const spx_camera_model *camera;
    double origin[2]; /* without a camera, the pixel at which positions are 0; 0, 0 */
    uint64_t reserved[61];
} spx_piv_params;

/* The planes of a field's array, each of columns x rows 32-bit values. The smoothness or the two
 * uncertainties follow, if they were asked for. */
enum { SPX_PIV_U, SPX_PIV_V, SPX_PIV_FLAG, SPX_PIV_CORRELATION, SPX_PIV_PEAK_RATIO };

/* The vector at [row * columns + column] stands at (origin + column * step, origin_y + row *
 * step_y), the midpoint of its path. The plan owns the memory, until its next fetch or run. */
typedef struct spx_piv_field {
    uint64_t tag;
    int columns, rows;
    int window;                            /* its width, px; 1 in a dense field */
    double step, origin, step_y, origin_y; /* px */
    const float *u, *v;                    /* px that the content moved, right and down */
    const uint32_t *flag;                  /* SPX_FLAG_ bits */
    const float *correlation;              /* coefficient at the peak, at most 1 */
    const float *peak_ratio;               /* highest peak over the next, 1 to 1000 */
    spx_array *array; /* the same on the device; with leave_on_device, the rest is NULL */
    const float *smoothness, *u_uncertainty, *v_uncertainty; /* NULL unless asked for */
    const float
        *derivatives; /* likewise, but an ensemble has none; as spx_piv_derivatives() fills them */
    double scale;     /* with a camera, what turns all these px into the world's unit; else 1 */
    void *reserved[6];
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

/* The same with the pair's own mask, of 8-bit pixels. */
SPX_API spx_status spx_piv_submit_masked(spx_piv *piv, const spx_image *first,
                                         const spx_image *second, const spx_image *mask,
                                         uint64_t tag);

/* The oldest submitted pair's field; SPX_TIMEOUT if it is not ready, SPX_EMPTY if there is none. */
SPX_API spx_status spx_piv_fetch(spx_piv *piv, double timeout, spx_piv_field *field);

/* The first pass's field for the pair last fetched or run. It stays on the device until then. */
SPX_API spx_status spx_piv_first_pass(spx_piv *piv, spx_piv_field *field);

/* For an ensemble, whose pairs give no field of their own and go one at a time: run them all and
 * call this, once for each pass. After the last, the field has its values. */
SPX_API spx_status spx_piv_end_pass(spx_piv *piv, spx_piv_field *field);

enum {
    SPX_PIV_VORTICITY,
    SPX_PIV_DIVERGENCE,
    SPX_PIV_SHEAR_STRAIN,
    SPX_PIV_NORMAL_STRAIN,
    SPX_PIV_DERIVATIVES
};

/* Fills so many planes of the field's size, from its trusted vectors alone, and else with NaN. */
SPX_API spx_status spx_piv_derivatives(const spx_piv_field *field, float *planes);

/* Waits for pairs in flight, frees the plan and clears the handle. */
SPX_API void spx_piv_destroy(spx_piv **piv);

SPX_API const spx_method *spx_piv_method(void);

/* The method's plan, for callers that need the calls above too. */
typedef struct spx_piv_recorder {
    spx_piv *piv;
    spx_column columns[SPX_MAX_COLUMNS + 1];
    float *derivatives;
} spx_piv_recorder;

/* A field of that plan, as the method's fetch() would give it. */
SPX_API spx_status spx_piv_record(spx_piv_recorder *recorder, const spx_piv_field *field,
                                  spx_record *record);

#endif
