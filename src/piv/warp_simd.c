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

enum { TAP_REACH = 3 }; /* px from the border at which a sample has all its taps on the frame */

/* Half the predictor along one row of windows, at each pixel of a tile. */
typedef struct predictor_row {
    int row;
    float farthest[2]; /* of u and of v */
    _Alignas(vfloat) float u[WARP_TILE_WIDTH], v[WARP_TILE_WIDTH];
} predictor_row;

static void expand_row(const piv_pass *pass, const grid_span *spans, int count, int row,
                       predictor_row *target) {
    const float *us = plane_of(pass->predictor.handle, pass->grid, PLANE_U);
    const float *vs = plane_of(pass->predictor.handle, pass->grid, PLANE_V);
    target->row = row;
    target->farthest[0] = target->farthest[1] = 0;
    for (int column = spans[0].before; column <= spans[count - 1].after; column++) {
        const int own = row * pass->grid.columns + column;
        target->farthest[0] = greater(0.5F * fabs(us[own]), target->farthest[0]);
        target->farthest[1] = greater(0.5F * fabs(vs[own]), target->farthest[1]);
    }
    for (int i = 0; i < count; i++) {
        target->u[i] = 0.5F * along_row(us, row * pass->grid.columns, spans[i]);
        target->v[i] = 0.5F * along_row(vs, row * pass->grid.columns, spans[i]);
    }
}

VECTOR_INLINE vfloat convolve(const float *corner, ptrdiff_t pitch, const vfloat *across,
                              const vfloat *down) {
    vfloat sum = {0};
    SPX_UNROLL
    for (int row = 0; row < 4; row++) {
        const float *taps = corner + row * pitch;
        vfloat line = across[0] * load_pixels(taps, SPX_F32);
        SPX_UNROLL
        for (int tap = 1; tap < 4; tap++)
            line += across[tap] * load_pixels(taps + tap, SPX_F32);
        sum = row ? sum + down[row] * line : down[0] * line;
    }
    return sum;
}

/* One row of a frame, as the samples along it need it. */
typedef struct sampled_row {
    const float *start;
    int pitch, y, width, height;
} sampled_row;

/* Samples at (x + lane + dx, y + dy), with one convolution for each whole shift among the lanes.
 * Unless all the taps `are_inside` the frame, it returns the bits of the lanes that it has not
 * sampled. Loads may then run on into the row above or below, for the sake of the other lanes. */
