#include "piv_reference.h"

#include <stdlib.h>
#include <string.h>

#include "subpix/piv.h"

typedef double square[LARGEST_REFERENCE][LARGEST_REFERENCE];

piv_grid grid_for(int width, int height, int window, int step) {
    return (piv_grid){(width - window) / step + 1,
                      (height - window) / step + 1,
                      {window, window},
                      {(float)(window - 1) / 2, (float)(window - 1) / 2},
                      {(float)step, (float)step}};
}

void *add_planes(stage_bench *bench, piv_grid grid, int planes, device_memory *memory) {
    return add_buffer(bench, sizeof(float) * (size_t)planes * (size_t)vector_count(grid), memory);
}

float *add_predictor(stage_bench *bench, piv_grid grid, double reach, device_memory *memory) {
    float *planes = add_planes(bench, grid, PREDICTOR_PLANES, memory);
    for (int i = 0; i < PREDICTOR_PLANES * vector_count(grid); i++)
        planes[i] = (float)between(bench, -reach, reach);
    return planes;
}

static int clamped(int value, int length) {
    return MAX(0, MIN(length - 1, value));
}

/* The mean of the finite pixels in the blocks of 4 x 4 up to `reach` from one, weighted 1 2 1. */
static double mean_of_blocks(const spx_image *frame, int column, int row, int reach) {
    double sum = 0, total = 0;
    for (int y = MAX(4 * (row - reach), 0); y < MIN(4 * (row + reach + 1), frame->height); y++) {
        for (int x = MAX(4 * (column - reach), 0); x < MIN(4 * (column + reach + 1), frame->width);
             x++) {
            const double value = get_pixel(frame, x, y);
            const int weight = (2 - abs(x / 4 - column)) * (2 - abs(y / 4 - row));
            sum += isfinite(value) ? weight * value : 0;
            total += isfinite(value) ? weight : 0;
        }
    }
    return sum / total;
}

static double sum_beside(const spx_image *frame, int x, int y) {
    return get_pixel(frame, x - 1, y) + get_pixel(frame, x + 1, y) + get_pixel(frame, x, y - 1) +
           get_pixel(frame, x, y + 1);
}

/* Whether the four pixels beside one hold less than that share of its height, with all heights
 * taken over the least in the square of `side` px from (left, top). */
static bool spills_less(double share, const spx_image *frame, int x, int y, int left, int top,
                        int side) {
    double least = INFINITY;
    for (int row = MAX(top, 0); row < MIN(top + side, frame->height); row++)
        for (int column = MAX(left, 0); column < MIN(left + side, frame->width); column++)
            least = fmin(least, get_pixel(frame, column, row));
    return sum_beside(frame, x, y) - 4 * least < share * (get_pixel(frame, x, y) - least);
}

double reference_repair(const spx_image *frame, const spx_image *other, int x, int y) {
    const bool is_hot = x > 0 && y > 0 && x < frame->width - 1 && y < frame->height - 1 &&
                        spills_less(0.4071, frame, x, y, x - x % 4 - 1, y - y % 4 - 1, 6) &&
                        spills_less(0.9929, other, x, y, x - 1, y - 1, 3);
    return is_hot ? sum_beside(frame, x, y) / 4 : get_pixel(frame, x, y);
}

double reference_block_mean(const spx_image *frame, int column, int row) {
    return mean_of_blocks(frame, column, row, 0);
}

double reference_flatten(const spx_image *frame, int x, int y) {
    const double across = (x - 1.5) / 4, down = (y - 1.5) / 4;
    double level = 0;
    for (int row = (int)floor(down); row <= (int)floor(down) + 1; row++)
        for (int column = (int)floor(across); column <= (int)floor(across) + 1; column++)
            level += (1 - fabs(column - across)) * (1 - fabs(row - down)) *
                     mean_of_blocks(frame, column, row, 1);
    return get_pixel(frame, x, y) - level;
}

static double weight_along(const reference_plane *plane, int axis, int pixel) {
    const double from_middle = fabs(2 * (pixel + 0.5) / plane->window[axis] - 1);
    return plane->weighting == SPX_WEIGHT_GAUSSIAN ? exp(-2 * from_middle * from_middle)
           : plane->weighting == SPX_WEIGHT_LFC    ? 3 * (1 - from_middle) * (1 - from_middle)
                                                   : 1;
}

double reference_overlap(const reference_plane *plane, int axis, int lag) {
    double shared = 0, all = 0;
    for (int i = 0; i < plane->window[axis]; i++) {
        all += pow(weight_along(plane, axis, i), 2);
        shared += i >= lag ? weight_along(plane, axis, i) * weight_along(plane, axis, i - lag) : 0;
    }
    return shared / all;
}

/* Cuts and weighs a window whose weighted mean is 0. Returns its energy, or 0 if it has no signal.
 */
static double cut_window(const spx_image *image, const reference_plane *plane, const int corner[2],
                         square window, double *whole) {
    const int width = plane->window[0], area = width * plane->window[1];
    double count = 0, sum = 0, weights = 0, energy = 0;
    memset(window, 0, sizeof(square));
    for (int i = 0; i < area; i++) {
        const double value = get_pixel(image, corner[0] + i % width, corner[1] + i / width);
        const double weight = weight_along(plane, 0, i % width) * weight_along(plane, 1, i / width);
        window[i / width][i % width] = isfinite(value) ? value : 0;
        count += isfinite(value) ? 1 : 0;
        sum += weight * window[i / width][i % width];
        weights += weight;
    }
    for (int i = 0; i < area; i++) {
        double *own = &window[i / width][i % width];
        *own = (*own - sum / weights) * weight_along(plane, 0, i % width) *
               weight_along(plane, 1, i / width);
        energy += *own * *own;
    }
    energy = 4 * count >= area ? energy : 0;
    *whole = energy * area / fmax(count, 1);
    return energy;
}

