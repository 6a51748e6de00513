/* The FFTs in dsp/ are for the lines of images, in single precision. A trace is far longer, and its
 * spectrum can span more than a float resolves. */
#include "force/cosine_transform.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>

typedef double complex term;

/* The operator * would check each product for infinities. */
static term product(term a, term b) {
    return (creal(a) * creal(b) - cimag(a) * cimag(b)) +
           (creal(a) * cimag(b) + cimag(a) * creal(b)) * (term)I;
}

static term turned_by(double angle) {
    return cos(angle) + sin(angle) * (term)I;
}

/* Leaves the terms in bit-reversed order, which is how transform_back() takes them. */
static void transform(term *values, size_t size, const term *roots) {
    for (size_t half = size / 2, step = 1; half; half /= 2, step *= 2) {
        for (term *block = values; block < values + size; block += 2 * half) {
            for (size_t i = 0; i < half; i++) {
                const term difference = block[i] - block[half + i];
                block[i] += block[half + i];
                block[half + i] = product(difference, roots[i * step]);
            }
        }
    }
}

static void transform_back(term *values, size_t size, const term *roots) {
    for (size_t half = 1, step = size / 2; half < size; half *= 2, step /= 2) {
        for (term *block = values; block < values + size; block += 2 * half) {
            for (size_t i = 0; i < half; i++) {
                const term turned = product(block[half + i], conj(roots[i * step]));
                block[half + i] = block[i] - turned;
                block[i] += turned;
            }
        }
    }
}

/* exp(i pi steps / (2 count)), without losing precision to whole turns. */
static term chirp(int64_t steps, int count) {
    return turned_by(M_PI * (double)(steps % (4 * (int64_t)count)) / (2.0 * count));
}

/* The transform is a convolution with a chirp (Bluestein 1970), which FFTs of a power of two do. */
spx_status cosine_transform(double *values, int count) {
    size_t size = 2;
    while (size < 2 * (size_t)count)
        size *= 2;
    term *signal = calloc(size / 2 * 5, sizeof *signal);
    if (!signal)
        return OUT_OF_MEMORY();
    term *filter = signal + size, *roots = filter + size;
    for (size_t i = 0; i < size / 2; i++)
        roots[i] = turned_by(-2 * M_PI * (double)i / (double)size);
    for (int64_t i = 0; i < count; i++) {
        filter[i] = filter[(size - (size_t)i) % size] = chirp(i * i, count);
        signal[i] = values[i] * conj(filter[i]);
    }
    transform(signal, size, roots);
    transform(filter, size, roots);
    for (size_t i = 0; i < size; i++)
        signal[i] = product(signal[i], filter[i]);
    transform_back(signal, size, roots);
    const double scale = sqrt(2.0 / count) / (double)size;
    for (int64_t i = 0; i < count; i++)
        values[i] = scale * creal(product(signal[i], conj(chirp(i * i + i, count))));
    free(signal);
    return SPX_OK;
}
