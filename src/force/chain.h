/* Fits a worm-like chain to the plateaus of one bead. */
#ifndef SUBPIX_FORCE_CHAIN_H
#define SUBPIX_FORCE_CHAIN_H

#include "force/statistics.h"

/* A force is the stiffness times the extension, and shares the error of each. The fit takes those
 * two instead, whose errors are independent. */
typedef struct chain_point {
    double extension, extension_error;
    /* Along the field, and across it or 0. They are in pN a length, and relative. */
    double stiffness[2], spread[2];
} chain_point;

/* `energy` is kT in pN times a length. `surface_error` is common to all the extensions. */
void fit_chain(const chain_point *points, int count, double energy, double surface_error,
               double radius, spx_chain *chain);

#endif
