/* Local motion as a polynomial in space and time, fitted to the shifts of patches. */
#ifndef SUBPIX_ALIGN_FIELD_H
#define SUBPIX_ALIGN_FIELD_H

#include "align/movie.h"

enum { TIME_TERMS = 7, FIELD_TERMS = SPACE_TERMS * TIME_TERMS };

typedef struct patch_shift {
    float shift[2]; /* px, less the frame's drift */
    float weight;   /* 0 if it was not measured */
} patch_shift;

typedef struct patch_shifts {
    int patches[2], frames;
    float (*centres)[2]; /* of each patch, from -1 to 1 over the frame */
    patch_shift *shifts; /* [patch][frame] */
    /* Whether they are from a template. If not, each patch's lack a constant of its own. */
    bool is_anchored;
    float *scratch; /* a value for each shift */
} patch_shifts;

typedef struct motion_field {
    int frames;
    double factors[2][FIELD_TERMS]; /* [axis][space term][time term] */
} motion_field;

/* Chooses the degrees by Schwarz's criterion, and takes the weight from shifts that lie far off.
 * Returns false if no motion stands out from the noise. */
bool fit_field(const patch_shifts *measured, motion_field *field);

/* The factors of the space terms in one frame. */
void field_in_frame(const motion_field *field, int frame, float local[2][SPACE_TERMS]);

/* `position` runs from -1 to 1. */
double local_motion(const float factors[SPACE_TERMS], const float position[2]);

#endif
