/* The cosine transform of a trace. It mirrors the trace where a Fourier transform would join its
 * ends, so drift leaks far less into the higher frequencies. */
#ifndef SUBPIX_FORCE_COSINE_TRANSFORM_H
#define SUBPIX_FORCE_COSINE_TRANSFORM_H

#include "base/common.h"

/* In place, for any count. Term j is at pi j / count radians a frame, and white noise keeps its
 * variance in every term but the first. */
spx_status cosine_transform(double *values, int count);

#endif
