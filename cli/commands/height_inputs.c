#include "commands/height_inputs.h"

#include <math.h>
#include <string.h>

#include "option_table.h"

#define OPTIONS_OF height_inputs

const spx_option height_options[] = {
    {OPTIONAL_REAL(z_start, "Z"), .help = "the height of the first plane"},
    {OPTIONAL_REAL(z_step, "DZ"), .help = "from one plane to the next"},
    {INPUT_FILE(z_file, "FILE"), .help = "or a column z, with a row for each plane"},
    {TEXT(z_unit, "NAME"), .help = "of the heights"},
    {0},
};

#undef OPTIONS_OF
#define OPTIONS_OF spx_heights

const spx_option plane_options[] = {
    {FIELD(frames_per_plane), .type = SPX_OPTION_INT, .placeholder = "N", .min = 1, .max = 1000000,
     .help = "frames in a row that share a height"},
    {0},
};

height_inputs no_heights(void) {
    return (height_inputs){NAN, NAN, .loaded.frames_per_plane = 1};
}

bool has_heights(const height_inputs *self) {
    return *self->z_file || !isnan(self->z_start) || !isnan(self->z_step);
}

spx_status load_heights(height_inputs *self) {
    spx_heights *heights = &self->loaded;
    heights->start = self->z_start;
    heights->step = self->z_step;
    memcpy(heights->unit, self->z_unit, sizeof heights->unit);
    if (!*self->z_file)
        return SPX_OK;
    if (!isnan(self->z_start) || !isnan(self->z_step))
        return REFUSE("give either --z-file, or --z-start and --z-step");
    return spx_columns_load(self->z_file, (const char *[]){"z", NULL}, (double **)&heights->list,
                            &heights->count);
}
