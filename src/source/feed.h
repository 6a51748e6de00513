/* A source's frames, read ahead into pinned memory and handed out as the sets that a schedule makes
 * of them: pairs, or single frames. One thread takes the sets, and another may release them. */
#ifndef SUBPIX_SOURCE_FEED_H
#define SUBPIX_SOURCE_FEED_H

#include "source/frame_pool.h"
#include "source/schedule.h"

typedef struct source_frame {
    spx_image image; /* without data if the frame could not be read */
    int64_t number;
    int channel;
    double time;       /* in seconds on the clock of its camera or file, or NaN */
    const part *file;  /* that it is from, with what its headers say */
    spx_stamp stamp;   /* a camera's own number and time for it */
    uint32_t checksum; /* of its pixels, if the feed was asked for that */
    int buffer;        /* the feed's own */
} source_frame;

typedef struct frame_set {
    int64_t number;
    source_frame frames[2]; /* the first and the last, which may be the same */
    bool is_lost; /* one could not be read, or they are no true pair; a camera only counts such sets
                   */
    source_frame other_frames[2]; /* those of the feed's other source, if it has one */
} frame_set;

typedef struct feed_spec {
    spx_source *source; /* not past the schedule's first frame; the feed has it to itself */
    schedule schedule;
    spx_device *device; /* that the frames are pinned for, or NULL */
    frame_pool *pool;
    int held;    /* sets that the caller may hold at once */
    int threads; /* that read; 0 for one a core */
    bool wants_checksums;
    bool reverses_rows;       /* of a file's frames, after their checksum is taken */
    spx_source *other_source; /* or NULL: files that are read in step with `source` */
} feed_spec;

typedef struct feed_report {
    int64_t lost_sets, skipped_frames;
    int64_t end;               /* the frame after the last, as far as that is known */
    const char *limiter;       /* if the source can tell, as in spx_run_report; else NULL */
    const char *first_problem; /* valid until the feed is closed */
} feed_report;

typedef struct feed feed;
struct feed {
    /* Waits for the next set. It gives SPX_EMPTY after the last, and once the feed is halted. */
    spx_status (*next)(feed *self, frame_set *set);
    void (*release)(feed *self, const frame_set *set);

    /* Any thread may call these two. Sets that are not yet released stay valid after a halt. */
    void (*halt)(feed *self);
    feed_report (*report)(feed *self);
    void (*close)(feed *self);
};

/* Each starts to read. The caller closes a feed that is not NULL, even after a failure. */
spx_status file_feed_open(const feed_spec *spec, feed **opened);
spx_status camera_feed_open(const feed_spec *spec, feed **opened);
spx_status paired_feed_open(const feed_spec *spec, feed **opened);

static inline spx_status feed_open(const feed_spec *spec, feed **opened) {
    return (spec->other_source     ? paired_feed_open
            : spec->source->camera ? camera_feed_open
                                   : file_feed_open)(spec, opened);
}

static inline void feed_close(feed **self) {
    if (*self)
        (*self)->close(*self);
    *self = NULL;
}

/* Each shows the first whole frame of the schedule to `see`. A feed still starts with it, unless it
 * is a camera's. */
typedef spx_status frame_viewer(void *user, const spx_image *frame);
spx_status show_file_frame(const feed_spec *spec, frame_viewer *see, void *user);
spx_status show_camera_frame(const feed_spec *spec, frame_viewer *see, void *user);

static inline spx_status show_first_frame(const feed_spec *spec, frame_viewer *see, void *user) {
    return (spec->source->camera ? show_camera_frame : show_file_frame)(spec, see, user);
}

#endif
