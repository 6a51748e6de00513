#include "align/files/movie_job.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "align/files/gain_check.h"
#include "align/files/relion_copies.h"
#include "align/geometry.h"
#include "run/options.h"
#include "run/provenance.h"
#include "sink/notes_beside.h"
#include "source/mosaic.h"
#include "source/timing.h"

static const spx_column drift_columns[] = {
    {"dx", "motion of the content to the right, since the first trusted frame", SPX_LENGTH},
    {"dy", "motion of the content downwards, since the first trusted frame", SPX_LENGTH},
    {"score", "correlation peak over its noise", SPX_NUMBER},
    {"flag", "0 if measured and trusted", SPX_FLAGS},
    {0},
};

static movie_needs needs_of(const movie_job *self) {
    const schedule *plan = &self->run.schedule;
    return (movie_needs){self->run.source->files.shape, plan->end - plan->first, &self->planned,
                         self->images.channels};
}

bool is_one_chunk(const movie_job *self) {
    const movie_needs needs = needs_of(self);
    return planner_suits(self->planner, &needs) &&
           planner_chunk(self->planner, &needs) == needs.length;
}

static spx_status too_short(const run *owner) {
    return FAIL(SPX_ERROR_INPUT, "%s has under 2 frames to align; give more, or check --frames",
                owner->params.inputs[0]);
}

/* Of its middle row. The driver notes a checksum of the whole file that it came from. */
static void fingerprint_image(const spx_image *image, char text[CHECKSUM_TEXT_SIZE]) {
    if (image && image->data)
        checksum_text(
            hash_bytes(HASH_START, image_row(image, image->height / 2), image_row_bytes(image)),
            text);
    else
        snprintf(text, CHECKSUM_TEXT_SIZE, "none");
}

/* Local motion is written on a grid like that of the patches' centres. */
static spx_plan_info local_grid(const movie_job *self) {
    const frame_shape shape = self->run.source->files.shape;
    const int *counts = self->params.patches;
    const double steps[2] = {(double)shape.width / (counts[0] + 1),
                             (double)shape.height / (counts[1] + 1)};
    return (spx_plan_info){
        .axis_count = 2,
        .axes = {
            {{"x", "in the sum, to the right", SPX_LENGTH}, counts[0], steps[0] - 0.5, steps[0]},
            {{"y", "in the sum, downwards", SPX_LENGTH}, counts[1], steps[1] - 0.5, steps[1]}}};
}

/* Finds how the movie's frames lie, and what they are corrected with. */
static spx_status find_calibration(movie_job *self) {
    const catalogue *files = &self->run.source->files;
    const movie_kind kind = kind_of_movie(files, has_extension(self->paths[DRIFT_FILE], "star"));
    TRY(check_for_relion(files, kind));
    TRY(calibration_find(self->calibrations, self->given, self->job, kind, &self->calibration));
    self->planned = self->params;
    calibration_apply(self->calibration, &self->planned);
    if (!kind.has_star)
        return SPX_OK;
    self->star = (star_movie){files->count == 1 ? files->parts->path : self->run.params.inputs[0],
                              files, self->calibration, &self->params, self->run.schedule.first};
    star_begin(&self->star);
    return declare_relion_copies(self->calibration, self->paths[DRIFT_FILE],
                                 &self->run.resources->inputs);
}

static spx_status describe_images(movie_job *self) {
    const catalogue *files = &self->run.source->files;
    self->images = (movie_images){self->paths, self->planner, self->calibration->kind,
                                  .measured_channel = MAX(files->reading.channel, 0),
                                  .pixel_size = self->params.pixel_size *
                                                bin_factor(bin_ratio_of(&self->params))};
    TRY(count_channels(files, &self->images.channels));
    if (self->images.channels > 1)
        self->images.interval = frame_interval(files, &self->run.schedule);
    return movie_images_check(&self->images);
}

/* A STAR file from before RELION's conventions were followed may lie beside a sum that is right. */
static bool has_outdated_star(const movie_job *self) {
    notes stored = {0};
    const bool is_outdated = read_notes_beside(self->paths[SUM_FILE], &stored) == SPX_OK &&
                             !notes_find(&stored, MOTION_NOTE);
    notes_free(&stored);
    return is_outdated;
}

