/* Movies, from files to their sums. Each chunk of frames is read while the last is aligned. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "align/files/movie_outputs.h"
#include "base/option_table.h"
#include "run/options.h"
#include "run/provenance.h"
#include "run/shard.h"

enum { USUAL_CHUNK = 100, PLAN_BYTES_PER_PIXEL = 5, MEMORY_SHARES = 3 };

typedef struct open_movie {
    const char *input; /* with `each` */
    spx_source *source;
    int64_t end, skipped;
    movie_files files;
} open_movie;

typedef struct align_run {
    const spx_align_params *params;
    const spx_align_job *job;
    const spx_run_params *run;
    spx_run_report *report;
    spx_source *all; /* with `each`, a part for each movie */
    int opened, end; /* the next movie, and the one after the last */
    spx_device *device, *host;
    spx_align *plan;
    frame_shape plan_shape;
    int plan_capacity;
    int longest_chunk; /* that frames of this shape may have on the plan's device */
    double plan_pixel_size;
    chunk chunks[2];
    open_movie *movies[2]; /* of those; both may be the same */
    double start, waiting;
} align_run;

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
         .help = "with --each; auto is MRC for MRC, and else TIFF"},
        {CHOICE(drift_format, tables), .traits = SPX_OPTION_INCIDENTAL, .help = "with --each"},
        {WHOLE(chunk, "N", 0, SPX_ALIGN_MAX_FRAMES),
         .help = "frames in memory at once; 0 is up to 100, as they fit"},
        {0},
    };
    return options;
}

static void close_movie(open_movie *movie) {
    if (!movie)
        return;
    movie_files_free(&movie->files);
    spx_source_close(&movie->source);
    free(movie);
}

/* A frame takes memory in the plan and in both chunks. Unless the user says otherwise, the frames
 * get a share of the device's memory, or of the host's if that is less. */
static int longest_chunk_on(const align_run *self, const spx_device *device, frame_shape shape) {
    const uint64_t room =
        MIN(spx_device_describe(device)->memory, spx_device_describe(self->host)->memory) /
        MEMORY_SHARES;
    const uint64_t bytes =
        frame_bytes(shape) / shape.type * (PLAN_BYTES_PER_PIXEL + 2 * shape.type);
    return self->job->chunk ? self->job->chunk : (int)MIN(MAX(room / bytes, 2), USUAL_CHUNK);
}

/* A movie of known length is cut evenly. */
static int choose_capacity(const align_run *self, const open_movie *movie) {
    const int64_t length = movie->end - self->run->frames[0];
    return (int)CEIL_DIV(length, CEIL_DIV(length, self->longest_chunk));
}

static spx_status too_short(const open_movie *movie) {
    return FAIL(SPX_ERROR_INPUT, "%s has under 2 frames to align; give more, or check --frames",
                movie->files.run.inputs[0]);
}

static spx_status open_one(align_run *self, open_movie *movie, bool *finished) {
    movie_files *files = &movie->files;
    *files = (movie_files){self->job, *self->run, *self->params};
    files->params.leave_on_device = 0;
    if (self->all) {
        movie->input = self->all->files.parts[self->opened].path;
        files->run.inputs = &movie->input;
        files->run.input_count = 1;
    }
    TRY(source_open(files->run.inputs, files->run.input_count,
                    (stop_check){self->run->should_stop, self->run->user}, &movie->source));
    const catalogue *inputs = &movie->source->files;
    if (isnan(files->params.pixel_size))
        files->params.pixel_size = pixel_size_of(self->run, spx_source_pixel_size(movie->source));
    schedule plan;
    TRY(make_schedule(movie->source, 1, self->run, &plan));
    movie->end = plan.end;
    if (plan.end - plan.first < 2)
        return too_short(movie);
    if (!self->all && plan.end != NO_END)
        self->report->total = plan.end - plan.first;
    TRY(movie_files_open(files, inputs, self->all ? &self->all->files : inputs, finished));
    return source_seek(movie->source, plan.first);
}

