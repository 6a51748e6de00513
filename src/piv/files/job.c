/* A PIV run with what the method alone lacks: masks and backgrounds from files, statistics, and the
 * passes of an ensemble, each of which reads the recording. */
#include <stdlib.h>

#include "base/option_table.h"
#include "piv/files/images.h"
#include "piv/files/statistics.h"
#include "run/options.h"
#include "run/outputs.h"
#include "run/run.h"
#include "run/shard.h"

typedef struct piv_run {
    spx_piv_params params; /* first, since the method's options describe it */
    const spx_piv_job *job;
    const spx_run_params *callers;
    piv_images images;
    spx_piv_recorder *recorder;
    spx_plan_info info;
    const char *notes[5];
    flow_moments *moments;
    bool is_done, has_reported;
} piv_run;

#define OPTIONS_OF spx_piv_job
#define INPUT_FILE(member, word)                                                                   \
    TEXT(member, word), .traits = SPX_OPTION_INPUT | SPX_OPTION_INCIDENTAL

const spx_option *spx_piv_job_options(void) {
    static const spx_option options[] = {
        {INPUT_FILE(mask, "IMAGE"), .help = "not 0 is left out; a stack or folder has one a pair"},
        {SWITCH(mask_keeps), .help = "not 0 is kept instead"},
        {INPUT_FILE(background, "min|mean|off|IMAGE"),
         .help = "to take from each frame; else still things are found"},
        {TEXT(statistics, "FILE"), .traits = SPX_OPTION_OUTPUT | SPX_OPTION_UNSAVED,
         .help = "the mean flow and the Reynolds stresses, as .csv or .nc"},
        {0},
    };
    return options;
}

static spx_status create(spx_device *device, int width, int height, spx_pixel type,
                         const void *params, void **plan, spx_plan_info *info) {
    piv_run *self = *plan = (void *)params;
    if (!self->recorder)
        TRY(spx_piv_method()->create(device, width, height, type, &self->params,
                                     (void **)&self->recorder, &self->info));
    const frame_shape masks =
        self->images.masks ? self->images.masks->files.shape : (frame_shape){0};
    if (masks.width && !same_size(masks, (frame_shape){width, height}))
        return FAIL(SPX_ERROR_INPUT, "the masks are %d x %d px, but the frames are %d x %d",
                    masks.width, masks.height, width, height);
    *info = self->info;
    info->notes = self->notes;
    if (*self->job->statistics &&
        !(self->moments = calloc(record_points(info), sizeof *self->moments)))
        return OUT_OF_MEMORY();
    return SPX_OK;
}

static spx_status submit(void *plan, const spx_image *frames, uint64_t tag) {
    piv_run *self = plan;
    spx_image mask;
    if (self->params.mask_each_pair)
        TRY(piv_images_mask(&self->images, (int64_t)tag, &mask));
    return spx_piv_submit_masked(self->recorder->piv, &frames[0], &frames[1],
                                 self->params.mask_each_pair ? &mask : NULL, tag);
}

static spx_status fetch(void *plan, double timeout, spx_record *record) {
    piv_run *self = plan;
    spx_piv_field field;
    TRY(spx_piv_fetch(self->recorder->piv, timeout, &field));
    if (self->moments)
        flow_moments_add(self->moments, &field);
    if (field.smoothness && !self->has_reported)
        spx_log(SPX_LOG_INFO, "the first dense field has a smoothness of %.3g", *field.smoothness);
    self->has_reported = true;
    return spx_piv_record(self->recorder, &field, record);
}

static spx_status survey(void *owner, const spx_source *source, const schedule *plan) {
    piv_run *self = owner;
    return piv_images_survey(&self->images, source, plan, &self->params);
}

static void keep_plan(void *plan) {
    (void)plan;
}

static spx_status save_statistics(const sink_spec *spec) {
    const piv_run *self = spec->owner;
    return self->moments ? flow_moments_save(self->moments, spec, self->job->statistics) : SPX_OK;
}

static spx_status end_pass(const sink_spec *spec) {
    piv_run *self = spec->owner;
    spx_piv_field field;
    spx_record record;
    TRY(spx_piv_end_pass(self->recorder->piv, &field));
    self->is_done = field.u != NULL;
    if (!self->is_done)
        return piv_images_rewind(&self->images);
    TRY(spx_piv_record(self->recorder, &field, &record));
    tally_record(spec->tally, &record, record_points(&spec->plan));
    TRY(write_one_record(spec, &record));
    if (self->callers->on_record)
        self->callers->on_record(self->callers->user, &spec->plan, &spec->units, &record);
    return SPX_OK;
}

static int64_t mask_count(const piv_run *self) {
    return spx_source_length(self->images.masks);
}

static spx_status run_ensemble(piv_run *self, const spx_method *method, spx_run_report *report) {
    static const sink_format into_sums = {{NULL}};
    const sink_format *format;
    spx_run_params own = *self->callers;
    own.on_record = NULL;
    TRY(sink_format_of(own.output, method, &format));
    if (self->params.passes[1])
        TRY(check_rereadable(&own, "an ensemble of several passes"));
    run_target target = {
        &into_sums, self, end_pass, .masks = mask_count(self), .tallies = true, .survey = survey};
    for (; !self->is_done; target.is_repeated = true) {
        const spx_status status = run_into(&target, method, self, &own, report);
        if (status != SPX_OK)
            report->written = 0;
        TRY(status);
    }
    return SPX_OK;
}

static spx_status check_statistics(const piv_run *self) {
    const char *path = self->job->statistics;
    if (self->params.ensemble || self->callers->resume)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "statistics need every pair's field in one run, without ensemble or resume");
    if (!has_extension(path, "csv nc"))
        return FAIL(SPX_ERROR_ARGUMENT, "%s has no known format; end it in .csv or .nc", path);
    return check_output(path, &(catalogue){0}, self->callers->force);
}

static spx_status load_and_run(piv_run *self, spx_run_report *report) {
    spx_method method = *spx_piv_method();
    method.create = create;
    method.submit = submit;
    method.fetch = fetch;
    method.destroy = keep_plan;
    TRY(check_run_params(self->callers));
    TRY(method.check(&self->params));
    if (self->callers->shard_count && (self->params.ensemble || *self->job->statistics))
        return refuse_shards("an ensemble and statistics are made from all the pairs together");
    if (*self->job->statistics)
        TRY(check_statistics(self));
    TRY(piv_images_load(&self->images, self->job, self->callers, &self->params));
    if (self->params.ensemble)
        return run_ensemble(self, &method, report);
    const run_target target = {NULL,
                               self,
                               save_statistics,
                               .finishes_when_stopped = true,
                               .masks = mask_count(self),
                               .tallies = true,
                               .survey = survey};
    return run_into(&target, &method, self, self->callers, report);
}

spx_status spx_run_piv(const spx_piv_params *piv, const spx_piv_job *job,
                       const spx_run_params *params, spx_run_report *report) {
    REQUIRE(report);
    *report = (spx_run_report){.total = -1};
    REQUIRE(piv && job);
    piv_run self = {*piv, job, params,
                    .notes = {"mask_and_background", self.images.fingerprint,
                              "background_of_frames", self.images.found_fingerprint}};
    const spx_status status = load_and_run(&self, report);
    if (self.recorder)
        spx_piv_method()->destroy(self.recorder);
    piv_images_free(&self.images);
    free(self.moments);
    return status;
}
