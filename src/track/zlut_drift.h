/* Measures how far the focus drifted during a focus stack, from the heights that it repeats. */
#ifndef SUBPIX_TRACK_ZLUT_DRIFT_H
#define SUBPIX_TRACK_ZLUT_DRIFT_H

#include "track/references.h"
#include "track/zlut_planes.h"

typedef enum drift_verdict { NO_REPEATS, NO_DRIFT, DRIFTED } drift_verdict;

/* Sets each visit's drift if it has DRIFTED, as the median over the `named` beads, or over all if
 * none is named. `table` is made from the visits with their drifts so far, and gives the scale. */
spx_status measure_drift(focus_stack *stack, const reference_list *named, const spx_zlut *table,
                         drift_verdict *verdict);

#endif
