/* The fused correlator, on windows of every shape, against planes that are summed directly. */
#include <stdlib.h>
#include <string.h>

#include "piv/shape.h"
#include "piv_bench.h"
#include "subpix/piv.h"

/* The product's own way from a plane to a vector, here on planes that are summed directly. */
typedef struct plane_view {
    const reference_plane *plane;
    bool is_warped;
} plane_view;

static float height_at(plane_view view, int x, int y) {
    const int *size = view.plane->size;
    return (float)
        view.plane->heights[(y % size[1] + size[1]) % size[1]][(x % size[0] + size[0]) % size[0]];
}

static float overlap_at(plane_view view, int axis, int lag) {
    return view.is_warped ? 1 : (float)reference_overlap(view.plane, axis, abs(lag));
}

#include "piv/peak.h"

static bool is_summit(plane_view view, int x, int y) {
    for (int i = 0; i < 9; i++)
        if (height_at(view, x + i % 3 - 1, y + i / 3 - 1) > height_at(view, x, y))
            return false;
    return true;
}

static plane_summary summarise(plane_view view, const window_shape *shape) {
    const int *size = shape->plane, *reach = shape->reach, *full = shape->full_reach;
    plane_summary summary = {
        .energies = {(float)view.plane->energies[0], (float)view.plane->energies[1]},
        .period = {size[0], size[1]},
        .reach = {full[0], full[1]}};
    double squares = 0, beyond = 0, squares_beyond = 0, count_beyond = 0;
    for (int i = 0; i < size[0] * size[1]; i++) {
        piv_peak peak = {i % size[0] - size[0] / 2, i / size[0] - size[1] / 2};
        const int across = abs(peak.x), down = abs(peak.y);
        const bool is_peak = is_summit(view, peak.x, peak.y);
        peak.height = height_at(view, peak.x, peak.y);
        squares += peak.height * peak.height;
        if (!shape->is_limited || (across <= reach[0] && down <= reach[1])) {
            if (shape->is_limited && (across == reach[0] || down == reach[1]))
                summary.rim = fmaxf(summary.rim, peak.height);
            for (int rank = 0; rank < 3 && is_peak; rank++)
                put_higher_first(&summary.peaks[rank], &peak);
        } else if (across <= full[0] && down <= full[1]) {
            beyond = fmax(beyond, is_peak ? peak.height : 0);
            squares_beyond += peak.height * peak.height;
            count_beyond++;
        }
    }
    summary.mean_square = shape->noise_gain * (float)(squares / (size[0] * size[1]));
    summary.least_runner_up =
        (float)fmax(fmin(beyond, 3.5 * sqrt(squares_beyond / fmax(count_beyond, 1))), 1e-3);
    return summary;
}

/* The first window is blank, the last is missing, and the right half also holds still particles. */
static void spoil(bench *self, const test_pair *pair, const int window[2]) {
    const int width = pair->first.width, height = pair->first.height;
    test_pair still = flat_pair(width, height, 0, 0, 99);
    for (int i = 0; i < 2 * width * height; i++) {
        const spx_image *frame = side_of(pair, i % 2);
        const int x = i / 2 % width, y = i / 2 / width;
        if (x > width / 2)
            set_pixel(frame, x, y, get_pixel(frame, x, y) + 1.2 * get_pixel(&still.first, x, y));
    }
    free_pair(&still);
    make_holes(self, pair);
    for (int i = 0; i < window[0] * window[1]; i++) {
        set_pixel(&pair->first, i % window[0], i / window[0], 0);
        set_pixel(&pair->second, width - 1 - i % window[0], height - 1 - i / window[0], NAN);
    }
}

/* A predictor, or a list in which every fourth window is skipped. */
static const float *add_guide(bench *self, piv_correlation *job) {
    if (!is_listed(job->kind))
        return add_predictor(&self->memory, job->grid, 0.9, &job->guide);
    const int count = vector_count(job->grid);
    float *list = add_planes(&self->memory, job->grid, LIST_PLANES, &job->guide);
    for (int i = 0; i < count; i++) {
        for (int axis = 0; axis < 2; axis++) {
            const int room =
                (axis ? job->frames.height : job->frames.width) - job->grid.window[axis];
            const int corner = (int)between(&self->memory, 0, room - 2);
            list[(LIST_X + axis) * count + i] = i % 4 == 1 ? -1 : (float)corner;
            list[(LIST_SECOND_X + axis) * count + i] =
                (float)(corner + (job->kind == WINDOWS_LISTED ? i % 3 : 0));
        }
        list[LIST_GAIN * count + i] = 0.9F;
    }
    return list;
}

/* Makes the frames' difference and its negative. */
static void take_difference(const test_pair *pair, double gain) {
    for (int i = 0; i < pair->first.width * pair->first.height; i++) {
        const int x = i % pair->first.width, y = i / pair->first.width;
        const double change = get_pixel(&pair->first, x, y) - gain * get_pixel(&pair->second, x, y);
        set_pixel(&pair->first, x, y, change);
        set_pixel(&pair->second, x, y, -change);
    }
}

