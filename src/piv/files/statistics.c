#include "piv/files/statistics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const spx_column columns[] = {
    {"u", "mean motion to the right", SPX_DISPLACEMENT},
    {"v", "mean motion downwards", SPX_DISPLACEMENT},
    {"flag", "0 if two vectors or more were trusted", SPX_FLAGS},
    {"uu", "variance of u", SPX_STRESS},
    {"vv", "variance of v", SPX_STRESS},
    {"uv", "covariance of u and v", SPX_STRESS},
    {"count", "trusted vectors", SPX_INDEX},
    {0},
};

const spx_method statistics_method = {.name = "piv", .job_name = "pair", .columns = columns};

/* Welford 1962. */
void flow_moments_add(flow_moments *moments, const spx_piv_field *field) {
    for (int i = 0; i < field->columns * field->rows; i++) {
        flow_moments *own = &moments[i];
        if (field->flag[i])
            continue;
        const double du = field->u[i] - own->u, dv = field->v[i] - own->v, share = 1 / ++own->count;
        own->u += share * du;
        own->v += share * dv;
        own->uu += (1 - share) * du * du;
        own->vv += (1 - share) * dv * dv;
        own->uv += (1 - share) * du * dv;
    }
}

spx_status flow_moments_write(const flow_moments *moments, run *owner, int table) {
    enum { COLUMNS = LENGTH(columns) - 1 };
    const size_t points = record_points(&owner->tables[table].spec.plan);
    union {
        float real;
        uint32_t whole;
    } *planes = calloc(points, COLUMNS * sizeof *planes);
    if (!planes)
        return OUT_OF_MEMORY();
    spx_record record = {0};
    for (size_t i = 0; i < points; i++) {
        const flow_moments *own = &moments[i];
        const double known = own->count > 0 ? 1 : NAN,
                     spread = own->count > 1 ? own->count - 1 : NAN;
        const double values[COLUMNS] = {
            known * own->u,   known * own->v,   own->count > 1 ? 0 : SPX_FLAG_NO_SIGNAL,
            own->uu / spread, own->vv / spread, own->uv / spread,
            own->count};
        for (size_t k = 0; k < COLUMNS; k++) {
            record.columns[k] = planes + k * points;
            if (is_whole(columns[k].quantity))
                planes[k * points + i].whole = (uint32_t)values[k];
            else
                planes[k * points + i].real = (float)values[k];
        }
    }
    const spx_status status = run_write(owner, table, &record);
    free(planes);
    return status;
}
