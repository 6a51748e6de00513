/* Complex numbers, for kernels and the host. The includer defines `real`: float, or a vector. */
#ifndef SUBPIX_DSP_PHASOR_H
#define SUBPIX_DSP_PHASOR_H

typedef struct phasor {
    real re, im;
} phasor;

SPX_INLINE phasor phasor_of(real re, real im) {
    const phasor result = {re, im};
    return result;
}

SPX_INLINE phasor plus(phasor a, phasor b) {
    return phasor_of(a.re + b.re, a.im + b.im);
}

SPX_INLINE phasor minus(phasor a, phasor b) {
    return phasor_of(a.re - b.re, a.im - b.im);
}

SPX_INLINE phasor times(phasor a, phasor b) {
    return phasor_of(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

/* a times the conjugate of b */
SPX_INLINE phasor against(phasor a, phasor b) {
    return phasor_of(a.re * b.re + a.im * b.im, a.im * b.re - a.re * b.im);
}

SPX_INLINE phasor scaled(phasor a, real factor) {
    return phasor_of(a.re * factor, a.im * factor);
}

SPX_INLINE real power_of(phasor a) {
    return a.re * a.re + a.im * a.im;
}

#endif
