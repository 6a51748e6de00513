/* Turns a user's settings into the numbers and tables that every device is given. */
#ifndef SUBPIX_TRACK_CONFIG_H
#define SUBPIX_TRACK_CONFIG_H

#include "base/common.h"
#include "device/host_prelude.h"
#include "subpix/zlut.h"
#include "track/setup.h"

enum { SPOKES, PROFILES, HEIGHTS, CORRECTIONS, TRACK_TABLES };

typedef struct track_config {
    int width, height; /* px of a region, before downsampling */
    spx_pixel type;
    track_setup setup;
    float *tables[TRACK_TABLES]; /* an unused one has a single float */
    size_t table_floats[TRACK_TABLES];
    int table_beads; /* 0 without a table */
    double first_height;
    int correction_rows;
} track_config;

/* Checks the settings against the size, and lays out the rings of a profile. */
spx_status track_profile_rings(int width, int height, const spx_track_params *params,
                               ring_grid *rings);

/* The caller frees the configuration's tables even after a failure. */
spx_status track_config_make(int width, int height, spx_pixel type, const spx_track_params *params,
                             track_config *config);
void track_config_free_tables(track_config *config);

/* In downsampled pixels. */
static inline double outer_radius(int width, int height, int downsample, double roi_coverage) {
    const int half_side = (MIN(width, height) >> downsample) / 2;
    return roi_coverage * half_side;
}

static inline float *zlut_profile(const spx_zlut *table, int bead, int plane) {
    return table->profiles + (ptrdiff_t)(bead * table->planes + plane) * table->steps;
}

static inline bool was_seen(const float *profile, int steps) {
    for (int i = 0; i < steps; i++)
        if (isfinite(profile[i]))
            return true;
    return false;
}

static inline int planes_seen(const spx_zlut *table, int bead) {
    int count = 0;
    for (int plane = 0; plane < table->planes; plane++)
        count += was_seen(zlut_profile(table, bead, plane), table->steps);
    return count;
}

#endif
