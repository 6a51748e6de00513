/* One copy of the FFT of each size, which keeps a correlator's code within the instruction cache.
 */
#include "dsp/window_fft_simd.h"

#include "dsp/window_fft.h"

#define SIZES(X) X(8) X(12) X(16) X(24) X(32) X(48) X(64) X(96) X(128)

#define DEFINE(size)                                                                               \
    static void fft_##size(const phasor *in, phasor *out) {                                        \
        window_fft(in, out, size);                                                                 \
    }
SIZES(DEFINE)

#define ENTRY(size) [size] = fft_##size,
vector_fft *const ISA_NAME(vector_ffts)[LARGEST_FFT + 1] = {SIZES(ENTRY)};
