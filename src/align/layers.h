/* The movie's frames as a moving and a still layer, by the model of layers.cl. It works on a
 * registration's single frames, with their bands and drifts. */
#ifndef SUBPIX_ALIGN_LAYERS_H
#define SUBPIX_ALIGN_LAYERS_H

#include "align/registration.h"

/* With fewer, nothing is left to measure the noise by. */
enum { LEAST_FRAMES_FOR_LAYERS = 3 };

/* A frame with this many times the usual energy holds a flash. */
static const double FLASH_ENERGY = 2;
/* From this persistence on, the specimen changes. Noise gives less than 0, by about 1 over the
 * frames. */
static const double LEAST_PERSISTENCE = 0.1;

/* A frame's part in the descent. */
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

/* How well one moving layer explains the frames. Shares are of the squared slope that the search
 * sees, which is what pulls on a drift. */
typedef struct layer_survey {
    double still;       /* the share of a still layer, or 0 if that is not significant */
    double unexplained; /* the share of what differs between frames, and is not white noise */
    double changing;    /* the same, but only as far as it is well above the noise */
    double immobile;    /* the share that the drift does not move, along the worse axis */
    double persistence; /* as layers_residuals() gives it, or 0 if nothing is unexplained */
} layer_survey;

spx_status layers_create(layers *self, registration *search);

/* Takes the registration's members and their scales. */
void layers_start(layers *self);

/* Cuts the bands, leaves flashes out of the members, scales the others to one brightness, and
 * starts. */
spx_status layers_cut(layers *self, region wanted);

/* Brings the members' table on the device up to date, with the registration's drifts. Solving does
 * too. */
spx_status layers_upload(layers *self);

/* Adds a multiple of one of the `planes` to each member's band. */
spx_status layers_add_plane(const layers *self, device_memory planes, int plane, double factor);

/* Solves for the layers at the registration's drifts. The misfit is minus the log of the
 * likelihood.
 */
spx_status layers_solve(layers *self, double *misfit);

/* Moves the drifts downhill, from where their misfit is `misfit`, and leaves the layers solved. */
spx_status layers_descend(layers *self, double *misfit);

/* Scales each member to the solved layers. Its energy, which has noise in it, does that less well.
 */
spx_status layers_fit_scales(layers *self);

/* Of the layers as they are solved, sets each member's `residual`. `persistence` is the correlation
 * of the residuals of neighbouring frames: about 0 for noise, and more if the specimen changes. */
spx_status layers_residuals(layers *self, double *persistence);

/* Starts, and leaves the layers in no particular state. */
spx_status layers_survey(layers *self, layer_survey *found);

#endif
