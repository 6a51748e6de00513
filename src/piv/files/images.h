/* The masks and backgrounds of a PIV run. */
#ifndef SUBPIX_PIV_FILES_IMAGES_H
#define SUBPIX_PIV_FILES_IMAGES_H

#include "source/schedule.h"

/* Start from zeros. */
enum { FINGERPRINT_SIZE = 32 };

typedef struct piv_images {
    const spx_piv_job *job;
    spx_source *masks;
    uint8_t *mask_ring; /* for the pairs in flight */
    int ring_length;
    int64_t masks_read;
    spx_image fixed_mask, backgrounds[2];
    bool finds_background;
    char fingerprint[FINGERPRINT_SIZE];       /* of the masks and backgrounds that files gave */
    char found_fingerprint[FINGERPRINT_SIZE]; /* of the backgrounds that the frames gave */
} piv_images;

/* These two point `params` at what they load, and at what they work out from the recording. */
spx_status piv_images_load(piv_images *self, const spx_piv_job *job, const spx_run_params *run,
                           spx_piv_params *params);
spx_status piv_images_survey(piv_images *self, const spx_source *source, const schedule *plan,
                             spx_piv_params *params);

/* Pairs come in order. The mask is valid while its pair is in flight. */
spx_status piv_images_mask(piv_images *self, int64_t pair, spx_image *mask);

/* For another pass over the recording. */
spx_status piv_images_rewind(piv_images *self);

void piv_images_free(piv_images *self);

#endif