/* These notes bind even where an earlier sum lacks them. Reversed frames give the same sum if that
 * is reversed again, unless it is binned, which starts at the first row. */
static spx_status note_conventions(movie_job *self) {
    run *owner = &self->run;
    const movie_kind kind = self->calibration->kind;
    const bool differs = is_reversed(kind) != is_written_reversed(&self->images, SUM_FILE) ||
                         (is_reversed(kind) && self->params.binning > 1);
    owner->job.is_always_redone = owner->params.resume && kind.has_star && has_outdated_star(self);
    if (self->series_fingerprint)
        TRY(notes_set(&owner->notes, SERIES_NOTE, self->series_fingerprint));
    TRY(notes_add(&owner->notes, "relion_orientation", differs ? "true" : "false", NOTE_BINDING));
    return notes_add(&owner->notes, "defects_fingerprint", self->calibration->defects_fingerprint,
                     NOTE_BINDING);
}

static spx_status prepare(run *owner) {
    movie_job *self = owner->job.state;
    if (needs_of(self).length < 2)
        return too_short(owner);
    if (isnan(self->params.pixel_size))
        self->params.pixel_size =
            pixel_size_of(&owner->params, spx_source_pixel_size(owner->source));
    TRY(find_calibration(self));
    TRY(describe_images(self));
    TRY(note_conventions(self));
    fingerprint_image(self->params.dark, self->fingerprints[0]);
    fingerprint_image(self->params.gain, self->fingerprints[1]);
    memcpy(self->notes,
           (const char *[]){"dark_fingerprint", self->fingerprints[0], "gain_fingerprint",
                            self->fingerprints[1], NULL},
           sizeof self->notes);
    owner->job_notes = self->notes;
    owner->reverses_rows = is_reversed(self->calibration->kind);
    owner->tables[LOCAL_FILE].spec.plan = local_grid(self);
    return SPX_OK;
}

static spx_status begin(run *owner) {
    movie_job *self = owner->job.state;
    const movie_needs needs = needs_of(self);
    if (!planner_suits(self->planner, &needs)) {
        spx_device *device;
        TRY(run_device(owner, &device));
        frame_pool_empty(&owner->resources->pool);
        TRY(planner_make(self->planner, device, &needs));
    }
    owner->tables[MAIN_TABLE].spec.plan.device = spx_align_device(self->planner->plan);
    owner->batch = planner_chunk(self->planner, &needs);
    if (owner->batch < needs.length && owner->schedule.end != NO_END)
        spx_log(SPX_LOG_INFO, "aligning %d frames at a time", owner->batch);
    TRY(channel_reader_open(&self->channels, &owner->source->files, needs.channels, owner->batch));
    self->chunk = calloc((size_t)owner->batch, sizeof *self->chunk);
    return self->chunk ? SPX_OK : OUT_OF_MEMORY();
}

/* The table has the rows as the movie stores them, whichever way round it is aligned. */
static spx_status write_local(movie_job *self, int index, spx_record frame) {
    const spx_axis *axes = self->run.tables[LOCAL_FILE].spec.plan.axes;
    const int points = axes[0].length * axes[1].length;
    if (!self->local_values)
        self->local_values = calloc((size_t)points, (LENGTH(drift_columns) - 1) * sizeof(float));
    const movie_kind kind = self->calibration->kind;
    float *values = self->local_values;
    if (!values)
        return OUT_OF_MEMORY();
    for (int i = 0; i < points; i++) {
        const int column = i % axes[0].length, row = i / axes[0].length;
        const double y = axes[1].start + row * axes[1].step;
        double dx, dy;
        TRY(spx_align_motion(self->planner->plan, index, axes[0].start + column * axes[0].step,
                             is_reversed(kind) ? kind.height - 1 - y : y, &dx, &dy));
        values[i] = (float)dx;
        values[points + i] = (float)(is_reversed(kind) ? 0 - dy : dy);
        memcpy(&values[2 * points + i], frame.columns[2], sizeof *values);
        memcpy(&values[3 * points + i], frame.columns[3], sizeof *values);
    }
    const spx_record record = {frame.tag,
                               {values, values + points, values + 2 * points, values + 3 * points}};
    return run_write(&self->run, LOCAL_FILE, &record);
}

