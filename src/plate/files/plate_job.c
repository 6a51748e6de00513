/* The job that fits a camera to images of a plate, and saves it. */
#include <stdlib.h>
#include <string.h>

#include "base/image.h"
#include "base/option_table.h"
#include "formats/yaml_text.h"
#include "run/run.h"

typedef struct plate_state {
    spx_plate_params params;
    const char *unit;
    spx_plate_fit *fit;
    double z[SPX_PLATE_MAX_IMAGES], origins[2 * SPX_PLATE_MAX_IMAGES];
    int z_count, count;
    spx_image images[SPX_PLATE_MAX_IMAGES];
    char *names[SPX_PLATE_MAX_IMAGES];
} plate_state;

#define OPTIONS_OF spx_plate_job

const spx_option *spx_plate_job_options(void) {
    static const spx_option options[] = {
        {TEXT(z, "Z,..."), .help = "each image's plane, rising away from a camera in front"},
        {TEXT(origin, "X,Y"),
         .help = "the pixel of the origin's dot; or X,Y,X,Y,... for each image"},
        {0},
    };
    return options;
}

static spx_status read_numbers(const char *name, const char *text, int most, double *values,
                               int *count) {
    *count = *text != '\0';
    for (const char *letter = text; *letter; letter++)
        *count += *letter == ',';
    if (*count > most)
        return FAIL(SPX_ERROR_ARGUMENT, "%s has %d numbers, but a plate can have at most %d images",
                    name, *count, SPX_PLATE_MAX_IMAGES);
    const spx_option list = {name, SPX_OPTION_REALS, .min = -1e9, .max = 1e9, .capacity = *count};
    return *count ? spx_option_parse(&list, text, values) : SPX_OK;
}

static spx_status read_lists(plate_state *self, const spx_plate_job *job) {
    int numbers;
    TRY(read_numbers("z", job->z, LENGTH(self->z), self->z, &self->z_count));
    TRY(read_numbers("origin", job->origin, LENGTH(self->origins), self->origins, &numbers));
    if (numbers % 2)
        return FAIL(SPX_ERROR_ARGUMENT, "origin cannot be '%s'; give a pixel as X,Y", job->origin);
    self->params.z = self->z_count ? self->z : self->params.z;
    self->params.origins = numbers ? self->origins : self->params.origins;
    self->params.origin_count = numbers ? numbers / 2 : self->params.origin_count;
    self->params.names = (const char *const *)self->names;
    return SPX_OK;
}

static spx_status take(run *self, const spx_record *record) {
    plate_state *state = self->job.state;
    if (state->count == SPX_PLATE_MAX_IMAGES)
        return FAIL(SPX_ERROR_INPUT, "a plate can have at most %d images; --group adds up repeats",
                    SPX_PLATE_MAX_IMAGES);
    const spx_image *frame = record->frame;
    char name[PATH_MAX];
    source_name_frame(self->source, (int64_t)record->tag, name, sizeof name);
    char *pixels = malloc(image_row_bytes(frame) * (size_t)frame->height);
    state->images[state->count] = (spx_image){pixels, frame->width, frame->height, 0, frame->type};
    state->names[state->count] = strdup(name);
    if (!state->names[state->count++] || !pixels)
        return OUT_OF_MEMORY();
    for (int y = 0; y < frame->height; y++)
        pixels = mempcpy(pixels, image_row(frame, y), image_row_bytes(frame));
    return SPX_OK;
}

static spx_status end_pass(run *self, bool *again) {
    const plate_state *state = self->job.state;
    *again = false;
    if (self->report->lost)
        return FAIL(SPX_ERROR_INPUT,
                    "an image of the plate cannot be read; leave it and its z out");
    if (state->z_count && state->z_count != state->count)
        return FAIL(SPX_ERROR_ARGUMENT, "--z has %d planes for %d images; give one for each",
                    state->z_count, state->count);
    TRY(spx_plate_calibrate(state->images, state->count, &state->params, state->fit));
    char *unit = state->fit->camera.unit;
    if (*state->unit)
        snprintf(unit, sizeof state->fit->camera.unit, "%s", state->unit);
    return make_printable(unit)
               ? SPX_OK
               : FAIL(SPX_ERROR_ARGUMENT, "length_unit is not printable UTF-8 text");
}

static spx_status finish(run *self) {
    const plate_state *state = self->job.state;
    return spx_camera_model_save(&state->fit->camera, self->params.output);
}

spx_status spx_run_plate(const spx_plate_params *plate, const spx_plate_job *job,
                         const spx_run_params *params, spx_plate_fit *fit, spx_run_report *report) {
    TRY(start_report(report));
    REQUIRE(fit);
    *fit = (spx_plate_fit){0};
    REQUIRE(plate && job && params);
    if (params->output && *params->output && !has_extension(params->output, "yaml yml"))
        return FAIL(SPX_ERROR_ARGUMENT, "a camera file is YAML; end %s in .yaml", params->output);
    if (!isnan(params->scale) || !isnan(params->dt))
        return FAIL(SPX_ERROR_ARGUMENT,
                    "a plate takes no --scale or --dt; --spacing sets its size");
    plate_state state = {*plate, params->length_unit, fit};
    TRY(read_lists(&state, job));
    spx_run_params without_unit = *params;
    *without_unit.length_unit = '\0';
    const spx_method method = {"plate", .job_name = "image", .frames_per_job = 1,
                               .options = spx_plate_options()};
    const run_job described = {
        .method = &method,
        .params = plate,
        .state = &state,
        .takes_mosaic = true,
        .output_kind = OUTPUT_FILE,
        .is_always_redone = true,
        .why_no_shards = "a camera is fitted to all the images together",
        .take = take,
        .end_pass = end_pass,
        .finish = finish,
    };
    const spx_status status = run_to_end(&described, &without_unit, report);
    for (int i = 0; i < state.count; i++) {
        free((void *)state.images[i].data);
        free(state.names[i]);
    }
    return status;
}
