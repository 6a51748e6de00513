/* Stereo PIV: three components of a flow in a light sheet, from two calibrated cameras. See
 * docs/stereo.md.
 *
 * One thread may submit while another fetches. Otherwise use a plan from one thread at a time. */
#ifndef SUBPIX_STEREO_H
#define SUBPIX_STEREO_H

#include "piv.h"

typedef struct spx_stereo spx_stereo;

/* All that it points to is copied by the plan. */
typedef struct spx_stereo_camera {
    const spx_camera_model *model; /* which must know depth, and gives the size of the frames */
    spx_pixel type;
    int mask_each_pair; /* these three are as in spx_piv_params */
    const spx_image *mask, *backgrounds[2];
    uint64_t reserved[8];
} spx_stereo_camera;

/* Start from spx_stereo_defaults(), and fill in the cameras. */
typedef struct spx_stereo_params {
    /* For both cameras, but the roi is the first one's. It has no camera, mask or background. */
    spx_piv_params piv;
    spx_stereo_camera cameras[2];
    double sheet[3];       /* it lies at z = a + b x + c y; 0, 0, 0 is the plate */
    double residual_limit; /* px above which a vector is an outlier: 0.01 to 1000; 0.5 */
    uint64_t reserved[32];
} spx_stereo_params;

/* The planes of a field's array. The three uncertainties follow, if they were asked for. */
enum {
    SPX_STEREO_U,
    SPX_STEREO_V,
    SPX_STEREO_W,
    SPX_STEREO_FLAG,
    SPX_STEREO_RESIDUAL,
    SPX_STEREO_CORRELATION,
    SPX_STEREO_PEAK_RATIO
};

/* Positions and displacements are in px of the sheet, along the world's axes, and `flow.scale`
 * turns them into the world's unit. The plan owns the memory, until its next fetch or run. */
typedef struct spx_stereo_field {
    spx_piv_field flow; /* the correlation and the peak ratio are the lower of the two cameras' */
    const float *w, *w_uncertainty;
    const float *residual; /* px by which the cameras' displacements miss the vector */
    void *reserved[8];
} spx_stereo_field;

/* One pair of each camera. */
typedef struct spx_stereo_frames {
    spx_image frames[2][2]; /* [camera][first, second] */
    spx_image masks[2];     /* of 8-bit pixels, for a camera that has mask_each_pair */
} spx_stereo_frames;

SPX_API spx_stereo_params spx_stereo_defaults(void);

/* The verbs are those of spx_piv. */
SPX_API spx_status spx_stereo_create(spx_device *device, const spx_stereo_params *params,
                                     spx_stereo **stereo);
SPX_API spx_device *spx_stereo_device(const spx_stereo *stereo);
SPX_API spx_status spx_stereo_run(spx_stereo *stereo, const spx_stereo_frames *pairs,
                                  spx_stereo_field *field);
SPX_API spx_status spx_stereo_submit(spx_stereo *stereo, const spx_stereo_frames *pairs,
                                     uint64_t tag);
SPX_API spx_status spx_stereo_fetch(spx_stereo *stereo, double timeout, spx_stereo_field *field);
SPX_API spx_status spx_stereo_end_pass(spx_stereo *stereo, spx_stereo_field *field);
SPX_API void spx_stereo_destroy(spx_stereo **stereo);

typedef struct spx_sheet {
    double plane[3];     /* z = a + b x + c y */
    double scatter;      /* RMS distance of the measured places from it, in the world's unit */
    double misalignment; /* px of disparity that no depth explains */
    int places, matched; /* of 36: those that lie on it, and those where the images correlate */
    int is_turned;       /* 1 if the second camera's world had to be turned to match the first's */
    spx_camera_model second; /* the second camera's model, so turned */
    uint64_t reserved[16];
} spx_sheet;

/* Finds the light sheet from the disparity between the cameras, on the host, in a few pairs that
 * are in host memory. It uses the cameras, the roi, and `sheet` as a start. Images that do not
 * correlate, and a disparity that no plane explains, are SPX_ERROR_INPUT. */
SPX_API spx_status spx_stereo_find_sheet(const spx_stereo_params *params,
                                         const spx_stereo_frames *pairs, int count,
                                         spx_sheet *sheet);

/* Its options are the fields of spx_stereo_params beside PIV's own, which spx_piv_method() has.
 * create() takes the frames' sizes and types from the params, and submit() an spx_stereo_frames. */
SPX_API const spx_method *spx_stereo_method(void);

/* The method's plan, for callers that need the calls above too. */
typedef struct spx_stereo_recorder {
    spx_stereo *stereo;
    spx_column columns[SPX_MAX_COLUMNS + 1];
    float *derivatives;
} spx_stereo_recorder;

/* A field of that plan, as the method's fetch() would give it. */
SPX_API spx_status spx_stereo_record(spx_stereo_recorder *recorder, const spx_stereo_field *field,
                                     spx_record *record);

#endif