/* The plane of a difference is symmetric, so either sign may be found. */
static void assert_same_peak(piv_measurement found, piv_measurement wanted, bool has_sign,
                             double ranking) {
    const bool is_mirrored =
        found.vector.u * wanted.vector.u + found.vector.v * wanted.vector.v < 0;
    const float sign = is_mirrored && !has_sign ? -1 : 1;
    assert_int_equal(found.vector.flag, wanted.vector.flag);
    assert_close(found.vector.u, sign * wanted.vector.u, 2e-4);
    assert_close(found.vector.v, sign * wanted.vector.v, 2e-4);
    assert_close(found.vector.correlation, wanted.vector.correlation, 1e-5);
    /* Peaks are ranked by their first 9 or 11 bits, so the runner-up may be another of that height.
     */
    assert_close(found.vector.ratio, wanted.vector.ratio,
                 ranking * (1 + fabs(wanted.vector.ratio)));
    assert_close(found.significance, wanted.significance, 1e-3 * wanted.significance);
    assert_close(found.energy, wanted.energy, 1e-4 * wanted.energy);
    assert_close(found.gain, wanted.gain, 1e-4 * wanted.gain);
}

static bool shows_motion(piv_vector found, double dx, double dy) {
    return hypot(found.u - dx, found.v - dy) < 0.3;
}

typedef struct window_case {
    int window[2], weighting, search[2];
    bool is_direct;
} window_case;

/* One job, with all that it reads and writes. */
typedef struct window_trial {
    bench bench;
    window_shape shape;
    test_pair pair;
    piv_correlation job;
    const float *guide;
    reference_plane *plane;
} window_trial;

static void start_trial(window_trial *self, window_case own, int kind, double dx,
                        bool accumulates) {
    const int *window = own.window, area = window[0] * window[1];
    const int columns = area > 64 * 64 ? 2 : area > 32 * 32 ? 4 : 7, rows = MIN(columns, 3);
    const int steps[2] = {window[0] * 5 / 8 + 1, window[1] * 5 / 8 + 1};
    const piv_grid grid = {columns,
                           rows,
                           {window[0], window[1]},
                           {(float)(window[0] - 1) / 2, (float)(window[1] - 1) / 2},
                           {(float)steps[0], (float)steps[1]}};
    *self = (window_trial){set_up((piv_needs){SPX_F32}),
                           shape_windows(window, own.weighting, own.search, own.is_direct),
                           flat_pair(window[0] + (columns - 1) * steps[0],
                                     window[1] + (rows - 1) * steps[1] + 1, dx, -1.3, 1)};
    stage_bench *memory = &self->bench.memory;
    self->shape.accumulates = accumulates;
    spoil(&self->bench, &self->pair, window);
    self->job =
        (piv_correlation){grid, kind, add_frames(&self->bench, &self->pair), .shape = &self->shape};
    self->guide = add_guide(&self->bench, &self->job);
    make_window_tables(
        window, own.weighting, &self->shape,
        add_buffer(memory, sizeof(float) * WINDOW_TABLES * TABLE_LENGTH, &self->job.tables));
    size_t floats;
    assert_ok(self->bench.stages->prepare(self->bench.engine, &self->job, &floats));
    add_buffer(memory, sizeof(float) * floats, &self->job.workspaces);
    self->plane = zeros(1, sizeof *self->plane);
    *self->plane = (reference_plane){
        {window[0], window[1]}, {self->shape.plane[0], self->shape.plane[1]}, own.weighting};
}

static void end_trial(window_trial *self) {
    free(self->plane);
    free_pair(&self->pair);
    tear_down(&self->bench);
}

typedef struct tally {
    int windows, rivals, right, out_of_range;
} tally;

static tally check_correlate(window_case own, int kind, double dx) {
    const bool of_change = kind == WINDOWS_OF_CHANGE;
    window_trial trial;
    start_trial(&trial, own, kind, dx, false);
    const piv_grid grid = trial.job.grid;
    const float *peaks = add_planes(&trial.bench.memory, grid, PEAK_PLANES, &trial.job.peaks);
    RUN(trial.bench, correlate, trial.job);

    if (of_change)
        take_difference(&trial.pair, trial.guide[LIST_GAIN * vector_count(grid)]);
    const plane_view view = {trial.plane, kind == WINDOWS_WARPED};
    const double ranking = trial.shape.plane[0] * trial.shape.plane[1] > 64 * 64 ? 4e-3 : 1e-3;
    float *wanted = zeros(PEAK_PLANES * (size_t)vector_count(grid), sizeof *wanted);
    tally counts = {vector_count(grid)};
    for (int i = 0; i < vector_count(grid); i++) {
        if (is_window_skipped(grid, kind, trial.guide, i))
            continue;
        const window_place where = place_window(grid, kind, trial.guide, i);
        reference_correlate(&trial.pair, where.corners, trial.plane);
        const plane_summary summary = summarise(view, &trial.shape);
        (of_change ? store_change : store_window)(view, &summary, where, grid, i, wanted);
        const double shift[2] = {view.is_warped ? where.shift[0] : 0,
                                 view.is_warped ? where.shift[1] : 0};
        for (int rival = 0; rival < (of_change ? 1 : 2); rival++) {
            const piv_measurement found =
                load_measurement(plane_of(peaks, grid, rival * RAW_PLANES), grid, i);
            assert_same_peak(found,
                             load_measurement(plane_of(wanted, grid, rival * RAW_PLANES), grid, i),
                             !of_change, ranking);
            counts.rivals += rival && found.vector.flag == 0;
            counts.right += shows_motion(found.vector, dx + shift[0], shift[1] - 1.3) ||
                            (of_change && shows_motion(found.vector, -dx, 1.3));
            counts.out_of_range += found.vector.flag == SPX_FLAG_OUT_OF_RANGE;
        }
    }
    assert_true(is_listed(kind) || flags_of(peaks, grid)[0] == SPX_FLAG_NO_SIGNAL);
    free(wanted);
    end_trial(&trial);
    return counts;
}

