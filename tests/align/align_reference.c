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
    *sums += memory[1][HERE] =
        memory[0][(int)setup.input.low_offset + at.y * setup.input.pitch + at.x];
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

static double filtered(const double *pixels, int stride) {
    double sum = 0;
    for (int i = 0; i < HALVING_TAPS; i++)
        sum += halving_tap(abs(2 * i + 1 - HALVING_TAPS) / 2) * pixels[i * stride];
    return sum;
}

REFERENCE(halve_rows, cut_setup) {
    memory[1][at.y * setup.frame_width + at.x] =
        filtered(&memory[0][2 * at.y * setup.frame_width + at.x], setup.frame_width);
}

REFERENCE(halve_columns, cut_setup) {
    memory[1][setup.slot * setup.width * setup.height + HERE] =
        filtered(&memory[0][at.y * setup.frame_width + 2 * at.x], 1);
}

/* What a window shows at one place. The table of places and the frames are a stage's first two
 * buffers. */
typedef struct window_view {
    double weight, value, terms[WINDOW_WEIGHT];
} window_view;

static window_view view_at(place at, cut_setup setup, double *const *memory) {
    const int slot = setup.slot + at.z;
    const double *origin = memory[0] + slot * PLACE_FLOATS, *low = origin + 2, *high = low + 2;
    const double *first =
        memory[1] + (slot * setup.height + (int)origin[1]) * setup.width + (int)origin[0];
    window_view own = {1};
    double along[2][TREND_TERMS];
    for (int axis = 0; axis < 2; axis++) {
        const double position = origin[axis] + (axis ? at.y : at.x), *scales = high + 2 + 2 * axis;
        own.weight *=
            smooth(fmin(position - low[axis], high[axis] - position) * setup.steepness[axis]);
        along[axis][0] = 1;
        along[axis][1] = (position - (low[axis] + high[axis]) / 2) * scales[0];
        along[axis][2] = (pow(along[axis][1], 2) - 1) * scales[1];
    }
    own.value = own.weight > 0 ? first[HERE] - *first : 0;
    for (int k = 0; k < WINDOW_WEIGHT; k++)
        own.terms[k] = along[0][k % TREND_TERMS] * along[1][k / TREND_TERMS];
    return own;
}

REFERENCE(weigh_window, cut_setup) {
    const window_view own = view_at(at, setup, memory);
    for (int k = 0; k < WINDOW_WEIGHT; k++)
        sums[k] += own.weight * own.value * own.terms[k];
    sums[WINDOW_WEIGHT] += own.weight;
    sums[WINDOW_SQUARES] += own.weight * own.weight;
}

REFERENCE(cut_window, cut_setup) {
    const window_view own = view_at(at, setup, memory);
    const double *totals = memory[2] + at.z * WINDOW_SUMS;
    double trend = 0;
    for (int k = 0; k < WINDOW_WEIGHT; k++)
        trend += own.terms[k] * totals[k] / fmax(totals[WINDOW_WEIGHT], 1);
    memory[3][(at.z * setup.fft_height + at.y) * setup.fft_width + at.x] =
        own.weight * (own.value - trend) / sqrt(fmax(totals[WINDOW_SQUARES], 1));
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

/* The coordinate in the frame that the pixel (x, y) of the sum shows. */
static double source_of(sum_setup setup, int axis, double x, double y) {
    const double across = 2 * x / (setup.width - 1) - 1, down = 2 * y / (setup.height - 1) - 1;
    double source = (axis ? y : x) + setup.whole[axis] + setup.fraction[axis];
    for (int degree = 0, k = 0; degree <= 3; degree++)
        for (int of_y = 0; of_y <= degree; of_y++)
            source += setup.field[axis * SPACE_TERMS + k++] * pow(across, degree - of_y) *
                      pow(down, of_y);
    return source;
}

static double resampled(const double *line, int stride, int length, double position) {
    double value = 0, total = 0;
    for (int i = (int)floor(position) - 2; i <= floor(position) + 3; i++) {
        value += lanczos(i - position) * line[stride * (int)clamped(i, 0, length - 1)];
        total += lanczos(i - position);
    }
    return value / total;
}

REFERENCE(warp_rows, sum_setup) {
    at.x += at.z * setup.stretch;
    const double x = at.x - setup.margin, near = at.y - (double)setup.whole[1];
    const double y = near - (source_of(setup, 1, x, near) - at.y);
    memory[1][at.y * setup.fft_width + at.x] =
        resampled(memory[0] + at.y * setup.width, 1, setup.width, source_of(setup, 0, x, y));
}

REFERENCE(warp_columns, sum_setup) {
    at.x += at.z * setup.stretch;
    const double x = source_of(setup, 0, at.x - setup.margin, at.y - setup.margin);
    const double y = source_of(setup, 1, at.x - setup.margin, at.y - setup.margin);
    double *own = &memory[1][at.y * setup.fft_width + at.x];
    *own = setup.adds * *own +
           faded(at, setup, x, y, resampled(memory[0] + at.x, setup.fft_width, setup.height, y));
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