/* With `each`, one bad movie does not end the run. */
static spx_status pass_over(align_run *self, const open_movie *movie, spx_status status) {
    if (status != SPX_ERROR_INPUT || !self->all)
        return status;
    spx_log(SPX_LOG_WARNING, "skipping the movie %s: %s", movie->input, spx_last_error());
    self->report->lost++;
    return SPX_OK;
}

/* Leaves NULL after the last. */
static spx_status open_next(align_run *self, open_movie **next) {
    *next = NULL;
    while (!*next && self->opened < self->end) {
        open_movie *movie = calloc(1, sizeof *movie);
        if (!movie)
            return OUT_OF_MEMORY();
        bool finished = false;
        const spx_status opened = open_one(self, movie, &finished);
        const spx_status status = pass_over(self, movie, opened);
        self->opened++;
        if (opened == SPX_OK && finished) {
            self->report->resumed += self->all ? 1 : MAX(self->report->total, 1);
            self->report->untrusted += movie->files.is_unaligned;
        }
        if (opened == SPX_OK && !finished)
            *next = movie;
        else
            close_movie(movie);
        TRY(status);
    }
    return SPX_OK;
}

/* Only weighting by dose makes a plan depend on the size of a pixel. */
static double planned_pixel_size(const movie_files *files) {
    return isnan(files->params.dose) ? 0 : files->params.pixel_size;
}

static bool suits_plan(const align_run *self, const open_movie *movie) {
    const movie_files *files = &movie->files;
    return self->plan && same_size(self->plan_shape, files->shape) &&
           self->plan_shape.type == files->shape.type &&
           self->plan_capacity >= choose_capacity(self, movie) &&
           self->plan_pixel_size == planned_pixel_size(files);
}

/* A plan checks its own device's memory, but the frames that are read take the host's as well. */
static spx_status check_host_room(const align_run *self, const open_movie *movie) {
    const frame_shape shape = self->plan_shape;
    const int chunks = self->all || movie->end - self->run->frames[0] > self->plan_capacity ? 2 : 1;
    const bool shares_memory =
        strcmp(spx_device_describe(spx_align_device(self->plan))->type, "cpu") == 0;
    const double bytes = (double)shape.width * shape.height * self->plan_capacity *
                         (chunks * (int)shape.type + (shares_memory ? PLAN_BYTES_PER_PIXEL : 0));
    const double memory = (double)spx_device_describe(self->host)->memory;
    return bytes <= memory
               ? SPX_OK
               : FAIL(SPX_ERROR_MEMORY,
                      "they need %.1f MB on the host, where this process may use %.1f MB",
                      bytes / 1e6, memory / 1e6);
}

static spx_status try_plan(align_run *self, const open_movie *movie, spx_device *device) {
    const movie_files *files = &movie->files;
    spx_align_destroy(&self->plan);
    self->plan_shape = files->shape;
    self->plan_capacity = choose_capacity(self, movie);
    self->plan_pixel_size = planned_pixel_size(files);
    TRY(spx_align_create(device, files->shape.width, files->shape.height, files->shape.type,
                         self->plan_capacity, &files->params, &self->plan));
    return check_host_room(self, movie);
}

/* Follows a lack of memory. A chunk that the user chose is kept, since it affects the results. */
static spx_status shorten_chunks(align_run *self) {
    const int count = self->plan_capacity;
    if (self->job->chunk || count <= 2)
        return FAIL(SPX_ERROR_MEMORY, "there is no room for %d frames at once (%s); %s", count,
                    spx_last_error(),
                    count > 2 ? "give a smaller --chunk, or leave it out"
                              : "give a --device with more memory");
    spx_log(SPX_LOG_WARNING, "there is no room for %d frames at once (%s); trying half as many",
            count, spx_last_error());
    self->longest_chunk = CEIL_DIV(count, 2);
    return SPX_OK;
}

/* Under "auto" the plan may end up on another device, and the chunks are then sized for that. */
static spx_status make_plan(align_run *self, const open_movie *movie) {
    spx_device *device = self->device;
    self->longest_chunk = longest_chunk_on(self, device, movie->files.shape);
    do {
        const spx_status status = try_plan(self, movie, device);
        if (status == SPX_ERROR_MEMORY) {
            spx_align_destroy(&self->plan);
            TRY(shorten_chunks(self));
        } else if (status != SPX_OK) {
            return status;
        } else if (spx_align_device(self->plan) != device) {
            device = spx_align_device(self->plan);
            self->longest_chunk = longest_chunk_on(self, device, movie->files.shape);
        }
    } while (!suits_plan(self, movie));
    return SPX_OK;
}

