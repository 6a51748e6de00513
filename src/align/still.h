/* Tells the specimen from what stands still: lighting, dirt, overlays and the detector's faults. */
#ifndef SUBPIX_ALIGN_STILL_H
#define SUBPIX_ALIGN_STILL_H

#include "align/model_choice.h"

typedef struct still_finder {
    layers model;
    layer_tracks tracks;
} still_finder;

spx_status still_create(still_finder *self, registration *search);

/* Notes the registration's drifts as those that the frames show at first sight. */
void still_start(still_finder *self);

/* Fits a moving and a still layer to the members, in the registration's view. If the specimen
 * moves, the movie gets the still layer, and the members are held at the other's drift. Otherwise
 * the fits are spoilt. The bands always are. `with_first_frame` fits the movie's first frame too,
 * and holds the template where that goes. */
spx_status find_still_layer(still_finder *self, movie *frames, const double centre[2],
                            bool with_first_frame, model_choice *choice);

/* Gives the movie the still layer that goes with the members' drift. It spoils the bands, and
 * leaves flashes out of the members. */
spx_status render_still_layer(still_finder *self, movie *frames);

/* Whether the movie's first frame differs from the members more than they do from each other. A
 * specimen that creeps behind something still may not show that in any one chunk. The view is
 * plain. */
spx_status first_frame_differs(still_finder *self, bool *differs);

#endif
