#include "align/files/movie_files.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "align/files/movie_outputs.h"
#include "align/files/star.h"
#include "base/image.h"
#include "run/options.h"
#include "run/provenance.h"

static const spx_column drift_columns[] = {
    {"dx", "motion of the content to the right, since the first trusted frame", SPX_LENGTH},
    {"dy", "motion of the content downwards, since the first trusted frame", SPX_LENGTH},
    {"score", "correlation peak over its noise", SPX_NUMBER},
    {"flag", "0 if measured and trusted", SPX_FLAGS},
    {0},
};

static spx_status prepare_table(movie_files *self, int file, motion_table *table) {
    const char *path = self->paths[file];
    table->method = (spx_method){
        .name = "align",
        .convention = "x runs right and y down; (0, 0) is the centre of the first stored pixel, "
                      "before binning; (dx, dy) is how the content moved, not the correction",
        .job_name = "frame",
        .frames_per_job = 1,
        .options = spx_align_options(),
        .columns = drift_columns,
    };
    table->spec = (sink_spec){path, &table->method, .units = units_of(&self->run, 0), &self->notes};
    if (!*path || (file == DRIFT_FILE && has_extension(path, "star")))
        return SPX_OK;
    if (sink_format_of(path, &table->method, &table->format) != SPX_OK)
        return FAIL(SPX_ERROR_ARGUMENT, "%s has no known format; end it in .csv%s or .nc", path,
                    file == DRIFT_FILE ? ", .star" : "");
    return SPX_OK;
}

static spx_status note_image(const char *name, const spx_image *image, notes *target) {
    char text[32] = "none";
    if (image && image->data)
        snprintf(text, sizeof text, "%016llx",
                 (unsigned long long)hash_bytes(HASH_START, image_row(image, image->height / 2),
                                                image_row_bytes(image)));
    return notes_add(target, name, text, NOTE_BINDING);
}

spx_status movie_files_open(movie_files *self, const catalogue *inputs, const catalogue *all_inputs,
                            bool *finished) {
    name_movie_files(self->job, &self->run, self->run.inputs[0], self->paths);
    self->shape = inputs->shape;
    TRY(prepare_table(self, DRIFT_FILE, &self->drift_table));
    TRY(prepare_table(self, LOCAL_FILE, &self->local_table));
    TRY(describe_run(&self->drift_table.spec, &self->params, &self->run, NULL, inputs,
                     &self->notes));
    TRY(note_image("dark_fingerprint", self->params.dark, &self->notes));
    TRY(note_image("gain_fingerprint", self->params.gain, &self->notes));
    TRY(check_movie_files(self, all_inputs, finished));
    return *finished ? SPX_OK : spx_stack_create(self->paths[SUM_FILE], 1, &self->sum);
}

static spx_status write_record(motion_table *table, const spx_record *record) {
    if (!table->sink)
        TRY(table->format->create(&table->spec, &table->sink));
    return table->format->write(table->sink, record);
}

/* On a grid like that of the patches' centres. */
static spx_status write_local(movie_files *self, spx_align *plan, int index, spx_record frame) {
    spx_plan_info *grid = &self->local_table.spec.plan;
    const int *counts = self->params.patches, points = counts[0] * counts[1];
    const double steps[2] = {(double)self->shape.width / (counts[0] + 1),
                             (double)self->shape.height / (counts[1] + 1)};
    *grid = (spx_plan_info){
        .axis_count = 2,
        .axes = {
            {{"x", "in the sum, to the right", SPX_LENGTH}, counts[0], steps[0] - 0.5, steps[0]},
            {{"y", "in the sum, downwards", SPX_LENGTH}, counts[1], steps[1] - 0.5, steps[1]}}};
    if (!self->local_values)
        self->local_values = calloc((size_t)points, (LENGTH(drift_columns) - 1) * sizeof(float));
    float *values = self->local_values;
    if (!values)
        return OUT_OF_MEMORY();
    for (int i = 0; i < points; i++) {
        const int column = i % counts[0], row = i / counts[0];
        double dx, dy;
        TRY(spx_align_motion(plan, index, grid->axes[0].start + column * steps[0],
                             grid->axes[1].start + row * steps[1], &dx, &dy));
        values[i] = (float)dx;
        values[points + i] = (float)dy;
        memcpy(&values[2 * points + i], frame.columns[2], sizeof *values);
        memcpy(&values[3 * points + i], frame.columns[3], sizeof *values);
    }
    const spx_record record = {frame.tag,
                               {values, values + points, values + 2 * points, values + 3 * points}};
    return write_record(&self->local_table, &record);
}

