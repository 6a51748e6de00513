/* Two feeds of one schedule, in step, as for the two cameras of stereo. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "source/feed.h"

typedef struct paired_feed {
    feed base;
    feed *halves[2];
    atomic_llong lost_sets;
    atomic_bool is_halted;
} paired_feed;

static frame_set half_of(const frame_set *set, int half) {
    const source_frame *frames = half ? set->other_frames : set->frames;
    return (frame_set){set->number, {frames[0], frames[1]}};
}

/* A video's length is known only at its end. */
static spx_status next(feed *base, frame_set *set) {
    paired_feed *self = (paired_feed *)base;
    frame_set other;
    const spx_status first = self->halves[0]->next(self->halves[0], set);
    if (first != SPX_OK && first != SPX_EMPTY)
        return first;
    const spx_status second = self->halves[1]->next(self->halves[1], &other);
    if (first != second && (second == SPX_OK || second == SPX_EMPTY))
        return self->is_halted
                   ? SPX_EMPTY
                   : FAIL(SPX_ERROR_INPUT,
                          "what the %s camera has ends before the other's; give both the "
                          "same number of frames, or choose with --frames",
                          first == SPX_EMPTY ? "first" : "second");
    TRY(second);
    memcpy(set->other_frames, other.frames, sizeof other.frames);
    set->is_lost |= other.is_lost;
    self->lost_sets += set->is_lost;
    return SPX_OK;
}

static void release(feed *base, const frame_set *set) {
    paired_feed *self = (paired_feed *)base;
    for (int i = 0; i < 2; i++) {
        const frame_set half = half_of(set, i);
        self->halves[i]->release(self->halves[i], &half);
    }
}

static void halt(feed *base) {
    paired_feed *self = (paired_feed *)base;
    self->is_halted = true;
    for (int i = 0; i < 2; i++)
        self->halves[i]->halt(self->halves[i]);
}

static feed_report report(feed *base) {
    paired_feed *self = (paired_feed *)base;
    feed_report both = self->halves[0]->report(self->halves[0]);
    const feed_report other = self->halves[1]->report(self->halves[1]);
    both.lost_sets = self->lost_sets;
    both.skipped_frames += other.skipped_frames;
    if (!both.first_problem || !*both.first_problem)
        both.first_problem = other.first_problem;
    return both;
}

static void close_feed(feed *base) {
    paired_feed *self = (paired_feed *)base;
    feed_close(&self->halves[0]);
    feed_close(&self->halves[1]);
    free(self);
}

spx_status paired_feed_open(const feed_spec *spec, feed **opened) {
    paired_feed *self = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY();
    self->base = (feed){next, release, halt, report, close_feed};
    *opened = &self->base;
    feed_spec other = *spec;
    other.source = spec->other_source;
    TRY(file_feed_open(spec, &self->halves[0]));
    return file_feed_open(&other, &self->halves[1]);
}
