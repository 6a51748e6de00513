/* Takes the background, hot pixels and the level of light off one tile of a frame, with a thread
 * for each of its blocks. Built with PIXEL_BYTES, HAS_MASK, HAS_BACKGROUND, GROUP_WIDTH and
 * GROUP_HEIGHT. */
#include "device/batch.cl"
#include "device/pixel.cl"
#include "piv/flatten.h"

#define GROUP_SIZE (GROUP_WIDTH * GROUP_HEIGHT)
#define BLOCKS_ACROSS (GROUP_WIDTH + 2 * BLOCK_MARGIN)
#define BLOCKS_DOWN (GROUP_HEIGHT + 2 * BLOCK_MARGIN)
#define BLOCKS_BESIDE                                                                              \
    (2 * BLOCK_MARGIN * GROUP_HEIGHT) /* of the margin, left and right of the tile */
#define BLOCK_PIXELS (BLOCK * BLOCK)
#define PATCH (BLOCK + 2) /* the side of a block with the pixels around it */

typedef struct frame_view {
    SPX_GLOBAL const pixel *pixels;
    SPX_GLOBAL const unsigned char *mask;
    SPX_GLOBAL const float *background;
    int pitch, mask_pitch, width, height;
} frame_view;

typedef struct __attribute__((aligned(8))) block_total {
    float sum, count;
} block_total;

/* Returns `value`, that of pixel (x + i, y), less its background, or NaN if it is masked. */
SPX_INLINE float cleaned(frame_view frame, float value, int x, int y, int i) {
    if (HAS_BACKGROUND)
        value -= (frame.background + (y * frame.width + x))[i];
    return HAS_MASK && (frame.mask + (y * frame.mask_pitch + x))[i] ? NAN : value;
}

SPX_INLINE float cleaned_pixel(frame_view frame, int x, int y) {
    return cleaned(frame, frame.pixels[y * frame.pitch + x], x, y, 0);
}

#include "piv/hot_pixels.h"

typedef struct __attribute__((aligned(BLOCK * PIXEL_BYTES))) block_row {
    pixel values[BLOCK];
} block_row;

/* Loads the block at (left, top) with the pixels around it. What is masked or off the frame is NaN.
 * Where a block's rows are aligned, each is loaded at once. */
SPX_INLINE void load_patch(frame_view frame, int left, int top, float patch[PATCH][PATCH]) {
    const bool is_aligned =
        (spx_u64)frame.pixels % sizeof(block_row) == 0 && frame.pitch % BLOCK == 0;
    if (is_aligned && left > 0 && top > 0 && left + BLOCK < frame.width &&
        top + BLOCK < frame.height) {
        SPX_UNROLL
        for (int row = 0; row < PATCH; row++) {
            const int y = top + row - 1;
            SPX_GLOBAL const pixel *start = frame.pixels + (y * frame.pitch + left);
            const block_row own = *(SPX_GLOBAL const block_row *)start;
            SPX_UNROLL
            for (int i = -1; i <= BLOCK; i++)
                patch[row][i + 1] =
                    cleaned(frame, i < 0 || i == BLOCK ? start[i] : own.values[i], left, y, i);
        }
        return;
    }
    SPX_UNROLL
    for (int i = 0; i < PATCH * PATCH; i++) {
        const int x = left + i % PATCH - 1, y = top + i / PATCH - 1;
        const bool is_inside = x >= 0 && x < frame.width && y >= 0 && y < frame.height;
        patch[i / PATCH][i % PATCH] = is_inside ? cleaned_pixel(frame, x, y) : NAN;
    }
}

/* A bit for each pixel of the block that may be hot. */
SPX_INLINE unsigned find_suspects(float patch[PATCH][PATCH]) {
    float spills[BLOCK_PIXELS], least_spill = INFINITY, least = INFINITY;
    SPX_UNROLL
    for (int i = 0; i < BLOCK_PIXELS; i++) {
        const int x = i % BLOCK + 1, y = i / BLOCK + 1;
        /* Each of these two sums also serves a pixel on the diagonal. */
        spills[i] = spill_of(patch[y][x], (patch[y][x - 1] + patch[y - 1][x]) +
                                              (patch[y + 1][x] + patch[y][x + 1]));
        least_spill = fmin(least_spill, spills[i]);
    }
    SPX_UNROLL
    for (int i = 0; i < PATCH * PATCH; i++)
        least = fmin(least, patch[i / PATCH][i % PATCH]);
    if (!(least_spill < spill_limit(least)))
        return 0;
    unsigned suspects = 0;
    SPX_UNROLL
    for (int i = 0; i < BLOCK_PIXELS; i++)
        suspects |= (unsigned)(spills[i] < spill_limit(least)) << i;
    return suspects;
}

