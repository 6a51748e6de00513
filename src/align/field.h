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
    /* Whether the shifts are measured against a template. If not, those of each patch share an
     * unknown offset. */
    bool is_anchored;
    float *scratch; /* a value for each shift */
} patch_shifts;

typedef struct motion_field {
    int frames;
    double factors[2][FIELD_TERMS]; /* [axis][space term][time term] */
} motion_field;

/* Fits the field, with the degrees that Schwarz's criterion chooses, and sets the weight of
 * outlying shifts to 0. Returns false if no motion stands out from the noise. */
bool fit_field(const patch_shifts *measured, motion_field *field);

/* The factors of the space terms in one frame. */
void field_in_frame(const motion_field *field, int frame, float local[2][SPACE_TERMS]);

/* Evaluates one axis of the local motion, in px. `position` runs from -1 to 1 over the frame. */
double local_motion(const float factors[SPACE_TERMS], const float position[2]);

#endif
