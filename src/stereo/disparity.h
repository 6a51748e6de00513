/* How far apart two cameras show the same particles on a plane, at places all over it. */
#ifndef SUBPIX_STEREO_DISPARITY_H
#define SUBPIX_STEREO_DISPARITY_H

#include "dsp/workspace.h"
#include "piv/plane.h"
#include "subpix/stereo.h"

enum { PATCHES_ACROSS = 6, PATCHES = PATCHES_ACROSS * PATCHES_ACROSS };

typedef struct disparity {
    double place[2];     /* the world's x and y */
    double along;        /* px, in the direction in which depth moves it */
    double across;       /* px at a right angle to that, which no depth explains */
    double depth_per_px; /* the z above the plane that one px along stands for */
    double width;        /* px: the sigma of the peak, which the sheet's thickness draws out */
    double
        significance; /* the peak's height in standard deviations of chance; 0 if there is none */
} disparity;

/* The caller zeroes it and sets the first three. */
typedef struct disparity_meter {
    const spx_stereo_params *params;
    const spx_stereo_frames *pairs;
    int count;

    workspace work;
    int side; /* of a patch, px */
    const fft *transform;
    device_memory patches, spectra, sums;
} disparity_meter;

/* The caller closes `work` even after a failure. */
spx_status disparity_meter_open(disparity_meter *self, const plane_pixels *plane);

/* `cameras` stand in for those of the params. */
spx_status measure_disparities(const disparity_meter *self,
                               const spx_camera_model *const cameras[2], const plane_pixels *plane,
                               disparity found[PATCHES]);

#endif
