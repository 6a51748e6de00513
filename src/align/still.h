/* Tells the specimen from what stands still: lighting, dirt, overlays and the detector's faults. */
#ifndef SUBPIX_ALIGN_STILL_H
#define SUBPIX_ALIGN_STILL_H

#include "align/model_choice.h"

typedef struct still_finder {
    layers model;
    layer_tracks tracks;
} still_finder;

spx_status still_create(still_finder *self, registration *search);

/* Records the registration's drifts as those of the first attempt. */
void still_start(still_finder *self);

/* Fits a moving and a still layer to the members, in the registration's view. If the choice is
 * SPECIMEN_MOVES, the movie gets the still layer, and the members are held at the moving layer's
 * drifts. Otherwise the caller must restore the fits. In either case the bands must be cut again.
 * `with_first_frame` fits the movie's first frame too, and holds the template at that frame's
 * drift. */
spx_status find_still_layer(still_finder *self, movie *frames, const double centre[2],
                            bool with_first_frame, model_choice *choice);

/* Gives the movie the still layer that goes with the members' drifts. Frames with flashes stop
 * being members, and the bands must be cut again afterwards. */
spx_status render_still_layer(still_finder *self, movie *frames);

/* Whether the movie's first frame differs from the members more than they do from each other. That
 * reveals a specimen which creeps behind something still, too slowly to show within one chunk. The
 * view must be plain. */
spx_status first_frame_differs(still_finder *self, bool *differs);

#endif
