/* The options that give the heights of a focus stack. */
#ifndef SUBPIX_CLI_COMMANDS_HEIGHT_INPUTS_H
#define SUBPIX_CLI_COMMANDS_HEIGHT_INPUTS_H

#include "cli.h"

typedef struct height_inputs {
    double z_start, z_step;
    char z_file[SPX_OPTION_TEXT_SIZE], z_unit[32];
    spx_heights loaded; /* its list is the caller's to free */
} height_inputs;

/* The second table is for `loaded`. */
extern const spx_option height_options[], plane_options[];

height_inputs no_heights(void);
bool has_heights(const height_inputs *self);
spx_status load_heights(height_inputs *self);

#endif
