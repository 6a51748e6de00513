/* RELION's model of local motion, fitted to ours. Along each axis it is a
 * quadratic in space times a cubic in time without a constant term. */
#ifndef SUBPIX_ALIGN_FILES_LOCAL_MODEL_H
#define SUBPIX_ALIGN_FILES_LOCAL_MODEL_H

#include "base/common.h"
#include "subpix/align.h"

enum { MODEL_SPACE_TERMS = 6, MODEL_TIME_TERMS = 3 };

/* Normal equations, which are separable. Start from zeros, and set the first three fields. */
typedef struct local_model {
    int width, height;
    int group; /* RELION's frames in each of ours */

    int64_t origin, frames; /* the first frame that was added, and how many were */
    bool has_motion;
    double time[MODEL_TIME_TERMS][MODEL_TIME_TERMS];
    double sides[2][MODEL_SPACE_TERMS][MODEL_TIME_TERMS];
} local_model;

/* Adds the trusted frames of the plan's last run, whose first frame has this number. */
spx_status local_model_add(local_model *self, const spx_align *plan, const spx_align_result *result,
                           int64_t number);

/* Gives the factors of the correction in px, in RELION's order. Returns false without motion. */
bool local_model_solve(const local_model *self,
                       double factors[2][MODEL_SPACE_TERMS][MODEL_TIME_TERMS]);

#endif