void reference_correlate(const test_pair *pair, const int corners[2][2], reference_plane *plane) {
    static square a, b;
    const int width = plane->size[0], height = plane->size[1];
    const double energy =
        sqrt(cut_window(&pair->first, plane, corners[0], a, &plane->energies[0]) *
             cut_window(&pair->second, plane, corners[1], b, &plane->energies[1]));
    memset(plane->heights, 0, sizeof plane->heights);
    for (int dy = 0; dy < height && energy > 0; dy++) {
        for (int y = 0; y < plane->window[1]; y++) {
            double twice[2 * LARGEST_REFERENCE] = {0};
            for (int x = 0; x < 2 * width; x++)
                twice[x] = b[(y + dy) % height][x % width] / energy;
            for (int x = 0; x < plane->window[0]; x++)
                for (int dx = 0; dx < width; dx++)
                    plane->heights[dy][dx] += a[y][x] * twice[x + dx];
        }
    }
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double reference_neighbour_median(const float *plane, const unsigned *flags, piv_grid grid,
                                  int index, int distance) {
    double values[8];
    size_t count = 0;
    for (int other = 0; other < vector_count(grid); other++) {
        const int across = abs(other % grid.columns - index % grid.columns);
        const int down = abs(other / grid.columns - index / grid.columns);
        if (other != index && !flags[other] && (across == 0 || across == distance) &&
            (down == 0 || down == distance))
            values[count++] = plane[other];
    }
    qsort(values, count, sizeof *values, by_value);
    return count ? (values[(count - 1) / 2] + values[count / 2]) / 2 : NAN;
}

static double keys(double distance, double a) {
    const double s = fabs(distance);
    return s < 1   ? ((a + 2) * s - (a + 3)) * s * s + 1
           : s < 2 ? a * (((s - 5) * s + 8) * s - 4)
                   : 0;
}

/* In steps of the grid, and held at its ends. */
static double place_on(piv_grid grid, int length, double pixel) {
    return fmax(0, fmin(length - 1, (pixel - (grid.window[0] - 1) / 2.0) / (int)grid.step[0]));
}

static double predictor_weight(double distance, piv_grid from, piv_grid to) {
    const double reach = round(0.5 * from.window[0] / (int)from.step[0]);
    if (from.window[0] != to.window[0])
        return keys(distance, -0.5);
    return fabs(distance) < reach ? 0.5 / reach : fabs(distance) == reach ? 0.25 / reach : 0;
}

double reference_predict(const float *plane, piv_grid from, piv_grid to, int index) {
    const int left = index % to.columns * (int)to.step[0],
              top = index / to.columns * (int)to.step[0];
    const double x = place_on(from, from.columns, left + (to.window[0] - 1) / 2.0);
    const double y = place_on(from, from.rows, top + (to.window[0] - 1) / 2.0);
    double sum = 0;
    for (int row = (int)y - 12; row <= (int)y + 12; row++)
        for (int column = (int)x - 12; column <= (int)x + 12; column++)
            sum += predictor_weight(column - x, from, to) * predictor_weight(row - y, from, to) *
                   plane[clamped(row, from.rows) * from.columns + clamped(column, from.columns)];
    return sum;
}

static double bilinear(const float *plane, piv_grid grid, double pixel_x, double pixel_y) {
    const double x = place_on(grid, grid.columns, pixel_x), y = place_on(grid, grid.rows, pixel_y);
    double sum = 0;
    for (int row = (int)y; row <= MIN((int)y + 1, grid.rows - 1); row++)
        for (int column = (int)x; column <= MIN((int)x + 1, grid.columns - 1); column++)
            sum +=
                (1 - fabs(column - x)) * (1 - fabs(row - y)) * plane[row * grid.columns + column];
    return sum;
}

double reference_warp(const spx_image *frame, const float *predictor, piv_grid grid, int margin,
                      int x, int y, int side) {
    const double centre_x = x + 0.25, centre_y = y + 0.25;
    const double dx = bilinear(plane_of(predictor, grid, PLANE_U), grid, centre_x, centre_y) / 2;
    const double dy = bilinear(plane_of(predictor, grid, PLANE_V), grid, centre_x, centre_y) / 2;
    const double reach_x = fabs(dx) + margin, reach_y = fabs(dy) + margin;
    if (centre_x - reach_x < -0.5 || centre_x + reach_x > frame->width - 0.5 ||
        centre_y - reach_y < -0.5 || centre_y + reach_y > frame->height - 0.5)
        return NAN;
    const double from_x = centre_x + side * dx, from_y = centre_y + side * dy;
    double sum = 0;
    for (int row = (int)floor(from_y) - 1; row <= (int)floor(from_y) + 2; row++)
        for (int column = (int)floor(from_x) - 1; column <= (int)floor(from_x) + 2; column++)
            sum += keys(column - from_x, -0.6) * keys(row - from_y, -0.6) *
                   get_pixel(frame, clamped(column, frame->width), clamped(row, frame->height));
    return sum;
}
