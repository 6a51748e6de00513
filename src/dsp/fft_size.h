/* Lengths that FFT libraries are quick at. */
#ifndef SUBPIX_DSP_FFT_SIZE_H
#define SUBPIX_DSP_FFT_SIZE_H

/* The least even length from `length` on that has no prime factor above 7. */
static inline int quick_fft_length(int length) {
    for (length += length % 2;; length += 2) {
        int rest = length;
        for (int factor = 2; factor <= 7; factor++)
            while (rest % factor == 0)
                rest /= factor;
        if (rest == 1)
            return length;
    }
}

#endif
