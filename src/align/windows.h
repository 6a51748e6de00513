/* Cuts windows from the slots' frames, transforms them, and keeps their bands.
 *
 * With the usual B factor a band ends at a fifth of a cycle a pixel. Windows are then cut from
 * halved frames, which are filtered and have every second pixel along each axis. They hold the same
 * band in a quarter of the pixels. */
#ifndef SUBPIX_ALIGN_WINDOWS_H
#define SUBPIX_ALIGN_WINDOWS_H

#include "align/registration.h"

/* Whether windows of that size are cut from halved frames. */
bool halves_windows(const spx_align_params *params, const int side[2]);

/* Follows the choice of the band. `whole` is NULL, or a grid of the band's size for it to share. */
spx_status window_cutter_create(registration *self, const fft_grid *whole);

/* The px at each edge of a frame that no window shows. */
static inline int blind_margin(const registration *self) {
    return self->windows.step > 1 ? HALVING_TAPS / 2 - 1 : 0;
}

/* Returns the part of a slot's picture that a window can show, in its own coordinates. It leaves
 * out a border of NaN. */
region recorded_part(const registration *self, int slot);

/* A window moves with its frame, since one that stood still would pull every drift towards 0. */
static inline double window_drift(const registration *self, int slot, int axis) {
    return self->shows_both_layers ? 0 : self->fits[slot].drift[axis];
}

/* Returns the distance in px over which a window's weight rises from 0 to 1. */
double taper_length(const registration *self, int axis);

/* Prepares the members' whole frames, for the many small windows that follow. Until the next call
 * the movie must stay as it is, and the view plain. */
spx_status prepare_whole_frames(registration *self);

/* Each cuts from the registration's `window`, and leaves the bands' energies in its `totals`. The
 * second keeps the slot's scale, and is only for the plain view. */
spx_status cut_members(registration *self);
spx_status cut_slot(registration *self, int slot);

#endif
