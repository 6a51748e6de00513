/* The feed of a camera, which does not wait for its consumer. A thread takes each frame as it
 * arrives, and queues the sets that it completes. Frames count from the first whole one. */
#include <stdlib.h>

#include "base/threads.h"
#include "source/camera_pixels.h"
#include "source/feed.h"

enum { USUAL_BUFFERS = 128, USUAL_BYTES = 512 << 20, SPARE_BUFFERS = 4 };
static const double POLL_SECONDS = 0.05;

typedef struct held_frame {
    source_frame frame;
    int users; /* sets, and the list of recent frames */
} held_frame;

typedef struct camera_feed {
    feed base;
    feed_spec spec;
    const spx_camera_params *params;
    camera *camera;
    int buffer_count;
    int *recent; /* by a frame's number, as far back as a set reaches: its buffer, or -1 */
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    held_frame *held; /* by buffer */
    int held_count;
    frame_set *sets; /* a ring */
    int64_t formed, taken;
    bool is_over, is_silent, halted;
    int64_t seen; /* the number after the last whole frame's */
    int64_t whole, incomplete, missing, passed_over;
} camera_feed;

static frame_set *set_at(const camera_feed *self, int64_t index) {
    return &self->sets[index % (self->buffer_count + 1)];
}

static void release_buffer(camera_feed *self, int buffer) {
    if (buffer >= 0 && --self->held[buffer].users == 0) {
        self->held_count--;
        camera_give_back(self->camera, buffer);
    }
}

static void release_buffers(camera_feed *self, const frame_set *set) {
    for (int i = 0; i < LENGTH(set->frames); i++)
        release_buffer(self, set->frames[i].buffer);
}

static void add_set(camera_feed *self, held_frame *first, held_frame *last) {
    if (self->params->keep == SPX_KEEP_NEWEST && self->formed > self->taken) {
        release_buffers(self, set_at(self, --self->formed));
        self->passed_over++;
    }
    *set_at(self, self->formed++) =
        (frame_set){first->frame.number / self->spec.schedule.stride, {first->frame, last->frame}};
    first->users++;
    last->users++;
    pthread_cond_signal(&self->changed);
}

/* With the lock. A set is formed only of frames whose numbers lie exactly `gap` apart. */
static void add_frame(camera_feed *self, const camera_frame *frame, int64_t number) {
    const schedule *plan = &self->spec.schedule;
    const int64_t reach = plan->gap + 1;
    self->missing += MAX(MIN(number, plan->end) - MAX(self->seen, plan->first), 0);
    self->whole += number >= plan->first && number < plan->end;
    self->seen = MIN(number + 1, plan->end);
    self->held[frame->buffer] =
        (held_frame){{frame->image, number, 0, 1e-9 * (double)frame->stamp.nanoseconds,
                      self->spec.source->files.parts, frame->stamp, 0, frame->buffer},
                     1};
    self->held_count++;
    release_buffer(self, self->recent[number % reach]);
    self->recent[number % reach] = frame->buffer;
    const int partner = self->recent[(number + 1) % reach];
    if (starts_job(plan, number - plan->gap) && partner >= 0 &&
        self->held[partner].frame.number == number - plan->gap)
        add_set(self, &self->held[partner], &self->held[frame->buffer]);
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
    camera_feed *self = context;
    int64_t number = -1;
    uint64_t last_id = 0;
    double heard_at = seconds_now();
    for (bool is_over = false; !is_over;) {
        camera_frame frame;
        const bool arrived = camera_take(self->camera, POLL_SECONDS, &frame) == SPX_OK;
        const bool is_whole = arrived && frame.image.data;
        pthread_mutex_lock(&self->lock);
        if (is_whole && !self->halted) {
            number += number < 0 ? 1 : step_between(last_id, frame.stamp.frame);
            last_id = frame.stamp.frame;
            add_frame(self, &frame, number);
        } else if (arrived) {
            self->incomplete += !is_whole && number + 1 >= self->spec.schedule.first;
            camera_give_back(self->camera, frame.buffer);
        }
        /* While we hold all its buffers, the camera is not to blame for its silence. */
        if (is_whole || self->held_count == self->buffer_count)
            heard_at = seconds_now();
        self->is_silent = seconds_now() > heard_at + self->params->camera_timeout;
        is_over = self->is_over =
            self->halted || self->is_silent || self->seen >= self->spec.schedule.end;
        if (is_over)
            pthread_cond_signal(&self->changed);
        pthread_mutex_unlock(&self->lock);
    }
    return NULL;
}

