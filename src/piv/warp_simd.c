/* Warps LANES neighbouring pixels at once. They nearly always move by the same whole number of
 * pixels, so their taps are plain loads, and nothing is gathered. */
#include "base/simd.h"
#include "piv/host.h"

typedef const device_image *frame_view;

SPX_INLINE float *address_of(frame_view frame, int x, int y) {
    return (float *)pixel_address(frame, SPX_F32, x, y);
}

SPX_INLINE float pixel_at(frame_view frame, int x, int y) {
    return *address_of(frame, x, y);
}

#include "piv/warp.h"

/* Half the predictor along one row of windows, at each pixel of a tile. */
typedef struct predictor_row {
    int row;
    float u[WARP_TILE_WIDTH], v[WARP_TILE_WIDTH];
} predictor_row;

static void expand_row(const piv_pass *pass, const grid_span *spans, int count, int row,
                       predictor_row *target) {
    const float *us = plane_of(pass->predictor.handle, pass->grid, PLANE_U);
    const float *vs = plane_of(pass->predictor.handle, pass->grid, PLANE_V);
    target->row = row;
    for (int i = 0; i < count; i++) {
        target->u[i] = 0.5F * along_row(us + row * pass->grid.columns, spans[i]);
        target->v[i] = 0.5F * along_row(vs + row * pass->grid.columns, spans[i]);
    }
}

VECTOR_INLINE vfloat convolve(frame_view frame, int left, int top, const vfloat *across,
                              const vfloat *down) {
    vfloat sum = {0};
    SPX_UNROLL
    for (int row = 0; row < 4; row++) {
        const float *taps = address_of(frame, left, top + row);
        vfloat line = across[0] * load_pixels(taps, SPX_F32);
        SPX_UNROLL
        for (int tap = 1; tap < 4; tap++)
            line += across[tap] * load_pixels(taps + tap, SPX_F32);
        sum += down[row] * line;
    }
    return sum;
}

/* Samples at (x + lane + dx, y + dy), with one convolution for each whole shift among the lanes.
 * Returns the bits of those lanes whose loads would leave the frame. */
VECTOR_INLINE unsigned sample_lanes(frame_view frame, int width, int height, int x, int y,
                                    vfloat dx, vfloat dy, vfloat *samples) {
    const vint whole_x = floor_to_int(dx), whole_y = floor_to_int(dy);
    const vfloat fraction_x = dx - to_float(whole_x), fraction_y = dy - to_float(whole_y);
    vfloat across[4], down[4];
    CUBIC_WEIGHTS(across, fraction_x, WARP_SHARPNESS);
    CUBIC_WEIGHTS(down, fraction_y, WARP_SHARPNESS);
    unsigned pending = (1U << LANES) - 1, left_out = 0;
    int shift_x = whole_x[0], shift_y = whole_y[0];
    while (true) {
        const vint alike = (whole_x == shift_x) & (whole_y == shift_y);
        const int left = x + shift_x - 1, top = y + shift_y - 1;
        if (left >= 0 && left + LANES + 3 <= width && top >= 0 && top + 3 < height)
            *samples = choose(alike, convolve(frame, left, top, across, down), *samples);
        else
            left_out |= lane_bits(alike);
        pending &= ~lane_bits(alike);
        if (!pending)
            return left_out;
        shift_x = whole_x[__builtin_ctz(pending)];
        shift_y = whole_y[__builtin_ctz(pending)];
    }
}

/* Lanes near a border are redone by the scalar code, which handles taps beyond the frame. */
static __attribute__((noinline)) void
warp_lanes_alone(const piv_pass *pass, int x, int y, unsigned lanes, vfloat half_u, vfloat half_v) {
    const piv_frames *frames = &pass->frames;
    for (int lane = 0; lane < MIN(LANES, frames->width - x); lane++)
        if (lanes >> lane & 1)
            warp_pixel(&frames->first, &frames->second, frames->width, frames->height, pass->margin,
                       x + lane, y, half_u[lane], half_v[lane],
                       address_of(&pass->warped.first, x + lane, y),
                       address_of(&pass->warped.second, x + lane, y));
}

VECTOR_INLINE vfloat between_rows(const float *upper, const float *lower, float fraction) {
    const vfloat above = load_pixels(upper, SPX_F32);
    return above + fraction * (load_pixels(lower, SPX_F32) - above);
}

VECTOR_INLINE vint lanes_stay_inside(vfloat pixel, vfloat reach, int length) {
    return reach <=
           vmin(pixel + (0.5F + WARP_OFFSET), ((float)length - pixel) - (0.5F + WARP_OFFSET));
}

/* A warped row is padded to whole vectors. */
VECTOR_INLINE void warp_row(const piv_pass *pass, int left, int count, int y,
                            const predictor_row *upper, const predictor_row *lower,
                            float fraction) {
    const piv_frames frames = pass->frames;
    const float margin = (float)pass->margin;
    const frame_view first = &frames.first, second = &frames.second;
    float *warped_first = address_of(&pass->warped.first, left, y);
    float *warped_second = address_of(&pass->warped.second, left, y);
    for (int i = 0; i < count; i += LANES) {
        const vfloat half_u = between_rows(upper->u + i, lower->u + i, fraction);
        const vfloat half_v = between_rows(upper->v + i, lower->v + i, fraction);
        vfloat a = {0}, b = {0};
        const unsigned left_out = sample_lanes(first, frames.width, frames.height, left + i, y,
                                               WARP_OFFSET - half_u, WARP_OFFSET - half_v, &a) |
                                  sample_lanes(second, frames.width, frames.height, left + i, y,
                                               WARP_OFFSET + half_u, WARP_OFFSET + half_v, &b);
        const vfloat x = (float)(left + i) + to_float(lane_numbers());
        const vint has_both =
            is_finite(a + b) & lanes_stay_inside(x, vabs(half_u) + margin, frames.width) &
            lanes_stay_inside(splat((float)y), vabs(half_v) + margin, frames.height);
        store_floats(warped_first + i, choose(has_both, a, splat(NAN)));
        store_floats(warped_second + i, choose(has_both, b, splat(NAN)));
        if (left_out)
            warp_lanes_alone(pass, left + i, y, left_out, half_u, half_v);
    }
}

static void warp_tile(const piv_pass *pass, int left, int top) {
    const piv_grid grid = pass->grid;
    const int count = ROUND_UP(MIN(WARP_TILE_WIDTH, pass->frames.width - left), LANES);
    grid_span spans[WARP_TILE_WIDTH];
    for (int i = 0; i < count; i++)
        spans[i] = span_at(grid, 0, left + i);
    predictor_row rows[2]; /* the latest even and odd row */
    rows[0].row = rows[1].row = -1;

    for (int y = top; y < MIN(top + WARP_TILE_HEIGHT, pass->frames.height); y++) {
        const grid_span down = span_at(grid, 1, y);
        predictor_row *upper = &rows[down.before % 2], *lower = &rows[down.after % 2];
        if (upper->row != down.before)
            expand_row(pass, spans, count, down.before, upper);
        if (lower->row != down.after)
            expand_row(pass, spans, count, down.after, lower);
        warp_row(pass, left, count, y, upper, lower, down.fraction);
    }
}

const piv_warper ISA_NAME(piv_warper) = {warp_tile};
