/* The stages of repack.cl. */
#ifndef SUBPIX_DSP_REPACK_H
#define SUBPIX_DSP_REPACK_H

typedef struct repack_setup {
    spx_u64 offset; /* of the images, in floats */
    int width, height;
} repack_setup;

#define REPACK_STAGES(X)                                                                           \
    X(gather_images, MAP, repack_setup, 2, 0)                                                      \
    X(scatter_images, MAP, repack_setup, 2, 0)                                                     \
    X(widen_images, MAP, repack_setup, 2, 0)                                                       \
    X(narrow_images, MAP, repack_setup, 2, 0)                                                      \
    X(halve_spectra, MAP, repack_setup, 2, 0)                                                      \
    X(complete_spectra, MAP, repack_setup, 2, 0)

#endif
