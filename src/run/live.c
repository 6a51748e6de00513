#include "run/live.h"

#include <stdlib.h>

#include "base/threads.h"
#include "source/camera_pixels.h"

enum { USUAL_BUFFERS = 128, USUAL_BYTES = 512 << 20, SPARE_BUFFERS = 4 };
static const double TICK_SECONDS = 0.05;

typedef struct held_frame {
    camera_frame frame;
    int64_t number;
    int users; /* jobs, and the list of recent frames */
} held_frame;

typedef struct live_job {
    int buffers[2]; /* its first frame's and its last's */
} live_job;

typedef struct live {
    const pipeline_spec *spec;
    const spx_camera_params *params;
    camera *camera;
    int buffer_count, most_in_flight;
    int *recent; /* by a frame's number, as far back as a job reaches: its buffer, or -1 */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    held_frame *held; /* by buffer */
    int held_count;
    live_job *jobs; /* a ring */
    int64_t formed, submitted, delivered;
    bool is_submitting, capture_over, submitting_over, halted;
    int64_t seen; /* the number after the last whole frame's */
    int64_t whole, incomplete, missing, passed_over;
    spx_status failure;
    char reason[1024];
} live;

static live_job *job_at(const live *self, int64_t index) {
    return &self->jobs[index % (self->buffer_count + 1)];
}

static void let_go(live *self, int buffer) {
    if (buffer >= 0 && --self->held[buffer].users == 0) {
        self->held_count--;
        camera_give_back(self->camera, buffer);
    }
}

static void end_job(live *self, const live_job *job) {
    let_go(self, job->buffers[0]);
    let_go(self, job->buffers[1]);
}

/* With the lock. Only the first cause is kept. */
static void note_failure(live *self, spx_status status) {
    if (self->failure == SPX_OK || self->failure == SPX_INTERRUPTED) {
        self->failure = status;
        snprintf(self->reason, sizeof self->reason, "%s", spx_last_error());
    }
}

