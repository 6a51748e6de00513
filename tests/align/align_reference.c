/* The stages that work on pixels, and on the spectra of the sum. */
#include "align_reference.h"

#include <stdlib.h>

#define HERE (at.y * setup.width + at.x)

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Sorts an even number of values. */
static double median_of(double *values, int count) {
    qsort(values, (size_t)count, sizeof *values, by_value);
    return (values[count / 2 - 1] + values[count / 2]) / 2;
}

static double smooth(double value) {
    const double t = clamped(value, 0, 1);
    return 3 * t * t - 2 * t * t * t;
}

static int mirrored_index(frame_setup setup, int x, int y) {
    const int right = setup.width - 1, bottom = setup.height - 1;
    return (bottom - abs(bottom - abs(y))) * setup.width + right - abs(right - abs(x));
}

REFERENCE(clear, frame_setup) {
    memory[0][HERE] = 0;
}

REFERENCE(add_scaled, frame_setup) {
    memory[1][HERE] += setup.factor * memory[0][HERE];
}

/* Of floats. */
REFERENCE(load_frame, frame_setup) {
    *sums += memory[1][HERE] = memory[0][(int)setup.input.offset + at.y * setup.input.pitch + at.x];
}

REFERENCE(calibrate, frame_setup) {
    *sums += memory[2][HERE] = (memory[2][HERE] - memory[0][HERE]) * memory[1][HERE];
}

REFERENCE(count_gaps, frame_setup) {
    if (at.z > 0)
        return;
    memory[1][at.x] = 0;
    for (int i = 0; i < setup.width * setup.height; i++)
        if (i % setup.width == at.x || setup.width + i / setup.width == at.x)
            memory[1][at.x] += isnan(memory[0][i]) ? 1 : 0;
}

REFERENCE(mark_gaps, frame_setup) {
    memory[1][HERE] = isnan(memory[0][HERE]) ? 1 : 0;
    if (isnan(memory[0][HERE]))
        return;
    sums[0] += memory[0][HERE];
    sums[1]++;
}

REFERENCE(tally, frame_setup) {
    memory[2][HERE] += memory[0][HERE];
    memory[3][HERE] += pow(memory[0][HERE] - memory[1][HERE], 2);
}

REFERENCE(frame_total, frame_setup) {
    const int source = mirrored_index(setup, at.x - 1, at.y - 1);
    memory[2][at.y * (setup.width + 2) + at.x] = memory[0][source] + memory[1][source];
}

typedef struct surroundings {
    double excess, range, spill;
} surroundings;

static surroundings look_around(place at, frame_setup setup, const double *total) {
    const int pitch = setup.width + 2;
    const double *own = total + (at.y + 1) * pitch + at.x + 1;
    double around[8] = {own[-1],         own[1],          own[-pitch],    own[pitch],
                        own[-pitch - 1], own[-pitch + 1], own[pitch - 1], own[pitch + 1]};
    const double spill = median_of(around, 4) - median_of(around + 4, 4);
    const double excess = *own - median_of(around, 8);
    return (surroundings){excess, around[6] - around[1], spill};
}

REFERENCE(measure_excess, frame_setup) {
    *sums += fabs(look_around(at, setup, memory[0]).excess);
}

REFERENCE(mark_defects, frame_setup) {
    const surroundings own = look_around(at, setup, memory[0]);
    const double noise = sqrt(memory[1][HERE] / 2 * setup.frames / (setup.frames - 1));
    const bool stands_out =
        fabs(own.excess) > fmax(fmax(5 * own.range, 4 * noise), setup.threshold);
    const bool spills = own.excess > 0 && own.spill >= own.excess / 200 + setup.least_spill;
    sums[DEFECTS] += memory[3][HERE] =
        (stands_out && !spills) || (setup.has_gain && memory[2][HERE] == 0);
    if (!stands_out || own.excess < 0)
        return;
    sums[SUSPECTS]++;
    sums[SUSPECT_EXCESS] += own.excess;
    sums[SUSPECT_SPILL] += own.spill;
    sums[SUSPECT_SPILL_SHARE] += own.spill / own.excess;
}

REFERENCE(repair, frame_setup) {
    if (memory[0][HERE] == 0)
        return;
    memory[1][HERE] = setup.level;
    for (int reach = 3; reach >= 1; reach--) {
        const int side = 2 * reach + 1;
        double sum = 0, count = 0;
        for (int k = 0; k < side * side; k++) {
            const int i = mirrored_index(setup, at.x - reach + k % side, at.y - reach + k / side);
            sum += memory[0][i] == 0 ? memory[1][i] : 0;
            count += memory[0][i] == 0;
        }
        if (count > 0)
            memory[1][HERE] = sum / count;
    }
}

