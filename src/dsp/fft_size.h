/* Lengths that FFT libraries are quick at. */
#ifndef SUBPIX_DSP_FFT_SIZE_H
#define SUBPIX_DSP_FFT_SIZE_H

#include <stdbool.h>

/* A quick length has no prime factor above 7. It is also a multiple of 2, 8 or 16, the more so the
 * longer it is. */
static inline bool is_quick_length(int length) {
    if (length % (length > 256 ? 16 : length > 64 ? 8 : 2))
        return false;
    for (int factor = 2; factor <= 7; factor++)
        while (length % factor == 0)
            length /= factor;
    return length == 1;
}

/* Returns the shortest quick length that is at least `length`. */
static inline int quick_fft_length(int length) {
    while (!is_quick_length(length))
        length++;
    return length;
}

/* Returns the longest quick length up to `length`, which must be 2 or more. */
static inline int quick_fft_length_within(int length) {
    while (!is_quick_length(length))
        length--;
    return length;
}

#endif
