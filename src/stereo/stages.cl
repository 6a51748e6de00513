/* Three components from two cameras' fields on one grid (Willert 1997). Each camera sees (u, v)
 * plus its slope times the motion out of the sheet. These four equations are solved by least
 * squares, weighted by the inverse of each displacement's covariance. */
#include "stereo/stages.h"

#include "piv/derivatives.h"

/* A symmetric matrix. */
typedef struct covariance {
    float xx, xy, yy;
} covariance;

/* How an error of a px on the sensor, in any direction, spreads on the plane. */
SPX_INLINE covariance spread_on_plane(map_point own) {
    const float xx = own.along[0][0] * own.along[0][0] + own.along[0][1] * own.along[0][1];
    const float xy = own.along[0][0] * own.along[1][0] + own.along[0][1] * own.along[1][1];
    const float yy = own.along[1][0] * own.along[1][0] + own.along[1][1] * own.along[1][1];
    const float scale = 1 / (xx * yy - xy * xy);
    const covariance inverse = {scale * yy, -scale * xy, scale * xx};
    return inverse;
}

SPX_INLINE covariance weighted_sum(covariance a, float of_a, covariance b, float of_b) {
    const covariance sum = {of_a * a.xx + of_b * b.xx, of_a * a.xy + of_b * b.xy,
                            of_a * a.yy + of_b * b.yy};
    return sum;
}

/* A displacement's variance, up to a factor, goes with the share of the two windows that does not
 * correlate. The constant stands for the errors that remain in perfect images. */
SPX_INLINE float noise_of(float correlation) {
    return 1 / (correlation > 0.1F ? lesser(correlation, 1) : 0.1F) - 1 + 0.1F;
}

/* The solution is linear in the difference of the two cameras' displacements. */
typedef struct solver {
    float normal[2]; /* at a right angle to the difference of the slopes: what no motion explains */
    float depth[2];  /* times the difference, the motion out of the sheet */
    float in_sheet[2][2]; /* likewise, what to take off the first camera's u and v */
    float residual_scale;
} solver;

SPX_INLINE solver solver_of(map_point first, map_point second, float first_noise,
                            float second_noise) {
    const float apart[2] = {first.slope[0] - second.slope[0], first.slope[1] - second.slope[1]};
    const float x = -apart[1], y = apart[0];
    const covariance a = spread_on_plane(first), b = spread_on_plane(second);
    const covariance both = weighted_sum(a, first_noise, b, second_noise);
    const covariance unweighted = weighted_sum(a, 1, b, 1);
    const float pull[2] = {both.xx * x + both.xy * y, both.xy * x + both.yy * y};
    const float scale = 1 / (pull[0] * x + pull[1] * y);
    const float own_pull[2] = {first_noise * (a.xx * x + a.xy * y),
                               first_noise * (a.xy * x + a.yy * y)};
    solver own = {{x, y}, {scale * pull[1], -scale * pull[0]}, {{0, 0}, {0, 0}}, 0};
    SPX_UNROLL
    for (int i = 0; i < 4; i++)
        own.in_sheet[i / 2][i % 2] =
            first.slope[i / 2] * own.depth[i % 2] + scale * own_pull[i / 2] * own.normal[i % 2];
    own.residual_scale =
        1 / sqrt(unweighted.xx * x * x + 2 * unweighted.xy * x * y + unweighted.yy * y * y);
    return own;
}

/* `seen` is the first camera's u and v, and then the second's. */
SPX_INLINE void solve_motion(solver own, stereo_setup setup, const float *seen, float *motion) {
    const float du = seen[0] - seen[2], dv = seen[1] - seen[3];
    motion[0] = seen[0] - own.in_sheet[0][0] * du - own.in_sheet[0][1] * dv;
    motion[1] = seen[1] - own.in_sheet[1][0] * du - own.in_sheet[1][1] * dv;
    motion[2] = own.depth[0] * du + own.depth[1] * dv + setup.tilt[0] * motion[0] +
                setup.tilt[1] * motion[1];
}

