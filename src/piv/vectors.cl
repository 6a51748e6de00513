/* All the stages of vectors.h, as one program. */
#include "piv/derivatives.h"
#include "piv/neighbours.h"
#include "piv/vectors.h"

#include "piv/choose.cl"
#include "piv/hidden_motion.cl"
#include "piv/pyramid.cl"
#include "piv/reversal.cl"

#include "piv/hidden_far.cl"
#include "piv/validate.cl"

/* These two steps are independent, so they share one launch on a GPU. */
SPX_INLINE void choose_and_list(place at, vector_setup setup, INPUT peaks, INPUT far_list,
                                INPUT far_peaks, OUTPUT raw, OUTPUT still_list) {
    if (at.z == 0 && at.x < setup.grid.columns && at.y < setup.grid.rows)
        choose_peak(at, setup, peaks, far_list, far_peaks, raw);
    if (at.z == 1 && at.x < setup.tiles.columns && at.y < setup.tiles.rows)
        list_still_tiles(at, setup, peaks, still_list);
}

SPX_INLINE void differentiate(place at, vector_setup setup, INPUT field, OUTPUT planes) {
    store_derivatives(setup.grid, plane_of(field, setup.grid, PLANE_U),
                      plane_of(field, setup.grid, PLANE_V), flags_of(field, setup.grid), at.x, at.y,
                      planes);
}

#define STAGES VECTOR_STAGES
#ifndef STAGE_SET
#include "device/stage.cl"
#endif