SPX_INLINE block_total add_up(const float *values) {
    block_total total = {0, BLOCK_PIXELS};
    SPX_UNROLL
    for (int i = 0; i < BLOCK_PIXELS; i++)
        total.sum += values[i];
    if (fabs(total.sum) < INFINITY)
        return total;
    total.sum = total.count = 0;
    SPX_UNROLL
    for (int i = 0; i < BLOCK_PIXELS; i++) {
        total.sum += fabs(values[i]) < INFINITY ? values[i] : 0;
        total.count += fabs(values[i]) < INFINITY ? 1 : 0;
    }
    return total;
}

/* Loads a block with its hot pixels repaired, and adds up those that are present. */
SPX_INLINE block_total load_block(frame_view frame, frame_view other, int left, int top,
                                  float *values) {
    float patch[PATCH][PATCH];
    load_patch(frame, left, top, patch);
    SPX_UNROLL
    for (int i = 0; i < BLOCK_PIXELS; i++)
        values[i] = patch[i / BLOCK + 1][i % BLOCK + 1];
    for (unsigned suspects = find_suspects(patch); suspects; suspects &= suspects - 1) {
        /* The lowest bit's number is the exponent of its value. */
        const int suspect = (int)(spx_float_bits((float)(suspects & -suspects)) >> 23) - 127;
        const int x = left + suspect % BLOCK, y = top + suspect / BLOCK;
        if (!is_hot(other, x, y))
            continue;
        const float value = 0.25F * sum_beside(frame, x, y);
        SPX_UNROLL
        for (int i = 0; i < BLOCK_PIXELS; i++)
            values[i] = i == suspect ? value : values[i];
    }
    return add_up(values);
}

/* Numbers the margin's blocks: those beside the tile, then those above it and those below. */
SPX_INLINE int margin_cell(int number) {
    const int beside = number % (2 * BLOCK_MARGIN), around = number - BLOCKS_BESIDE;
    if (around < 0)
        return (number / (2 * BLOCK_MARGIN) + BLOCK_MARGIN) * BLOCKS_ACROSS + beside +
               (beside < BLOCK_MARGIN ? 0 : GROUP_WIDTH);
    return around + (around < BLOCK_MARGIN * BLOCKS_ACROSS ? 0 : GROUP_HEIGHT * BLOCKS_ACROSS);
}

SPX_INLINE float level_of(SPX_LOCAL const block_total *middle) {
    float sum = 0, count = 0;
    SPX_UNROLL
    for (int i = 0; i < 9; i++) {
        const block_total near = middle[(i / 3 - 1) * BLOCKS_ACROSS + i % 3 - 1];
        const float weight = (i / 3 == 1 ? 2 : 1) * (i % 3 == 1 ? 2 : 1);
        sum += weight * near.sum;
        count += weight * near.count;
    }
    return sum / count;
}

/* Interpolates the level at pixel `i` of a block between those of the blocks before, at and after
 * it. */
SPX_INLINE float level_at(int i, float before, float own, float after) {
    return i < BLOCK / 2 ? before + share_of_next_block(i) * (own - before)
                         : own + share_of_next_block(i) * (after - own);
}

/* A flat row is padded to whole blocks, and each is stored at once. */
SPX_INLINE void store_block(const float *values, SPX_LOCAL const float *level, int rows,
                            SPX_GLOBAL float *flat, int pitch) {
    float along[3][BLOCK];
    SPX_UNROLL
    for (int i = 0; i < 3 * BLOCK; i++) {
        SPX_LOCAL const float *own = level + (i / BLOCK - 1) * BLOCKS_ACROSS;
        along[i / BLOCK][i % BLOCK] = level_at(i % BLOCK, own[-1], own[0], own[1]);
    }
    SPX_UNROLL
    for (int y = 0; y < BLOCK; y++) {
        float rest[BLOCK];
        SPX_UNROLL
        for (int x = 0; x < BLOCK; x++)
            rest[x] = less_level(values[y * BLOCK + x],
                                 level_at(y, along[0][x], along[1][x], along[2][x]));
        const float4 row = {rest[0], rest[1], rest[2], rest[3]};
        if (y < rows)
            *(SPX_GLOBAL float4 *)(flat + y * pitch) = row;
    }
}

