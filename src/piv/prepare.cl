/* The stages that work on whole frames: masks, backgrounds, blurs and intensity caps. */

SPX_INLINE int plane_index(place at, plane_setup setup) {
    return (at.z * setup.height + at.y) * setup.width + at.x;
}

SPX_INLINE bool is_present(float value) {
    return fabs(value) < INFINITY;
}

SPX_INLINE float or_zero(float value) {
    return is_present(value) ? value : 0;
}

SPX_INLINE bool is_masked(PIXELS mask, pixel_layout layout, int x, int y) {
    return ((SPX_GLOBAL const unsigned char *)mask + offset_of(layout) + y * layout.pitch)[x] != 0;
}

SPX_INLINE void clear_planes(place at, plane_setup setup, OUTPUT planes) {
    (planes + (spx_u64)at.y * (spx_u64)setup.width)[at.x] = 0;
}

/* Pixels beyond this stand for no data, as the least and the greatest float often do. Sums of their
 * squares would overflow. */
#define LARGEST_PIXEL 1e17F

SPX_INLINE void prepare_frame(place at, plane_setup setup, PIXELS pixels, PIXELS mask,
                              INPUT backgrounds, OUTPUT frames) {
    const place own = {at.x, at.y, setup.plane};
    const int i = plane_index(own, setup);
    const float value =
        read_pixel(pixels, setup.input, at.x, at.y) - (setup.has_background ? backgrounds[i] : 0);
    const float known = fabs(value) < LARGEST_PIXEL ? value : NAN;
    frames[i] = setup.has_mask && is_masked(mask, setup.mask, at.x, at.y) ? NAN : known;
}

/* One pass of a 3 x 3 blur that ignores taps which are NaN. A pixel that is NaN stays so. */
SPX_INLINE void blur_planes(place at, plane_setup setup, INPUT planes, OUTPUT blurred) {
    const float own = planes[plane_index(at, setup)], middle = 1 - 2 * setup.side_weight;
    float sum = 0, total = 0;
    SPX_UNROLL
    for (int tap = 0; tap < 9; tap++) {
        const place near = {clamp_int(at.x + (tap % 3 - 1) * setup.spacing, 0, setup.width - 1),
                            clamp_int(at.y + (tap / 3 - 1) * setup.spacing, 0, setup.height - 1),
                            at.z};
        const float change = planes[plane_index(near, setup)] - own;
        const float weight = (tap % 3 == 1 ? middle : setup.side_weight) *
                             (tap / 3 == 1 ? middle : setup.side_weight);
        sum += weight * or_zero(change);
        total += is_present(change) ? weight : 0;
    }
    blurred[plane_index(at, setup)] = own + sum / total;
}

SPX_INLINE void take_off(place at, plane_setup setup, INPUT blurred, OUTPUT planes) {
    planes[plane_index(at, setup)] -= blurred[plane_index(at, setup)];
}

SPX_INLINE int bins_along(plane_setup setup, int pixels) {
    return ((pixels - 1) >> setup.bin_shift) + 1;
}

SPX_INLINE int bin_index(plane_setup setup, int plane, int column, int row) {
    return (plane * bins_along(setup, setup.height) + row) * bins_along(setup, setup.width) +
           column;
}

/* Writes the mean of the pixels that a bin of 2 x 2 or 4 x 4 px has, or NaN. */
SPX_INLINE void bin_planes(place at, plane_setup setup, INPUT planes, OUTPUT binned) {
    const int side = 1 << setup.bin_shift;
    float sum = 0, count = 0;
    SPX_UNROLL
    for (int i = 0; i < 16; i++) {
        const place pixel = {at.x * side + i % 4, at.y * side + i / 4, at.z};
        const bool is_inside =
            i % 4 < side && i / 4 < side && pixel.x < setup.width && pixel.y < setup.height;
        const float value = is_inside ? planes[plane_index(pixel, setup)] : NAN;
        sum += or_zero(value);
        count += is_present(value) ? 1.0F : 0.0F;
    }
    binned[bin_index(setup, at.z, at.x, at.y)] = sum / count;
}

/* Takes off the level that lies between the four bins around a pixel. One is the pixel's own, and
 * those that are NaN are ignored. */
SPX_INLINE void take_off_binned(place at, plane_setup setup, INPUT binned, OUTPUT planes) {
    const int side = 1 << setup.bin_shift, x = at.x + side / 2, y = at.y + side / 2;
    const float across = ((float)(x & (side - 1)) + 0.5F) * (1 / (float)side);
    const float down = ((float)(y & (side - 1)) + 0.5F) * (1 / (float)side);
    float sum = 0, total = 0;
    SPX_UNROLL
    for (int i = 0; i < 4; i++) {
        const int column =
            clamp_int((x >> setup.bin_shift) - 1 + i % 2, 0, bins_along(setup, setup.width) - 1);
        const int row =
            clamp_int((y >> setup.bin_shift) - 1 + i / 2, 0, bins_along(setup, setup.height) - 1);
        const float level = binned[bin_index(setup, at.z, column, row)];
        const float weight = (i % 2 ? across : 1 - across) * (i / 2 ? down : 1 - down);
        sum += weight * or_zero(level);
        total += is_present(level) ? weight : 0;
    }
    planes[plane_index(at, setup)] = less_level(planes[plane_index(at, setup)], sum / total);
}

/* `totals` gets each frame's sum and count, and then each one's squared deviations. */
SPX_INLINE void sum_pixels(place at, plane_setup setup, INPUT frames, float *sums) {
    const float value = frames[plane_index(at, setup)];
    sums[0] += or_zero(value);
    sums[1] += is_present(value) ? 1.0F : 0.0F;
}

SPX_INLINE void sum_deviations(place at, plane_setup setup, INPUT frames, INPUT totals,
                               float *sum) {
    const float deviation =
        or_zero(frames[plane_index(at, setup)] - totals[2 * at.z] / totals[2 * at.z + 1]);
    *sum += deviation * deviation;
}

/* Caps bright pixels at `cap` standard deviations above the mean, after Shavit, Lowe and Steinbuck
 * (2007). */
SPX_INLINE void cap_pixels(place at, plane_setup setup, INPUT totals, OUTPUT frames) {
    const float count = totals[2 * at.z + 1], value = frames[plane_index(at, setup)];
    const float cap = totals[2 * at.z] / count + setup.cap * sqrt(totals[4 + at.z] / count);
    frames[plane_index(at, setup)] = value > cap ? cap : value;
}
