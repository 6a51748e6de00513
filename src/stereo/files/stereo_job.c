/* The job of stereo PIV. Each camera has PIV's masks and backgrounds, and before the plan is made
 * the light sheet is found. */
#include <math.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/option_table.h"
#include "piv/files/field_files.h"
#include "piv/files/images.h"
#include "piv/files/statistics.h"
#include "piv/files/world.h"
#include "run/run.h"
#include "stereo/files/sheet_sample.h"

typedef struct camera_files {
    char first[SPX_OPTION_TEXT_SIZE], second[SPX_OPTION_TEXT_SIZE];
} camera_files;

typedef struct stereo_state {
    spx_stereo_params params;
    spx_piv_job jobs[2]; /* with each camera's mask and background */
    camera_files files;
    spx_camera_model models[2];
    piv_images images[2];
    bool finds_sheet;
    char sheet_text[SPX_OPTION_TEXT_SIZE];
    const char *notes[11];
    spx_stereo_field ensemble;
} stereo_state;

#define OPTIONS_OF spx_stereo_job
#define INPUT_FILE(member, word)                                                                   \
    TEXT(member, word), .traits = SPX_OPTION_INPUT | SPX_OPTION_INCIDENTAL

const spx_option *spx_stereo_job_options(void) {
    static const spx_option options[] = {
        {TEXT(cameras, "A.yaml,B.yaml"), .traits = SPX_OPTION_INCIDENTAL,
         .help = "from subpix plate, in the order of the recordings"},
        {TEXT(sheet, "auto|plate|A,B,C"), .help = "find it, take z = 0, or take z = A + B x + C y"},
        {OPTIONAL_REALS(channels, "A,B", 0, INT32_MAX),
         .help = "of the two cameras; 0,1 in one INPUT"},
        {INPUT_FILE(second_mask, "IMAGE|SHAPES"),
         .help = "on the second camera's frames, as --mask is on the first's"},
        {INPUT_FILE(second_background, "IMAGE"), .help = "likewise"},
        {0},
    };
    return options;
}

spx_stereo_job spx_stereo_job_defaults(void) {
    return (spx_stereo_job){.sheet = "auto", .channels = {NAN, NAN}};
}

#define CAMERA_FILE(word, member)                                                                  \
    word, SPX_OPTION_TEXT, offsetof(camera_files, member),                                         \
        .capacity = SPX_OPTION_TEXT_SIZE, .traits = SPX_OPTION_INPUT | SPX_OPTION_UNSAVED

/* So that the driver guards the two files, and notices a change in either. */
static const spx_option file_options[] = {
    {CAMERA_FILE("first_camera", first)}, {CAMERA_FILE("second_camera", second)}, {0}};

static const spx_option plane_option = {"sheet", SPX_OPTION_REALS, .min = -1e9, .max = 1e9,
                                        .capacity = 3};

/* A path may hold commas, so the list is cut where the first part names a file. */
static spx_status load_cameras(stereo_state *self, const char *list) {
    camera_files *files = &self->files;
    const char *comma = strchr(list, ',');
    if (!comma)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "give two camera files as --cameras A.yaml,B.yaml; subpix plate makes them");
    for (const char *next = comma; next; next = strchr(next + 1, ',')) {
        snprintf(files->first, sizeof files->first, "%.*s", (int)(next - list), list);
        comma = access(files->first, F_OK) == 0 ? next : comma;
    }
    snprintf(files->first, sizeof files->first, "%.*s", (int)(comma - list), list);
    snprintf(files->second, sizeof files->second, "%s", comma + 1 + strspn(comma + 1, " "));
    for (int i = 0; i < 2; i++) {
        const char *path = i ? files->second : files->first;
        TRY(spx_camera_model_load(path, &self->models[i]));
        self->params.cameras[i].model = &self->models[i];
        if (self->models[i].z_range[0] == self->models[i].z_range[1])
            return FAIL(SPX_ERROR_INPUT,
                        "%s was calibrated on one flat plane, which tells no depth; give subpix "
                        "plate several planes with --z, or two levels with --second-level",
                        path);
    }
    return SPX_OK;
}

