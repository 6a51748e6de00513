/* Autofocus from one frame that holds two copies of a scene, whose distance follows the defocus.
 * See docs/focus.md.
 *
 * One thread may submit while another fetches. Otherwise use a plan from one thread at a time. */
#ifndef SUBPIX_FOCUS_H
#define SUBPIX_FOCUS_H

#include "method.h"

typedef struct spx_focus spx_focus;

enum { SPX_FOCUS_CEPSTRUM, SPX_FOCUS_MAGNITUDE };
enum { SPX_COPIES_BESIDE, SPX_COPIES_ABOVE };

/* defocus = slope x distance + offset. spx_calibration_options() describes the fields. */
typedef struct spx_calibration {
    double slope, offset;
    double range[2]; /* px: the distances that it was fitted to */
    double residual; /* RMS, in the unit of defocus */
    int frames;      /* that it was fitted to; 0 if there is no calibration */
    int method, copies;
    char unit[32];
    uint64_t reserved[8];
} spx_calibration;

/* Start from spx_focus_defaults(). */
typedef struct spx_focus_params {
    int method;         /* SPX_FOCUS_CEPSTRUM */
    int copies;         /* SPX_COPIES_BESIDE */
    double range[2];    /* px, or NaN (the default) for 5 to a quarter of the frame */
    double roi[4];      /* x, y, width and height in whole px, or NaN (the default) for all */
    double least_score; /* 8 */
    double white_level; /* of a saturated pixel, or NaN (the default) for its type's greatest */
    spx_calibration calibration;
    double submit_timeout; /* how long a submit waits for another thread's fetch; 0 */
    int queue_depth;       /* frames in flight: 1 to 256; 4 */
    int keep_profile;      /* 1 fetches a result's profile too; 0 */
    uint64_t reserved[32];
} spx_focus_params;

typedef struct spx_focus_result {
    uint64_t tag;
    float distance; /* px between the copies, or NaN */
    float score;    /* the peak over the spread of what is around it */
    float defocus;  /* NaN without a distance or a calibration */
    /* SPX_FLAG_NO_SIGNAL, or SPX_FLAG_OUT_OF_RANGE for a peak at the end of the range. With a
     * distance, the latter means that the defocus is extrapolated. */
    uint32_t flag;
    /* The row that the peak is in, from a distance of 0 on, or NULL. The plan owns it, until its
     * next fetch or run. */
    const float *profile;
    int profile_length;
    void *reserved[8];
} spx_focus_result;

SPX_API spx_focus_params spx_focus_defaults(void);

/* Compiles and allocates all that frames of this size need. NULL params are the defaults. */
SPX_API spx_status spx_focus_create(spx_device *device, int width, int height, spx_pixel type,
                                    const spx_focus_params *params, spx_focus **focus);

/* Where the plan runs, which under "auto" may not be the device it was made on. Do not close it. */
SPX_API spx_device *spx_focus_device(const spx_focus *focus);

/* Measures one frame and waits. No submitted frame may be waiting to be fetched. */
SPX_API spx_status spx_focus_run(spx_focus *focus, const spx_image *frame,
                                 spx_focus_result *result);

/* Starts on a frame, or returns SPX_FULL. The pixels must stay as they are until it is fetched. */
SPX_API spx_status spx_focus_submit(spx_focus *focus, const spx_image *frame, uint64_t tag);

/* The oldest submitted frame's result; SPX_TIMEOUT if it is not ready, SPX_EMPTY without one. */
SPX_API spx_status spx_focus_fetch(spx_focus *focus, double timeout, spx_focus_result *result);

/* Waits for frames in flight, frees the plan and clears the handle. */
SPX_API void spx_focus_destroy(spx_focus **focus);

/* A record's details are an spx_focus_result. */
SPX_API const spx_method *spx_focus_method(void);

/* Fits a line to the distances that `params` gave at known heights, passing over those that are
 * NaN. The unit is left empty. */
SPX_API spx_status spx_focus_calibrate(const spx_focus_params *params, const double *distances,
                                       const double *heights, int64_t count,
                                       spx_calibration *calibration);

SPX_API const spx_option *spx_calibration_options(void);

#endif
