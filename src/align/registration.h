/* Finds the shifts that bring the same region of all frames into register. The words used
 * throughout src/align are defined here:
 *
 * - A frame's drift is how far its content has moved, in unbinned px, right and down.
 * - A chunk is the frames that are in memory together. The template is the aligned mean of the
 *   trusted frames of earlier chunks.
 * - Each frame of the chunk has a slot, and the template, if there is one, has the slot after.
 * - A band is the low frequencies of a slot's spectrum. To cut a band is to taper a window of the
 *   frame, transform it and keep those frequencies.
 * - The members are the slots that take part. The reference is the sum of their bands, each with
 *   its drift undone. A member is correlated with the reference less its own part.
 * - A sweep looks for each member's highest peak on a coarse grid. Refining then climbs that peak
 *   to a fraction of a pixel.
 * - A score is the height of a correlation peak over its noise. */
#ifndef SUBPIX_ALIGN_REGISTRATION_H
#define SUBPIX_ALIGN_REGISTRATION_H

#include <stddef.h>

#include "align/movie.h"

/* A rectangle in px, as {x, y}, in the coordinates of a frame without drift. */
typedef struct region {
    double low[2], high[2];
} region;

/* How the frames are filtered before they are correlated. */
typedef enum band_view {
    VIEW_PLAIN,
    VIEW_CLIPPED,  /* bright pixels are clipped, so that flashes do not dominate */
    VIEW_WHITENED, /* all frequencies get equal power, so that a lattice does not dominate */
} band_view;

/* What is known of one slot. */
typedef struct slot_fit {
    double drift[2];
    double window_drift[2]; /* the drift for which its band was cut */
    bool is_member;         /* it takes part in the registration */
    bool is_probed;         /* a member that is scored against the reference, but not in it */
    bool is_placed;         /* a member that a sweep leaves where it is */
    bool is_held;           /* a member that refining scores, but does not move */
    double energy;          /* of its weighted band */
    double residual;        /* the part of that energy which layers.h does not explain */
    double score, probe_score;
    double uncertainty;           /* px, along the worst direction; infinite without a peak */
    double last_step;             /* px */
    double frequency;             /* RMS, in cycles a pixel, of what it shares with the others */
    double second_peak;           /* the height of its second highest peak over that of its own */
    double second_peak_offset[2]; /* px from its own peak to that one */
} slot_fit;

/* What windows.c needs. */
typedef struct window_cutter {
    int step;      /* px of a frame for each of a window: 2 if frames are halved, and else 1 */
    fft_grid grid; /* for a batch of windows */
    bool are_prepared;
    window_place *places;
    device_memory place_table, gains, sums;
} window_cutter;

typedef struct registration {
    const movie *movie;
    /* A search of whole frames has a grid that holds one, and a coarse one for a sweep's
     * correlations. */
    fft_grid whole, coarse;
    window_cutter windows;
    int side[2]; /* px, of the largest region that can be cut */
    band_setup band;
    band_view view;
    region window; /* the region that was last cut */
    /* If set, the windows do not follow the drift, and the still layer is left in the frames. */
    bool shows_both_layers;
    int slot_count;
    int frame_slots; /* those that hold single frames, which come first */
    slot_fit *fits;

    member *members;
    float *sums, *scratch, *column_peaks;
    device_memory bands, weights, pattern_ramps, reference, member_table, totals;
    device_memory strips, columns;
} registration;

/* Returns the band's highest frequency, in cycles a pixel. */
double band_limit(const spx_align_params *params);

/* The first is for whole frames, which the grid `on` must hold. The second is for regions of up to
 * `side` px, and cannot sweep. */
spx_status registration_create(registration *self, const movie *frames, fft_grid on);
spx_status registration_create_local(registration *self, const movie *frames, const int side[2]);

/* Takes each frame's drift from the movie. Frames that are flagged there are not members. */
void registration_start(registration *self);

/* Returns the frame in one of the `frame_slots`. The movie's first frame may be in the
 * template's. */
static inline const movie_frame *frame_in(const registration *self, int slot) {
    return slot < self->movie->count ? &self->movie->frames[slot] : &self->movie->first_frame;
}

static inline place band_box(const registration *self, int planes) {
    return box_of(self->band.columns, self->band.rows, planes);
}

/* For a stage that takes the band's slots, from `slot` to `last_slot`, several at once. */
static inline place groups_box(const registration *self, band_setup band) {
    return band_box(self, (band.last_slot - band.slot) / SLOTS_AT_ONCE + 1);
}

/* Brings a slot's entry in `members` up to date with its fit. */
member *registration_member(registration *self, int slot);

/* Does the same for all slots, and uploads the table to the device. */
spx_status registration_upload(registration *self);

/* Adds up the members that are not probed, each with its drift undone. */
spx_status registration_form_reference(registration *self);

/* Changes a slot's part in the reference, by the share that it has `now`. */
spx_status registration_move(const registration *self, int slot, member former, member now);

/* Moves each member to the top of its nearest peak. It does not wait for members that score under
 * `least` to converge. */
spx_status registration_refine(registration *self, double least);

/* Scores every member where it is, against those that are not `is_probed`, into `probe_score`. */
spx_status registration_probe(registration *self);

/* A correlation wraps around, so a sweep finds a drift only modulo the size of the FFT. This
 * chooses for each member the drift nearest to that of the member before it, and for the first
 * member the one nearest to `start`. */
void registration_unwrap(registration *self, const double start[2]);

/* Until the next cut, weighs each frequency by how well the aligned members agree on it. */
spx_status registration_adapt(registration *self);

/* Subtracts that slot's drift from every drift, which makes it the origin. */
void registration_anchor(registration *self, int slot);

/* Records the shifts of the trusted frames. The next template holds a copy of the detector's fixed
 * pattern at each of them, which its correlations must allow for. */
spx_status registration_remember(registration *self);

/* Returns the median, over the member frames, of the double at offset `field` in their fits, or 0
 * if there are no members. */
double registration_median(const registration *self, size_t field);
#define MEDIAN_OF(search, field) registration_median(search, offsetof(slot_fit, field))

/* How many frames are members. */
int registration_members(const registration *self);

/* Returns the typical width of the members' peaks: the standard deviation in px, along the widest
 * direction. */
static inline double peak_width(const registration *self) {
    return 1 / (2 * M_PI * MEDIAN_OF(self, frequency));
}

/* Returns the highest score that noise alone is likely to reach in a sweep. The greatest of N
 * Gaussian values is about sqrt(2 ln N), and N is the number of cells in the coarse grid. */
double registration_noise_ceiling(const registration *self);

/* A frame counts as matched from least_score() on. Frames of pure noise can be lined up with each
 * other too, so the best frame of a movie must also reach clear_score(). */
static inline double least_score(const registration *self) {
    return registration_noise_ceiling(self) + 1.5;
}

static inline double clear_score(const registration *self) {
    return 2 * registration_noise_ceiling(self);
}

#endif
