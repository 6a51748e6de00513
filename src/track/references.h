/* Measures the stage's drift on the beads that are named as stuck, and leaves out any that prove
 * not to be. Arrays of three hold x, y and z. */
#ifndef SUBPIX_TRACK_REFERENCES_H
#define SUBPIX_TRACK_REFERENCES_H

#include "track/witnesses.h"

enum { MOST_REFERENCES = 128 };

typedef struct reference_list {
    int count, beads[MOST_REFERENCES];
} reference_list;

/* Reads numbers between commas, each of which must be below `bead_count`. */
spx_status parse_references(const char *text, int bead_count, reference_list *list);

typedef struct reference_state reference_state;

typedef struct references {
    reference_list list;
    int bead_count;
    double noise_factor; /* of the method, over a result's precision */
    double z_range;      /* of the table, or NaN */
    /* One block of memory holds all that is remembered. Without references its size is 0. */
    reference_state *state;
    size_t state_size;
} references;

/* The caller frees the state even after a failure. */
spx_status references_start(references *self, const spx_beads_params *params, int bead_count);

/* Takes in a frame's results, and gives how far the stage has moved. False if that is unknown. */
bool references_drift(references *self, const spx_track_result *results, double drift[3]);

#endif