static spx_status append_image(const movie_files *self, int file, int64_t frames,
                               const spx_image *image, spx_stack **stack) {
    if (!*stack)
        TRY(spx_stack_create(self->paths[file], frames, stack));
    spx_stack_set_pixel_size(*stack, self->params.pixel_size * self->params.bin);
    return spx_stack_append(*stack, image);
}

static spx_status note_device(movie_files *self, spx_align *plan) {
    char name[DEVICE_NAME_SIZE];
    name_device(spx_align_device(plan), name);
    return notes_add(&self->notes, "device", name, NOTE_WARNED);
}

spx_status movie_files_add(movie_files *self, spx_align *plan, const chunk *frames,
                           const spx_align_result *result) {
    void *grown =
        reallocarray(self->drift, (size_t)(self->count + result->count), sizeof(float[2]));
    if (!grown)
        return OUT_OF_MEMORY();
    self->drift = grown;
    if (self->count == 0)
        TRY(note_device(self, plan));
    const int64_t most_frames = frames->is_last ? self->count + result->count : -1;
    for (int i = 0; i < result->count; i++, self->count++) {
        const spx_record record = {
            (uint64_t)(frames->first + i),
            {&result->dx[i], &result->dy[i], &result->score[i], &result->flag[i]}};
        self->drift[self->count][0] = result->dx[i];
        self->drift[self->count][1] = result->dy[i];
        self->flagged += result->flag[i] != 0;
        if (self->drift_table.format)
            TRY(write_record(&self->drift_table, &record));
        if (self->local_table.format)
            TRY(write_local(self, plan, i, record));
        if (*self->paths[ALIGNED_FILE] && frames->frames[i].data) {
            spx_image image;
            TRY(spx_align_frame(plan, i, &image));
            TRY(append_image(self, ALIGNED_FILE, most_frames, &image, &self->aligned));
        }
    }
    return SPX_OK;
}

static spx_status close_table(motion_table *table) {
    void *sink = table->sink;
    table->sink = NULL;
    return sink ? table->format->close(sink) : SPX_OK;
}

static spx_status best_sum(const movie_files *self, spx_align *plan, spx_image *sum) {
    return self->is_unaligned ? spx_align_unaligned_sum(plan, sum) : spx_align_sum(plan, sum);
}

static spx_status plot(const movie_files *self, spx_align *plan) {
    spx_aligned_movie shown = {self->count, *self->drift};
    TRY(spx_align_unaligned_sum(plan, &shown.before));
    const size_t bytes = (size_t)shown.before.height * image_row_bytes(&shown.before);
    void *copy = malloc(bytes);
    if (!copy)
        return OUT_OF_MEMORY();
    shown.before.data = memcpy(copy, shown.before.data, bytes);
    spx_status status = best_sum(self, plan, &shown.after);
    if (status == SPX_OK)
        status = self->job->draw(&shown, self->paths[PLOT_FILE]);
    free(copy);
    return status;
}

static void warn_of_flags(const movie_files *self) {
    const char *name = self->run.inputs[0];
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

/* The notes go ahead of the stacks that they vouch for. */
spx_status movie_files_finish(movie_files *self, spx_align *plan) {
    spx_image sum;
    char notes_path[PATH_MAX];
    self->is_unaligned = self->flagged == self->count;
    warn_of_flags(self);
    TRY(close_table(&self->drift_table));
    TRY(close_table(&self->local_table));
    if (*self->paths[DRIFT_FILE] && !self->drift_table.format) {
        const star_movie movie = {self->run.inputs[0], notes_find(&self->notes, "gain"),
                                  self->shape.width,   self->shape.height,
                                  &self->params,       self->run.frames[0],
                                  self->count,         self->drift};
        TRY(star_save(&movie, self->paths[DRIFT_FILE]));
    }
    TRY(best_sum(self, plan, &sum));
    TRY(append_image(self, SUM_FILE, 1, &sum, &self->sum));
    name_notes(self->paths[SUM_FILE], notes_path);
    TRY(note_movie_files(self));
    TRY(notes_save(&self->notes, notes_path));
    TRY(spx_stack_close(&self->aligned));
    TRY(spx_stack_close(&self->sum));
    return *self->paths[PLOT_FILE] ? plot(self, plan) : SPX_OK;
}

void movie_files_free(movie_files *self) {
    close_table(&self->drift_table);
    close_table(&self->local_table);
    spx_stack_discard(&self->aligned);
    spx_stack_discard(&self->sum);
    notes_free(&self->notes);
    free(self->local_values);
    free(self->drift);
}
