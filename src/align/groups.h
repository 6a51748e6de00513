/* Frames that match each other but not the rest, as after a change of scene or a jump beyond the
 * search. They all score well, yet the drift between the groups means nothing. */
#ifndef SUBPIX_ALIGN_GROUPS_H
#define SUBPIX_ALIGN_GROUPS_H

#include "align/registration.h"

/* Keeps the template's group, or without a template the larger one, and flags the other members.
 * Groups can be seen only where a single frame scores over `clear` against another. */
spx_status keep_one_group(movie *frames, registration *search, double clear);

#endif