static spx_status next(feed *base, frame_set *set) {
    camera_feed *self = (camera_feed *)base;
    pthread_mutex_lock(&self->lock);
    while (self->taken == self->formed && !self->is_over && !self->halted)
        pthread_cond_wait(&self->changed, &self->lock);
    const spx_status status = self->halted                 ? SPX_EMPTY
                              : self->taken < self->formed ? SPX_OK
                              : self->is_silent ? fell_silent(self->params, self->incomplete)
                                                : SPX_EMPTY;
    if (status == SPX_OK)
        *set = *set_at(self, self->taken++);
    pthread_mutex_unlock(&self->lock);
    return status;
}

static void release(feed *base, const frame_set *set) {
    camera_feed *self = (camera_feed *)base;
    pthread_mutex_lock(&self->lock);
    release_buffers(self, set);
    pthread_mutex_unlock(&self->lock);
}

static void halt(feed *base) {
    camera_feed *self = (camera_feed *)base;
    pthread_mutex_lock(&self->lock);
    self->halted = true;
    pthread_cond_signal(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

static feed_report report(feed *base) {
    camera_feed *self = (camera_feed *)base;
    pthread_mutex_lock(&self->lock);
    const feed_report so_far = {
        jobs_before(&self->spec.schedule, self->seen) - self->formed - self->passed_over,
        self->missing,
        self->seen,
        self->passed_over || self->missing > self->incomplete ? "measuring" : "the camera",
        "frames that the camera lost",
    };
    pthread_mutex_unlock(&self->lock);
    return so_far;
}

static void log_frames(const camera_feed *self) {
    const int64_t incomplete = MIN(self->incomplete, self->missing);
    spx_log(self->missing ? SPX_LOG_WARNING : SPX_LOG_INFO,
            "of the camera's %lld frames, %lld came whole, %lld were incomplete and %lld were "
            "dropped; %lld %s were passed over for newer ones",
            (long long)self->whole + self->missing, (long long)self->whole, (long long)incomplete,
            (long long)self->missing - incomplete, (long long)self->passed_over,
            self->spec.schedule.gap ? "pairs" : "frames");
}

static void close_feed(feed *base) {
    camera_feed *self = (camera_feed *)base;
    halt(base);
    if (self->has_thread) {
        pthread_join(self->thread, NULL);
        log_frames(self);
    }
    camera_stop(self->camera);
    free(self->recent);
    free(self->held);
    free(self->sets);
    free(self);
}

spx_status camera_feed_open(const feed_spec *spec, feed **opened) {
    const spx_source *source = spec->source;
    const spx_camera_params *params = &source->camera_params;
    const int reach = spec->schedule.gap + 1;
    const int usual = (int)MIN(USUAL_BYTES / frame_bytes(source->files.shape), USUAL_BUFFERS);
    const int needed = reach + MIN(reach, 2) * spec->held + SPARE_BUFFERS;
    const int count = MAX(params->camera_buffers ? params->camera_buffers : usual, needed);
    camera_feed *self = malloc(sizeof *self);
    if (!self)
        return OUT_OF_MEMORY();
    *self = (camera_feed){
        .base = {next, release, halt, report, close_feed},
        .spec = *spec,
        .params = params,
        .camera = source->camera,
        .buffer_count = count,
        .recent = malloc((size_t)reach * sizeof *self->recent),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .held = calloc((size_t)count, sizeof *self->held),
        .sets = calloc((size_t)count + 1, sizeof *self->sets),
    };
    *opened = &self->base;
    if (!self->recent || !self->held || !self->sets)
        return OUT_OF_MEMORY();
    for (int i = 0; i < reach; i++)
        self->recent[i] = -1;
    TRY(camera_start(self->camera, spec->device, count));
    TRY(start_thread(&self->thread, capture, self));
    self->has_thread = true;
    return SPX_OK;
}

static spx_status await_whole_frame(const spx_source *source, frame_viewer *see, void *user) {
    const double start = seconds_now();
    int64_t incomplete = 0;
    while (!(seconds_now() > start + source->camera_params.camera_timeout)) {
        camera_frame frame;
        if (stop_wanted(&source->stop))
            return FAIL(SPX_INTERRUPTED, "stopped");
        if (camera_take(source->camera, POLL_SECONDS, &frame) != SPX_OK)
            continue;
        if (frame.image.data)
            return see(user, &frame.image);
        camera_give_back(source->camera, frame.buffer);
        incomplete++;
    }
    return fell_silent(&source->camera_params, incomplete);
}

spx_status show_camera_frame(const feed_spec *spec, frame_viewer *see, void *user) {
    spx_status status = camera_start(spec->source->camera, spec->device, SPARE_BUFFERS);
    if (status == SPX_OK)
        status = await_whole_frame(spec->source, see, user);
    camera_stop(spec->source->camera);
    return status;
}
