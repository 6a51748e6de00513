/* Each stage of PIV that works on pixels, alone and on seeded input, against its double-precision
 * reference. test_piv_vectors.c has the stages that work on vectors.
 *
 * To add a case: set up a bench, fill the stage's inputs, run it and compare. */
#include <stdlib.h>

#include "piv_reference.h"

/* The product's own way from a plane to a vector, here on planes that are summed directly. */
typedef struct plane_view {
    const reference_plane *plane;
    bool is_warped;
} plane_view;

static float height_at(plane_view view, int x, int y) {
    return (float)view.plane->heights[y & (view.plane->size - 1)][x & (view.plane->size - 1)];
}

static float overlap_at(plane_view view, int axis, int lag) {
    (void)axis;
    return view.is_warped ? 1 : 1 - (float)abs(lag) / (float)view.plane->size;
}

#include "piv/peak.h"

typedef struct bench {
    stage_bench memory;
    const piv_stages *stages;
    void *engine;
} bench;

static bench set_up(piv_needs needs) {
    bench self = {{.random = 7}, is_host(tested_device) ? &piv_host_stages : &piv_gpu_stages};
    assert_ok(self.stages->create(tested_device, needs, &self.engine));
    return self;
}

#define RUN(self, stage, job)                                                                      \
    (send_buffers(&(self).memory), assert_ok((self).stages->stage((self).engine, &(job))),         \
     fetch_buffers(&(self).memory))

static void tear_down(bench *self) {
    self->stages->destroy(self->engine);
    free_buffers(&self->memory);
}

static piv_frames add_frames(bench *self, const test_pair *pair) {
    piv_frames frames = {
        .width = pair->first.width, .height = pair->first.height, .type = pair->first.type};
    add_frame(&self->memory, &pair->first, &frames.first);
    add_frame(&self->memory, &pair->second, &frames.second);
    return frames;
}

/* For a stage to write. */
static piv_frames add_floats(bench *self, int width, int height, const float *planes[2]) {
    const int pitch = ROUND_UP(width, 32);
    const size_t bytes = sizeof(float) * (size_t)pitch * (size_t)height;
    piv_frames frames = {{.pitch = pitch}, {.pitch = pitch}, width, height, SPX_F32};
    planes[0] = add_buffer(&self->memory, bytes, &frames.first.memory);
    planes[1] = add_buffer(&self->memory, bytes, &frames.second.memory);
    return frames;
}

static const spx_image *side_of(const test_pair *pair, int side) {
    return side ? &pair->second : &pair->first;
}

static void make_holes(bench *self, const test_pair *pair) {
    for (int i = 0; i < 40; i++)
        set_pixel(side_of(pair, i % 2), (int)between(&self->memory, 0, pair->first.width),
                  (int)between(&self->memory, 0, pair->first.height), i % 3 ? NAN : INFINITY);
}

/* Every third is in one frame alone. */
static void make_hot_pixels(bench *self, const test_pair *pair) {
    const int width = pair->first.width, height = pair->first.height;
    for (int i = 0; i < width * height / 40; i++) {
        const int x = (int)between(&self->memory, 0, width);
        const int y = (int)between(&self->memory, 0, height);
        for (int side = i % 3 == 0; side < 2; side++)
            set_pixel(side_of(pair, side), x, y, pair->first.type == SPX_U16 ? 65535 : 255);
    }
}

/* Returns how many pixels were changed. */
static int repair_pair(const test_pair *pair, const test_pair *repaired) {
    const int width = pair->first.width, pixels = width * pair->first.height;
    int count = 0;
    for (int i = 0; i < 2 * pixels; i++) {
        const int side = i / pixels, x = i % width, y = i % pixels / width;
        const double value = reference_repair(side_of(pair, side), side_of(pair, !side), x, y);
        count += value < get_pixel(side_of(pair, side), x, y);
        set_pixel(side_of(repaired, side), x, y, value);
    }
    return count;
}

static double finite_or_nan(double value) {
    return isfinite(value) ? value : NAN;
}

