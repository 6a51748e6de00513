/* The job of PIV. It adds what the method alone lacks: masks and backgrounds from files,
 * and the passes of an ensemble, each of which reads the recording. */
#include <math.h>

#include "base/option_table.h"
#include "piv/files/field_files.h"
#include "piv/files/images.h"
#include "piv/files/statistics.h"
#include "piv/files/world.h"
#include "run/run.h"

typedef struct piv_state {
    spx_piv_params params;
    const spx_piv_job *job;
    piv_images images;
    spx_camera_model model;
    const char *notes[5];
    spx_piv_field ensemble;
    bool has_logged_smoothness;
} piv_state;

#define OPTIONS_OF spx_piv_job
#define INPUT_FILE(member, word)                                                                   \
    TEXT(member, word), .traits = SPX_OPTION_INPUT | SPX_OPTION_INCIDENTAL

const spx_option *spx_piv_job_options(void) {
    static const spx_option options[] = {
        {INPUT_FILE(mask, "IMAGE|SHAPES|auto"),
         .help = "leave out what is not 0, or 'polygon X,Y X,Y X,Y; circle X,Y,R'"},
        {SWITCH(mask_keeps), .help = "keep what the image or the shapes mark, instead"},
        {INPUT_FILE(background, "min|mean|off|IMAGE"),
         .help = "to take from each frame; else still things are found"},
        {TEXT(statistics, "FILE"), .traits = SPX_OPTION_OUTPUT | SPX_OPTION_UNSAVED,
         .help = "the mean flow and the Reynolds stresses, in any format of -o"},
        {SWITCH(plain_statistics), .help = "keep the vectors that are outliers in time"},
        {0},
    };
    return options;
}

static spx_piv *plan_of(const run *self) {
    return ((const spx_piv_recorder *)self->plan)->piv;
}

/* With a mask for each frame, alternate pairs would each get the wrong one. */
static void warn_of_spare_masks(const run *self) {
    schedule whole = self->schedule;
    whole.first = 0;
    const int64_t pairs = jobs_before(&whole, spx_source_length(self->source));
    const int64_t masks = spx_source_length(self->second_source);
    if (pairs > 0 && masks > pairs + 1)
        spx_log(SPX_LOG_WARNING,
                "there are %lld masks for %lld pairs, and pair N takes mask N; give one for each "
                "pair, not each frame",
                (long long)masks, (long long)pairs);
}

static spx_status prepare(run *self) {
    piv_state *state = self->job.state;
    TRY(piv_images_load(&state->images, state->job, self, &state->params));
    warn_of_spare_masks(self);
    self->job_notes = state->notes;
    return SPX_OK;
}

static spx_status submit(run *self, const frame_set *pair, const frame_set *masks) {
    piv_state *state = self->job.state;
    const bool has_mask = state->params.mask_each_pair;
    spx_image mask;
    if (has_mask)
        TRY(piv_images_mask_of_pair(&state->images, self, masks ? masks->frames : NULL,
                                    pair->number, &mask));
    return spx_piv_submit_masked(plan_of(self), &pair->frames[0].image, &pair->frames[1].image,
                                 has_mask ? &mask : NULL, (uint64_t)pair->number);
}

static spx_status fetch(run *self, spx_record *record) {
    piv_state *state = self->job.state;
    spx_piv_field field;
    TRY(spx_piv_fetch(plan_of(self), SPX_FOREVER, &field));
    if (field.smoothness && !state->has_logged_smoothness)
        spx_log(SPX_LOG_INFO, "the first dense field has a smoothness of %.3g", *field.smoothness);
    state->has_logged_smoothness = true;
    return spx_piv_record(self->plan, &field, record);
}

static spx_status end_ensemble_pass(run *self, bool *again) {
    piv_state *state = self->job.state;
    TRY(spx_piv_end_pass(plan_of(self), &state->ensemble));
    *again = !state->ensemble.u;
    return SPX_OK;
}

static spx_status write_ensemble(run *self) {
    const piv_state *state = self->job.state;
    spx_record record;
    TRY(spx_piv_record(self->plan, &state->ensemble, &record));
    return run_write(self, MAIN_TABLE, &record);
}

spx_status spx_run_piv(const spx_piv_params *piv, const spx_piv_job *job,
                       const spx_run_params *params, spx_run_report *report) {
    TRY(start_report(report));
    REQUIRE(piv && job && params && (params->inputs || !params->input_count));
    if (piv->ensemble && piv->passes[1])
        TRY(check_rereadable(params, "an ensemble of several passes"));
    piv_state state = {*piv, job,
                       .notes = {"mask_and_background", state.images.fingerprint,
                                 "background_of_frames", state.images.found_fingerprint}};
    spx_run_params scaled = *params;
    TRY(apply_world(job->world, &state.model, &state.params, &scaled));
    const run_job described = {
        .method = spx_piv_method(),
        .params = &state.params,
        .state = &state,
        .settings =
            (spx_settings[]){{spx_piv_job_options(), (void *)job},
                             {job->world ? spx_piv_world_options() : NULL, (void *)job->world},
                             {0}},
        .output_kind = piv->ensemble ? OUTPUT_TABLE : OUTPUT_RECORDS,
        .formats = (const sink_format *[]){&field_file_format, NULL},
        .has_vectors = true,
        .has_origin = job->world && !isnan(job->world->origin[0]),
        .keeps_partial = !piv->ensemble,
        .results_since = "0.3.0",
        .why_no_shards = piv->ensemble ? "an ensemble is made from all the pairs together" : NULL,
        .prepare = prepare,
        .submit = submit,
        .fetch = fetch,
        .end_pass = piv->ensemble ? end_ensemble_pass : NULL,
        .finish = piv->ensemble ? write_ensemble : NULL,
    };
    const spx_status status = run_flow_job(&described, job, &scaled, report);
    piv_images_free(&state.images);
    return status;
}
