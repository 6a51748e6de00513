/* The dark image, the gain and the defects, brought onto the grid of a movie's frames. */
#ifndef SUBPIX_ALIGN_FILES_CALIBRATION_H
#define SUBPIX_ALIGN_FILES_CALIBRATION_H

#include <limits.h>

#include "align/files/movie_kind.h"
#include "formats/checksum.h"

/* What the movies of one kind share. */
typedef struct calibration {
    movie_kind kind;
    const spx_align_params *given;
    const spx_align_job *job;

    /* If the given images serve as they are, nothing below is set. */
    bool is_prepared;
    int repeats;          /* a pixel of the given gain covers so many of a frame, along each axis */
    bool is_inverse;      /* the given gain is what frames are divided by */
    spx_image dark, gain; /* without data if there is none */
    spx_image marked_gain; /* 0 at the defects; without data if none are listed */
    char defects_fingerprint[CHECKSUM_TEXT_SIZE];

    bool is_confirmed; /* a movie has shown the gain's pattern */
    /* What the STAR files name, and whether it is still to be written. */
    char gain_name[PATH_MAX], defects_name[PATH_MAX];
    bool lacks_gain_copy, lacks_defects_copy;

    struct calibration *next;
} calibration;

/* Finds the calibration of such movies in the list, which starts as NULL, or adds it. */
spx_status calibration_find(calibration **list, const spx_align_params *given,
                            const spx_align_job *job, movie_kind kind, calibration **found);
void calibrations_free(calibration **list);

/* Replaces the params' images with those that a plan for such movies takes. */
void calibration_apply(const calibration *self, spx_align_params *params);

/* The given gain at a pixel of a frame as it is aligned, after these turns and this flip. */
float given_gain_at(const calibration *self, int turns, int flip, int x, int y);

/* Whether the given gain has the frames' size after these turns. */
bool gain_fits(const calibration *self, int turns);

#endif
