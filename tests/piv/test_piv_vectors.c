/* The stages between PIV's correlations, on drawn fields whose right verdicts are known. */
#include <stdlib.h>

#include "piv/validator.h"
#include "piv_reference.h"

ISA_DECLARE(stage_set, piv_vectors);

enum { SIDE = 15, MIDDLE = SIDE * SIDE / 2 };

typedef struct bench {
    stage_bench memory;
    stages *set;
    piv_pass pass;
    float *peaks, *raw, *field, *carried;
    const float *predictor;
    unsigned *test_flags;
} bench;

static piv_measurement peak_at(double u, double v, float significance) {
    const bool is_clear = significance > CERTAIN_SIGNIFICANCE;
    return (piv_measurement){
        {(float)u, (float)v, 0, is_clear ? 0.8F : 0.2F, is_clear ? 4 : 1.4F}, significance, 1, 1};
}

static void put_peaks(bench *self, int index, piv_measurement highest, piv_measurement rival) {
    const piv_grid grid = self->pass.grid;
    store_measurement(self->peaks, grid, index, highest);
    store_measurement(self->peaks + (ptrdiff_t)RAW_PLANES * vector_count(grid), grid, index, rival);
}

static void put_peak(bench *self, int index, piv_measurement highest) {
    put_peaks(self, index, highest, no_measurement());
}

/* The last pass, in which every window has found (5, -2) with that significance. */
static bench set_up(int columns, int rows, int step, float significance) {
    const piv_grid grid = grid_for(32 + (columns - 1) * step, 32 + (rows - 1) * step, 32, step);
    bench self = {{.random = 7}, .pass = {grid, grid, true, {2, 3, true}}};
    stage_bench *memory = &self.memory;
    piv_pass *pass = &self.pass;
    assert_ok(stages_open(tested_device, (const stage_set *[]){ISA_LIST(piv_vectors)}, &self.set));
    self.predictor = add_predictor(memory, grid, 5, &pass->predictor);
    self.peaks = add_planes(memory, grid, PEAK_PLANES, &pass->peaks);
    self.raw = add_planes(memory, grid, RAW_PLANES, &pass->raw);
    self.test_flags = add_planes(memory, grid, 1, &pass->test_flags);
    self.field = add_planes(memory, grid, FIELD_PLANES, &pass->field);
    self.carried = add_planes(memory, grid, PREDICTOR_PLANES, &pass->carried);
    pass->frames.first.memory = pass->frames.second.memory = pass->peaks; /* which are not read */
    pass->warped = pass->frames;
    for (int i = 0; i < vector_count(grid); i++)
        put_peak(&self, i,
                 peak_at(between(memory, 4.95, 5.05), between(memory, -2.05, -1.95), significance));
    return self;
}

static void run(bench *self, bool judges) {
    const validator own = {self->set, .still_list = self->pass.carried,
                           .still_peaks = self->pass.carried};
    send_buffers(&self->memory);
    if (judges)
        assert_ok(validator_test(&own, &self->pass, (extra_tests){0}));
    assert_ok(validator_replace(&own, &self->pass));
    fetch_buffers(&self->memory);
}

static void tear_down(bench *self) {
    stages_close(self->set);
    free_buffers(&self->memory);
}

static unsigned flag_at(const bench *self, int index) {
    return flags_of(self->field, self->pass.grid)[index];
}

static int count_flagged(const bench *self) {
    int count = 0;
    for (int i = 0; i < vector_count(self->pass.grid); i++)
        count += flag_at(self, i) != 0;
    return count;
}

static bool is_near_middle(int index, int reach) {
    return abs(index % SIDE - SIDE / 2) <= reach && abs(index / SIDE - SIDE / 2) <= reach;
}

static void a_stray_vector_is_replaced(void **state) {
    (void)state;
    bench self = set_up(SIDE, SIDE, 16, 12);
    put_peak(&self, MIDDLE, peak_at(9, 1, 12));
    run(&self, true);
    assert_int_equal(flag_at(&self, MIDDLE), SPX_FLAG_OUTLIER | SPX_FLAG_REPLACED);
    assert_close(self.field[MIDDLE], 5, 0.05);
    assert_int_equal(count_flagged(&self), 1);
    tear_down(&self);
}

static void overlapping_windows_do_not_vouch_for_each_other(void **state) {
    (void)state;
    bench self = set_up(SIDE, SIDE, 8, 12);
    for (int i = 0; i < SIDE * SIDE; i++)
        if (is_near_middle(i, 1))
            put_peak(&self, i, peak_at(-4, 6, 12));
    run(&self, true);
    for (int i = 0; i < SIDE * SIDE; i++)
        assert_int_equal(flag_at(&self, i) != 0, is_near_middle(i, 1));
    tear_down(&self);
}