static spx_status write_chunk(movie_job *self, const spx_align_result *result, bool is_last) {
    void *grown =
        reallocarray(self->drift, (size_t)(self->count + result->count), sizeof(float[2]));
    if (!grown)
        return OUT_OF_MEMORY();
    self->drift = grown;
    for (int i = 0; i < result->count; i++, self->count++) {
        const spx_record record = {
            (uint64_t)(self->run.schedule.first + self->count),
            {&result->dx[i], &result->dy[i], &result->score[i], &result->flag[i]}};
        self->drift[self->count][0] = result->dx[i];
        self->drift[self->count][1] = result->dy[i];
        self->flagged += result->flag[i] != 0;
        if (self->run.tables[DRIFT_FILE].format)
            TRY(run_write(&self->run, DRIFT_FILE, &record));
        if (self->run.tables[LOCAL_FILE].format)
            TRY(write_local(self, i, record));
    }
    if (self->calibration->kind.has_star)
        TRY(star_add(&self->star, self->planner->plan, result, self->drift));
    return movie_images_add(&self->images, self->chunk, result->flag, result->count, is_last);
}

/* Gives the other channels the motion that was just measured. */
static spx_status move_other_channels(const movie_job *self) {
    const planner *plans = self->planner;
    for (int other = 0; other < plans->follower_count; other++) {
        if (self->count == 0)
            spx_align_reset(plans->followers[other]);
        TRY(spx_align_follow(plans->followers[other], plans->plan,
                             frames_of_channel(&self->channels, other), self->chunk_count));
    }
    return SPX_OK;
}

static spx_status align_chunk(movie_job *self, bool is_last) {
    const double start = seconds_now();
    spx_align *plan = self->planner->plan;
    spx_align_result result;
    TRY(channel_reader_read(&self->channels, self->run.schedule.first + self->count, self->chunk,
                            self->chunk_count));
    if (self->count == 0) {
        TRY(check_gain(self->calibration, self->chunk, self->chunk_count,
                       self->run.params.inputs[0]));
        spx_align_reset(plan);
    }
    TRY(spx_align_run(plan, self->chunk, self->chunk_count, &result));
    if (result.repaired_pixels && self->count == 0)
        spx_log(SPX_LOG_INFO, "repairing %d hot or dead pixels", result.repaired_pixels);
    TRY(move_other_channels(self));
    TRY(write_chunk(self, &result, is_last));
    self->chunk_count = 0;
    self->busy_seconds += seconds_now() - start;
    return SPX_OK;
}

/* The last chunk is left to end_pass(). In a series, reading a frame beforehand to look for a
 * mosaic would hold up the movie that is being aligned. */
static spx_status take(run *owner, const spx_record *record) {
    movie_job *self = owner->job.state;
    if (self->job->each && record->frame->data && owner->report->written == 0)
        TRY(check_frame_not_mosaic(owner->source, record->frame));
    self->chunk[self->chunk_count++] = *record->frame;
    return self->chunk_count == owner->batch && (int64_t)record->tag + 1 < owner->schedule.end
               ? align_chunk(self, false)
               : SPX_OK;
}

static void warn_of_flags(const movie_job *self) {
    const char *name = self->run.params.inputs[0];
    if (self->is_unaligned)
        spx_log(SPX_LOG_WARNING,
                "no frame of %s could be aligned, so the sum is of the frames as they came%s", name,
                self->params.fixed_pattern
                    ? "; if the specimen is sharp to the pixel, try --no-fixed-pattern"
                    : "");
    else if (self->flagged)
        spx_log(SPX_LOG_WARNING, "%lld of the %lld frames of %s are flagged and not in the sum%s",
                (long long)self->flagged, (long long)self->count, name,
                isnan(self->drift[0][0]) ? "; drift is from the first that is not" : "");
}

static spx_status end_pass(run *owner, bool *again) {
    movie_job *self = owner->job.state;
    *again = false;
    if (owner->report->written < 2)
        return too_short(owner);
    self->on_all_read(self->user);
    if (self->chunk_count)
        TRY(align_chunk(self, true));
    self->is_unaligned = self->flagged == self->count;
    owner->report->skipped_frames += self->channels.skipped_frames;
    warn_of_flags(self);
    if (self->calibration->kind.has_star)
        TRY(notes_set(&owner->notes, MOTION_NOTE,
                      star_describe_motion(&self->star, (char[MOTION_TEXT_SIZE]){0})));
    TRY(notes_set_number(&owner->notes, TRUSTED_NOTE, self->count - self->flagged));
    return notes_set(&owner->notes, "sum_of",
                     self->is_unaligned ? "the frames as they came, since nothing could be aligned"
                                        : "the trusted frames, aligned");
}

