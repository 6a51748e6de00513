/* What both ways of finding a force make of the parameters. */
#ifndef SUBPIX_FORCE_OPTIONS_H
#define SUBPIX_FORCE_OPTIONS_H

#include "base/common.h"
#include "subpix/force.h"

/* Below this share of the variance, what the exposure leaves hardly depends on the force. */
#define LEAST_BLUR 0.25
/* The relative uncertainty of a trusted force, beyond which its errors are far from normal. */
#define GREATEST_SPREAD 0.25
/* In pN. No tether bears more, so a bead that seems to is stuck. */
#define GREATEST_FORCE 1000.0
/* How well the drag is known, given the scatter in the size of beads and in their height. */
#define DRAG_SPREAD 0.15

enum { LEAST_FRAMES = 20 };

/* `other_lengths` counts the sources of the tethers' lengths that are not in the params. */
spx_status check_force_params(const spx_force_params *params, int other_lengths, double interval);

/* In N s / m, for a tether whose extension is in a unit of that many metres. */
double expected_drag(const spx_force_params *params, double extension, double metres);

/* The share of the variance that an exposure leaves (Wong and Halvorsen 2006, Opt. Express 14,
 * 12517). `span` is the exposure over the relaxation time. */
double blur_of(double span);

#endif
