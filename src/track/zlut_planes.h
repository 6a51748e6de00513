/* Gathers the visits of a focus stack into the planes of a z table. */
#ifndef SUBPIX_TRACK_ZLUT_PLANES_H
#define SUBPIX_TRACK_ZLUT_PLANES_H

#include "subpix/zlut.h"

/* Frames in a row at one height. */
typedef struct visit {
    double height; /* as stated */
    double drift;  /* since the first visit, to be added to that */
    double results;
    float *profiles, *counts; /* [bead][step]: a ring's mean or NaN, and how many it is of */
} visit;

typedef struct focus_stack {
    int width, height, beads, steps;
    spx_track_params params;
    visit *visits; /* in the order of time */
    int count;
    double step; /* typical, between the stated heights; 0 until a table is made */
} focus_stack;

static inline double true_height(const visit *own) {
    return own->height + own->drift;
}

/* Makes a table of normalised profiles. Visits that are under `closeness` typical steps apart make
 * one plane. The caller destroys the table even after a failure. */
spx_status make_planes(focus_stack *stack, double closeness, spx_zlut **table);

#endif
