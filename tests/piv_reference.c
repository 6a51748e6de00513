#include "piv_reference.h"

#include <stdlib.h>

enum { LARGEST = 64 };

typedef double square[LARGEST][LARGEST];

static int clamped(int value, int length) {
    return MAX(0, MIN(length - 1, value));
}

/* Cuts a window with a mean of 0 and an energy of 1. False if it has no signal. */
static bool cut_window(const spx_image *image, piv_grid grid, int index, square window) {
    const int size = grid.window[0];
    double count = 0, mean = 0, energy = 0;
    for (int i = 0; i < size * size; i++) {
        const double value = get_pixel(image, index % grid.columns * (int)grid.step[0] + i % size,
                                       index / grid.columns * (int)grid.step[0] + i / size);
        window[i / size][i % size] = value;
        count += isfinite(value) ? 1 : 0;
        mean += isfinite(value) ? value : 0;
    }
    mean /= count;
    for (int i = 0; i < size * size; i++) {
        double *value = &window[i / size][i % size];
        *value = isfinite(*value) ? *value - mean : 0;
        energy += *value * *value;
    }
    for (int i = 0; i < size * size; i++)
        window[i / size][i % size] /= sqrt(energy);
    return count >= size * size / 4.0 && sqrt(energy / count) > 1e-6 * fabs(mean);
}

static double at(square plane, int size, int dx, int dy) {
    return plane[(dy + size) % size][(dx + size) % size];
}

static bool is_summit(square plane, int size, int dx, int dy) {
    for (int i = 0; i < 9; i++)
        if (at(plane, size, dx + i % 3 - 1, dy + i / 3 - 1) > at(plane, size, dx, dy))
            return false;
    return true;
}

static double fit(int whole, const double heights[3], int size, bool is_first) {
    const double lift = fmin(fmax(2 / heights[1] - 2, 0.2), 4);
    double logs[3];
    for (int i = 0; i < 3; i++) {
        const double shared = is_first ? 1 - abs(whole + i - 1) / (double)size : 1;
        logs[i] = log(fmax(heights[i] / shared + lift, 1e-3));
    }
    const double curvature = logs[0] - 2 * logs[1] + logs[2];
    return whole + (curvature < 0 ? fmax(-1, fmin(1, (logs[0] - logs[2]) / (2 * curvature))) : 0);
}

reference_vector reference_correlate(const test_pair *pair, piv_grid grid, int index,
                                     bool is_first) {
    static square a, b, plane;
    const int size = grid.window[0];
    if (!cut_window(&pair->first, grid, index, a) || !cut_window(&pair->second, grid, index, b))
        return (reference_vector){NAN, NAN, NAN, NAN, SPX_FLAG_NO_SIGNAL};
    for (int shift = 0; shift < size * size; shift++) {
        const int dx = shift % size, dy = shift / size;
        double sum = 0;
        for (int y = 0; y < size; y++)
            for (int x = 0; x < size; x++)
                sum += a[y][x] * b[(y + dy) & (size - 1)][(x + dx) & (size - 1)];
        plane[dy][dx] = sum;
    }
    double first = -1, second = 1e-3;
    int x = 0, y = 0;
    for (int shift = 0; shift < size * size; shift++) {
        const int dx = shift % size - size / 2, dy = shift / size - size / 2;
        if (!is_summit(plane, size, dx, dy))
            continue;
        second = fmax(second, fmin(first, at(plane, size, dx, dy)));
        if (at(plane, size, dx, dy) > first) {
            first = at(plane, size, dx, dy);
            x = dx;
            y = dy;
        }
    }
    const double across[] = {at(plane, size, x - 1, y), first, at(plane, size, x + 1, y)};
    const double down[] = {at(plane, size, x, y - 1), first, at(plane, size, x, y + 1)};
    return (reference_vector){fit(x, across, size, is_first), fit(y, down, size, is_first), first,
                              first / second,
                              MAX(abs(x), abs(y)) >= size / 2 - 1 ? SPX_FLAG_OUT_OF_RANGE : 0};
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Of the neighbours' values, or of their distances from `centre` if that is a number. */
static double median_around(const float *plane, const unsigned *flags, piv_grid grid, int index,
                            double centre) {
    double values[8];
    size_t count = 0;
    for (int other = 0; other < vector_count(grid); other++)
        if (other != index && !flags[other] &&
            abs(other % grid.columns - index % grid.columns) < 2 &&
            abs(other / grid.columns - index / grid.columns) < 2)
            values[count++] = isnan(centre) ? plane[other] : fabs(plane[other] - centre);
    qsort(values, count, sizeof *values, by_value);
    return count ? (values[(count - 1) / 2] + values[count / 2]) / 2 : NAN;
}

double reference_neighbour_median(const float *plane, const unsigned *flags, piv_grid grid,
                                  int index) {
    return median_around(plane, flags, grid, index, NAN);
}

unsigned reference_judge(const float *raw, piv_grid grid, int index, piv_limits limits) {
    const unsigned *flags = flags_of(raw, grid);
    if (flags[index])
        return flags[index] | (flags[index] == SPX_FLAG_OUT_OF_RANGE ? SPX_FLAG_OUTLIER : 0);
    double distance = 0, residual = 0;
    for (int component = PLANE_U; component <= PLANE_V; component++) {
        const float *plane = plane_of(raw, grid, component);
        const double median = median_around(plane, flags, grid, index, NAN);
        const double spread = median_around(plane, flags, grid, index, median);
        distance = hypot(distance, plane[index] - median);
        residual = hypot(residual, (plane[index] - median) / (spread + 0.1));
    }
    const double ratio = plane_of(raw, grid, PLANE_RATIO)[index], far = limits.outlier_distance;
    const bool outlier =
        isnan(distance) ? ratio < 1.3
                        : (distance > far && (residual > limits.median_threshold || ratio < 2)) ||
                              (distance > far / 3 && ratio < 1.3) || ratio < 1.02;
    return outlier ? SPX_FLAG_OUTLIER : 0;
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

double reference_warp(const spx_image *frame, const float *predictor, piv_grid grid, int x, int y,
                      int side) {
    const double centre_x = x + 0.25, centre_y = y + 0.25;
    const double dx = bilinear(plane_of(predictor, grid, PLANE_U), grid, centre_x, centre_y) / 2;
    const double dy = bilinear(plane_of(predictor, grid, PLANE_V), grid, centre_x, centre_y) / 2;
    if (centre_x - fabs(dx) < -0.5 || centre_x + fabs(dx) > frame->width - 0.5 ||
        centre_y - fabs(dy) < -0.5 || centre_y + fabs(dy) > frame->height - 0.5)
        return NAN;
    const double from_x = centre_x + side * dx, from_y = centre_y + side * dy;
    double sum = 0;
    for (int row = (int)floor(from_y) - 1; row <= (int)floor(from_y) + 2; row++)
        for (int column = (int)floor(from_x) - 1; column <= (int)floor(from_x) + 2; column++)
            sum += keys(column - from_x, -0.6) * keys(row - from_y, -0.6) *
                   get_pixel(frame, clamped(column, frame->width), clamped(row, frame->height));
    return sum;
}
