/* The mean flow and the Reynolds stresses of a recording, from its trusted vectors. */
#ifndef SUBPIX_PIV_FILES_STATISTICS_H
#define SUBPIX_PIV_FILES_STATISTICS_H

#include "sink/sink.h"

typedef struct flow_moments {
    double count, u, v, uu, vv, uv;
} flow_moments;

/* There are moments for each vector, which start as zeros. */
void flow_moments_add(flow_moments *moments, const spx_piv_field *field);

/* As one record, with the grid, the units and the notes of the run's `spec`. */
spx_status flow_moments_save(const flow_moments *moments, const sink_spec *spec, const char *path);

#endif
