/* Finds the shifts that bring one region of all frames together. Each frame has a slot, and the
 * movie's template, if it has one, has the slot after theirs. */
#ifndef SUBPIX_ALIGN_REGISTRATION_H
#define SUBPIX_ALIGN_REGISTRATION_H

#include <stddef.h>

#include "align/movie.h"

/* In the coordinates of a frame without drift. */
typedef struct region {
    double low[2], high[2];
} region;

/* How the bands are cut and weighed. */
typedef enum band_view {
    VIEW_PLAIN,
    VIEW_CLIPPED,  /* nothing counts for more than the frame's usual contrast: against flashes */
    VIEW_WHITENED, /* no frequency counts for more than another: against lattices */
} band_view;

typedef struct slot_fit {
    double drift[2];
    double window_drift[2]; /* what it was when the band was cut */
    bool is_member;         /* of the reference */
    bool is_probed;         /* a member that registration_probe() leaves out of the reference */
    bool is_placed;         /* a member that a sweep leaves where it is */
    bool is_held;           /* one that refining scores, but leaves where it is too */
    double energy;          /* of its weighted band */
    double residual;        /* the part of that which the layers do not explain */
    double score, probe_score;
    double uncertainty;           /* px, along the worst direction; infinite without a peak */
    double last_step;             /* px */
    double frequency;             /* RMS, in cycles a pixel, of what it shares with the others */
    double second_peak;           /* the height of its next highest peak, over that of its own */
    double second_peak_offset[2]; /* px from its own */
} slot_fit;

typedef struct registration {
    const movie *movie;
    fft_grid grid, coarse;
    int side[2]; /* of the largest region */
    band_setup band;
    band_view view;
    region window; /* that was last cut */
    bool
        shows_both_layers; /* the windows do not follow the drift, and the still layer is left in */
    int slot_count;
    int frame_slots; /* those that hold single frames, which come first */
    slot_fit *fits;

    member *members;
    float *sums, *scratch, *column_peaks;
    device_memory bands, weights, pattern_ramps, reference, member_table, totals, window_sums;
    device_memory strips, columns;
} registration;

/* The canvas holds a region of that size. Only a registration that `searches` can sweep. */
spx_status registration_create(registration *self, const movie *frames, fft_grid on,
                               const int side[2], bool searches);

/* Takes each frame's drift from the movie. Frames that are flagged there are not members. */
void registration_start(registration *self);

/* Of one of the `frame_slots`. The movie's first frame may take the template's slot. */
static inline const movie_frame *frame_in(const registration *self, int slot) {
    return slot < self->movie->count ? &self->movie->frames[slot] : &self->movie->first_frame;
}

static inline place band_box(const registration *self, int planes) {
    return box_of(self->band.columns, self->band.rows, planes);
}

/* Brings a slot's entry in `members` up to date with its fit. */
member *registration_member(registration *self, int slot);

/* The same for all, and their table on the device. */
spx_status registration_upload(registration *self);

/* Adds up the members that are not probed, each with its drift undone. */
spx_status registration_form_reference(registration *self);

/* Climbs to the nearest peaks. Members that score under `least` need not settle. */
spx_status registration_refine(registration *self, double least);

/* Scores every member where it is, against those that are not `is_probed`, into `probe_score`. */
spx_status registration_probe(registration *self);

/* A sweep knows a drift only up to whole canvases. This takes, for each member in turn, the one
 * that is nearest to the member before, and for the first to `start`. */
void registration_unwrap(registration *self, const double start[2]);

/* Until the next cut, weighs each frequency by how well the aligned members agree on it. */
spx_status registration_adapt(registration *self);

/* Takes the drift of that slot off all. */
void registration_anchor(registration *self, int slot);

/* Notes where the movie's trusted frames put the detector's pattern in the next template. */
spx_status registration_remember(registration *self);

/* Over the frames that are members, of the double at that offset in their fits. 0 without any. */
double registration_median(const registration *self, size_t field);
#define MEDIAN_OF(search, field) registration_median(search, offsetof(slot_fit, field))

/* How many frames are members. */
int registration_members(const registration *self);

/* px: the standard deviation of the members' peaks, along their widest direction. */
static inline double peak_width(const registration *self) {
    return 1 / (2 * M_PI * MEDIAN_OF(self, frequency));
}

/* The highest score that noise alone is likely to reach anywhere in a sweep. */
double registration_noise_ceiling(const registration *self);

/* A frame must score 1.5 above that. Frames of noise alone also line up with each other, so the
 * best of a movie must score twice as much. */
static inline double least_score(const registration *self) {
    return registration_noise_ceiling(self) + 1.5;
}

static inline double clear_score(const registration *self) {
    return 2 * registration_noise_ceiling(self);
}

#endif
