/* The feed of files and pipes. Reader threads decode into a ring of frames. A place in it is reused
 * only when its sets are released, so a slow consumer holds the readers back. */
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/image.h"
#include "base/threads.h"
#include "formats/checksum.h"
#include "source/feed.h"
#include "source/timing.h"

enum { MOST_READERS = 64, READ_AHEAD_BYTES = 512 << 20, MESSAGE_SIZE = 1024 };

typedef struct ring_slot {
    frame_buffer buffer;
    source_frame frame; /* the last whose reading is over, whether it succeeded or not */
    int64_t in_part;    /* its number in its file */
    bool is_copy;       /* of the frame before; known once it is taken */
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

static void finish_frame(file_feed *self, const source_frame *frame, int64_t in_part,
                         spx_status status) {
    ring_slot *slot = slot_of(self, frame->number);
    pthread_mutex_lock(&self->lock);
    if (status == SPX_OK || status == SPX_ERROR_INPUT) {
        slot->frame = *frame;
        slot->in_part = in_part;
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

/* The frames between those of a pair are read too, since a copy among them shortens its time. */
static bool is_read(const schedule *plan, int64_t frame) {
    const int64_t jobs = jobs_before(plan, plan->end);
    return jobs > 0 && frame <= plan->first + (jobs - 1) * plan->stride + plan->gap;
}

static void reverse_rows(const spx_image *frame) {
    const size_t bytes = image_row_bytes(frame);
    for (int y = 0; y < frame->height / 2; y++) {
        char *restrict top = (char *)image_row(frame, y);
        char *restrict bottom = (char *)image_row(frame, frame->height - 1 - y);
        for (size_t i = 0; i < bytes; i++) {
            const char kept = top[i];
            top[i] = bottom[i];
            bottom[i] = kept;
        }
    }
}

/* Returns false when there is nothing more to read. */
static bool read_next_frame(file_feed *self, decoder *reader) {
    spx_source *source = self->spec.source;
    const frame_shape shape = source->files.shape;
    frame_claim claim = {0};
    pthread_mutex_lock(&self->source_lock);
    const int64_t number = source->next;
    void *pixels =
        is_read(&self->spec.schedule, number) ? slot_of(self, number)->buffer.pixels : NULL;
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
    if (status == SPX_OK && pixels && self->spec.reverses_rows)
        reverse_rows(&(spx_image){pixels, shape.width, shape.height, 0, shape.type});
    finish_frame(self, &frame, claim.in_part, status);
    return status == SPX_OK || status == SPX_ERROR_INPUT;
}

static void *read_frames(void *context) {
    decoder reader = {0};
    while (read_next_frame(context, &reader)) {
    }
    decoder_free(&reader);
    return NULL;
}

/* With the lock. Returns false if the frame will not come. */
static bool await_frame(file_feed *self, int64_t frame) {
    while (!self->halted && self->failure == SPX_OK && frame < self->report.end &&
           slot_of(self, frame)->frame.number != frame)
        pthread_cond_wait(&self->has_frame, &self->lock);
    return !self->halted && self->failure == SPX_OK && frame < self->report.end;
}

/* Blank frames are equal without being copies, and a method flags them itself. Frames that differ
 * do so within their first rows, so this takes no time. */
static bool are_copies(const file_feed *self, int64_t first, int64_t second) {
    const frame_shape shape = self->spec.source->files.shape;
    const char *a = slot_of(self, first)->frame.image.data;
    const char *b = slot_of(self, second)->frame.image.data;
    return a && b && memcmp(a, b, frame_bytes(shape)) == 0 &&
           memcmp(a, a + shape.type, frame_bytes(shape) - shape.type) != 0;
}

static void note_problem(file_feed *self, const char *action, const char *problem) {
    spx_log(SPX_LOG_WARNING, "%s %s", action, problem);
    if (!*self->first_problem)
        snprintf(self->first_problem, sizeof self->first_problem, "%s", problem);
}

/* With the lock. Frames are taken in order, so that their faults are logged in order too. */
static spx_status take_frame(file_feed *self) {
    const schedule *plan = &self->spec.schedule;
    ring_slot *slot = slot_of(self, self->cursor);
    if (!await_frame(self, self->cursor))
        return self->failure == SPX_OK ? SPX_EMPTY : FAIL(self->failure, "%s", self->reason);
    const bool is_image = slot->frame.file && slot->frame.file->kind == PART_IMAGES;
    if (!slot->frame.image.data && (is_needed(plan, self->cursor) || !is_image)) {
        note_problem(self, "skipping", slot->problem);
        self->report.skipped_frames++;
    }
    slot->is_copy = plan->gap > 0 && self->cursor > plan->first && is_read(plan, self->cursor) &&
                    are_copies(self, self->cursor - 1, self->cursor);
    self->cursor++;
    pthread_cond_signal(&self->has_room);
    return SPX_OK;
}

/* Two equal frames and no more are a test of zero motion. A pipe must be waited on to learn that.
 */
static bool is_test_of_rest(file_feed *self, int64_t last) {
    const catalogue *files = &self->spec.source->files;
    const bool is_piped =
        files->parts->kind == PART_PIPE || (files->count == 2 && files->parts[1].kind == PART_PIPE);
    return self->spec.schedule.is_lone_pair ||
           (last == 1 && is_piped && !await_frame(self, 2) && self->report.end == 2);
}

/* Why the time from the frame before to this one is not the usual one, or NULL. */
static const char *find_break(file_feed *self, int64_t number) {
    const ring_slot *slot = slot_of(self, number);
    const lateness late = lateness_of(slot->frame.file, slot->in_part);
    if (slot->in_part == 0 && slot->frame.file->jump)
        return "the numbering jumps before";
    if (late != ON_TIME)
        return late == AFTER_DROP ? "the times show a dropped frame before"
                                  : "the times show the pause between double pulses before";
    return slot->is_copy && !is_test_of_rest(self, number) ? "a frame is repeated, as a copy, in"
                                                           : NULL;
}

/* With the lock. Such a pair would look right, and show too much motion or too little. */
static bool is_false_pair(file_feed *self, const frame_set *set) {
    const int64_t first = set->frames[0].number, last = set->frames[1].number;
    const char *cause = NULL;
    int64_t culprit = first;
    while (!cause && culprit < last)
        cause = find_break(self, ++culprit);
    if (!cause && last > first + 1 && are_copies(self, first, last))
        cause = "its first frame is repeated, as a copy, in";
    if (!cause)
        return false;
    char name[PATH_MAX], problem[MESSAGE_SIZE];
    const ring_slot *slot = slot_of(self, culprit);
    name_in_part(slot->frame.file, slot->in_part, name, sizeof name);
    snprintf(problem, sizeof problem, "pair %lld: %s frame %lld, %.800s", (long long)set->number,
             cause, (long long)culprit, name);
    note_problem(self, "leaving out", problem);
    return true;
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
        set->is_lost = set->is_lost || is_false_pair(self, set);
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
