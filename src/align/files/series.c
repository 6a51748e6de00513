/* spx_run_align(): one movie, or a series of them that share a device and a plan. While one movie
 * is aligned, the next is read and the sum of the one before is written. */
#include <stdlib.h>
#include <string.h>

#include "align/files/micrograph_list.h"
#include "align/files/movie_job.h"
#include "base/option_table.h"
#include "run/options.h"
#include "run/shard.h"
#include "sink/stack.h"

typedef struct series {
    const spx_align_params *params;
    const spx_align_job *job;
    const spx_run_params *run;
    spx_run_report *report;
    run_resources resources;
    planner planner;
    calibration *calibrations;
    micrograph_list list;
    spx_source *all; /* with `each`, a part for each movie */
    int index, end;  /* of the movie at hand, and after the last */
    movie_job *previous, *current, *next;
    double start, busy_seconds;
} series;

#define OPTIONS_OF spx_align_job
#define OUTPUT(member, word) TEXT(member, word), .traits = SPX_OPTION_OUTPUT | SPX_OPTION_UNSAVED

const spx_option *spx_align_job_options(void) {
    static const char *const images[] = {"auto", "tif", "mrc", NULL};
    static const char *const tables[] = {"csv", "nc", "star", NULL};
    static const spx_option options[] = {
        {OUTPUT(drift, "FILE"), .help = "each frame's: a .csv, .nc or .star file, or -"},
        {OUTPUT(aligned, "STACK"), .help = "the frames without their motion"},
        {OUTPUT(local, "FILE"), .help = "with --patches: drift and local motion on a grid"},
        {SWITCH(each), .traits = SPX_OPTION_UNSAVED,
         .help = "every input file is a movie, and the outputs are folders"},
        {CHOICE(image_format, images), .traits = SPX_OPTION_INCIDENTAL,
         .help = "with --each; auto is MRC for MRC, EER or star, and else TIFF"},
        {CHOICE(drift_format, tables), .traits = SPX_OPTION_INCIDENTAL,
         .help = "with --each; star writes all that RELION needs"},
        {WHOLE(chunk, "N", 0, SPX_ALIGN_MAX_FRAMES),
         .help = "frames in memory at once; 0 is up to 100, as they fit"},
        {SWITCH(odd_even), .traits = SPX_OPTION_INCIDENTAL,
         .help = "also sum the odd and the even frames, as SUM_ODD and SUM_EVN"},
        {0},
    };
    return options;
}

static void name_files(const series *self, int index, char paths[MOVIE_FILES][PATH_MAX]) {
    name_movie_files(self->job, self->run->output,
                     self->all ? self->all->files.parts[index].path : "", paths);
}

/* The sum is listed without its ending too, so that two movies of one name clash in any format. */
static spx_status declare_files(const series *self, int first, int end, output_list *outputs) {
    for (int index = first; index < end; index++) {
        char paths[MOVIE_FILES][PATH_MAX];
        name_files(self, index, paths);
        for (int i = 0; i < MOVIE_FILES; i++)
            if (*paths[i])
                TRY(outputs_declare(outputs, MOVIE_FILE_ROLES[i], paths[i], NULL));
        strrchr(paths[SUM_FILE], '.')[1] = '\0';
        TRY(outputs_declare(outputs, MOVIE_FILE_ROLES[SUM_FILE], paths[SUM_FILE], NULL));
    }
    return SPX_OK;
}

/* Each movie's run checks and claims its own files. This finds, before any work is done, a clash
 * between movies, even those of other shards. */
static spx_status check_all_files(const series *self, output_list *outputs) {
    TRY(declare_files(self, self->index, self->end, outputs));
    const size_t own_count = outputs->count;
    TRY(declare_files(self, 0, self->index, outputs));
    TRY(declare_files(self, self->end, self->all->files.count, outputs));
    if (self->list.outcomes)
        TRY(outputs_declare(outputs, "list of micrographs", self->list.path, NULL));
    TRY(outputs_check(outputs, &self->resources.inputs));
    return self->run->force || self->run->resume
               ? SPX_OK
               : outputs_refuse_existing(&(output_list){outputs->files, own_count});
}

