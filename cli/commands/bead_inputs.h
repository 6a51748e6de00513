/* What `track` and `zlut` read beside their frames: positions, images and heights. */
#ifndef SUBPIX_CLI_COMMANDS_BEAD_INPUTS_H
#define SUBPIX_CLI_COMMANDS_BEAD_INPUTS_H

#include "commands/height_inputs.h"
#include "commands/measure.h"

typedef struct bead_inputs {
    char beads[SPX_OPTION_TEXT_SIZE], sample[SPX_OPTION_TEXT_SIZE];
    char gain[SPX_OPTION_TEXT_SIZE], offset[SPX_OPTION_TEXT_SIZE];
    height_inputs heights;
    spx_find_params find;
    spx_beads_params params;
    const spx_image *other_frame; /* to find beads in, if it shows more than the first; or NULL */

    /* Loaded from those: */
    spx_image sample_image, gain_image, offset_image;
    double *positions;
} bead_inputs;

extern const spx_option bead_options[];

void start_bead_inputs(bead_inputs *self);
spx_status load_bead_inputs(bead_inputs *self);
void free_bead_inputs(bead_inputs *self);

bool finds_beads(const bead_inputs *self);

/* Finds the beads if that was asked for, and makes sure that they are in the z table's order. */
spx_status settle_beads(bead_inputs *self, const spx_image *first_frame);

#endif
