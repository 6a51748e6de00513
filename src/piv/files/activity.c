#include "piv/files/activity.h"

#include <math.h>
#include <stdlib.h>

#include "base/image.h"
#include "base/sorting.h"

/* Detail is a cell less the mean of the four that lie this far from it, which raises the variance
 * of white noise by a quarter. */
enum { DETAIL_SPAN = 2, BOX_REACH = ACTIVITY_BLUR - DETAIL_SPAN, TILE = 16 };
static const float DETAIL_GAIN = 0.8944272F; /* 1 / sqrt(1.25) */

/* The planes of the scratch memory. */
enum { FIRST_DETAIL, FIRST_CHECKER, DETAIL, CHECKER, FIRST_ENERGY, GAIN, PRODUCT, ROWS, PLANES };

/* These compare mean squares. A signal is faint, or very faint, below these shares of that where
 * there are many particles. Tiny particles look like noise, but are not faint. */
static const float FAINT = 0.16F, VERY_FAINT = 0.02F;
/* Particles that are over a pixel wide raise the signal above the noise by more than this. The
 * fainter it is, the less is lost by a mistake. */
static const float OVER_NOISE = 1.4F, OVER_NOISE_IF_VERY_FAINT = 2;
/* Of a wall's own detail. Particles change this much when they move by a fifth of a pixel. */
static const float STILL = 0.02F;
/* Compression leaves a noise that is not white, of up to 2 counts in each of a cell's pixels. */
static const float MOST_COMPRESSION_NOISE = 16;

static size_t cell_count(const activity *self) {
    return (size_t)self->columns * (size_t)self->rows;
}

static float *scratch_plane(const activity *self, int plane) {
    return self->scratch + (size_t)plane * cell_count(self);
}

spx_status activity_create(activity *self, const spx_image *frame, bool needs_change) {
    *self = (activity){CEIL_DIV(frame->width, CELL), CEIL_DIV(frame->height, CELL),
                       frame->type == SPX_U8, needs_change};
    self->scratch = calloc(cell_count(self), (PLANES + 3) * sizeof(float));
    if (!self->scratch)
        return OUT_OF_MEMORY();
    self->detail = scratch_plane(self, PLANES);
    self->signal = scratch_plane(self, PLANES + 1);
    self->noise = scratch_plane(self, PLANES + 2);
    return SPX_OK;
}

void activity_free(activity *self) {
    free(self->scratch);
}

static int within(int index, int length) {
    return MIN(MAX(index, 0), length - 1);
}

/* A cell's checker pattern holds its noise, and little of a particle. An odd frame's last cells
 * overlap those before them. What is not finite counts as no detail. */
static void take_detail(const activity *self, const spx_image *frame, float *details,
                        float *checkers) {
    float *sums = scratch_plane(self, ROWS);
    const int columns = self->columns, rows = self->rows;
    for (int y = 0; y < rows; y++) {
        const ptrdiff_t lower = (ptrdiff_t)MIN(2 * y + 1, frame->height - 1) * frame->width;
        const ptrdiff_t upper = MAX(lower - frame->width, 0);
        for (int x = 0; x < columns; x++) {
            const int far = MIN(2 * x + 1, frame->width - 1), near = MAX(far - 1, 0);
            const float falling = pixel_value(frame->data, upper + near, frame->type) +
                                  pixel_value(frame->data, lower + far, frame->type);
            const float rising = pixel_value(frame->data, upper + far, frame->type) +
                                 pixel_value(frame->data, lower + near, frame->type);
            sums[y * columns + x] = falling + rising;
            checkers[y * columns + x] = isfinite(falling - rising) ? falling - rising : 0;
        }
    }
    for (int y = 0; y < rows; y++) {
        const float *row = sums + y * columns;
        const float *above = sums + within(y - DETAIL_SPAN, rows) * columns;
        const float *below = sums + within(y + DETAIL_SPAN, rows) * columns;
        for (int x = 0; x < columns; x++) {
            const float detail = row[x] - (above[x] + below[x] + row[MAX(x - DETAIL_SPAN, 0)] +
                                           row[MIN(x + DETAIL_SPAN, columns - 1)]) /
                                              4;
            details[y * columns + x] = isfinite(detail) ? DETAIL_GAIN * detail : 0;
        }
    }
}

