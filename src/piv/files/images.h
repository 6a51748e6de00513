/* The masks and backgrounds of a PIV run. */
#ifndef SUBPIX_PIV_FILES_IMAGES_H
#define SUBPIX_PIV_FILES_IMAGES_H

#include "formats/checksum.h"
#include "run/state.h"

/* Start from zeros. */
typedef struct piv_images {
    const spx_piv_job *job;
    uint8_t *mask_ring; /* for the pairs in flight */
    int ring_length;
    int64_t masks_made;
    spx_image fixed_mask, backgrounds[2];
    char fingerprint[CHECKSUM_TEXT_SIZE];       /* of the masks and backgrounds that files gave */
    char found_fingerprint[CHECKSUM_TEXT_SIZE]; /* of the backgrounds that the frames gave */
} piv_images;

/* Points `params` at what it loads, or works out from the recording. If there is a mask for each
 * pair, those become the run's second source. */
spx_status piv_images_load(piv_images *self, const spx_piv_job *job, run *owner,
                           spx_piv_params *params);

/* Turns a stored mask into one for the plan, which is valid while its pair is in flight. */
spx_status piv_images_mask_of_pair(piv_images *self, const run *owner, const source_frame *stored,
                                   int64_t pair, spx_image *mask);

void piv_images_free(piv_images *self);

#endif
