/* The stages of the Fourier shift, before, between and after its two transforms. A shift s gives
 * out(x) = in(x - s). */
#include "shift/ramp.h"
#include "shift/stages.h"

SPX_INLINE float input_pixel(shift_setup setup, PIXELS pixels, int x, int y, int image) {
    return read_pixel(pixels, setup.input, x, (setup.first + image) * setup.height + y);
}

SPX_INLINE OUTPUT scratch_row(shift_setup setup, OUTPUT scratch, int y, int image) {
    return scratch + (image * setup.fft_height + y) * setup.fft_width;
}

SPX_INLINE OUTPUT output_row(shift_setup setup, OUTPUT output, place at) {
    return output + ((setup.first + at.z) * setup.height + at.y) * setup.width;
}

SPX_INLINE INPUT move_of(shift_setup setup, INPUT moves, int image) {
    return moves + (setup.first + image) * MOVE_FLOATS;
}

SPX_INLINE void convert_pixels(place at, shift_setup setup, PIXELS pixels, OUTPUT scratch) {
    scratch_row(setup, scratch, at.y, at.z)[at.x] = input_pixel(setup, pixels, at.x, at.y, at.z);
}

/* The margin fades from the last pixel to the first, since a step there would ring when shifted. */
SPX_INLINE float faded_pixel(shift_setup setup, PIXELS pixels, int x, int y, int image) {
    const int last = setup.width - 1;
    const float value = input_pixel(setup, pixels, x < last ? x : last, y, image);
    return value + (input_pixel(setup, pixels, 0, y, image) - value) *
                       smooth_step((float)(x - last) / (float)(setup.fft_width - last));
}

SPX_INLINE void pad_pixels(place at, shift_setup setup, PIXELS pixels, OUTPUT scratch) {
    const int last = setup.height - 1;
    const float value = faded_pixel(setup, pixels, at.x, at.y < last ? at.y : last, at.z);
    scratch_row(setup, scratch, at.y, at.z)[at.x] =
        value + (faded_pixel(setup, pixels, at.x, 0, at.z) - value) *
                    smooth_step((float)(at.y - last) / (float)(setup.fft_height - last));
}

SPX_INLINE int ramp_length(shift_setup setup) {
    return setup.fft_width / 2 + 1 + setup.fft_height;
}

/* Makes each image's ramp along x, and then its ramp along y, which also normalises the transforms.
 * The spectrum's first term is the sum of the pixels, so it shows whether all are finite. */
SPX_INLINE void make_ramps(place at, shift_setup setup, INPUT moves, INPUT spectra, OUTPUT ramps,
                           OUTPUT poison) {
    const int terms = setup.fft_width / 2 + 1, axis = at.x >= terms;
    const int index = at.x - axis * terms, length = axis ? setup.fft_height : setup.fft_width;
    INPUT move = move_of(setup, moves, at.z);
    const int whole = setup.pads ? 0 : (int)move[WHOLE_X + axis];
    const phasor ramp = shift_ramp(index, length, whole, move[FRACTION_X + axis]);
    const float scale = axis ? 1 / ((float)setup.fft_width * (float)setup.fft_height) : 1;
    store_phasor(ramps, at.z * ramp_length(setup) + at.x, scaled(ramp, scale));
    if (at.x == 0)
        poison[setup.first + at.z] = poison_of(spectra[2 * at.z * setup.fft_height * terms]);
}

SPX_INLINE void apply_ramps(place at, shift_setup setup, INPUT ramps, OUTPUT spectra) {
    const int terms = setup.fft_width / 2 + 1;
    INPUT own = ramps + 2 * at.z * ramp_length(setup);
    OUTPUT row = spectra + 2 * (at.z * setup.fft_height + at.y) * terms;
    const phasor ramp = times(load_phasor(own, at.x), load_phasor(own, terms + at.y));
    store_phasor(row, at.x, times(load_phasor(row, at.x), ramp));
}

SPX_INLINE bool is_inside(shift_setup setup, int x, int y) {
    return x >= 0 && x < setup.width && y >= 0 && y < setup.height;
}

/* With padding, the ramps moved the image by the fraction alone. */
SPX_INLINE void crop_padding(place at, shift_setup setup, INPUT moves, OUTPUT scratch,
                             OUTPUT output) {
    INPUT move = move_of(setup, moves, at.z);
    const int x = at.x - setup.pads * (int)move[WHOLE_X];
    const int y = at.y - setup.pads * (int)move[WHOLE_Y];
    output_row(setup, output, at)[at.x] =
        is_inside(setup, x, y) ? scratch_row(setup, scratch, y, at.z)[x] : setup.fill;
}

/* Copies the images whose shift is whole pixels, which needs no transform, and leaves the
 * others. */
SPX_INLINE void move_whole(place at, shift_setup setup, INPUT moves, PIXELS pixels, OUTPUT output,
                           float *poison) {
    INPUT move = move_of(setup, moves, at.z);
    const int x = at.x - (int)move[WHOLE_X], y = at.y - (int)move[WHOLE_Y];
    const float value = input_pixel(setup, pixels, (x + setup.width) % setup.width,
                                    (y + setup.height) % setup.height, at.z);
    *poison += poison_of(value);
    if (move[FRACTION_X] == 0 && move[FRACTION_Y] == 0)
        output_row(setup, output, at)[at.x] =
            !setup.pads || is_inside(setup, x, y) ? value : setup.fill;
}

#define STAGES SHIFT_STAGES
#ifndef STAGE_SET
#include "device/stage.cl"
#endif
