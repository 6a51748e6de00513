/* Adjusts the unknowns of a camera to its dots. A pinhole with a tilted sensor is a general
 * projection, which a linear fit starts and Levenberg-Marquardt refines. */
#ifndef SUBPIX_PLATE_ADJUST_H
#define SUBPIX_PLATE_ADJUST_H

#include "plate/model.h"

/* The unknowns. The projection is from the world about the dots' middle, in units of half their
 * width, to px about the frame's middle, in units of half its diagonal. Its last entry is 1. */
enum {
    PROJECTION = 0,
    LEVEL = 11, /* the second level's depth, and then its offset along x and y */
    RADIAL = LEVEL + 3,
    RADIAL_FOURTH,
    CENTRE,
    TILT = CENTRE + 2,
    CORRECTION = TILT + 2,
    UNKNOWNS = CORRECTION + 2 * SPX_CORRECTION_TERMS
};

enum { FOLDS = 4, NO_FOLD = -1 };

typedef struct problem {
    spx_plate_fit *fit;
    bool fits_level, fits_level_offset;
    int depths; /* how many different z the dots have, up to 3 */
    int free[UNKNOWNS], free_count;
    int fold;   /* the share of the dots that is left out, or NO_FOLD */
    int stride; /* only every so many dots count */
} problem;

typedef struct solution {
    double values[UNKNOWNS];
} solution;

typedef struct trial {
    spx_camera_model camera;
    double level[3]; /* how far the second level lies from its sites */
} trial;

static inline double half_width(const spx_camera_model *camera) {
    return MAX(camera->x_range[1] - camera->x_range[0], camera->y_range[1] - camera->y_range[0]) /
           2;
}

trial trial_of(const problem *self, const solution *at);
void find_residual(const trial *own, const spx_plate_dot *dot, double residual[2]);
bool is_fitted(const problem *self, const spx_plate_dot *dot);

/* Sets the projection. Returns false if the dots do not settle it. */
bool start_linearly(const problem *self, solution *at);
void minimise(const problem *self, solution *at);

/* Of a function that is linear in each unknown. */
double standard_error(const problem *self, const solution *at,
                      double (*function)(const solution *at));

#endif