static void check_flatten(spx_pixel type, int width, int height, bool is_cleaned) {
    bench self = set_up((piv_needs){type, is_cleaned, is_cleaned});
    const spx_synth_piv_params flow = uniform_flow(width, height, 1, 1);
    test_pair pair = make_pair(&flow, type), cleaned = make_pair(&flow, SPX_F32);
    test_pair repaired = make_pair(&flow, SPX_F32);
    make_hot_pixels(&self, &pair);
    if (type == SPX_F32)
        make_holes(&self, &pair);
    const int pixels = width * height, columns = CEIL_DIV(width, 4), rows = CEIL_DIV(height, 4);
    const float *flat[2];
    device_image mask = {.pitch = width};
    device_memory backgrounds;
    piv_flattening job = {add_frames(&self, &pair),    add_floats(&self, width, height, flat),
                          is_cleaned ? &mask : NULL,   is_cleaned ? &backgrounds : NULL,
                          .binned_pitch = columns + 1, .binned_rows = rows};
    const float *binned = add_buffer(
        &self.memory, sizeof(float) * 2 * (size_t)rows * (size_t)job.binned_pitch, &job.binned);
    uint8_t *masked = add_buffer(&self.memory, (size_t)pixels, &mask.memory);
    float *still = add_buffer(&self.memory, sizeof(float) * 2 * (size_t)pixels, &backgrounds);
    for (int i = 0; i < 2 * pixels; i++) {
        const int side = i / pixels, x = i % width, y = i % pixels / width;
        masked[i % pixels] = is_cleaned && hypot(x - 30, y - 20) < 15;
        still[i] = is_cleaned ? (float)between(&self.memory, 0, 50) : 0;
        set_pixel(side_of(&cleaned, side), x, y,
                  masked[i % pixels] ? NAN : get_pixel(side_of(&pair, side), x, y) - still[i]);
    }
    RUN(self, flatten, job);

    assert_true(repair_pair(&cleaned, &repaired) >= (is_cleaned ? 1 : pixels / 100));
    const double tolerance = type == SPX_U16 ? 0.04 : 2e-4;
    for (int i = 0; i < 2 * pixels; i++) {
        const int side = i / pixels, x = i % width, y = i % pixels / width;
        assert_close(finite_or_nan(flat[side][y * job.flat.first.pitch + x]),
                     finite_or_nan(reference_flatten(side_of(&repaired, side), x, y)), tolerance);
        assert_close(binned[(side * rows + y / 4) * job.binned_pitch + x / 4],
                     reference_block_mean(side_of(&repaired, side), x / 4, y / 4), tolerance);
    }
    free_pair(&pair);
    free_pair(&cleaned);
    free_pair(&repaired);
    tear_down(&self);
}

static void flatten_takes_off_hot_pixels_and_the_mean_of_blocks(void **state) {
    (void)state;
    check_flatten(SPX_U8, 1061, 35, false);
    check_flatten(SPX_U8, 9, 8, false);
    check_flatten(SPX_U16, 131, 150, true);
    check_flatten(SPX_F32, 128, 74, false);
    check_flatten(SPX_F32, 70, 33, true);
}

static bool is_summit(plane_view view, int x, int y) {
    for (int i = 0; i < 9; i++)
        if (height_at(view, x + i % 3 - 1, y + i / 3 - 1) > height_at(view, x, y))
            return false;
    return true;
}

static plane_summary summarise(plane_view view) {
    const int size = view.plane->size;
    plane_summary summary = {
        .least_runner_up = 1e-3F,
        .energies = {(float)view.plane->energies[0], (float)view.plane->energies[1]},
        .period = {size, size},
        .reach = {size / 2 - 2, size / 2 - 2}};
    double squares = 0;
    for (int i = 0; i < size * size; i++) {
        piv_peak peak = {i % size - size / 2, i / size - size / 2};
        peak.height = height_at(view, peak.x, peak.y);
        squares += peak.height * peak.height;
        if (is_summit(view, peak.x, peak.y))
            for (int rank = 0; rank < 3; rank++)
                put_higher_first(&summary.peaks[rank], &peak);
    }
    summary.mean_square = (float)(squares / (size * size));
    return summary;
}

/* The level is about 0, as after flattening. */
static test_pair flat_pair(int width, int height, double dx, double dy, int seed) {
    spx_synth_piv_params flow = uniform_flow(width, height, dx, dy);
    flow.seed = seed;
    const test_pair pair = make_pair(&flow, SPX_F32);
    for (int side = 0; side < 2; side++) {
        float *pixels = (float *)side_of(&pair, side)->data;
        double sum = 0;
        for (int i = 0; i < width * height; i++)
            sum += pixels[i];
        for (int i = 0; i < width * height; i++)
            pixels[i] -= (float)(sum / (width * height));
    }
    return pair;
}

