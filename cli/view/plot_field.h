/* A flow field as arrows over a map of one of its columns, over the image. */
#ifndef SUBPIX_CLI_VIEW_PLOT_FIELD_H
#define SUBPIX_CLI_VIEW_PLOT_FIELD_H

#include "view/map.h"

/* What a plot needs of a record, kept beyond its plan. Start from zeros. */
typedef struct kept_field {
    spx_axis axes[2];
    spx_units units;
    spx_column column; /* that is mapped */
    float *values, *u, *v;
    uint32_t *flags;

    cairo_surface_t *picture; /* or NULL */
    extent pictured;
} kept_field;

#define SPEED "speed"

/* The index of the column of that name, or -1. */
int find_column(const spx_column *columns, const char *name);

/* keep_frame() comes first. `name` is one of the columns, or SPEED. The values stay NULL if there
 * is no memory. */
void keep_field(kept_field *self, const spx_plan_info *plan, const spx_units *units,
                const spx_record *record, const char *name);
void keep_frame(kept_field *self, const spx_image *frame);
void free_field(kept_field *self);

spx_status plot_field(const kept_field *field, const char *subject, const char *path);

#endif
