/* What a report needs of a flow's fields, in memory that does not grow with their number. */
#ifndef SUBPIX_CLI_VIEW_QUALITY_H
#define SUBPIX_CLI_VIEW_QUALITY_H

#include "cli.h"

/* Displacements are counted up to REACH px either way. Bins are centred on whole pixels. */
enum {
    REACH = 256,
    FINE_BINS_A_PIXEL = 20,
    FINE_BINS = 2 * REACH * FINE_BINS_A_PIXEL + 1,
    COARSE_BINS_A_PIXEL = 4,
    COARSE_BINS = 2 * REACH * COARSE_BINS_A_PIXEL + 1,
    PAIR_GROUPS = 512,
};

/* Masked vectors count nowhere. */
typedef struct pair_group {
    double vectors, trusted;
    double least_share; /* of one pair */
} pair_group;

typedef struct place_counts {
    uint32_t vectors, trusted;
    float gains[2][3]; /* with a camera, from u, v and w to the motion in its frames */
} place_counts;

typedef struct quality {
    spx_axis axes[2];
    spx_units units;
    int component_count;
    bool has_camera;
    int64_t pairs, first_pair, last_pair;
    int64_t worst_pair;
    double worst_share;
    int halvings; /* each group is of 2 to this power of pairs, from the first on */
    pair_group groups[PAIR_GROUPS];

    /* Of the trusted vectors: along x and y of the frames, whose pixels they can lock to, and u and
     * v together as [v][u]. */
    double components[2][FINE_BINS];
    double vectors[COARSE_BINS][COARSE_BINS];

    place_counts places[];
} quality;

/* NULL if there is no memory. The caller frees it. */
quality *new_quality(const spx_plan_info *plan, const spx_units *units);

/* Pairs come in order. */
void quality_add(quality *self, const spx_record *record);

/* The displacement along one axis that this share of the trusted vectors stays below. */
double component_quantile(const quality *self, int axis, double share);

/* The length that this share of them stays below. */
double length_quantile(const quality *self, double share);

/* The share of them that goes further than `limit` px along x or y. */
double share_beyond(const quality *self, const double limit[2]);

/* How many displacements have each fraction, from -0.5 to 0.45 px, over how many there would be if
 * they were spread smoothly. Returns false if too few pixels hold enough of them to tell. */
bool find_fractions(const quality *self, int axis, double ratios[FINE_BINS_A_PIXEL]);

/* From 0 for none to 1: one less the ratio of the rarest fractions to the commonest. */
double peak_locking(const double ratios[FINE_BINS_A_PIXEL]);

#endif