/* The four errors are taken to be independent (Bhattacharya, Charonko and Vlachos 2017). */
SPX_INLINE void propagate_errors(solver own, stereo_setup setup, INPUT first, INPUT second,
                                 int index, float *variances) {
    SPX_UNROLL
    for (int k = 0; k < 4; k++) {
        float error[4] = {0, 0, 0, 0}, motion[3];
        error[k] =
            plane_of(k < 2 ? first : second, setup.grid, setup.uncertainty_plane + k % 2)[index];
        solve_motion(own, setup, error, motion);
        SPX_UNROLL
        for (int axis = 0; axis < 3; axis++)
            variances[axis] += motion[axis] * motion[axis];
    }
}

/* A vector has the flags of both cameras. If those are clear but the cameras disagree, one of them
 * is wrong, and nothing tells which. */
SPX_INLINE void reconstruct(place at, stereo_setup setup, INPUT first_map, INPUT second_map,
                            INPUT first_field, INPUT second_field, OUTPUT field) {
    const piv_grid grid = setup.grid;
    const int index = at.y * grid.columns + at.x;
    const float x = grid_position(grid, 0, at.x), y = grid_position(grid, 1, at.y);
    const map_point first = map_at(first_map, setup.shapes[0], x, y);
    const map_point second = map_at(second_map, setup.shapes[1], x, y);
    const piv_vector a = load_vector(first_field, grid, index),
                     b = load_vector(second_field, grid, index);
    const solver own = solver_of(first, second, noise_of(a.correlation), noise_of(b.correlation));
    const float seen[4] = {a.u, a.v, b.u, b.v};
    float values[STEREO_PLANES], variances[3] = {0, 0, 0};
    solve_motion(own, setup, seen, values);
    values[STEREO_RESIDUAL] =
        own.residual_scale * fabs(own.normal[0] * (a.u - b.u) + own.normal[1] * (a.v - b.v));
    values[STEREO_CORRELATION] = lesser(a.correlation, b.correlation);
    values[STEREO_RATIO] = lesser(a.ratio, b.ratio);
    const bool is_masked = ((a.flag | b.flag) & FLAG_MASKED) ||
                           !sees_window(setup.shapes[0], grid, first) ||
                           !sees_window(setup.shapes[1], grid, second);
    const bool agrees = values[STEREO_RESIDUAL] <= setup.residual_limit;
    const unsigned shared = a.flag | b.flag;
    const unsigned flag = is_masked ? FLAG_MASKED
                          : agrees  ? shared
                          : shared & FLAG_NO_SIGNAL
                              ? FLAG_NO_SIGNAL
                              : (shared & ~(unsigned)FLAG_REPLACED) | FLAG_OUTLIER;
    if (setup.uncertainty_plane)
        propagate_errors(own, setup, first_field, second_field, index, variances);
    SPX_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        values[axis] = agrees ? values[axis] : NAN;
        values[STEREO_UNCERTAINTY + axis] = flag ? NAN : sqrt(variances[axis]);
    }
    values[STEREO_FLAG] = 0;
    SPX_UNROLL
    for (int plane = 0; plane < STEREO_PLANES; plane++)
        if (plane < STEREO_UNCERTAINTY || setup.uncertainty_plane)
            (field + (spx_u64)plane * (spx_u64)vector_count(grid))[index] =
                plane == STEREO_FLAG ? spx_bits_float(flag)
                : is_masked          ? NAN
                                     : values[plane];
}

SPX_INLINE void differentiate_in_sheet(place at, stereo_setup setup, INPUT field,
                                       OUTPUT derivatives) {
    store_derivatives(setup.grid, field, plane_of(field, setup.grid, PLANE_V),
                      (SPX_GLOBAL const unsigned *)plane_of(field, setup.grid, STEREO_FLAG), at.x,
                      at.y, derivatives);
}

#define STAGES STEREO_STAGES
#ifndef STAGE_SET
#include "device/stage.cl"
#endif
