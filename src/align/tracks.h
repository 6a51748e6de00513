/* A track is a drift for each frame of a registration. Only the entries of members count. */
#ifndef SUBPIX_ALIGN_TRACKS_H
#define SUBPIX_ALIGN_TRACKS_H

#include "align/registration.h"

typedef double (*track)[2];

static inline void save_track(const registration *search, track drifts) {
    for (int i = 0; i < search->frame_slots; i++)
        for (int axis = 0; axis < 2; axis++)
            drifts[i][axis] = search->fits[i].drift[axis];
}

static inline double track_mean(const registration *search, track drifts, int axis) {
    double sum = 0;
    for (int i = 0; i < search->frame_slots; i++)
        sum += search->fits[i].is_member ? drifts[i][axis] : 0;
    return sum / registration_members(search);
}

/* The size of a track is the RMS distance of its drifts from their mean, in px. */
static inline double track_size(const registration *search, track drifts) {
    double squares = 0;
    for (int axis = 0; axis < 2; axis++) {
        const double mean = track_mean(search, drifts, axis);
        for (int i = 0; i < search->frame_slots; i++)
            squares += search->fits[i].is_member ? pow(drifts[i][axis] - mean, 2) : 0;
    }
    return sqrt(squares / registration_members(search));
}

/* Writes a - b to `difference`, which may be either, and returns its size. */
static inline double subtract_tracks(const registration *search, track a, track b,
                                     track difference) {
    for (int i = 0; i < search->frame_slots; i++)
        for (int axis = 0; axis < 2; axis++)
            difference[i][axis] = a[i][axis] - b[i][axis];
    return track_size(search, difference);
}

/* Gives the members those drifts, scaled by `factor` about their mean. */
static inline void load_track(registration *search, track drifts, double factor) {
    for (int axis = 0; axis < 2; axis++) {
        const double mean = track_mean(search, drifts, axis);
        for (int i = 0; i < search->frame_slots; i++)
            if (search->fits[i].is_member)
                search->fits[i].drift[axis] = mean + factor * (drifts[i][axis] - mean);
    }
}

#endif
