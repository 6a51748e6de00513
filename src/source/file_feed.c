/* The feed of files and pipes. Reader threads decode into a ring of frames. A place in it is reused
 * only when its sets are released, so a slow consumer holds the readers back. */
#include <stdatomic.h>
#include <stdlib.h>

#include "base/threads.h"
#include "formats/checksum.h"
#include "source/feed.h"
#include "source/timing.h"

enum { MOST_READERS = 16, READ_AHEAD_BYTES = 512 << 20, MESSAGE_SIZE = 1024 };

typedef struct ring_slot {
    frame_buffer buffer;
    source_frame frame; /* the last whose reading is over, whether it succeeded or not */
    int users;          /* sets that are handed out */
    char problem[MESSAGE_SIZE];
} ring_slot;

typedef struct file_feed {
    feed base;
    feed_spec spec;
    stop_check callers_stop; /* the readers may not call it, so the source has ours meanwhile */
    atomic_bool halted;
    ring_slot *ring;
    int ring_size, readers;
    pthread_t threads[MOST_READERS];
    pthread_mutex_t source_lock; /* it is taken before `lock` */

    pthread_mutex_t lock; /* guards the rest, and the slots' frames and users */
    pthread_cond_t has_room, has_frame;
    int64_t cursor; /* the next frame that may end a set */
    feed_report report;
    spx_status failure;
    char reason[MESSAGE_SIZE], first_problem[MESSAGE_SIZE];
} file_feed;

static ring_slot *slot_of(const file_feed *self, int64_t frame) {
    return &self->ring[frame % self->ring_size];
}

static void halt(feed *base) {
    file_feed *self = (file_feed *)base;
    pthread_mutex_lock(&self->lock);
    self->halted = true;
    pthread_cond_broadcast(&self->has_room);
    pthread_cond_signal(&self->has_frame);
    pthread_mutex_unlock(&self->lock);
}

static int is_halted(void *context) {
    return ((const file_feed *)context)->halted;
}

/* Waits until no set, handed out or still to come, needs what the frame's slot holds. */
static bool await_slot(file_feed *self, int64_t frame) {
    const schedule *plan = &self->spec.schedule;
    pthread_mutex_lock(&self->lock);
    while (!self->halted && frame < self->report.end &&
           (frame >= MAX(self->cursor - plan->gap, plan->first) + self->ring_size ||
            slot_of(self, frame)->users))
        pthread_cond_wait(&self->has_room, &self->lock);
    const bool goes_on = !self->halted && frame < self->report.end;
    pthread_mutex_unlock(&self->lock);
    return goes_on;
}

static void finish_frame(file_feed *self, const source_frame *frame, spx_status status) {
    ring_slot *slot = slot_of(self, frame->number);
    pthread_mutex_lock(&self->lock);
    if (status == SPX_OK || status == SPX_ERROR_INPUT) {
        slot->frame = *frame;
        slot->frame.image.data = status == SPX_OK ? slot->buffer.pixels : NULL;
        if (status != SPX_OK)
            snprintf(slot->problem, sizeof slot->problem, "%s", spx_last_error());
    } else if (status == SPX_EMPTY && !self->halted) {
        self->report.end = MIN(self->report.end, frame->number);
    } else if (!self->halted && self->failure == SPX_OK) {
        self->failure = status;
        snprintf(self->reason, sizeof self->reason, "%s", spx_last_error());
    }
    pthread_cond_signal(&self->has_frame);
    pthread_mutex_unlock(&self->lock);
}

/* Returns false when there is nothing more to read. */
static bool read_next_frame(file_feed *self, decoder *reader) {
    spx_source *source = self->spec.source;
    const frame_shape shape = source->files.shape;
    frame_claim claim = {0};
    pthread_mutex_lock(&self->source_lock);
    const int64_t number = source->next;
    void *pixels =
        is_needed(&self->spec.schedule, number) ? slot_of(self, number)->buffer.pixels : NULL;
    spx_status status = await_slot(self, number) ? source_claim(source, pixels, &claim) : SPX_EMPTY;
    pthread_mutex_unlock(&self->source_lock);
    if (status == SPX_OK && pixels)
        status = source_decode(source, reader, &claim, pixels);
    source_frame frame = {{NULL, shape.width, shape.height, 0, shape.type},
                          number,
                          MAX(source->files.reading.channel, 0),
                          claim.part ? time_of_frame(claim.part, claim.in_part) : NAN,
                          claim.part};
    if (status == SPX_OK && pixels && self->spec.wants_checksums)
        frame.checksum = checksum_of_bytes(pixels, frame_bytes(shape));
    finish_frame(self, &frame, status);
    return status == SPX_OK || status == SPX_ERROR_INPUT;
}

static void *read_frames(void *context) {
    decoder reader = {0};
    while (read_next_frame(context, &reader)) {
    }
    decoder_free(&reader);
    return NULL;
}