static void halt(live *self, spx_status status) {
    pthread_mutex_lock(&self->lock);
    note_failure(self, status);
    self->halted = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

static void add_job(live *self, int first, int last) {
    if (self->params->keep == SPX_KEEP_NEWEST &&
        self->formed > self->submitted + self->is_submitting) {
        end_job(self, job_at(self, --self->formed));
        self->passed_over++;
    }
    *job_at(self, self->formed++) = (live_job){{first, last}};
    self->held[first].users++;
    self->held[last].users++;
    pthread_cond_broadcast(&self->changed);
}

/* With the lock. A job is formed only of frames whose numbers lie exactly `gap` apart. */
static void take_in(live *self, const camera_frame *frame, int64_t number) {
    const schedule *plan = &self->spec->schedule;
    const int64_t seen = MIN(number + 1, plan->end), reach = plan->gap + 1;
    self->missing += MAX(MIN(number, plan->end) - MAX(self->seen, plan->first), 0);
    self->whole += number >= plan->first && number < plan->end;
    self->seen = seen;
    self->held[frame->buffer] = (held_frame){*frame, number, 1};
    self->held_count++;
    let_go(self, self->recent[number % reach]);
    self->recent[number % reach] = frame->buffer;
    const int partner = self->recent[(number + 1) % reach];
    if (starts_job(plan, number - plan->gap) && partner >= 0 &&
        self->held[partner].number == number - plan->gap)
        add_job(self, partner, frame->buffer);
}

static spx_status fell_silent(const spx_camera_params *params, int64_t incomplete) {
    return FAIL(SPX_ERROR_DEVICE,
                "the camera has sent no whole frame for %g s (and %lld incomplete ones in all); "
                "check its cable and its trigger, or raise camera_timeout",
                params->camera_timeout, (long long)incomplete);
}

static int64_t step_between(uint64_t before, uint64_t after) {
    const int64_t step = frames_between(before, after);
    if (!step)
        spx_log(SPX_LOG_WARNING,
                "the camera's numbers jump from %llu to %llu; counting a frame lost",
                (unsigned long long)before, (unsigned long long)after);
    return step ? step : 2;
}

static void *capture(void *context) {
    live *self = context;
    int64_t number = -1;
    uint64_t last_id = 0;
    double heard_at = seconds_now();
    for (bool over = false; !over;) {
        camera_frame frame;
        const bool arrived = camera_take(self->camera, TICK_SECONDS, &frame) == SPX_OK;
        const bool is_whole = arrived && frame.image.data;
        pthread_mutex_lock(&self->lock);
        if (is_whole) {
            number += number < 0 ? 1 : step_between(last_id, frame.stamp.frame);
            last_id = frame.stamp.frame;
            take_in(self, &frame, number);
        } else if (arrived) {
            self->incomplete += number + 1 >= self->spec->schedule.first;
            camera_give_back(self->camera, frame.buffer);
        }
        if (is_whole || self->held_count == self->buffer_count) /* then the wait is our doing */
            heard_at = seconds_now();
        const bool is_silent = seconds_now() > heard_at + self->params->camera_timeout;
        if (is_silent)
            note_failure(self, fell_silent(self->params, self->incomplete));
        over = self->capture_over =
            self->halted || is_silent || self->seen >= self->spec->schedule.end;
        if (over)
            pthread_cond_broadcast(&self->changed);
        pthread_mutex_unlock(&self->lock);
    }
    return NULL;
}

static void *submit_jobs(void *context) {
    live *self = context;
    const pipeline_spec *spec = self->spec;
    pthread_mutex_lock(&self->lock);
    while (!self->halted && !(self->capture_over && self->submitted == self->formed)) {
        if (self->submitted == self->formed ||
            self->submitted - self->delivered == self->most_in_flight) {
            pthread_cond_wait(&self->changed, &self->lock);
            continue;
        }
        const int *buffers = job_at(self, self->submitted)->buffers;
        const held_frame first = self->held[buffers[0]], last = self->held[buffers[1]];
        self->is_submitting = true;
        pthread_mutex_unlock(&self->lock);
        const spx_status status =
            spec->method->submit(spec->plan, (spx_image[]){first.frame.image, last.frame.image},
                                 (uint64_t)(first.number / spec->schedule.stride));
        if (status != SPX_OK)
            halt(self, status);
        pthread_mutex_lock(&self->lock);
        self->is_submitting = false;
        self->submitted += status == SPX_OK;
        pthread_cond_broadcast(&self->changed);
    }
    self->submitting_over = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

/* With the lock. */
static int64_t lost_jobs(const live *self) {
    return jobs_before(&self->spec->schedule, self->seen) - self->formed - self->passed_over;
}

/* Returns false when no job is left. Meanwhile it shows progress, and heeds a request to stop. */
static bool await_job(live *self, camera_frame *first) {
    const pipeline_spec *spec = self->spec;
    while (true) {
        if (stop_wanted(&spec->source->stop))
            halt(self, FAIL(SPX_INTERRUPTED, "stopped"));
        const double deadline = deadline_after(TICK_SECONDS);
        pthread_mutex_lock(&self->lock);
        while (self->delivered == self->submitted && !self->submitting_over &&
               wait_until(&self->changed, &self->lock, deadline)) {
        }
        const bool has_job = self->delivered < self->submitted, over = self->submitting_over;
        if (has_job)
            *first = self->held[job_at(self, self->delivered)->buffers[0]].frame;
        const int64_t lost = lost_jobs(self), missing = self->missing;
        pthread_mutex_unlock(&self->lock);
        spec->tick(spec->user, lost, missing);
        if (has_job || over)
            return has_job;
    }
}

static void deliver_results(live *self) {
    const pipeline_spec *spec = self->spec;
    bool broken = false;
    for (camera_frame first; await_job(self, &first);) {
        spx_record record;
        spx_status status = spec->method->fetch(spec->plan, SPX_FOREVER, &record);
        record.frame = &first.image;
        record.stamp = &first.stamp;
        if (status == SPX_OK && !broken)
            status = spec->deliver(spec->user, &record);
        if (status != SPX_OK)
            halt(self, status);
        broken |= status != SPX_OK;
        pthread_mutex_lock(&self->lock);
        end_job(self, job_at(self, self->delivered++));
        pthread_cond_broadcast(&self->changed);
        pthread_mutex_unlock(&self->lock);
    }
}

static spx_status run_threads(live *self) {
    void *(*const bodies[])(void *) = {capture, submit_jobs};
    pthread_t threads[LENGTH(bodies)];
    int started = 0, error = 0;
    while (started < LENGTH(bodies) &&
           !(error = pthread_create(&threads[started], NULL, bodies[started], self)))
        started++;
    if (error)
        halt(self, FAIL(SPX_ERROR_MEMORY, "cannot start a thread: %s", strerror(error)));
    else
        deliver_results(self);
    while (started)
        pthread_join(threads[--started], NULL);
    return self->failure == SPX_OK ? SPX_OK : FAIL(self->failure, "%s", self->reason);
}

static void account(const live *self, pipeline_outcome *outcome) {
    const int64_t incomplete = MIN(self->incomplete, self->missing);
    *outcome = (pipeline_outcome){
        .lost_jobs = lost_jobs(self),
        .skipped_frames = self->missing,
        .end = self->seen,
        .limiter = self->passed_over || self->missing > incomplete ? "measuring" : "the camera",
        .first_problem = "frames that the camera lost",
    };
    spx_log(self->missing ? SPX_LOG_WARNING : SPX_LOG_INFO,
            "of the camera's %lld frames, %lld came whole, %lld were incomplete and %lld were "
            "dropped; %lld %ss were passed over for newer ones",
            (long long)self->whole + self->missing, (long long)self->whole, (long long)incomplete,
            (long long)self->missing - incomplete, (long long)self->passed_over,
            self->spec->method->job_name);
}

spx_status run_live(const pipeline_spec *spec, camera *source, const spx_camera_params *params,
                    pipeline_outcome *outcome) {
    const int reach = spec->schedule.gap + 1;
    const int in_flight = params->keep == SPX_KEEP_NEWEST ? 1 : spec->plan_info.queue_depth;
    const int usual = (int)MIN(USUAL_BYTES / frame_bytes(camera_shape(source)), USUAL_BUFFERS);
    const int needed = reach + spec->method->frames_per_job * (in_flight + 1) + SPARE_BUFFERS;
    const int count = MAX(params->camera_buffers ? params->camera_buffers : usual, needed);
    live self = {spec,
                 params,
                 source,
                 count,
                 in_flight,
                 malloc((size_t)reach * sizeof *self.recent),
                 PTHREAD_MUTEX_INITIALIZER,
                 .held = calloc((size_t)count, sizeof *self.held),
                 .jobs = calloc((size_t)count + 1, sizeof *self.jobs)};
    condition_init(&self.changed);
    for (int i = 0; self.recent && i < reach; i++)
        self.recent[i] = -1;
    *outcome = (pipeline_outcome){0};
    spx_status status = self.recent && self.held && self.jobs
                            ? camera_start(source, spec->plan_info.device, count)
                            : OUT_OF_MEMORY();
    if (status == SPX_OK) {
        status = run_threads(&self);
        account(&self, outcome);
    }
    camera_stop(source);
    pthread_cond_destroy(&self.changed);
    free(self.recent);
    free(self.held);
    free(self.jobs);
    return status;
}

static spx_status await_whole_frame(camera *source, const spx_run_params *run,
                                    const spx_camera_params *params) {
    const double start = seconds_now();
    int64_t incomplete = 0;
    while (!(seconds_now() > start + params->camera_timeout)) {
        camera_frame frame;
        if (stop_wanted(&(stop_check){run->should_stop, run->user}))
            return FAIL(SPX_INTERRUPTED, "stopped");
        if (camera_take(source, TICK_SECONDS, &frame) != SPX_OK)
            continue;
        if (frame.image.data)
            return run->on_first_frame(run->user, &frame.image);
        camera_give_back(source, frame.buffer);
        incomplete++;
    }
    return fell_silent(params, incomplete);
}

spx_status show_camera_frame(camera *source, spx_device *device, const spx_run_params *run,
                             const spx_camera_params *params) {
    spx_status status = camera_start(source, device, SPARE_BUFFERS);
    if (status == SPX_OK)
        status = await_whole_frame(source, run, params);
    camera_stop(source);
    return status;
}