/* The first window is blank, the last is missing, and the right half also holds still particles. */
static void spoil(bench *self, const test_pair *pair, int window) {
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
    for (int i = 0; i < window * window; i++) {
        set_pixel(&pair->first, i % window, i / window, 0);
        set_pixel(&pair->second, width - 1 - i % window, height - 1 - i / window, NAN);
    }
}

/* A predictor, or a list in which every fourth window is skipped. */
static const float *add_guide(bench *self, piv_correlation *job) {
    if (!is_listed(job->kind))
        return add_predictor(&self->memory, job->grid, 0.9, &job->guide);
    const int count = vector_count(job->grid), window = job->grid.window[0];
    float *list = add_planes(&self->memory, job->grid, LIST_PLANES, &job->guide);
    for (int i = 0; i < count; i++) {
        for (int axis = 0; axis < 2; axis++) {
            const int room = (axis ? job->frames.height : job->frames.width) - window;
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
static void assert_same_peak(piv_measurement found, piv_measurement wanted, bool has_sign) {
    const bool is_mirrored =
        found.vector.u * wanted.vector.u + found.vector.v * wanted.vector.v < 0;
    const float sign = is_mirrored && !has_sign ? -1 : 1;
    assert_int_equal(found.vector.flag, wanted.vector.flag);
    assert_close(found.vector.u, sign * wanted.vector.u, 2e-4);
    assert_close(found.vector.v, sign * wanted.vector.v, 2e-4);
    assert_close(found.vector.correlation, wanted.vector.correlation, 1e-5);
    /* Peaks are ranked by their first 11 bits, so the runner-up may be another of that height. */
    assert_close(found.vector.ratio, wanted.vector.ratio, 1e-3 * (1 + fabs(wanted.vector.ratio)));
    assert_close(found.significance, wanted.significance, 1e-3 * wanted.significance);
    assert_close(found.energy, wanted.energy, 1e-4 * wanted.energy);
    assert_close(found.gain, wanted.gain, 1e-4 * wanted.gain);
}

static bool shows_motion(piv_vector found, double dx, double dy) {
    return hypot(found.u - dx, found.v - dy) < 0.3;
}

/* Returns how many rivals were found. */
static int check_correlate(int window, int kind, double dx) {
    const int step = window * 5 / 8 + 1, columns = window == 64 ? 4 : 7;
    const int width = window + (columns - 1) * step, height = window + 2 * step + 1;
    const piv_grid grid = grid_for(width, height, window, step);
    const bool of_change = kind == WINDOWS_OF_CHANGE;
    bench self = set_up((piv_needs){SPX_F32, .windows = of_change ? 0 : (unsigned)window,
                                    .change_window = of_change ? window : 0});
    test_pair pair = flat_pair(width, height, dx, -1.3, 1);
    spoil(&self, &pair, window);
    piv_correlation job = {grid, kind, add_frames(&self, &pair)};
    const float *guide = add_guide(&self, &job);
    const float *peaks = add_planes(&self.memory, grid, PEAK_PLANES, &job.peaks);
    RUN(self, correlate, job);

    if (of_change)
        take_difference(&pair, guide[LIST_GAIN * vector_count(grid)]);
    static reference_plane plane;
    const plane_view view = {&plane, kind == WINDOWS_WARPED};
    float *wanted = zeros(PEAK_PLANES * (size_t)vector_count(grid), sizeof *wanted);
    int rivals = 0, right = 0, out_of_range = 0;
    for (int i = 0; i < vector_count(grid); i++) {
        if (is_window_skipped(grid, kind, guide, i))
            continue;
        const window_place where = place_window(grid, kind, guide, i);
        reference_correlate(&pair, window, where.corners, &plane);
        const plane_summary summary = summarise(view);
        (of_change ? store_change : store_window)(view, &summary, where, grid, i, wanted);
        const double shift[2] = {view.is_warped ? where.shift[0] : 0,
                                 view.is_warped ? where.shift[1] : 0};
        for (int rival = 0; rival < (of_change ? 1 : 2); rival++) {
            const piv_measurement found =
                load_measurement(plane_of(peaks, grid, rival * RAW_PLANES), grid, i);
            assert_same_peak(found,
                             load_measurement(plane_of(wanted, grid, rival * RAW_PLANES), grid, i),
                             !of_change);
            rivals += rival && found.vector.flag == 0;
            right += shows_motion(found.vector, dx + shift[0], shift[1] - 1.3) ||
                     (of_change && shows_motion(found.vector, -dx, 1.3));
            out_of_range += found.vector.flag == SPX_FLAG_OUT_OF_RANGE;
        }
    }
    assert_true(is_listed(kind) || flags_of(peaks, grid)[0] == SPX_FLAG_NO_SIGNAL);
    if (dx > window / 2.0 - 1)
        assert_true(out_of_range > 0);
    else /* few windows of 16 px keep enough of their particles */
        assert_true(right >= (window == 16 ? 2 : vector_count(grid) / 3));
    free(wanted);
    free_pair(&pair);
    tear_down(&self);
    return rivals;
}

static void correlate_matches_direct_sums(void **state) {
    (void)state;
    int rivals = 0;
    for (int window = 16; window <= 64; window *= 2)
        for (int kind = WINDOWS_FIRST; kind <= WINDOWS_OF_CHANGE; kind++)
            rivals += check_correlate(window, kind, 3.6);
    assert_true(rivals > 20);
    check_correlate(32, WINDOWS_ONLY, 15.1);
}

static void check_warp(int width, int height, int step, double reach, int margin) {
    const piv_grid grid = grid_for(width, height, 32, step);
    bench self = set_up((piv_needs){SPX_F32});
    test_pair pair = flat_pair(width, height, 1, 1, 1);
    set_pixel(&pair.first, width / 2, height / 2, NAN);
    const float *warped[2];
    piv_pass pass = {grid, .margin = margin, .frames = add_frames(&self, &pair)};
    pass.warped = add_floats(&self, width, height, warped);
    const float *predictor = add_predictor(&self.memory, grid, reach, &pass.predictor);
    RUN(self, warp, pass);

    for (int i = 0; i < width * height; i++) {
        const int x = i % width, y = i / width, at = y * pass.warped.first.pitch + x;
        const double first = reference_warp(&pair.first, predictor, grid, margin, x, y, -1);
        const double second = reference_warp(&pair.second, predictor, grid, margin, x, y, 1);
        assert_close(warped[0][at], isnan(second) ? NAN : first, 255e-4);
        assert_close(warped[1][at], isnan(first) ? NAN : second, 255e-4);
    }
    free_pair(&pair);
    tear_down(&self);
}

static void warp_matches_cubic_convolution(void **state) {
    (void)state;
    for (int margin = 0; margin <= 4; margin += 4) {
        check_warp(131, 75, 16, 12, margin);
        check_warp(1061, 35, 11, 0.8, margin);
    }
    check_warp(32, 32, 16, 3, 2);
    check_warp(70, 90, 32, 150, 0);
}

static void predict_matches_its_filters(void **state) {
    (void)state;
    static const int cases[][5] = {/* height, then window and step of each grid */
                                   {201, 64, 32, 32, 16},
                                   {201, 32, 16, 32, 16},
                                   {201, 16, 5, 32, 10},
                                   {70, 64, 64, 16, 16},
                                   {70, 32, 3, 32, 3}};
    for (int i = 0; i < LENGTH(cases); i++) {
        const piv_grid from = grid_for(333, cases[i][0], cases[i][1], cases[i][2]);
        const piv_grid to = grid_for(333, cases[i][0], cases[i][3], cases[i][4]);
        bench self = set_up((piv_needs){SPX_F32});
        piv_pass pass = {to, from};
        const float *carried = add_predictor(&self.memory, from, 5, &pass.carried);
        const float *predictor = add_planes(&self.memory, to, PREDICTOR_PLANES, &pass.predictor);
        RUN(self, predict, pass);
        for (int plane = PLANE_U; plane <= PLANE_V; plane++)
            for (int index = 0; index < vector_count(to); index++)
                assert_close(plane_of(predictor, to, plane)[index],
                             reference_predict(plane_of(carried, from, plane), from, to, index),
                             2e-4);
        tear_down(&self);
    }
}

int main(int count, char **words) {
    open_tested_device(count, words);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flatten_takes_off_hot_pixels_and_the_mean_of_blocks),
        cmocka_unit_test(correlate_matches_direct_sums),
        cmocka_unit_test(warp_matches_cubic_convolution),
        cmocka_unit_test(predict_matches_its_filters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
