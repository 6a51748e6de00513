/* Estimates each vector's standard uncertainty, in px, from the frames as the final field warps
 * them. It has a random part, and a part for the detail that the window has smoothed away. The
 * stages work on u where z is 0, and on v where it is 1. */

/* Each pixel's part in the difference between the correlation one step forwards and one back, along
 * x for z = 0 and along y for 1. */
SPX_INLINE void find_asymmetry(place at, plane_setup setup, INPUT frames, OUTPUT parts) {
    const place own = {at.x, at.y, 0};
    const place next = {clamp_int(at.x + 1 - at.z, 0, setup.width - 1),
                        clamp_int(at.y + at.z, 0, setup.height - 1), 0};
    const int i = plane_index(own, setup), j = plane_index(next, setup);
    INPUT second = frames + setup.width * setup.height;
    parts[plane_index(at, setup)] = or_zero(frames[i] * second[j] - frames[j] * second[i]);
}

/* Sums over some pixels, along one axis. */
typedef struct peak_sums {
    float middle, flank; /* twice the correlation at lag 0, and at a lag of one */
    float asymmetry;     /* the correlation one step forwards less one back */
    float scatter;       /* the variance of that */
} peak_sums;

SPX_INLINE peak_sums add_pixel(peak_sums sums, peak_sums pixel, float weight) {
    const peak_sums more = {sums.middle + weight * pixel.middle, sums.flank + weight * pixel.flank,
                            sums.asymmetry + weight * pixel.asymmetry,
                            sums.scatter + weight * weight * pixel.scatter};
    return more;
}

/* Returns the px by which an asymmetry of `swing` moves the three-point fit. Without a peak it
 * returns 1, the furthest that the fit can go. */
SPX_INLINE float shift_by(peak_sums sums, float swing) {
    const float lift = greater(swing + 0.2F * sums.middle - sums.flank, 0);
    return sums.middle > greater(sums.flank, 0)
               ? gaussian_maximum(greater(sums.flank - swing + lift, 1e-3F * sums.middle),
                                  sums.middle + lift, sums.flank + swing + lift)
               : 1;
}

/* The centre's weights fall from 1 to 0 over this share of the window's side. */
#define CENTRE_REACH (1.0F / 3)

SPX_INLINE float centre_weight(int pixel, int window) {
    return greater(1 - fabs(((float)pixel + 0.5F) / (float)window - 0.5F) / CENTRE_REACH, 0);
}

/* The warp interpolates the vectors linearly, which misses part of a curved flow even where the
 * vectors are right. This returns the mean of that error under the centre's weights, in px. */
SPX_INLINE float missed_between_vectors(place at, piv_grid grid, INPUT predictor) {
    INPUT plane = plane_of(predictor, grid, PLANE_U + at.z);
    float sum = 0;
    SPX_UNROLL
    for (int axis = 0; axis < 2; axis++) {
        const float reach = lesser(CENTRE_REACH * (float)grid.window[axis] / grid.step[axis], 1);
        const float bend = plane_at(plane, grid, at.x - 1 + axis, at.y - axis) +
                           plane_at(plane, grid, at.x + 1 - axis, at.y + axis) -
                           2 * plane_at(plane, grid, at.x, at.y);
        sum -= bend * reach * (2 - reach) / 12;
    }
    return sum;
}

/* Following Wieneke (2015), the scatter of the pixels' parts is the noise of the peak's asymmetry,
 * which the peak fit turns into a distance. The parts have been blurred, so that their squares
 * include the covariances between pixels. The same sums over the window's centre alone give the
 * displacement that the field has missed there, and the noise of that. */
SPX_INLINE void find_errors(place at, screen_setup setup, INPUT frames, INPUT parts,
                            INPUT predictor, OUTPUT errors) {
    const int left = window_corner(setup.grid, 0, at.x), top = window_corner(setup.grid, 1, at.y);
    const int width = setup.grid.window[0], height = setup.grid.window[1];
    const int step = at.z ? setup.width : 1;
    INPUT second = frames + setup.pixels;
    INPUT own_parts = parts + at.z * setup.pixels;
    peak_sums whole = {0, 0, 0, 0}, centre = whole;
    for (int y = 0; y < height - at.z; y++) {
        const float row_weight = centre_weight(y, height);
        for (int x = 0; x < width - 1 + at.z; x++) {
            const int i = (top + y) * setup.width + left + x, j = i + step;
            const float forwards = frames[i] * second[j], back = frames[j] * second[i];
            const peak_sums pixel = {or_zero(frames[i] * second[i] + frames[j] * second[j]),
                                     or_zero(forwards + back), or_zero(forwards - back),
                                     own_parts[i] * own_parts[i] / setup.smoothing_gain};
            whole = add_pixel(whole, pixel, 1);
            if (row_weight > 0)
                centre = add_pixel(centre, pixel, row_weight * centre_weight(x, width));
        }
    }
    const int count = vector_count(setup.grid);
    errors += at.z * count + at.y * setup.grid.columns + at.x;
    errors[2 * ERROR_RANDOM * count] = shift_by(whole, sqrt(whole.scatter));
    errors[2 * ERROR_MISSED * count] =
        copysign(shift_by(centre, fabs(centre.asymmetry)), centre.asymmetry) -
        missed_between_vectors(at, setup.grid, predictor);
    errors[2 * ERROR_MISSED_NOISE * count] = shift_by(centre, sqrt(centre.scatter));
}

/* The displacement missed at one centre is mostly noise. So its square is averaged over the trusted
 * vectors around, and counts only as far as it exceeds what noise would give. That excess
 * underestimates the error, since the centre's weights smooth too and the estimate of the noise
 * includes some signal. `gain` makes up for it. It was chosen on generated vortices, waves and
 * turbulence, so that the uncertainty holds about two thirds of their errors. */
SPX_INLINE void find_uncertainty(place at, screen_setup setup, INPUT errors, OUTPUT field) {
    const int count = vector_count(setup.grid), index = at.y * setup.grid.columns + at.x;
    SPX_GLOBAL const unsigned *flags = flags_of(field, setup.grid);
    errors += at.z * count;
    const float gain = 5.5F;
    float excess = 0, trusted = 0;
    for (int i = 0; i < 9; i++) {
        const int other = i < 8 ? neighbour_of(setup.grid, at.x, at.y, i, 1, 1) : index;
        if (other < 0 || flags[other])
            continue;
        const float missed = errors[2 * ERROR_MISSED * count + other];
        const float noise = errors[2 * ERROR_MISSED_NOISE * count + other];
        excess += missed * missed - noise * noise;
        trusted++;
    }
    const float random = errors[2 * ERROR_RANDOM * count + index];
    field[(PLANE_U_UNCERTAINTY + at.z) * count + index] =
        flags[index] ? NAN : sqrt(random * random + gain * greater(excess, 0) / trusted);
}
