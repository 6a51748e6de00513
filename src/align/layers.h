/* Fits a chunk as the sum of a moving layer, which is the specimen, and a still layer, such as dust
 * or uneven light. layers.cl gives the model. It works on the bands and drifts of a registration's
 * frames, without the template. */
#ifndef SUBPIX_ALIGN_LAYERS_H
#define SUBPIX_ALIGN_LAYERS_H

#include "align/registration.h"

/* Two layers fit two frames exactly, which leaves nothing to measure the noise by. */
enum { LEAST_FRAMES_FOR_LAYERS = 3 };

/* A frame with this many times the usual energy holds a flash. */
static const double FLASH_ENERGY = 2;
/* The specimen is changing if the residuals of neighbouring frames correlate by more than this.
 * Noise alone gives about -1 over the number of frames. */
static const double LEAST_PERSISTENCE = 0.1;

/* One frame's state in layers_descend(). */
typedef struct layer_step {
    double start[2], direction[2], slope[2], newton[2];
} layer_step;

typedef struct layers {
    registration *search;
    layer_setup setup;
    int tile_count;
    member *members; /* a scale of 0 leaves a frame out; the others have a share of 1 */
    layer_step *steps;
    float *tiles, *misfits;
    device_memory member_table, sums, planes, tile_sums, still_sums, misfit_sums;
} layers;

/* How well a single moving layer explains the frames. The shares are of the squared image gradient
 * as the search weighs it, because that is what determines a drift. */
typedef struct layer_survey {
    double still;       /* the share of a still layer, or 0 if that is not significant */
    double unexplained; /* the share of what differs between frames, and is not white noise */
    double changing;    /* the same, counting only what is well above the noise */
    double immobile;    /* the share that the drift is too small to move, on the worse axis */
    double persistence; /* as layers_residuals() gives it, or 0 if nothing is unexplained */
} layer_survey;

spx_status layers_create(layers *self, registration *search);

/* Takes the registration's members and their scales. */
void layers_start(layers *self);

/* Cuts the bands, drops members with flashes, scales the others to the same brightness, and calls
 * layers_start(). */
spx_status layers_cut(layers *self, region wanted);

/* Uploads the members with the registration's present drifts. layers_solve() does this itself. */
spx_status layers_upload(layers *self);

/* Adds a multiple of one of the `planes` to each member's band. */
spx_status layers_add_plane(const layers *self, device_memory planes, int plane, double factor);

/* Solves for the layers at the registration's drifts. The misfit is minus the log-likelihood. */
spx_status layers_solve(layers *self, double *misfit);

/* Moves the drifts to the nearest minimum of the misfit, gives that in `misfit`, and leaves the
 * layers solved. */
spx_status layers_descend(layers *self, double *misfit);

/* Fits each member's scale to the solved layers. That is more exact than the scale from its energy,
 * which includes noise. */
spx_status layers_fit_scales(layers *self);

/* Sets each member's `residual` against the solved layers. `persistence` gets the correlation
 * between the residuals of neighbouring frames: about 0 for noise, and more if the specimen
 * changes. */
spx_status layers_residuals(layers *self, double *persistence);

/* Surveys the members at their present drifts. It calls layers_start(), and may not leave the
 * layers solved. */
spx_status layers_survey(layers *self, layer_survey *found);

#endif
