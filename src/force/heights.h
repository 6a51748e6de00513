/* What a bead's z says of its tether's extension, and of where the glass is. */
#ifndef SUBPIX_FORCE_HEIGHTS_H
#define SUBPIX_FORCE_HEIGHTS_H

#include "force/statistics.h"

typedef struct height {
    double mean, error; /* NaN without a trusted z */
    double scatter;     /* of single frames, over short times */
    double wander;      /* of the means over eighths of the trace, beyond that scatter */
} height;

height measure_height(const spx_force_trace *trace);

/* The z at which the bead touches the glass, which is NaN if it is not seen to. `up` is 1 if z
 * rises with the bead, and else -1. */
typedef struct surface {
    double z, error;
} surface;

spx_status find_surface(const spx_force_trace *trace, const spx_plateau *plateaus, int count,
                        double up, surface *found);

#endif
