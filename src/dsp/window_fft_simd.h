/* window_fft() of a line in each lane of a vector, for files that are built for each instruction
 * set. */
#ifndef SUBPIX_DSP_WINDOW_FFT_SIMD_H
#define SUBPIX_DSP_WINDOW_FFT_SIMD_H

#include "base/isa.h"
#include "base/simd.h"
#include "device/host_prelude.h"

typedef vfloat real;
#include "dsp/phasor.h"

typedef void vector_fft(const phasor *in, phasor *out);

/* Indexed by the size, which is from 8 to 128, and a power of 2 or 3 times one. */
extern vector_fft *const ISA_NAME(vector_ffts)[];

#endif
