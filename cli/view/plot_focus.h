/* The plots of autofocus: a run, and a calibration. */
#ifndef SUBPIX_CLI_VIEW_PLOT_FOCUS_H
#define SUBPIX_CLI_VIEW_PLOT_FOCUS_H

#include "view/plot.h"

enum { HISTORY_POINTS = 2048 };

/* Start from zeros. A long run keeps ever fewer of its frames. */
typedef struct focus_history {
    spx_focus_result first;
    float *profile; /* the first's, and the caller's to free */
    int64_t seen;
    int count, halvings;
    double frames[HISTORY_POINTS], distances[HISTORY_POINTS];
} focus_history;

void focus_history_add(focus_history *self, const spx_focus_result *result);

/* Draws the result's profile, with its axes around `frame`. */
void draw_focus_profile(cairo_t *page, const spx_focus_result *result, box frame);

spx_status plot_focus(const focus_history *history, const char *path);
spx_status plot_calibration(const spx_focus_stack *stack, const char *path);

#endif
