/* Copies between the layout of fft.h and the ones that VkFFT takes. */
#include "device/stage_kinds.h"
#include "dsp/elementary.h"
#include "dsp/repack.h"

SPX_INLINE int pixel_index(place at, repack_setup setup) {
    return (at.z * setup.height + at.y) * setup.width + at.x;
}

SPX_INLINE int term_index(place at, repack_setup setup) {
    return (at.z * setup.height + at.y) * (setup.width / 2 + 1) + at.x;
}

SPX_INLINE void gather_images(place at, repack_setup setup, INPUT images, OUTPUT own) {
    own[pixel_index(at, setup)] = (images + setup.offset)[pixel_index(at, setup)];
}

SPX_INLINE void scatter_images(place at, repack_setup setup, INPUT own, OUTPUT images) {
    (images + setup.offset)[pixel_index(at, setup)] = own[pixel_index(at, setup)];
}

SPX_INLINE void widen_images(place at, repack_setup setup, INPUT images, OUTPUT own) {
    const int index = pixel_index(at, setup);
    store_phasor(own, index, phasor_of((images + setup.offset)[index], 0));
}

SPX_INLINE void narrow_images(place at, repack_setup setup, INPUT own, OUTPUT images) {
    (images + setup.offset)[pixel_index(at, setup)] = own[2 * pixel_index(at, setup)];
}

SPX_INLINE void halve_spectra(place at, repack_setup setup, INPUT own, OUTPUT spectra) {
    store_phasor(spectra, term_index(at, setup), load_phasor(own, pixel_index(at, setup)));
}

/* A real image's term at -k is the conjugate of that at k. */
SPX_INLINE void complete_spectra(place at, repack_setup setup, INPUT spectra, OUTPUT own) {
    const bool stored = at.x <= setup.width / 2;
    const place opposite = {setup.width - at.x, (setup.height - at.y) % setup.height, at.z};
    const phasor term = load_phasor(spectra, term_index(stored ? at : opposite, setup));
    store_phasor(own, pixel_index(at, setup), phasor_of(term.re, stored ? term.im : -term.im));
}

#define STAGES REPACK_STAGES
#include "device/stage.cl"