VECTOR_INLINE unsigned sample_lanes(sampled_row row, bool are_inside, int x, vfloat dx, vfloat dy,
                                    vfloat *samples) {
    const vfloat whole_x = vfloor(dx), whole_y = vfloor(dy);
    const vfloat fraction_x = dx - whole_x, fraction_y = dy - whole_y;
    vfloat across[4], down[4];
    CUBIC_WEIGHTS(across, fraction_x, WARP_SHARPNESS);
    CUBIC_WEIGHTS(down, fraction_y, WARP_SHARPNESS);
    unsigned pending = (1U << LANES) - 1, left_out = 0;
    float shift_x = whole_x[0], shift_y = whole_y[0];
    for (bool is_first = true;; is_first = false) {
        const vint alike = (whole_x == shift_x) & (whole_y == shift_y);
        const int left = x + (int)shift_x - 1, up = (int)shift_y - 1, top = row.y + up;
        if (are_inside ||
            (left > -LANES && left < row.width && top >= (left < 0) &&
             top + 3 + (left + LANES + 3 > row.width) < row.height && row.pitch > LANES + 3)) {
            const vfloat own =
                convolve(row.start + (up * row.pitch + left), row.pitch, across, down);
            *samples = is_first ? own : choose(alike, own, *samples);
            const vint lefts = lane_numbers() + left;
            left_out |=
                are_inside ? 0 : lane_bits(alike & ((lefts < 0) | (lefts + 3 >= row.width)));
        } else {
            left_out |= lane_bits(alike);
        }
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

/* What is the same along one row of a tile. */
typedef struct warped_row {
    sampled_row from[2];
    float *to[2];
    const predictor_row *upper, *lower;
    float fraction;
    int left;
} warped_row;

/* Warps LANES pixels, from pixel `i` of the tile on. A warped row is padded to whole vectors. */
VECTOR_INLINE void warp_lanes(const piv_pass *pass, const warped_row *row, bool are_inside, int i) {
    const vfloat half_u = between_rows(row->upper->u + i, row->lower->u + i, row->fraction);
    const vfloat half_v = between_rows(row->upper->v + i, row->lower->v + i, row->fraction);
    const int x = row->left + i, y = row->from->y;
    vfloat a = {0}, b = {0};
    const unsigned left_out =
        sample_lanes(row->from[0], are_inside, x, WARP_OFFSET - half_u, WARP_OFFSET - half_v, &a) |
        sample_lanes(row->from[1], are_inside, x, WARP_OFFSET + half_u, WARP_OFFSET + half_v, &b);
    const float margin = (float)pass->margin;
    const vint stays = are_inside ? ~(vint){0}
                                  : lanes_stay_inside((float)x + to_float(lane_numbers()),
                                                      vabs(half_u) + margin, row->from->width) &
                                        lanes_stay_inside(splat((float)y), vabs(half_v) + margin,
                                                          row->from->height);
    const vint has_both = is_finite(a + b) & stays;
    store_floats(row->to[0] + i, choose(has_both, a, splat(NAN)));
    store_floats(row->to[1] + i, choose(has_both, b, splat(NAN)));
    if (left_out & lane_bits(stays))
        warp_lanes_alone(pass, x, y, left_out & lane_bits(stays), half_u, half_v);
}

static __attribute__((noinline)) void warp_near_border(const piv_pass *pass, warped_row row,
                                                       int first, int limit) {
    for (int i = first; i < limit; i += LANES)
        warp_lanes(pass, &row, false, i);
}

/* Pixels that no motion of the row can bring near the border need no test. */
VECTOR_INLINE void warp_row(const piv_pass *pass, warped_row row, int count) {
    const int width = row.from->width, y = row.from->y;
    int clearance[2];
    for (int axis = 0; axis < 2; axis++)
        clearance[axis] = (int)lesser(greater(row.upper->farthest[axis], row.lower->farthest[axis]),
                                      SPX_MAX_SIDE) +
                          1 + MAX(pass->margin, TAP_REACH);
    const bool is_clear = y >= clearance[1] && y < row.from->height - clearance[1];
    const int start =
        is_clear ? MIN(ROUND_UP(MAX(clearance[0] - row.left, 0), LANES), count) : count;
    const int end = MAX(MIN((width - clearance[0] - row.left) / LANES * LANES, count), start);
    warp_near_border(pass, row, 0, start);
    for (int i = start; i < end; i += LANES)
        warp_lanes(pass, &row, true, i);
    warp_near_border(pass, row, end, count);
}

static sampled_row row_of(const piv_frames *frames, frame_view frame, int y) {
    return (sampled_row){address_of(frame, 0, y), frame->pitch, y, frames->width, frames->height};
}

static void warp_tile(const piv_pass *pass, int left, int top) {
    const piv_grid grid = pass->grid;
    const piv_frames *frames = &pass->frames;
    const int count = ROUND_UP(MIN(WARP_TILE_WIDTH, pass->frames.width - left), LANES);
    grid_span spans[WARP_TILE_WIDTH] = {{0}};
    for (int i = 0; i < count; i++)
        spans[i] = span_at(grid, paces_of(grid), 0, left + i);
    predictor_row rows[2]; /* the latest even and odd row */
    rows[0].row = rows[1].row = -1;

    for (int y = top; y < MIN(top + WARP_TILE_HEIGHT, pass->frames.height); y++) {
        const grid_span down = span_at(grid, paces_of(grid), 1, y);
        predictor_row *upper = &rows[down.before % 2], *lower = &rows[down.after % 2];
        if (upper->row != down.before)
            expand_row(pass, spans, count, down.before, upper);
        if (lower->row != down.after)
            expand_row(pass, spans, count, down.after, lower);
        const warped_row row = {
            {row_of(frames, &frames->first, y), row_of(frames, &frames->second, y)},
            {address_of(&pass->warped.first, left, y), address_of(&pass->warped.second, left, y)},
            upper,
            lower,
            down.fraction,
            left};
        warp_row(pass, row, count);
    }
}

const piv_warper ISA_NAME(piv_warper) = {warp_tile};