static spx_status list_movies(series *self) {
    const spx_run_params *params = self->run;
    TRY(inputs_declare(&self->resources.inputs, params, NULL));
    TRY(inputs_open_frames(&self->resources.inputs, params, (source_options){0}, &self->all));
    self->resources.has_inputs = true;
    const catalogue *files = &self->all->files;
    for (int i = 0; i < files->count; i++)
        if (files->parts[i].kind == PART_PIPE)
            return FAIL(SPX_ERROR_ARGUMENT, "--each takes files, and %s is not one",
                        part_name(&files->parts[i]));
    self->index = (int)share_start(params, params->shard, files->count);
    self->end = (int)share_start(params, params->shard + 1, files->count);
    self->report->total = self->end - self->index;
    self->list = (micrograph_list){self->params, self->job, params, files};
    if (lists_micrographs(self->job))
        TRY(micrograph_list_declare(&self->list, &self->resources.inputs));
    output_list outputs = {0};
    const spx_status status = check_all_files(self, &outputs);
    outputs_free(&outputs);
    return status;
}

static void read_ahead(void *context);

/* The movie is to be closed even after a failure, unless it is NULL. */
static spx_status open_movie(series *self, int index, movie_job **opened) {
    movie_job *movie = *opened = calloc(1, sizeof *movie);
    if (!movie)
        return OUT_OF_MEMORY();
    movie->job = self->job;
    movie->given = self->params;
    movie->calibrations = &self->calibrations;
    movie->series_fingerprint = self->list.outcomes ? self->list.fingerprint : NULL;
    movie->planner = &self->planner;
    movie->on_all_read = read_ahead;
    movie->user = self;
    name_files(self, index, movie->paths);
    spx_run_params own = *self->run;
    if (self->all) {
        own.inputs = (const char *const *)&self->all->files.parts[index].path;
        own.input_count = 1;
        own.shard = own.shard_count = 0;
        own.on_progress = NULL;
    }
    return movie_job_open(movie, &own, &self->resources);
}

/* Only between movies of one chunk, so that no more than two chunks are in memory. A movie that
 * cannot be opened is tried again in its turn, which reports the failure. */
static void read_ahead(void *context) {
    series *self = context;
    if (self->index + 1 == self->end || !is_one_chunk(self->current))
        return;
    spx_status status = open_movie(self, self->index + 1, &self->next);
    if (status == SPX_OK && is_one_chunk(self->next))
        status = run_start(&self->next->run);
    if (status != SPX_OK && self->next) {
        movie_job_close(self->next, status);
        free(self->next);
        self->next = NULL;
    }
}

/* With `each` the jobs are movies, and one that is bad does not end the run. */
static spx_status count_movie(series *self, int index, const movie_job *movie, spx_status status) {
    spx_run_report *report = self->report;
    if (!self->all) {
        *report = movie->report;
    } else if (status == SPX_OK) {
        report->resumed += movie->run.is_finished;
        report->written += !movie->run.is_finished;
        report->skipped_frames += movie->report.skipped_frames;
    } else if (status == SPX_ERROR_INPUT) {
        spx_log(SPX_LOG_WARNING, "skipping the movie %s: %s", movie->run.params.inputs[0],
                spx_last_error());
        report->lost++;
    }
    if (self->list.outcomes && (status == SPX_OK || status == SPX_ERROR_INPUT))
        self->list.outcomes[index] = status == SPX_OK ? MOVIE_DONE : MOVIE_FAILED;
    report->untrusted += status == SPX_OK && movie->is_unaligned;
    self->start = self->start > 0 ? self->start : movie->run.start;
    self->busy_seconds += movie->busy_seconds;
    report->seconds = self->start > 0 ? seconds_now() - self->start : 0;
    report->limiter = 2 * self->busy_seconds < report->seconds ? "reading" : "aligning and writing";
    return self->all && status == SPX_ERROR_INPUT ? SPX_OK : status;
}

