/* Where a camera sees each point of the world, fitted to images of a plate of dots. See
 * docs/stereo.md. All of it runs on the host.
 *
 * The world is in the plate's unit, with its origin at the marked dot. As a camera in front of the
 * plate sees it, x runs right, y down and z away. */
#ifndef SUBPIX_PLATE_H
#define SUBPIX_PLATE_H

#include "image.h"
#include "option.h"

#define SPX_PLATE_MAX_IMAGES 32
#define SPX_CORRECTION_TERMS 19

/* docs/stereo.md gives the formula. A model whose dots all had one z knows only that plane. */
typedef struct spx_camera_model {
    int frame_size[2];
    double projection[12]; /* 3 rows of 4, from the world to px without distortion */
    double distortion_centre[2], radial[2], sensor_tilt[2];
    double x_range[2], y_range[2], z_range[2]; /* of the dots that it was fitted to */
    double column_correction[SPX_CORRECTION_TERMS], row_correction[SPX_CORRECTION_TERMS]; /* px */
    double residual; /* RMS distance of those dots from the model, px */
    char unit[32];
    uint64_t reserved[32];
} spx_camera_model;

/* The fields of a model, as a camera file holds them. */
SPX_API const spx_option *spx_camera_model_options(void);

/* The pixel that shows a point, or NaN if that is behind the camera or far outside its view. */
SPX_API void spx_camera_project(const spx_camera_model *camera, const double point[3],
                                double pixel[2]);

/* The point that a pixel shows on the plane z = a + b x + c y, or NaN. `plane` is a, b and c. */
SPX_API void spx_camera_locate(const spx_camera_model *camera, const double pixel[2],
                               const double plane[3], double point[3]);

/* Start from spx_plate_defaults(). */
typedef struct spx_plate_params {
    double spacing;      /* between the dots of one level; it must be given */
    double second_level; /* its depth behind the first, or NaN (the default) to fit or omit it */
    int behind;          /* 1 if the camera looks at the plate from behind */
    int turn;            /* quarter turns, clockwise, by which the image shows the plate turned */

    const double *z;          /* each image's plane; it may be NULL for one image */
    const double *origins;    /* x and y of the origin's dot, px; or NULL to find its marks */
    int origin_count;         /* 1, which serves all images, or one for each */
    const char *const *names; /* of the images, for messages, or NULL */
    uint64_t reserved[16];
} spx_plate_params;

typedef struct spx_plate_dot {
    int image, level;
    int is_used; /* 0 if it lies so far from the model that it was left out */
    double point[3];
    double pixel[2], residual[2]; /* where it was found, and that less where the model puts it */
} spx_plate_dot;

typedef struct spx_plate_fit {
    spx_camera_model camera;
    double second_level; /* as given or fitted; NaN if no second level was used */
    int dot_count;
    spx_plate_dot *dots; /* the caller frees them with free(), even after a failure */
    uint64_t reserved[8];
} spx_plate_fit;

SPX_API spx_plate_params spx_plate_defaults(void);

/* The fields from `spacing` to `turn`. */
SPX_API const spx_option *spx_plate_options(void);

/* Finds the plate in each image, and fits a camera whose unit is "mm". The images are of one size,
 * in host memory. A plate that is not found, an unclear origin and planes in the wrong order are
 * SPX_ERROR_INPUT. */
SPX_API spx_status spx_plate_calibrate(const spx_image *images, int count,
                                       const spx_plate_params *params, spx_plate_fit *fit);

#endif