/* With the lock. Frames are taken in order, so that their faults are logged in order too. */
static spx_status take_frame(file_feed *self) {
    const ring_slot *slot = slot_of(self, self->cursor);
    while (!self->halted && self->failure == SPX_OK && self->cursor < self->report.end &&
           slot->frame.number != self->cursor)
        pthread_cond_wait(&self->has_frame, &self->lock);
    if (self->failure != SPX_OK)
        return FAIL(self->failure, "%s", self->reason);
    if (self->halted || self->cursor >= self->report.end)
        return SPX_EMPTY;
    if (!slot->frame.image.data) {
        spx_log(SPX_LOG_WARNING, "skipping %s", slot->problem);
        if (self->report.skipped_frames++ == 0)
            snprintf(self->first_problem, sizeof self->first_problem, "%s", slot->problem);
    }
    self->cursor++;
    pthread_cond_signal(&self->has_room);
    return SPX_OK;
}

static spx_status next(feed *base, frame_set *set) {
    file_feed *self = (file_feed *)base;
    const schedule *plan = &self->spec.schedule;
    spx_status status;
    pthread_mutex_lock(&self->lock);
    do {
        status = take_frame(self);
    } while (status == SPX_OK && !starts_job(plan, self->cursor - 1 - plan->gap));
    if (status == SPX_OK) {
        ring_slot *first = slot_of(self, self->cursor - 1 - plan->gap);
        ring_slot *last = slot_of(self, self->cursor - 1);
        first->users++;
        last->users++;
        *set = (frame_set){first->frame.number / plan->stride,
                           {first->frame, last->frame},
                           !first->frame.image.data || !last->frame.image.data};
        self->report.lost_sets += set->is_lost;
    }
    pthread_mutex_unlock(&self->lock);
    return status;
}

static void release(feed *base, const frame_set *set) {
    file_feed *self = (file_feed *)base;
    pthread_mutex_lock(&self->lock);
    for (int i = 0; i < LENGTH(set->frames); i++)
        slot_of(self, set->frames[i].number)->users--;
    pthread_cond_signal(&self->has_room);
    pthread_mutex_unlock(&self->lock);
}

static feed_report report(feed *base) {
    file_feed *self = (file_feed *)base;
    pthread_mutex_lock(&self->lock);
    const feed_report so_far = self->report;
    pthread_mutex_unlock(&self->lock);
    return so_far;
}

static void close_feed(feed *base) {
    file_feed *self = (file_feed *)base;
    halt(base);
    while (self->readers)
        pthread_join(self->threads[--self->readers], NULL);
    self->spec.source->stop = self->callers_stop;
    for (int i = 0; i < self->ring_size; i++)
        frame_pool_give_back(self->spec.pool, self->ring[i].buffer);
    free(self->ring);
    free(self);
}

/* The ring has the frames of the sets that are held, those of the next, and one for each reader. */
static spx_status start(file_feed *self) {
    const feed_spec *spec = &self->spec;
    const schedule *plan = &spec->schedule;
    const size_t bytes = frame_bytes(spec->source->files.shape);
    const int64_t frames = MAX(self->report.end - plan->first, 1);
    const int64_t affordable = MIN(frames, (int64_t)CEIL_DIV(READ_AHEAD_BYTES, bytes));
    const int threads = spec->threads ? spec->threads : usable_cores();
    const int readers = (int)MIN(MIN(threads, MOST_READERS), affordable);
    const int size = (int)MIN(frames, plan->stride * spec->held + plan->gap + 1 + readers);
    self->ring = calloc((size_t)size, sizeof *self->ring);
    if (!self->ring)
        return OUT_OF_MEMORY();
    self->ring_size = size;
    for (int i = 0; i < size; i++) {
        self->ring[i].frame.number = -1;
        TRY(frame_pool_take(spec->pool, spec->device, bytes, &self->ring[i].buffer));
    }
    spec->source->stop = (stop_check){is_halted, self};
    for (; self->readers < readers; self->readers++)
        TRY(start_thread(&self->threads[self->readers], read_frames, self));
    return SPX_OK;
}

spx_status file_feed_open(const feed_spec *spec, feed **opened) {
    const schedule *plan = &spec->schedule;
    TRY(source_seek(spec->source, plan->first));
    file_feed *self = malloc(sizeof *self);
    if (!self)
        return OUT_OF_MEMORY();
    *self = (file_feed){
        .base = {next, release, halt, report, close_feed},
        .spec = *spec,
        .callers_stop = spec->source->stop,
        .source_lock = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_room = PTHREAD_COND_INITIALIZER,
        .has_frame = PTHREAD_COND_INITIALIZER,
        .cursor = plan->first,
        .report = {.end = spec->source->next < plan->first ? plan->first : plan->end,
                   .first_problem = self->first_problem},
    };
    *opened = &self->base;
    return start(self);
}

spx_status show_file_frame(const feed_spec *spec, frame_viewer *see, void *user) {
    spx_image frame;
    TRY(source_seek(spec->source, spec->schedule.first));
    const spx_status status = source_peek(spec->source, spec->schedule.end, &frame);
    if (status == SPX_EMPTY || status == SPX_ERROR_INPUT)
        return FAIL(SPX_ERROR_INPUT, "there is no frame to start from: %s", spx_last_error());
    return status == SPX_OK ? see(user, &frame) : status;
}