REFERENCE(shared_detail, frame_setup) {
    static const double taps[] = {1, -4, 6, -4, 1};
    double details[2] = {0};
    for (int half = 0; half < 2; half++)
        for (int y = 0; y < 5; y++)
            for (int x = 0; x < 5; x++)
                details[half] += taps[x] * taps[y] / 70 * memory[half][HERE + y * setup.width + x];
    *sums += details[0] * details[1];
}

REFERENCE(add_halves, frame_setup) {
    memory[2][HERE] += memory[0][HERE] + memory[1][HERE];
}

static int window_index(window_setup setup, int x, int y) {
    return (setup.origin[1] + y) * setup.frame_width + setup.origin[0] + x;
}

static double window_weight(place at, window_setup setup) {
    double weight = 1;
    for (int axis = 0; axis < 2; axis++) {
        const double position = setup.origin[axis] + (axis ? at.y : at.x);
        weight *= smooth(fmin(position - setup.low[axis], setup.high[axis] - position) *
                         setup.steepness[axis]);
    }
    return weight;
}

static double above_first(place at, window_setup setup, const double *frame) {
    return frame[window_index(setup, at.x, at.y)] - frame[window_index(setup, 0, 0)];
}

REFERENCE(remove_still, window_setup) {
    const int i = window_index(setup, at.x, at.y);
    memory[3][i] = memory[2][i] > setup.change_limit
                       ? setup.inliers[0]
                       : memory[0][i] - setup.still_gain * memory[1][i];
}

REFERENCE(measure_inliers, window_setup) {
    const double value = memory[0][window_index(setup, at.x, at.y)] - setup.inliers[0];
    for (int power = 0; power < 3 && fabs(value) <= setup.inliers[1]; power++)
        sums[power] += pow(value, power);
}

REFERENCE(clip_outliers, window_setup) {
    double *pixel = &memory[0][window_index(setup, at.x, at.y)];
    const double value = *pixel - setup.inliers[0], reaches = fabs(value) / setup.inliers[1];
    const double kept = reaches < 2 || setup.fall == 0 ? fmin(reaches, 1) : fmax(3 - reaches, 0);
    *pixel = setup.inliers[0] + copysign(kept * setup.inliers[1], value);
}

static double trend_term(place at, window_setup setup, int number) {
    double product = 1;
    for (int axis = 0; axis < 2; axis++) {
        const double position = setup.origin[axis] + (axis ? at.y : at.x);
        const double linear =
            (position - (setup.low[axis] + setup.high[axis]) / 2) * setup.trend[axis][0];
        const double terms[] = {1, linear, (linear * linear - 1) * setup.trend[axis][1]};
        product *= terms[axis ? number / TREND_TERMS : number % TREND_TERMS];
    }
    return product;
}

REFERENCE(weigh_window, window_setup) {
    const double weight = window_weight(at, setup);
    for (int k = 0; k < WINDOW_WEIGHT; k++)
        sums[k] += weight * above_first(at, setup, memory[0]) * trend_term(at, setup, k);
    sums[WINDOW_WEIGHT] += weight;
    sums[WINDOW_SQUARES] += weight * weight;
}

REFERENCE(cut_window, window_setup) {
    const double *totals = memory[1];
    double trend = 0;
    for (int k = 0; k < WINDOW_WEIGHT; k++)
        trend += trend_term(at, setup, k) * totals[k] / fmax(totals[WINDOW_WEIGHT], 1);
    memory[2][at.y * setup.fft_width + at.x] = window_weight(at, setup) *
                                               (above_first(at, setup, memory[0]) - trend) /
                                               sqrt(fmax(totals[WINDOW_SQUARES], 1));
}

REFERENCE(remove_smear, window_setup) {
    memory[2][at.y * setup.frame_width + at.x] -= setup.still_gain *
                                                  sqrt(memory[1][WINDOW_SQUARES]) *
                                                  memory[0][at.y * setup.fft_width + at.x];
}

static double frame_pixel(sum_setup setup, const double *frame, double x, double y) {
    return frame[(int)clamped(y, 0, setup.height - 1) * setup.width +
                 (int)clamped(x, 0, setup.width - 1)];
}

static double faded(place at, sum_setup setup, double x, double y, double value) {
    return (value - setup.level) * smooth(1 - fmax(-x, x - setup.width + 1) / 4) *
           smooth(1 - fmax(-y, y - setup.height + 1) / 4) *
           smooth(MIN(at.x, setup.fft_width - 1 - at.x) / 4.0) *
           smooth(MIN(at.y, setup.fft_height - 1 - at.y) / 4.0);
}