static spx_status plot(const movie_job *self) {
    spx_aligned_movie shown = {self->count, *self->drift};
    TRY(spx_align_unaligned_sum(self->planner->plan, &shown.before));
    const size_t bytes = (size_t)shown.before.height * image_row_bytes(&shown.before);
    void *copy = malloc(bytes);
    if (!copy)
        return OUT_OF_MEMORY();
    shown.before.data = memcpy(copy, shown.before.data, bytes);
    spx_status status = movie_images_sum(&self->images, self->planner->plan, &shown.after);
    if (status == SPX_OK)
        status = self->job->draw(&shown, self->paths[PLOT_FILE]);
    free(copy);
    return status;
}

static spx_status finish(run *owner) {
    movie_job *self = owner->job.state;
    const double start = seconds_now();
    TRY(save_relion_copies(self->calibration));
    if (self->calibration->kind.has_star)
        TRY(star_save(&self->star, self->paths[DRIFT_FILE]));
    TRY(movie_images_save(&self->images));
    self->busy_seconds += seconds_now() - start;
    return *self->paths[PLOT_FILE] ? plot(self) : SPX_OK;
}

/* When files have a new date, the driver compares the frames of the measured channel alone. */
static void redo_if_channels_may_differ(movie_job *self) {
    run *owner = &self->run;
    const char *now = notes_find(&owner->notes, DATES_NOTE);
    const char *then = notes_find(&owner->stored, DATES_NOTE);
    if (!owner->is_finished || self->images.channels == 1 ||
        (now && then && strcmp(now, then) == 0))
        return;
    spx_log(SPX_LOG_INFO, "starting %s again, because its other channels may have changed",
            self->paths[SUM_FILE]);
    owner->is_finished = false;
    self->report = (spx_run_report){.total = self->report.total};
}

spx_status movie_job_open(movie_job *self, const spx_run_params *params, run_resources *resources) {
    self->params = *self->given;
    self->method = (spx_method){
        .name = "align",
        .convention = "x runs right and y down; (0, 0) is the centre of the first stored pixel, "
                      "before binning; (dx, dy) is how the content moved, not the correction",
        .job_name = "frame",
        .frames_per_job = 1,
        .options = spx_align_options(),
        .columns = drift_columns,
    };
    run_job job = {
        .method = &self->method,
        .params = &self->params,
        .state = self,
        .takes_mosaic = self->job->each,
        .output_kind = OUTPUT_FILE,
        .redoes_grown_input = true,
        .why_no_shards =
            "a movie's frames are aligned to each other, and only --each has several movies",
        .prepare = prepare,
        .begin = begin,
        .take = take,
        .end_pass = end_pass,
        .finish = finish,
    };
    for (int file = DRIFT_FILE; file < MOVIE_FILES; file++)
        job.side_outputs[file - 1] =
            (side_output){MOVIE_FILE_ROLES[file], self->paths[file],
                          file <= LOCAL_FILE && !has_extension(self->paths[file], "star")};
    spx_run_params own = *params;
    own.output = self->paths[SUM_FILE];
    own.companion = self->job->plot ? NULL : own.companion;
    TRY(run_open(&self->run, &job, &own, resources, &self->report));
    redo_if_channels_may_differ(self);
    self->is_unaligned =
        self->run.is_finished && notes_number(&self->run.stored, TRUSTED_NOTE) == 0;
    return self->run.is_finished ? save_relion_copies(self->calibration) : SPX_OK;
}

bool can_close_later(const movie_job *self) {
    return !self->run.is_finished && self->images.channels == 1 && !*self->paths[PLOT_FILE];
}

spx_status movie_job_close(movie_job *self, spx_status status) {
    status = run_close(&self->run, status);
    channel_reader_close(&self->channels);
    movie_images_free(&self->images);
    star_free(&self->star);
    free(self->chunk);
    free(self->local_values);
    free(self->drift);
    return status;
}
