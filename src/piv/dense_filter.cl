/* Filters the frames for the dense field: a narrow blur, less a share of a wide one. */

/* A Gaussian with a sigma of 1.5 px. */
SPX_INLINE float wide_weight(int offset) {
    const int square = offset * offset;
    return square == 0   ? 1
           : square == 1 ? 0.8F
           : square == 4 ? 0.41F
           : square == 9 ? 0.135F
                         : 0.029F;
}

/* A blur with a sigma of 0.5 px. */
SPX_INLINE float narrow_weight(int offset) {
    return offset ? 0.125F : 0.75F;
}

/* A blur ignores taps that are NaN. A pixel that is NaN stays so. */
typedef struct blur_sums {
    float own, changes, weights;
} blur_sums;

SPX_INLINE blur_sums with_tap(blur_sums sums, float weight, float value) {
    const float change = value - sums.own;
    sums.changes += weight * or_zero(change);
    sums.weights += is_present(change) ? weight : 0;
    return sums;
}

SPX_INLINE float blurred_value(blur_sums sums) {
    return sums.own + sums.changes / sums.weights;
}

SPX_INLINE float frame_pixel(INPUT frames, dense_setup setup, int x, int y) {
    const int row = setup.frame * setup.height + clamp_int(y, 0, setup.height - 1);
    return frames[row * setup.width + x];
}

SPX_INLINE spx_u64 filtered_row(dense_setup setup, int frame, int y) {
    const pixel_layout layout = frame ? setup.filtered[1] : setup.filtered[0];
    return offset_of(layout) + (spx_u64)y * (spx_u64)layout.pitch;
}

/* The vertical half of the wide blur. */
SPX_INLINE void blur_down(place at, dense_setup setup, INPUT frames, OUTPUT half_blurred) {
    blur_sums sums = {frame_pixel(frames, setup, at.x, at.y), 0, 0};
    SPX_UNROLL
    for (int k = -WIDE_REACH; k <= WIDE_REACH; k++)
        sums = with_tap(sums, wide_weight(k), frame_pixel(frames, setup, at.x, at.y + k));
    half_blurred[at.y * setup.pitch + at.x] = blurred_value(sums);
}

/* The share of the frames' power that lies in the cells' means. It is about 1/4 for particles of
 * 2.6 px, and 1/16 for white noise. */
SPX_INLINE float smooth_share(INPUT totals) {
    return share_of(totals[TEXTURE_TOTALS + SMOOTH_POWER], totals[TEXTURE_TOTALS + ALL_POWER]);
}

/* Returns how surely, from 0 to 1, the smooth part of the frames is a still texture over the
 * particles. That is so if there is much smooth power and the fine detail still correlates, or if
 * the smooth part fits badly. A smooth texture without fine detail is kept, as there is nothing
 * else to follow. */
SPX_INLINE float still_texture(INPUT totals) {
    INPUT sums = totals + TEXTURE_TOTALS;
    const float smooth = smooth_share(totals);
    const float fine_correlation = share_of(sums[FINE_PRODUCT], sums[FINE_POWER]);
    const float smooth_misfit = share_of(sums[SMOOTH_MISFIT], sums[ALL_MISFIT]);
    return greater(smooth_step((smooth - 0.32F) / 0.1F) *
                       smooth_step((share_of(fine_correlation, smooth) - 0.5F) / 0.15F),
                   smooth_step((smooth_misfit - 0.35F) / 0.15F));
}

/* Returns how much of the wide blur to subtract. Glows, streaks and most still textures are
 * smoother than particles, so most of it is subtracted from any frames. The exception is the finest
 * particles, where the warp would misplace what is left. For the first steps the share is negative:
 * adding the blur lets the field converge from further away. */
SPX_INLINE float wide_share(dense_setup setup, INPUT totals) {
    const float last = 0.7F * smooth_step((smooth_share(totals) - 0.17F) / 0.08F);
    const float still = still_texture(totals);
    return still + (1 - still) * (setup.is_first ? -3 * (1 - still) : last);
}

SPX_INLINE void filter_pixel(int x, int y, bool is_at_side, dense_setup setup, INPUT frames,
                             INPUT half_blurred, INPUT totals, OUTPUT filtered) {
    blur_sums wide = {half_blurred[y * setup.pitch + x], 0, 0};
    blur_sums narrow = {frame_pixel(frames, setup, x, y), 0, 0};
    SPX_UNROLL
    for (int k = -WIDE_REACH; k <= WIDE_REACH; k++) {
        const int near = is_at_side ? clamp_int(x + k, 0, setup.width - 1) : x + k;
        wide = with_tap(wide, wide_weight(k), half_blurred[y * setup.pitch + near]);
    }
    SPX_UNROLL
    for (int k = 0; k < 9; k++) {
        const int across = k % 3 - 1, down = k / 3 - 1;
        const int near = is_at_side ? clamp_int(x + across, 0, setup.width - 1) : x + across;
        narrow = with_tap(narrow, narrow_weight(across) * narrow_weight(down),
                          frame_pixel(frames, setup, near, y + down));
    }
    (filtered + filtered_row(setup, setup.frame, y))[x] =
        blurred_value(narrow) - wide_share(setup, totals) * blurred_value(wide);
}

/* The columns whose taps all lie on the frame have a stage of their own, which needs no clamping
 * and so can be vectorised. */
SPX_INLINE void filter_inside(place at, dense_setup setup, INPUT frames, INPUT half_blurred,
                              INPUT totals, OUTPUT filtered) {
    filter_pixel(at.x + WIDE_REACH, at.y, false, setup, frames, half_blurred, totals, filtered);
}

SPX_INLINE void filter_sides(place at, dense_setup setup, INPUT frames, INPUT half_blurred,
                             INPUT totals, OUTPUT filtered) {
    const int x = at.x < WIDE_REACH ? at.x : at.x + setup.width - 2 * WIDE_REACH;
    filter_pixel(x, at.y, true, setup, frames, half_blurred, totals, filtered);
}
