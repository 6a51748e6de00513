/* Fits a camera's model to dots whose places in the world are known. */
#ifndef SUBPIX_PLATE_FIT_H
#define SUBPIX_PLATE_FIT_H

#include "base/common.h"
#include "subpix/plate.h"

typedef struct fit_report {
    const char *model;  /* in words */
    double handedness;  /* in standard errors: negative if the world is seen as in a mirror */
    double level_error; /* the standard error of a second level that was fitted */
} fit_report;

/* `fit` has the frame's size and the dots, whose z is that of their image's plane. It gets the
 * rest. The second level's depth is fitted if `fit` has NaN for it. The dots' z is left as it was.
 */
spx_status fit_camera(spx_plate_fit *fit, fit_report *report);

#endif
