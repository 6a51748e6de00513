/* Takes the background, hot pixels and the level of light off one tile of a frame. The loops run
 * along rows, for the compiler to make vector code of. */
#include <string.h>

#include "base/image.h"
#include "piv/host.h"

#include "piv/flatten.h"

enum {
    MARGIN = BLOCK * BLOCK_MARGIN,
    PADDED_WIDTH = FLAT_TILE_WIDTH + 2 * MARGIN,
    BLOCKS_ACROSS = PADDED_WIDTH / BLOCK,
    KEPT_BLOCK_ROWS = 3,
    LOADED_WIDTH = PADDED_WIDTH + 2, /* the test for hot pixels needs one more on each side */
    LOADED_ROWS = BLOCK + 2,
};

/* One row of blocks of a tile, with its margins. */
typedef struct block_row {
    float pixels[BLOCK][PADDED_WIDTH];
    float sums[BLOCKS_ACROSS], counts[BLOCKS_ACROSS];
} block_row;

typedef struct tile {
    const piv_flattening *job;
    int side, left, width;                   /* the width is that of its part on the frame */
    int blocks;                              /* across it, with the margins */
    float loaded[LOADED_ROWS][LOADED_WIDTH]; /* the latest rows, from 1 px before the margin on */
} tile;

typedef struct frame_view {
    const piv_flattening *job;
    int side;
} frame_view;

static const void *address_in(frame_view frame, int x, int y) {
    const piv_frames *frames = &frame.job->frames;
    return pixel_address(frame.side ? &frames->second : &frames->first, frames->type, x, y);
}

static const float *background_in(frame_view frame, int x, int y) {
    const piv_frames *frames = &frame.job->frames;
    return (const float *)frame.job->backgrounds->handle + x +
           (ptrdiff_t)(frame.side * frames->height + y) * frames->width;
}

static inline float cleaned_pixel(frame_view frame, int x, int y) {
    const piv_flattening *job = frame.job;
    if (job->mask && *(const char *)pixel_address(job->mask, SPX_U8, x, y))
        return NAN;
    return pixel_value(address_in(frame, x, y), 0, job->frames.type) -
           (job->backgrounds ? *background_in(frame, x, y) : 0);
}

#include "piv/hot_pixels.h"

static void convert_pixels(const void *pixels, spx_pixel type, int count, float *restrict values) {
    if (type == SPX_F32)
        memcpy(values, pixels, (size_t)count * sizeof *values);
    else if (type == SPX_U8)
        for (int i = 0; i < count; i++)
            values[i] = ((const uint8_t *)pixels)[i];
    else
        for (int i = 0; i < count; i++)
            values[i] = ((const uint16_t *)pixels)[i];
}

static float *loaded_row(tile *self, int y) {
    return self->loaded[(y + LOADED_ROWS * MARGIN) % LOADED_ROWS];
}

/* Pixels that are masked or off the frame become NaN. */
static void load_row(tile *self, int y) {
    const piv_flattening *job = self->job;
    const piv_frames *frames = &job->frames;
    const frame_view frame = {job, self->side};
    float *restrict row = loaded_row(self, y);
    const int start = MAX(self->left - MARGIN - 1, 0), length = self->blocks * BLOCK + 2;
    const int skipped = start - (self->left - MARGIN - 1);
    const int count =
        y >= 0 && y < frames->height ? MIN(length - skipped, frames->width - start) : 0;
    for (int i = 0; i < skipped; i++)
        row[i] = NAN;
    for (int i = skipped + count; i < length; i++)
        row[i] = NAN;
    if (!count)
        return;
    row += skipped;
    convert_pixels(address_in(frame, start, y), frames->type, count, row);
    if (job->backgrounds) {
        const float *background = background_in(frame, start, y);
        for (int i = 0; i < count; i++)
            row[i] -= background[i];
    }
    if (job->mask) {
        const char *mask = pixel_address(job->mask, SPX_U8, start, y);
        for (int i = 0; i < count; i++)
            row[i] = mask[i] ? NAN : row[i];
    }
}

/* Gives each pixel the spill_limit() of its block, from the darkest pixel in and around the
 * block. */
static void find_spill_limits(const tile *self, float *restrict limits) {
    float columns[LOADED_WIDTH] = {0};
    for (int x = 0; x < self->blocks * BLOCK + 2; x++) {
        columns[x] = INFINITY;
        for (int i = 0; i < LOADED_ROWS; i++)
            columns[x] = lesser(self->loaded[i][x], columns[x]);
    }
    for (int i = 0; i < self->blocks; i++) {
        const float *six = columns + i * BLOCK;
        const float limit = spill_limit(
            lesser(lesser(lesser(six[0], six[1]), lesser(six[2], six[3])), lesser(six[4], six[5])));
        for (int k = 0; k < BLOCK; k++)
            limits[i * BLOCK + k] = limit;
    }
}

/* Copies a row, with its hot pixels repaired. */
static void repair_row(tile *self, int y, const float *limits, float *restrict row) {
    const float *above = loaded_row(self, y - 1) + 1, *own = loaded_row(self, y) + 1,
                *below = loaded_row(self, y + 1) + 1;
    const int left = self->left - MARGIN, length = self->blocks * BLOCK;
    int suspects[PADDED_WIDTH], any = 0;
    for (int x = 0; x < length; x++) {
        row[x] = own[x];
        suspects[x] =
            spill_of(own[x], (own[x - 1] + above[x]) + (below[x] + own[x + 1])) < limits[x];
        any |= suspects[x];
    }
    const frame_view frame = {self->job, self->side}, other = {self->job, 1 - self->side};
    for (int x = 0; any && x < length; x++)
        if (suspects[x] && is_hot(other, left + x, y))
            row[x] = 0.25F * sum_beside(frame, left + x, y);
}