/* Replaces each value by the mean of the square around it. */
static void blur(const activity *self, float *values) {
    enum { SIDE = 2 * BOX_REACH + 1 };
    float *across = scratch_plane(self, ROWS);
    const int columns = self->columns, rows = self->rows;
    for (int y = 0; y < rows; y++) {
        for (int x = 0; x < columns; x++) {
            float sum = 0;
            for (int k = -BOX_REACH; k <= BOX_REACH; k++)
                sum += values[y * columns + within(x + k, columns)];
            across[y * columns + x] = sum / (SIDE * SIDE);
        }
    }
    for (int y = 0; y < rows; y++) {
        for (int x = 0; x < columns; x++) {
            float sum = 0;
            for (int k = -BOX_REACH; k <= BOX_REACH; k++)
                sum += across[within(y + k, rows) * columns + x];
            values[y * columns + x] = sum;
        }
    }
}

static float *mean_product(const activity *self, int first, int second, int target) {
    const float *a = scratch_plane(self, first), *b = scratch_plane(self, second);
    float *product = scratch_plane(self, target);
    for (size_t i = 0; i < cell_count(self); i++)
        product[i] = a[i] * b[i];
    blur(self, product);
    return product;
}

/* Takes off as much of the first frame as fits best nearby, since a wall flickers with the light.
 */
static void take_off_first(const activity *self) {
    const float *energy = scratch_plane(self, FIRST_ENERGY);
    const float *shared = mean_product(self, DETAIL, FIRST_DETAIL, GAIN);
    for (int plane = 0; plane < 2; plane++) {
        float *own = scratch_plane(self, DETAIL + plane);
        const float *first = scratch_plane(self, FIRST_DETAIL + plane);
        for (size_t i = 0; i < cell_count(self); i++)
            own[i] -= energy[i] > 0 ? MIN(MAX(shared[i] / energy[i], 0), 2) * first[i] : 0;
    }
}

static void add_squares(const activity *self, int plane, float *sums) {
    const float *values = scratch_plane(self, plane);
    for (size_t i = 0; i < cell_count(self); i++)
        sums[i] += values[i] * values[i];
}

void activity_add(activity *self, const spx_image *frames, int count) {
    if (self->needs_change && count > 0) {
        take_detail(self, frames, scratch_plane(self, FIRST_DETAIL),
                    scratch_plane(self, FIRST_CHECKER));
        mean_product(self, FIRST_DETAIL, FIRST_DETAIL, FIRST_ENERGY);
    }
    for (int i = self->needs_change; i < count; i++, self->samples++) {
        take_detail(self, &frames[i], scratch_plane(self, DETAIL), scratch_plane(self, CHECKER));
        add_squares(self, DETAIL, self->detail);
        if (self->needs_change)
            take_off_first(self);
        add_squares(self, DETAIL, self->signal);
        add_squares(self, CHECKER, self->noise);
    }
}

static double tile_mean(const activity *self, const float *values, int left, int top) {
    double sum = 0, count = 0;
    for (int y = top; y < MIN(top + TILE, self->rows); y++) {
        for (int x = left; x < MIN(left + TILE, self->columns); x++) {
            sum += values[y * self->columns + x];
            count++;
        }
    }
    return sum / count;
}

/* The signal where there are many particles, among the tiles that hold more than noise. */
static spx_status find_level(const activity *self, float *level) {
    double *means = calloc((size_t)CEIL_DIV(self->columns, TILE),
                           (size_t)CEIL_DIV(self->rows, TILE) * sizeof *means);
    if (!means)
        return OUT_OF_MEMORY();
    int count = 0;
    for (int top = 0; top < self->rows; top += TILE) {
        for (int left = 0; left < self->columns; left += TILE) {
            means[count] = tile_mean(self, self->signal, left, top);
            count += means[count] > OVER_NOISE * tile_mean(self, self->noise, left, top);
        }
    }
    sort_doubles(means, count);
    *level = count ? (float)means[(int)(0.9 * (count - 1))] : 0;
    free(means);
    return SPX_OK;
}

spx_status find_empty_cells(activity *self, uint8_t *cells) {
    float level, *is_empty = scratch_plane(self, PRODUCT);
    TRY(find_level(self, &level));
    blur(self, self->detail);
    blur(self, self->signal);
    blur(self, self->noise);
    const float compression =
        self->has_8_bits ? MIN(MOST_COMPRESSION_NOISE * (float)self->samples, VERY_FAINT * level)
                         : 0;
    for (size_t i = 0; i < cell_count(self); i++) {
        const float signal = self->signal[i];
        const float over_noise =
            signal < VERY_FAINT * level ? OVER_NOISE_IF_VERY_FAINT : OVER_NOISE;
        is_empty[i] = signal <= compression ||
                      (signal < FAINT * level &&
                       (signal < over_noise * self->noise[i] || signal < STILL * self->detail[i]));
    }
    /* Noise passes for particles here and there, so the neighbours vote. */
    blur(self, is_empty);
    for (size_t i = 0; i < cell_count(self); i++)
        cells[i] = is_empty[i] > 0.5F;
    return SPX_OK;
}