static spx_status read_sheet(stereo_state *self, const char *text) {
    self->finds_sheet = strcasecmp(text, "auto") == 0;
    if (self->finds_sheet || strcasecmp(text, "plate") == 0 ||
        spx_option_parse(&plane_option, text, self->params.sheet) == SPX_OK)
        return SPX_OK;
    return FAIL(SPX_ERROR_ARGUMENT,
                "sheet cannot be '%.200s'; give auto, plate or three numbers A,B,C", text);
}

static spx_status choose_channels(const spx_stereo_job *job, const spx_run_params *params,
                                  int channels[2]) {
    const bool are_given = !isnan(job->channels[0]);
    if (params->input_count < 1 || params->input_count > 2)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "give two recordings, each a folder, a stack or a video, or one whose channels "
                    "are the cameras; there are %d inputs",
                    params->input_count);
    if (params->reading.channel >= 0 && (are_given || params->input_count == 1))
        return FAIL(
            SPX_ERROR_ARGUMENT,
            "--channel is for two recordings alike; leave it out, and choose with --channels A,B");
    const bool is_one = strcmp(params->inputs[0], params->inputs[params->input_count - 1]) == 0;
    for (int i = 0; i < 2; i++) {
        channels[i] = are_given                               ? (int)job->channels[i]
                      : is_one && params->reading.channel < 0 ? i
                                                              : params->reading.channel;
        if (are_given && channels[i] != job->channels[i])
            return FAIL(SPX_ERROR_ARGUMENT, "channels are whole numbers, counted from 0");
    }
    return SPX_OK;
}

/* A word for the first camera's mask or background holds for the second too. */
static void share_job(spx_piv_job jobs[2], const spx_stereo_job *stereo) {
    const char *mask = jobs[0].mask, *background = jobs[0].background;
    const bool is_word = strcmp(background, "min") == 0 || strcmp(background, "mean") == 0 ||
                         strcmp(background, "off") == 0;
    snprintf(jobs[1].mask, sizeof jobs[1].mask, "%s",
             *stereo->second_mask || strcmp(mask, "auto") != 0 ? stereo->second_mask : mask);
    snprintf(jobs[1].background, sizeof jobs[1].background, "%s",
             *stereo->second_background || !is_word ? stereo->second_background : background);
}

/* PIV's loader sees the run as if it had only that camera. */
static spx_status load_images(run *self, int side) {
    stereo_state *state = self->job.state;
    spx_stereo_camera *own = &state->params.cameras[side];
    spx_piv_params loaded = state->params.piv;
    run alone = *self;
    alone.source = side ? self->other_source : self->source;
    alone.second_source = NULL;
    const spx_status status =
        piv_images_load(&state->images[side], &state->jobs[side], &alone, &loaded);
    *(self->second_source ? &self->other_second_source : &self->second_source) =
        alone.second_source;
    own->type = alone.source->files.shape.type;
    own->mask = loaded.mask ? loaded.mask : own->mask;
    own->mask_each_pair = loaded.mask_each_pair;
    if (loaded.backgrounds[0])
        memcpy(own->backgrounds, loaded.backgrounds, sizeof own->backgrounds);
    const frame_shape shape = alone.source->files.shape;
    const int *size = own->model->frame_size;
    if (status == SPX_OK && (shape.width != size[0] || shape.height != size[1]))
        return FAIL(SPX_ERROR_INPUT,
                    "%s was calibrated for %d x %d px, but the frames of %s are %d x %d; check the "
                    "order of --cameras",
                    side ? state->files.second : state->files.first, size[0], size[1],
                    part_name(alone.source->files.parts), shape.width, shape.height);
    return status;
}

static spx_status prepare(run *self) {
    stereo_state *state = self->job.state;
    TRY(load_images(self, 0));
    TRY(load_images(self, 1));
    if (state->finds_sheet) {
        spx_sheet sheet;
        TRY(find_sheet_of_run(self, &state->params, &sheet));
        memcpy(state->params.sheet, sheet.plane, sizeof sheet.plane);
        state->models[1] = sheet.second;
    }
    spx_option_format(&plane_option, state->params.sheet, state->sheet_text);
    self->job_notes = state->notes;
    return SPX_OK;
}