static spx_status close_movie(series *self, int index, movie_job **movie, spx_status status) {
    const spx_run_params *params = self->run;
    if (!*movie)
        return status;
    status = count_movie(self, index, *movie, movie_job_close(*movie, status));
    free(*movie);
    *movie = NULL;
    if (status == SPX_OK && params->on_progress && self->report->written)
        params->on_progress(params->user, self->report);
    return status;
}

/* It was measured well, so it is completed however the present one has fared. */
static spx_status close_previous(series *self) {
    char message[sizeof self->planner.writer.reason];
    snprintf(message, sizeof message, "%s", spx_last_error());
    TRY(close_movie(self, self->index - 1, &self->previous, SPX_OK));
    return FAIL(SPX_OK, "%s", message);
}

static spx_status align_movie(series *self) {
    self->current = self->next;
    self->next = NULL;
    spx_status status = self->current ? SPX_OK : open_movie(self, self->index, &self->current);
    if (status == SPX_OK)
        status = run_measure(&self->current->run);
    const spx_status of_previous = close_previous(self);
    status = of_previous == SPX_OK ? status : of_previous;
    if (status == SPX_OK && self->next && can_close_later(self->current))
        status = movie_images_begin_sum(&self->current->images);
    if (status != SPX_OK || !self->current->images.sum)
        return close_movie(self, self->index, &self->current, status);
    self->previous = self->current;
    return SPX_OK;
}

static spx_status align_all(series *self) {
    const spx_run_params *params = self->run;
    const spx_run_report *report = self->report;
    if (self->job->each)
        TRY(list_movies(self));
    for (; self->index < self->end; self->index++)
        TRY(align_movie(self));
    return report->written + report->resumed || params->shard_count
               ? SPX_OK
               : FAIL(SPX_ERROR_INPUT, "no movie could be aligned");
}

static spx_status check_table_name(const char *path, const char *extensions, const char *shown) {
    return !*path || strcmp(path, "-") == 0 || has_extension(path, extensions)
               ? SPX_OK
               : FAIL(SPX_ERROR_ARGUMENT, "%s has no known format; end it in %s", path, shown);
}

static spx_status check_request(const spx_align_params *align, const spx_align_job *job,
                                const spx_run_params *params) {
    TRY(check_run_params(params, true));
    TRY(spx_options_check(spx_align_job_options(), job));
    if (job->chunk == 1)
        return FAIL(SPX_ERROR_ARGUMENT, "a chunk needs 2 frames or more");
    if (*job->local && !align->patches[0])
        return FAIL(SPX_ERROR_ARGUMENT, "there is no local motion to write without --patches");
    TRY(spx_options_check(spx_align_options(), align));
    if (lists_micrographs(job) && align->dark)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "RELION subtracts no dark image, and so would polish other frames than those "
                    "summed; leave out --dark, or give --drift-format csv");
    if (job->each)
        return SPX_OK;
    TRY(check_table_name(job->drift, "csv nc star", ".csv, .star or .nc"));
    TRY(check_table_name(job->local, "csv nc", ".csv or .nc"));
    TRY(check_stack_name(params->output));
    return *job->aligned ? check_stack_name(job->aligned) : SPX_OK;
}

spx_status spx_run_align(const spx_align_params *align, const spx_align_job *job,
                         const spx_run_params *params, spx_run_report *report) {
    TRY(start_report(report));
    REQUIRE(align && job && (job->draw || !job->plot));
    spx_align_params own = *align; /* the notes record one factor */
    own.binning *= own.bin;
    own.bin = 1;
    own.leave_on_device = 0;
    TRY(check_request(&own, job, params));
    series self = {&own, job, params, report, .planner = {job->chunk, job->each}, .end = 1};
    spx_status status = align_all(&self);
    if (self.next)
        status = movie_job_close(self.next, status);
    free(self.next);
    if (self.list.outcomes && (status == SPX_OK || report->written))
        KEEP_FIRST_FAILURE(status, micrograph_list_save(&self.list));
    free(self.list.outcomes);
    frame_pool_empty(&self.resources.pool);
    planner_free(&self.planner);
    calibrations_free(&self.calibrations);
    spx_source_close(&self.all);
    run_resources_free(&self.resources);
    return status;
}