static spx_status align_chunk(align_run *self, open_movie *movie, const chunk *frames) {
    movie_files *files = &movie->files;
    movie->skipped += frames->lost;
    self->report->skipped_frames += frames->lost;
    if (frames->is_last && files->count + frames->count - movie->skipped < 2)
        return too_short(movie);
    if (files->count == 0)
        spx_align_reset(self->plan);
    if (files->count == 0 && !frames->is_last && movie->end != NO_END)
        spx_log(SPX_LOG_INFO, "aligning %d frames at a time", choose_capacity(self, movie));
    if (frames->count) {
        spx_align_result result;
        TRY(spx_align_run(self->plan, frames->frames, frames->count, &result));
        if (result.repaired_pixels && files->count == 0)
            spx_log(SPX_LOG_INFO, "repairing %d hot or dead pixels", result.repaired_pixels);
        TRY(movie_files_add(files, self->plan, frames, &result));
    }
    if (frames->is_last) {
        TRY(movie_files_finish(files, self->plan));
        self->report->untrusted += files->is_unaligned;
    }
    self->report->written += self->all ? frames->is_last : frames->count - frames->lost;
    self->report->lost += self->all ? 0 : frames->lost;
    return SPX_OK;
}

/* Pinned memory only speeds uploads, so ordinary memory serves when the device has too little. */
static spx_status allocate_chunk(const align_run *self, chunk *frames) {
    const size_t bytes = frame_bytes(self->plan_shape);
    if (chunk_allocate(frames, spx_align_device(self->plan), self->plan_capacity, bytes) == SPX_OK)
        return SPX_OK;
    spx_log(SPX_LOG_WARNING, "reading frames into memory that is not pinned: %s", spx_last_error());
    return chunk_allocate(frames, self->host, self->plan_capacity, bytes);
}

/* The movie on that side must suit the plan. */
static spx_status start_reading(align_run *self, int side) {
    const open_movie *movie = self->movies[side];
    chunk *frames = &self->chunks[side];
    if (!frames->capacity)
        TRY(allocate_chunk(self, frames));
    return chunk_start(frames, movie->source, choose_capacity(self, movie), movie->end,
                       self->run->threads);
}

/* Starts to read the movie on that side, if there is one, after making a plan if it needs its own.
 * Neither chunk may be in use. */
static spx_status begin_movie(align_run *self, int side) {
    while (self->movies[side] && !suits_plan(self, self->movies[side])) {
        chunk_free(&self->chunks[0]);
        chunk_free(&self->chunks[1]);
        const spx_status status = make_plan(self, self->movies[side]);
        TRY(pass_over(self, self->movies[side], status));
        if (status != SPX_OK) {
            close_movie(self->movies[side]);
            TRY(open_next(self, &self->movies[side]));
        }
    }
    return self->movies[side] ? start_reading(self, side) : SPX_OK;
}

/* The reported speed leaves out the first plan and the reading of the first chunk. */
static void start_measuring(align_run *self) {
    char name[DEVICE_NAME_SIZE];
    name_device(spx_align_device(self->plan), name);
    spx_log(SPX_LOG_INFO, "measuring on %s", name);
    self->start = seconds_now();
    self->waiting = 0;
}

/* Leaves the next chunk being read on the other side. A movie that needs another plan is read only
 * once this chunk is done, because the plan decides the size and the memory of its chunks. */