REFERENCE(place_frame, sum_setup) {
    const double x = at.x - setup.margin + (double)setup.whole[0];
    const double y = at.y - setup.margin + (double)setup.whole[1];
    memory[1][at.y * setup.fft_width + at.x] =
        faded(at, setup, x, y, frame_pixel(setup, memory[0], x, y));
}

static double lanczos(double distance) {
    return distance == 0
               ? 1
               : 3 * sin(M_PI * distance) * sin(M_PI * distance / 3) / pow(M_PI * distance, 2);
}

REFERENCE(warp_frame, sum_setup) {
    const double across = 2.0 * (at.x - setup.margin) / (setup.width - 1) - 1;
    const double down = 2.0 * (at.y - setup.margin) / (setup.height - 1) - 1;
    double source[2] = {at.x - setup.margin, at.y - setup.margin}, value = 0, total = 0;
    for (int axis = 0; axis < 2; axis++) {
        source[axis] += setup.whole[axis] + setup.fraction[axis];
        for (int degree = 0, k = 0; degree <= 3; degree++)
            for (int of_y = 0; of_y <= degree; of_y++)
                source[axis] +=
                    setup.field[axis][k++] * pow(across, degree - of_y) * pow(down, of_y);
    }
    for (int row = -2; row <= 3; row++) {
        for (int column = -2; column <= 3; column++) {
            const double x = floor(source[0]) + column, y = floor(source[1]) + row;
            const double weight = lanczos(x - source[0]) * lanczos(y - source[1]);
            value += weight * frame_pixel(setup, memory[0], x, y);
            total += weight;
        }
    }
    memory[1][at.y * setup.fft_width + at.x] =
        faded(at, setup, source[0], source[1], value / total);
}

static double frequency_of(int index, int length) {
    return remainder(index, length) / length;
}

static int term_index(place at, sum_setup setup) {
    return at.y * spectrum_width(setup.fft_width) + at.x;
}

static term shifted(place at, sum_setup setup, const double *spectrum) {
    term value = get_term(spectrum, term_index(at, setup));
    for (int axis = 0; axis < 2; axis++) {
        const double frequency =
            axis ? frequency_of(at.y, setup.fft_height) : frequency_of(at.x, setup.fft_width);
        const term ramp = cexp(2 * M_PI * I * frequency * setup.fraction[axis]);
        value *= fabs(frequency) == 0.5 ? creal(ramp) : ramp;
    }
    return value;
}

REFERENCE(shift_spectrum, sum_setup) {
    set_term(memory[0], term_index(at, setup), shifted(at, setup, memory[0]));
}

REFERENCE(add_spectrum, sum_setup) {
    const int i = term_index(at, setup);
    set_term(memory[1], i, get_term(memory[1], i) + shifted(at, setup, memory[0]));
}

REFERENCE(add_by_dose, sum_setup) {
    const double k =
        hypot(frequency_of(at.x, setup.fft_width), frequency_of(at.y, setup.fft_height));
    const double critical = 0.24499 * pow(k / setup.pixel_size, -1.6649) + 2.8141;
    const double weight = exp(-setup.dose / (2 * setup.critical_dose * critical));
    const int i = term_index(at, setup);
    set_term(memory[1], i, get_term(memory[1], i) + weight * shifted(at, setup, memory[0]));
    memory[2][i] += weight * weight;
}

REFERENCE(restore_power, sum_setup) {
    const int i = term_index(at, setup);
    set_term(memory[2], i, get_term(memory[0], i) / sqrt(memory[1][i]));
}

REFERENCE(crop_spectrum, sum_setup) {
    const int width = setup.fft_width / setup.bin, height = setup.fft_height / setup.bin;
    const place source = {at.x,
                          ((int)remainder(at.y, height) + setup.fft_height) % setup.fft_height};
    const bool is_at_limit = 2 * at.x == width || 2 * at.y == height;
    set_term(memory[1], at.y * spectrum_width(width) + at.x,
             is_at_limit ? 0 : setup.factor * get_term(memory[0], term_index(source, setup)));
}

REFERENCE(crop_margin, sum_setup) {
    const int margin = setup.margin / setup.bin, pitch = setup.fft_width / setup.bin;
    memory[1][at.y * (setup.width / setup.bin) + at.x] =
        setup.level + memory[0][(at.y + margin) * pitch + at.x + margin];
}