static spx_stereo *plan_of(const run *self) {
    return ((const spx_stereo_recorder *)self->plan)->stereo;
}

static spx_status submit(run *self, const frame_set *set, const frame_set *masks) {
    stereo_state *state = self->job.state;
    spx_stereo_frames pairs = {{{set->frames[0].image, set->frames[1].image},
                                {set->other_frames[0].image, set->other_frames[1].image}}};
    for (int i = 0, taken = 0; i < 2; i++) {
        if (!state->params.cameras[i].mask_each_pair)
            continue;
        const source_frame *stored = !masks ? NULL : taken++ ? masks->other_frames : masks->frames;
        TRY(piv_images_mask_of_pair(&state->images[i], self, stored, set->number, &pairs.masks[i]));
    }
    return spx_stereo_submit(plan_of(self), &pairs, (uint64_t)set->number);
}

static spx_status end_ensemble_pass(run *self, bool *again) {
    stereo_state *state = self->job.state;
    TRY(spx_stereo_end_pass(plan_of(self), &state->ensemble));
    *again = !state->ensemble.w;
    return SPX_OK;
}

static spx_status write_ensemble(run *self) {
    const stereo_state *state = self->job.state;
    spx_record record;
    TRY(spx_stereo_record(self->plan, &state->ensemble, &record));
    return run_write(self, MAIN_TABLE, &record);
}

static spx_status run_stereo(stereo_state *state, const spx_stereo_job *job,
                             const spx_run_params *params, spx_run_report *report) {
    const spx_piv_params *piv = &state->params.piv;
    int channels[2];
    TRY(spx_options_check(spx_stereo_job_options(), job));
    TRY(choose_channels(job, params, channels));
    TRY(refuse_own_scale(params));
    TRY(read_sheet(state, job->sheet));
    TRY(load_cameras(state, job->cameras));
    if (piv->ensemble && piv->passes[1])
        TRY(check_rereadable(params, "an ensemble of several passes"));
    share_job(state->jobs, job);
    const run_job described = {
        .method = spx_stereo_method(),
        .params = &state->params,
        .state = state,
        .settings = (spx_settings[]){{file_options, &state->files},
                                     {spx_stereo_job_options(), (void *)job},
                                     {spx_piv_job_options(), state->jobs},
                                     {spx_piv_method()->options, (void *)piv},
                                     {0}},
        .channels = channels,
        .output_kind = piv->ensemble ? OUTPUT_TABLE : OUTPUT_RECORDS,
        .formats = (const sink_format *[]){&field_file_format, NULL},
        .has_vectors = true,
        .keeps_partial = !piv->ensemble,
        .why_no_shards = piv->ensemble ? "an ensemble is made from all the pairs together" : NULL,
        .prepare = prepare,
        .submit = submit,
        .end_pass = piv->ensemble ? end_ensemble_pass : NULL,
        .finish = piv->ensemble ? write_ensemble : NULL,
    };
    return run_flow_job(&described, state->jobs, params, report);
}

spx_status spx_run_stereo(const spx_stereo_params *stereo, const spx_piv_job *piv_job,
                          const spx_stereo_job *job, const spx_run_params *params,
                          spx_run_report *report) {
    TRY(start_report(report));
    REQUIRE(stereo && piv_job && !piv_job->world && job && params &&
            (params->inputs || !params->input_count));
    stereo_state state = {*stereo,
                          {*piv_job, *piv_job},
                          .notes = {"sheet_plane", state.sheet_text, "mask_and_background",
                                    state.images[0].fingerprint, "background_of_frames",
                                    state.images[0].found_fingerprint, "second_mask_and_background",
                                    state.images[1].fingerprint, "second_background_of_frames",
                                    state.images[1].found_fingerprint}};
    const spx_status status = run_stereo(&state, job, params, report);
    piv_images_free(&state.images[0]);
    piv_images_free(&state.images[1]);
    return status;
}