static spx_status take_turn(align_run *self, int side) {
    open_movie *movie = self->movies[side];
    const chunk *frames = &self->chunks[side];
    const double before = seconds_now();
    TRY(chunk_await(&self->chunks[side]));
    self->waiting += seconds_now() - before;
    if (stop_wanted(&movie->source->stop))
        return FAIL(SPX_INTERRUPTED, "stopped");
    if (self->start == 0)
        start_measuring(self);
    self->movies[!side] = movie;
    if (frames->is_last)
        TRY(open_next(self, &self->movies[!side]));
    bool is_reading = self->movies[!side] && suits_plan(self, self->movies[!side]);
    if (is_reading)
        TRY(start_reading(self, !side));
    const spx_status status = align_chunk(self, movie, frames);
    TRY(pass_over(self, movie, status));
    if (status != SPX_OK && !frames->is_last) {
        TRY(chunk_await(&self->chunks[!side]));
        TRY(open_next(self, &self->movies[!side]));
        is_reading = false;
    }
    if (self->movies[!side] != movie)
        close_movie(movie);
    self->movies[side] = NULL;
    return is_reading ? SPX_OK : begin_movie(self, !side);
}

static spx_status list_movies(align_run *self) {
    const spx_run_params *run = self->run;
    TRY(source_open(run->inputs, run->input_count, (stop_check){run->should_stop, run->user},
                    &self->all));
    const catalogue *files = &self->all->files;
    for (int i = 0; i < files->count; i++)
        if (files->parts[i].kind == PART_PIPE)
            return FAIL(SPX_ERROR_ARGUMENT, "--each takes files, and %s is not one",
                        part_name(&files->parts[i]));
    self->opened = (int)share_start(run, run->shard, files->count);
    self->end = (int)share_start(run, run->shard + 1, files->count);
    self->report->total = self->end - self->opened;
    return SPX_OK;
}

static spx_status align_all(align_run *self) {
    const spx_run_params *run = self->run;
    spx_run_report *report = self->report;
    if (self->job->each)
        TRY(list_movies(self));
    TRY(check_files_apart(self->job, run, self->all ? &self->all->files : NULL));
    TRY(spx_device_open(*run->device ? run->device : NULL, &self->device));
    TRY(spx_device_set_threads(self->device, run->threads));
    TRY(spx_device_open("cpu", &self->host));
    TRY(open_next(self, &self->movies[0]));
    TRY(begin_movie(self, 0));
    for (int side = 0; self->movies[side]; side = !side) {
        TRY(take_turn(self, side));
        report->seconds = seconds_now() - self->start;
        report->limiter = 2 * self->waiting > report->seconds ? "reading" : "aligning and writing";
        if (run->on_progress)
            run->on_progress(run->user, report);
    }
    report->total = report->written + report->resumed + report->lost;
    return report->written + report->resumed || run->shard_count
               ? SPX_OK
               : FAIL(SPX_ERROR_INPUT, "no movie could be aligned");
}

spx_status spx_run_align(const spx_align_params *align, const spx_align_job *job,
                         const spx_run_params *params, spx_run_report *report) {
    REQUIRE(report);
    *report = (spx_run_report){.total = -1};
    REQUIRE(align && job && (job->draw || !job->plot));
    TRY(check_run_params(params));
    TRY(spx_options_check(spx_align_job_options(), job));
    if (job->chunk == 1)
        return FAIL(SPX_ERROR_ARGUMENT, "a chunk needs 2 frames or more");
    if (*job->local && !align->patches[0])
        return FAIL(SPX_ERROR_ARGUMENT, "there is no local motion to write without --patches");
    if (params->shard_count && !job->each)
        return refuse_shards(
            "a movie's frames are aligned to each other, and only --each has several movies");
    align_run self = {align, job, params, report, .end = 1};
    const spx_status status = align_all(&self);

    char message[2 * PATH_MAX];
    snprintf(message, sizeof message, "%s", spx_last_error());
    for (int side = 0; side < 2; side++) {
        chunk_await(&self.chunks[side]);
        chunk_free(&self.chunks[side]);
    }
    close_movie(self.movies[1] == self.movies[0] ? NULL : self.movies[1]);
    close_movie(self.movies[0]);
    spx_align_destroy(&self.plan);
    spx_device_close(&self.device);
    spx_device_close(&self.host);
    spx_source_close(&self.all);
    if (status != SPX_OK && !job->each)
        report->written = 0;
    return status == SPX_OK ? status : FAIL(status, "%s", message);
}
