/* Flattening takes the local level of light off each frame before it is correlated. A glow, a ramp
 * or a shadow stands still, and would pull every peak towards zero. This part is shared by kernels
 * and the host.
 *
 * Pixels are summed in blocks of 4 x 4. A block's level is the mean of the 3 x 3 blocks around it,
 * weighted 1 2 1, and a pixel's is interpolated between four blocks. That is close to a Gaussian
 * blur with a sigma of 3.5 px, and costs only a few operations a pixel. */
#ifndef SUBPIX_PIV_FLATTEN_H
#define SUBPIX_PIV_FLATTEN_H

/* A tile's pixels depend on two blocks beyond it: one for the mean, and one to interpolate. */
enum { BLOCK = 4, BLOCK_MARGIN = 2 };

/* Returns the interpolation weight of the second of the two blocks whose centres a pixel lies
 * between. They are (pixel + 2) / 4 - 1 and (pixel + 2) / 4. */
SPX_INLINE float share_of_next_block(int pixel) {
    return ((float)((pixel + BLOCK / 2) % BLOCK) + 0.5F) / BLOCK;
}

/* In an even area the subtraction leaves only rounding errors. They are the same in both frames and
 * would correlate, so anything under about ten times a float's precision becomes 0. */
SPX_INLINE float less_level(float value, float level) {
    const float rest = value - level;
    return fabs(rest) < 1e-6F * fabs(level) ? 0 : rest;
}

#endif
