/* The mean flow and the Reynolds stresses of a recording, from its trusted vectors. */
#ifndef SUBPIX_PIV_FILES_STATISTICS_H
#define SUBPIX_PIV_FILES_STATISTICS_H

#include "run/results.h"

typedef struct flow_moments {
    double count, u, v, uu, vv, uv;
} flow_moments;

/* There are moments for each vector, which start as zeros. */
void flow_moments_add(flow_moments *moments, const spx_piv_field *field);

/* It describes the table, which has one record on the grid of the vectors. */
extern const spx_method statistics_method;
spx_status flow_moments_write(const flow_moments *moments, run *owner, int table);

#endif
