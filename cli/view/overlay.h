/* How each method's result is drawn over its frame, in the live window. */
#ifndef SUBPIX_CLI_VIEW_OVERLAY_H
#define SUBPIX_CLI_VIEW_OVERLAY_H

#include "view/plot.h"

/* A record that is kept beyond its fetch. */
typedef struct snapshot {
    spx_image frame;
    spx_plan_info plan;
    spx_record record;
    spx_focus_result focus; /* its details, if they are those */
} snapshot;

typedef struct overlay {
    bool has_profile;
    /* The frame has been drawn in `picture`, `zoom` times its size. */
    void (*draw)(cairo_t *page, const snapshot *shown, box picture, double zoom);
} overlay;

extern const overlay piv_overlay, track_overlay, focus_overlay;

#endif
