/* Each vector's standard uncertainty, from the frames as the final field warps them. It has a
 * random part, and a part that the window has smoothed away. Plane z is for u if it is 0, and for v
 * if 1. */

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

/* How far an asymmetry moves the peak's fit. Without a peak, that is as far as the fit can go. */
SPX_INLINE float shift_by(peak_sums sums, float swing) {
    const float lift = greater(swing + 0.2F * sums.middle - sums.flank, 0);
    return sums.middle > greater(sums.flank, 0)
               ? gaussian_summit(greater(sums.flank - swing + lift, 1e-3F * sums.middle),
                                 sums.middle + lift, sums.flank + swing + lift)
               : 1;
}

/* The centre's weights fall from 1 to 0 over this share of the window's side. */
#define CENTRE_REACH (1.0F / 3)

SPX_INLINE float centre_weight(int pixel, int window) {
    return greater(1 - fabs(((float)pixel + 0.5F) / (float)window - 0.5F) / CENTRE_REACH, 0);
}

/* The warp joins the vectors by straight lines, which miss part of a curved flow even where the
 * vectors are right. This is the mean of that under the centre's weights. */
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

/* Wieneke 2015: the scatter of the parts is the noise of the peak's asymmetry, which the peak fit
 * turns into a distance. The parts are blurred, so that their squares hold the covariances too. The
 * same sums over the window's centre alone give the displacement that the field has missed there,
 * and the noise of that. */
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

/* What is missed at one centre is mostly noise, so its square is averaged over the trusted vectors
 * around, and counts as far as it exceeds what noise would give. The centre's weights smooth too,
 * and the noise holds some of what is missed, so the excess is only a part of the whole. The gain
 * is the one at which generated vortices, waves and turbulence have about two thirds of their
 * errors held. */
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