/* The group's z chooses the frame. If `binned_pitch` is not 0, the blocks' means are written too,
 * the second frame's `binned_rows` rows below the first's. */
SPX_KERNEL SPX_GROUP_SIZE(GROUP_WIDTH, GROUP_HEIGHT, 1) void flatten(
    SPX_GLOBAL const pixel *SPX_RESTRICT first, spx_u64 first_offset, int first_pitch,
    SPX_GLOBAL const pixel *SPX_RESTRICT second, spx_u64 second_offset, int second_pitch, int width,
    int height, SPX_GLOBAL const unsigned char *SPX_RESTRICT mask, spx_u64 mask_offset,
    int mask_pitch, SPX_GLOBAL const float *SPX_RESTRICT backgrounds,
    SPX_GLOBAL float *SPX_RESTRICT flat_first, SPX_GLOBAL float *SPX_RESTRICT flat_second,
    int flat_pitch, SPX_GLOBAL float *SPX_RESTRICT binned, int binned_pitch,
    int binned_rows AND_BATCH) {
    SPX_SHARED block_total totals[BLOCKS_DOWN * BLOCKS_ACROSS];
    SPX_SHARED float levels[BLOCKS_DOWN * BLOCKS_ACROSS];
    TO_OWN_JOB(first, 0);
    TO_OWN_JOB(second, 1);
    TO_OWN_JOB(mask, 2);
    TO_OWN_JOB(flat_first, 4);
    TO_OWN_JOB(flat_second, 5);
    TO_OWN_JOB(binned, 6);
    const int side = group_plane(), thread = spx_local_id(1) * GROUP_WIDTH + spx_local_id(0);
    const frame_view frame = {side ? second + second_offset : first + first_offset,
                              mask + mask_offset,
                              backgrounds + side * width * height,
                              side ? second_pitch : first_pitch,
                              mask_pitch,
                              width,
                              height};
    frame_view other = frame;
    other.pixels = side ? first + first_offset : second + second_offset;
    other.background = backgrounds + (1 - side) * width * height;
    other.pitch = side ? first_pitch : second_pitch;
    const int left = spx_global_id(0) * BLOCK, top = spx_global_id(1) * BLOCK;
    const int cell =
        (spx_local_id(1) + BLOCK_MARGIN) * BLOCKS_ACROSS + spx_local_id(0) + BLOCK_MARGIN;
    /* Most threads first load a block of the margin. They load their own block last, so that it
     * stays in `values`. */
    float values[BLOCK_PIXELS];
    block_total own;
    SPX_NO_UNROLL
    for (int round = thread >= BLOCKS_DOWN * BLOCKS_ACROSS - GROUP_SIZE; round < 2; round++) {
        const int taken = round ? cell : margin_cell(thread);
        own = totals[taken] =
            load_block(frame, other, left + (taken % BLOCKS_ACROSS - cell % BLOCKS_ACROSS) * BLOCK,
                       top + (taken / BLOCKS_ACROSS - cell / BLOCKS_ACROSS) * BLOCK, values);
    }
    spx_barrier();
    SPX_UNROLL
    for (int round = 0; round < 2; round++) {
        const int i = round * GROUP_SIZE + thread + BLOCKS_ACROSS + 1;
        if (i < (BLOCKS_DOWN - 1) * BLOCKS_ACROSS - 1)
            levels[i] = level_of(totals + i);
    }
    spx_barrier();
    if (left >= width || top >= height)
        return;
    store_block(values, levels + cell, height - top,
                (side ? flat_second : flat_first) + (top * flat_pitch + left), flat_pitch);
    if (binned_pitch)
        binned[(side * binned_rows + top / BLOCK) * binned_pitch + left / BLOCK] =
            own.sum / own.count;
}