static void sum_present(block_row *row, int block) {
    float sum = 0, count = 0;
    for (int i = 0; i < BLOCK * BLOCK; i++) {
        const float value = row->pixels[i / BLOCK][block * BLOCK + i % BLOCK];
        sum += isfinite(value) ? value : 0;
        count += isfinite(value) ? 1 : 0;
    }
    row->sums[block] = sum;
    row->counts[block] = count;
}

static void sum_blocks(tile *self, int top, block_row *row) {
    float limits[PADDED_WIDTH], columns[PADDED_WIDTH];
    for (int i = 0; i < BLOCK; i++)
        load_row(self, top + i + 1);
    find_spill_limits(self, limits);
    for (int i = 0; i < BLOCK; i++)
        repair_row(self, top + i, limits, row->pixels[i]);
    for (int x = 0; x < self->blocks * BLOCK; x++)
        columns[x] = row->pixels[0][x] + row->pixels[1][x] + row->pixels[2][x] + row->pixels[3][x];
    for (int i = 0; i < self->blocks; i++) {
        const float *four = columns + i * BLOCK;
        row->sums[i] = four[0] + four[1] + four[2] + four[3];
        row->counts[i] = BLOCK * BLOCK;
    }
    for (int i = 0; i < self->blocks; i++)
        if (!isfinite(row->sums[i]))
            sum_present(row, i);
}

static void keep_means(const tile *self, int top, const block_row *row) {
    const piv_flattening *job = self->job;
    float *means = (float *)job->binned.handle + self->left / BLOCK +
                   (ptrdiff_t)(self->side * job->binned_rows + top / BLOCK) * job->binned_pitch;
    for (int i = 0; i < self->blocks - 2 * BLOCK_MARGIN; i++)
        means[i] = row->sums[i + BLOCK_MARGIN] / row->counts[i + BLOCK_MARGIN];
}

/* The level along the middle one of three rows of blocks, from 2 px before the tile on. */
static void find_levels(const tile *self, const block_row *const rows[3], float *restrict along) {
    float sums[BLOCKS_ACROSS] = {0}, counts[BLOCKS_ACROSS] = {0}, levels[BLOCKS_ACROSS] = {0};
    for (int i = 0; i < self->blocks; i++) {
        sums[i] = rows[0]->sums[i] + 2 * rows[1]->sums[i] + rows[2]->sums[i];
        counts[i] = rows[0]->counts[i] + 2 * rows[1]->counts[i] + rows[2]->counts[i];
    }
    for (int i = 0; i < self->blocks - 2; i++)
        levels[i] = (sums[i] + 2 * sums[i + 1] + sums[i + 2]) /
                    (counts[i] + 2 * counts[i + 1] + counts[i + 2]);
    for (int i = 0; i < self->blocks - 3; i++)
        for (int k = 0; k < BLOCK; k++)
            along[i * BLOCK + k] =
                levels[i] + share_of_next_block(k + BLOCK / 2) * (levels[i + 1] - levels[i]);
}

static void store_row(const tile *self, int y, const float *pixels, const float *above,
                      const float *below) {
    const piv_frames *flat = &self->job->flat;
    float *restrict target =
        (float *)pixel_address(self->side ? &flat->second : &flat->first, SPX_F32, self->left, y);
    const float share = share_of_next_block(y);
    for (int x = 0; x < self->width; x++)
        target[x] = less_level(pixels[x], above[x] + share * (below[x] - above[x]));
}

/* Works down the tile one row of blocks at a time. Each new row completes the level of the row
 * before it. That allows four more rows of pixels to be stored: those between the centres of the
 * last two rows whose levels are known. */
static void flatten_tile(const piv_flattening *job, int side, int left, int top) {
    const int width = MIN(FLAT_TILE_WIDTH, job->frames.width - left);
    const int bottom = MIN(top + FLAT_TILE_HEIGHT, job->frames.height);
    tile self = {job, side, left, width, CEIL_DIV(width, BLOCK) + 2 * BLOCK_MARGIN};
    block_row rows[KEPT_BLOCK_ROWS];
    float levels[2][PADDED_WIDTH];
    load_row(&self, top - MARGIN - 1);
    load_row(&self, top - MARGIN);
    for (int n = 0; top + (n - BLOCK_MARGIN) * BLOCK < bottom + MARGIN; n++) {
        const int newest = top + (n - BLOCK_MARGIN) * BLOCK;
        sum_blocks(&self, newest, &rows[n % KEPT_BLOCK_ROWS]);
        if (job->binned_pitch && newest >= top && newest < bottom)
            keep_means(&self, newest, &rows[n % KEPT_BLOCK_ROWS]);
        if (n < 2)
            continue;
        const block_row *const three[] = {&rows[(n - 2) % KEPT_BLOCK_ROWS],
                                          &rows[(n - 1) % KEPT_BLOCK_ROWS],
                                          &rows[n % KEPT_BLOCK_ROWS]};
        find_levels(&self, three, levels[n % 2]);
        for (int i = BLOCK / 2; i < BLOCK + BLOCK / 2; i++) {
            const int y = newest - 2 * BLOCK + i;
            if (y >= top && y < bottom)
                store_row(&self, y, three[i / BLOCK]->pixels[i % BLOCK] + MARGIN,
                          levels[(n - 1) % 2] + BLOCK / 2, levels[n % 2] + BLOCK / 2);
        }
    }
}

const piv_flattener ISA_NAME(piv_flattener) = {flatten_tile};