static void a_narrow_jet_stays_trusted(void **state) {
    (void)state;
    bench self = set_up(SIDE, SIDE, 16, 12);
    for (int i = 0; i < SIDE * SIDE; i++) {
        const int row = i / SIDE - SIDE / 2;
        put_peak(&self, i, peak_at(2 + 6 * exp(-0.5 * row * row), 0, 12));
    }
    run(&self, true);
    assert_int_equal(count_flagged(&self), 0);
    tear_down(&self);
}

static void faint_peaks_count_only_where_they_agree(void **state) {
    (void)state;
    for (int agree = 0; agree < 2; agree++) {
        bench self = set_up(SIDE, SIDE, 16, 4);
        for (int i = 0; i < SIDE * SIDE && !agree; i++)
            put_peak(&self, i,
                     peak_at(between(&self.memory, -14, 14), between(&self.memory, -14, 14), 4));
        run(&self, true);
        for (int i = 0; i < SIDE * SIDE; i++)
            assert_int_equal(flag_at(&self, i), agree ? 0 : SPX_FLAG_NO_SIGNAL);
        tear_down(&self);
    }
}

static void a_rival_wins_if_its_neighbours_move_alike(void **state) {
    (void)state;
    for (int flows = 0; flows < 2; flows++) {
        bench self = set_up(SIDE, SIDE, 16, 12);
        for (int i = 0; i < SIDE * SIDE && !flows; i++)
            put_peak(&self, i, peak_at(0, 0, 12));
        put_peaks(&self, MIDDLE, peak_at(0, 0, 20), peak_at(5, -2, 9));
        run(&self, true);
        assert_int_equal(count_flagged(&self), 0);
        assert_close(self.field[MIDDLE], flows ? 5 : 0, 0);
        tear_down(&self);
    }
}

static void a_bright_window_that_lags_is_an_outlier(void **state) {
    (void)state;
    for (int is_bright = 0; is_bright < 2; is_bright++) {
        bench self = set_up(SIDE, SIDE, 16, 12);
        piv_measurement lagging = peak_at(4.3, -1.7, 12);
        lagging.energy = is_bright ? 5 : 1;
        put_peak(&self, MIDDLE, lagging);
        run(&self, true);
        assert_int_equal(count_flagged(&self), is_bright);
        tear_down(&self);
    }
}

/* Ever more windows have no signal, and the last ones have no trusted vector near them. */
static void check_settle(int columns, int rows, bool is_first) {
    bench self = set_up(columns, rows, 16, 12);
    const piv_grid grid = self.pass.grid;
    const int count = vector_count(grid);
    self.pass.is_first = is_first;
    for (int i = 0; i < count; i++) {
        const bool has_failed = between(&self.memory, 0, 0.7 * count) < i;
        self.test_flags[i] = !has_failed ? 0 : i % 3 ? SPX_FLAG_NO_SIGNAL : SPX_FLAG_OUTLIER;
        store_measurement(self.raw, grid, i,
                          peak_at(between(&self.memory, -9, 9), between(&self.memory, -9, 9), 12));
    }
    run(&self, false);

    for (int both = 0; both < 2 * count; both++) {
        const int i = both % count;
        const float *plane = self.raw + both - i;
        const unsigned flag = self.test_flags[i];
        const double median = reference_neighbour_median(plane, self.test_flags, grid, i, 1);
        double filled = median;
        for (int distance = 2; distance <= 4 && isnan(filled); distance++)
            filled = reference_neighbour_median(plane, self.test_flags, grid, i, distance);
        if (isnan(filled))
            filled = is_first ? 0 : self.predictor[both];
        const bool replaced = (flag & SPX_FLAG_OUTLIER) && !isnan(median);
        assert_int_equal(flag_at(&self, i), flag | (replaced ? SPX_FLAG_REPLACED : 0));
        assert_close(self.field[both], !flag ? plane[i] : replaced ? median : NAN, 1e-6);
        assert_close(self.carried[both], flag ? filled : plane[i], 1e-6);
        assert_close(plane_of(self.field, grid, PLANE_CORRELATION)[both],
                     plane_of(self.raw, grid, PLANE_CORRELATION)[both], 0);
    }
    tear_down(&self);
}

static void settle_replaces_only_outliers(void **state) {
    (void)state;
    static const int shapes[][2] = {{23, 31}, {9, 1}, {1, 2}, {1, 1}};
    for (int i = 0; i < 2 * LENGTH(shapes); i++)
        check_settle(shapes[i / 2][0], shapes[i / 2][1], i % 2);
}

int main(int count, char **words) {
    open_tested_device(count, words);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stray_vector_is_replaced),
        cmocka_unit_test(overlapping_windows_do_not_vouch_for_each_other),
        cmocka_unit_test(a_narrow_jet_stays_trusted),
        cmocka_unit_test(faint_peaks_count_only_where_they_agree),
        cmocka_unit_test(a_rival_wins_if_its_neighbours_move_alike),
        cmocka_unit_test(a_bright_window_that_lags_is_an_outlier),
        cmocka_unit_test(settle_replaces_only_outliers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
