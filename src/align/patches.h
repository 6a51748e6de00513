/* Local motion: overlapping patches are registered one by one, and a field is fitted to them. */
#ifndef SUBPIX_ALIGN_PATCHES_H
#define SUBPIX_ALIGN_PATCHES_H

#include "align/bands.h"
#include "align/field.h"

enum { SMALLEST_PATCH = 32 };

typedef struct patch_state {
    bool is_good;   /* it has enough signal */
    bool is_pulled; /* its windows may have biased its shifts */
} patch_state;

typedef struct patch_grid {
    registration search;
    patch_shifts measured;
    patch_state *states;
} patch_grid;

/* Neighbours overlap by half. */
static inline int patch_side(int length, int patches) {
    return 2 * length / (patches + 1);
}

spx_status patches_create(patch_grid *self, const movie *frames);

/* Sets each trusted frame's local motion, or logs why it is left at 0. */
spx_status find_local_motion(patch_grid *self, movie *frames, bool *fitted);

#endif