static void square_windows_of_every_kind_match_direct_sums(void **state) {
    (void)state;
    int rivals = 0;
    for (int window = 16; window <= 64; window *= 2) {
        for (int kind = WINDOWS_FIRST; kind <= WINDOWS_OF_CHANGE; kind++) {
            const tally counts = check_correlate((window_case){{window, window}}, kind, 3.6);
            /* Few windows of 16 px keep enough of their particles. */
            assert_true(counts.right >= (window == 16 ? 2 : counts.windows / 3));
            rivals += counts.rivals;
        }
    }
    assert_true(rivals > 20);
    assert_true(check_correlate((window_case){{32, 32}}, WINDOWS_ONLY, 15.1).out_of_range > 0);
}

/* Each case is a kernel of its own, which takes a CPU's OpenCL many seconds to compile. */
static int cases_to_run(int all, int fewest) {
    return !is_host(tested_device) && strcmp(tested_device->info.type, "gpu") != 0 ? fewest : all;
}

static void windows_of_every_shape_match_direct_sums(void **state) {
    (void)state;
    static const window_case cases[] = {
        {{21, 44}, SPX_WEIGHT_GAUSSIAN, {6, 9}},
        {{128, 12}},
        {{8, 8}},
        {{9, 27}},
        {{12, 12}, SPX_WEIGHT_LFC},
        {{24, 24}},
        {{48, 48}, .search = {5, 0}},
        {{96, 96}},
        {{16, 96}},
        {{64, 32}, SPX_WEIGHT_GAUSSIAN},
        {{32, 32}, .is_direct = true},
        {{108, 81}},
    };
    int right = 0, windows = 0;
    for (int i = 0; i < cases_to_run(LENGTH(cases), 2); i++) {
        const tally counts = check_correlate(cases[i], i % 2 ? WINDOWS_WARPED : WINDOWS_ONLY, 2.2);
        right += counts.right;
        windows += counts.windows;
    }
    assert_true(4 * right > windows);
    assert_true(check_correlate(cases[0], WINDOWS_FIRST, 6.9).out_of_range > 0);
}

/* The same pair is added twice. */
static void check_ensemble(window_case own) {
    window_trial trial;
    start_trial(&trial, own, WINDOWS_FIRST, 2.2, true);
    const piv_grid grid = trial.job.grid;
    const int *size = trial.shape.plane, area = size[0] * size[1], count = vector_count(grid);
    float *sums = add_planes(&trial.bench.memory, grid, area, &trial.job.peaks);
    float *energies = add_planes(&trial.bench.memory, grid, ENERGY_SUMS, &trial.job.energy_sums);
    memset(sums, 0, sizeof(float) * (size_t)(area * count));
    memset(energies, 0, sizeof(float) * (size_t)(ENERGY_SUMS * count));
    for (int round = 0; round < 2; round++)
        RUN(trial.bench, correlate, trial.job);
    for (int i = 0; i < count; i++, sums += area, energies += ENERGY_SUMS) {
        reference_correlate(&trial.pair, place_window(grid, WINDOWS_FIRST, NULL, i).corners,
                            trial.plane);
        const double *whole = trial.plane->energies, counts = whole[0] > 0 && whole[1] > 0 ? 2 : 0;
        const double norm = fmax(sqrt((double)energies[0] * energies[1]) * area, 1e-30);
        for (int side = 0; side < 2; side++)
            assert_close(energies[2 + side], counts * whole[side], 1e-4 * whole[side]);
        for (int lag = 0; lag < area; lag++)
            assert_close(sums[lag] / norm, trial.plane->heights[lag / size[0]][lag % size[0]],
                         1e-5);
    }
    end_trial(&trial);
}

static void an_ensemble_adds_up_planes_and_energies(void **state) {
    (void)state;
    static const window_case cases[] = {{{16, 12}, .is_direct = true}, {{32, 32}}, {{128, 24}}};
    for (int i = 0; i < cases_to_run(LENGTH(cases), 1); i++)
        check_ensemble(cases[i]);
}

int main(int count, char **words) {
    open_tested_device(count, words);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(square_windows_of_every_kind_match_direct_sums),
        cmocka_unit_test(windows_of_every_shape_match_direct_sums),
        cmocka_unit_test(an_ensemble_adds_up_planes_and_energies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
