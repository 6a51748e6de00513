/* The drift of whole frames, and which of them to trust. */
#ifndef SUBPIX_ALIGN_RIGID_H
#define SUBPIX_ALIGN_RIGID_H

#include "align/registrar.h"

/* Sets each frame's drift and flag, and leaves its score in the registrar. The search starts from
 * the drift `start`, which becomes that of the last trusted frame. */
spx_status find_rigid_drift(movie *frames, registrar *search, double start[2]);

#endif
