/* Turns the fits into forces, and decides which can be trusted. */
#ifndef SUBPIX_FORCE_VERDICT_H
#define SUBPIX_FORCE_VERDICT_H

#include "force/experiment.h"

/* Fills in a result for each row, and logs the causes of their flags. */
void judge_forces(const experiment *self, spx_force_result *results);

#endif
