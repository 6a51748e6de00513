/* Estimates each vector's standard uncertainty, in px, from the frames as the final field warps
 * them. It has a random part, and a part for the detail that the window has smoothed away. The
 * stages work on u where z is 0, and on v where it is 1. */

SPX_INLINE float warped_pixel(INPUT frame, pixel_layout layout, int x, int y) {
    return (frame + offset_of(layout) + (spx_u64)y * (spx_u64)layout.pitch)[x];
}

/* The pixels of both frames at one place, and one step further along an axis. */
typedef struct pixel_step {
    float a, b, next_a, next_b;
} pixel_step;

SPX_INLINE pixel_step step_at(uncertainty_setup setup, INPUT first, INPUT second, int x, int y,
                              int axis) {
    const int next_x = clamp_int(x + 1 - axis, 0, setup.width - 1);
    const int next_y = clamp_int(y + axis, 0, setup.height - 1);
    const pixel_step own = {warped_pixel(first, setup.frames[0], x, y),
                            warped_pixel(second, setup.frames[1], x, y),
                            warped_pixel(first, setup.frames[0], next_x, next_y),
                            warped_pixel(second, setup.frames[1], next_x, next_y)};
    return own;
}

SPX_INLINE int part_index(uncertainty_setup setup, int axis, int x, int y) {
    return (axis * setup.height + y) * setup.width + x;
}

/* Each pixel's part in the difference between the correlation one step forwards and one back, as a
 * plane for each axis. */
SPX_INLINE void find_asymmetry(place at, uncertainty_setup setup, INPUT first, INPUT second,
                               OUTPUT parts) {
    SPX_UNROLL
    for (int axis = 0; axis < 2; axis++) {
        const pixel_step own = step_at(setup, first, second, at.x, at.y, axis);
        parts[part_index(setup, axis, at.x, at.y)] =
            or_zero(own.a * own.next_b - own.next_a * own.b);
    }
}

/* The sigma, in px, of the blur that spans the pixels whose errors covary. Of eight widths from 0.6
 * to 2.5 px, it came closest to holding 68% of the errors on generated pairs. */
#define COVARIANCE_BLUR 1.25F
enum { COVARIANCE_REACH = 4 };

SPX_INLINE float covariance_weight(int offset) {
    const int square = offset * offset;
    return square == 0   ? 0.3311F
           : square == 1 ? 0.2324F
           : square == 4 ? 0.0801F
           : square == 9 ? 0.0176F
                         : 0.0044F;
}

SPX_INLINE void blur_parts_across(place at, uncertainty_setup setup, INPUT parts, OUTPUT blurred) {
    float sum = 0;
    SPX_UNROLL
    for (int k = -COVARIANCE_REACH; k <= COVARIANCE_REACH; k++)
        sum += covariance_weight(k) *
               parts[part_index(setup, at.z, clamp_int(at.x + k, 0, setup.width - 1), at.y)];
    blurred[part_index(setup, at.z, at.x, at.y)] = sum;
}

SPX_INLINE void blur_parts_down(place at, uncertainty_setup setup, INPUT parts, OUTPUT blurred) {
    float sum = 0;
    SPX_UNROLL
    for (int k = -COVARIANCE_REACH; k <= COVARIANCE_REACH; k++)
        sum += covariance_weight(k) *
               parts[part_index(setup, at.z, at.x, clamp_int(at.y + k, 0, setup.height - 1))];
    blurred[part_index(setup, at.z, at.x, at.y)] = sum;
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
    const float offset = ((float)pixel + 0.5F) * (1 / (float)window) - 0.5F;
    return greater(1 - fabs(offset) * (1 / CENTRE_REACH), 0);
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

/* The planes of column sums have a row for each row of windows. Those of a whole column come first,
 * and then those under the centre's weights. */
SPX_INLINE spx_u64 column_index(uncertainty_setup setup, int axis, int sum, int x, int row) {
    return (spx_u64)((axis * COLUMN_SUMS + sum) * setup.grid.rows + row) * (spx_u64)setup.width +
           (spx_u64)x;
}

/* Adds up one column of pixels over the height of a row of windows, all of which share it. The
 * parts have been blurred, so that their squares include the covariances between pixels. */
SPX_INLINE void sum_columns(place at, uncertainty_setup setup, INPUT first, INPUT second,
                            INPUT parts, OUTPUT columns) {
    /* The blur lowers the variance of white noise by this factor. */
    const float smoothing_loss = 4 * 3.14159265F * COVARIANCE_BLUR * COVARIANCE_BLUR;
    const int top = window_corner(setup.grid, 1, at.y), height = setup.grid.window[1];
    peak_sums whole = {0, 0, 0, 0}, centre = whole;
    for (int y = 0; y < height - at.z; y++) {
        const pixel_step own = step_at(setup, first, second, at.x, top + y, at.z);
        const float forwards = own.a * own.next_b, back = own.next_a * own.b;
        const float part = parts[part_index(setup, at.z, at.x, top + y)];
        const peak_sums pixel = {or_zero(own.a * own.b + own.next_a * own.next_b),
                                 or_zero(forwards + back), or_zero(forwards - back),
                                 part * part * smoothing_loss};
        whole = add_pixel(whole, pixel, 1);
        centre = add_pixel(centre, pixel, centre_weight(y, height));
    }
    const float sums[COLUMN_SUMS] = {whole.middle,  whole.flank,  whole.asymmetry,  whole.scatter,
                                     centre.middle, centre.flank, centre.asymmetry, centre.scatter};
    SPX_UNROLL
    for (int k = 0; k < COLUMN_SUMS; k++)
        columns[column_index(setup, at.z, k, at.x, at.y)] = sums[k];
}

SPX_INLINE peak_sums load_column_sums(place at, uncertainty_setup setup, INPUT columns,
                                      int first_sum, int x) {
    const peak_sums own = {columns[column_index(setup, at.z, first_sum, x, at.y)],
                           columns[column_index(setup, at.z, first_sum + 1, x, at.y)],
                           columns[column_index(setup, at.z, first_sum + 2, x, at.y)],
                           columns[column_index(setup, at.z, first_sum + 3, x, at.y)]};
    return own;
}

/* Following Wieneke (2015), the scatter of the pixels' parts is the noise of the peak's asymmetry,
 * which the peak fit turns into a distance. The same sums over the window's centre alone give the
 * displacement that the field has missed there, and the noise of that. */
SPX_INLINE void find_errors(place at, uncertainty_setup setup, INPUT columns, INPUT predictor,
                            OUTPUT errors) {
    const int left = window_corner(setup.grid, 0, at.x), width = setup.grid.window[0];
    peak_sums whole = {0, 0, 0, 0}, centre = whole;
    for (int x = 0; x < width - 1 + at.z; x++) {
        whole = add_pixel(whole, load_column_sums(at, setup, columns, 0, left + x), 1);
        centre = add_pixel(centre, load_column_sums(at, setup, columns, COLUMN_SUMS / 2, left + x),
                           centre_weight(x, width));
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
SPX_INLINE void find_uncertainty(place at, uncertainty_setup setup, INPUT errors, OUTPUT field) {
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
