/* Each stage alone, on seeded input, against its double-precision reference. Every buffer is far
 * longer than the stage needs and is compared whole, so a stray write shows too.
 *
 * To add a stage: write its reference, and give it a line in `cases`. */
#include <string.h>

#include "align_reference.h"
#include "support.h"
#include "synth/random.h"

ISA_DECLARE(stage_set, align_stages);

/* No size is a multiple of a vector or of a work group. */
enum { WIDTH = 75, HEIGHT = 37, FFT_WIDTH = 96, FFT_HEIGHT = 54, MARGIN = 8, BIN = 2 };
enum { COLUMNS = 19, ROWS = 21, COARSE_WIDTH = 41, COARSE_HEIGHT = 45, SLOTS = 6 };
enum { HALVED_WIDTH = 33, HALVED_HEIGHT = 14, STRETCH = 8 };
enum { TILE_WIDTH = 4, TILE_HEIGHT = 6, TILES_ACROSS = 5, TILES = 4 * TILES_ACROSS };
enum { BUFFERS = 5, TOTALS = BUFFERS, FLOATS = 8192, FIRST_TOTAL = 3 };

/* Relative to 1 plus the value, and for a sum to the sum of its parts' magnitudes. */
static const double TOLERANCE = 5e-5;

static workspace work;
static device_memory buffers[BUFFERS + 1];
static double wanted[BUFFERS + 1][FLOATS], magnitudes[FLOATS];

static const frame_setup frame = {
    {3, WIDTH + 5, SPX_F32}, WIDTH,         HEIGHT,          .frames = 6,  .threshold = 8,
    .least_spill = 2,        .level = 0.7F, .factor = -1.5F, .has_gain = 1};
static const window_setup window = {
    WIDTH, FFT_WIDTH, {4, 3}, .still_gain = 0.8F, .change_limit = 0.6F, .inliers = {0.2F, 0.3F}};
static window_setup falling_window;
static const band_setup band = {FFT_WIDTH,
                                FFT_HEIGHT,
                                COLUMNS,
                                ROWS,
                                COARSE_WIDTH,
                                COARSE_HEIGHT,
                                .limit = 0.2F,
                                .lowest = {0.04F, 0.08F},
                                .b_factor = 100,
                                .rings = {0.3F, 1, 0.7F, 0.2F, 0.5F, 0.1F},
                                .template_slot = SLOTS - 1,
                                .template_frames = 7,
                                .pattern_power = 0.3F,
                                .slot = 1,
                                .last_slot = SLOTS - 2,
                                .own = {{2.3F, -4.1F}, 0.8F, 1},
                                .former = {{-1.2F, 0.4F}, 0.8F, 1},
                                .low = {-7.5F, -12},
                                .high = {9, 20.5F},
                                .factor = 0.6F};
static const maxima_setup maxima = {COARSE_WIDTH, COARSE_HEIGHT, {-3.5F, 6}, 3.2F,
                                    0.25F,        {1, -2},       4.5F};
static cut_setup cut;
static sum_setup adding;
static band_setup from_first, tall;
static layer_setup layers, waxing_layers;
static const sum_setup sum = {WIDTH,
                              HEIGHT,
                              FFT_WIDTH,
                              FFT_HEIGHT,
                              MARGIN,
                              BIN,
                              .level = 0.3F,
                              .factor = 0.5F,
                              .stretch = STRETCH,
                              .dose = 12,
                              .pixel_size = 1.1F,
                              .critical_dose = 0.8F,
                              .whole = {3, -2},
                              .fraction = {0.3F, -0.45F},
                              .field = {0.2F,  1,    -0.5F, 0.3F,  0.1F, -0.2F, 0.4F,
                                        -0.1F, 0.2F, 0.3F,  -0.3F, 0.2F, 0.9F,  -0.1F,
                                        0.3F,  0.2F, -0.2F, 0.1F,  0.4F, -0.3F}};

typedef struct stage_case {
    const char *name;
    int number;
    reference_stage *reference;
    const void *setup;
    size_t setup_size;
    place extent;
    unsigned positive;     /* a bit for each buffer that holds weights or powers */
    void (*prepare)(void); /* puts into `wanted` what chance would not */
} stage_case;

/* Sums start at `totals`, and the magnitudes of their parts are added up beside them. */
static void run_reference(reference_stage *reference, const void *setup, place extent,
                          double *const *memory, int count, double *totals) {
    for (int z = 0; z < extent.z; z++) {
        for (int k = 0; k < count; k++)
            totals[z * count + k] = magnitudes[FIRST_TOTAL + z * count + k] = 0;
        for (int i = 0; i < extent.x * extent.y; i++) {
            double parts[MOST_SUMS] = {0};
            reference((place){i % extent.x, i / extent.x, z}, setup, memory, parts);
            for (int k = 0; k < count; k++) {
                totals[z * count + k] += parts[k];
                magnitudes[FIRST_TOTAL + z * count + k] += fabs(parts[k]);
            }
        }
    }
}

static void add_gaps(void) {
    for (int i = 0; i < WIDTH * HEIGHT; i++)
        if (i < 2 * WIDTH || i % WIDTH > WIDTH - 4 || wanted[0][i] > 0.9)
            wanted[0][i] = NAN;
}

/* Hot and dead pixels, sources that spill, and pixels without a gain. */
static void add_defects(void) {
    for (int k = 0; k < 12; k++) {
        double *pixel = &wanted[0][(2 + 3 * k) * (WIDTH + 2) + 5 * k + 3];
        *pixel = k % 3 ? 100 : -100;
        for (int side = 0; side < 4 && k % 3 == 1; side++)
            pixel[(side % 2 ? 1 : -1) * (side / 2 ? 1 : WIDTH + 2)] += 6;
        wanted[2][211 * k] = 0;
    }
}

/* Scattered ones, and a corner too large to repair from its sides. */
static void choose_defects(void) {
    for (int i = 0; i < WIDTH * HEIGHT; i++)
        wanted[0][i] = wanted[0][i] > 0.7 || (i % WIDTH < 9 && i / WIDTH < 9);
}

static void set_window_sums(void) {
    wanted[1][WINDOW_SQUARES] = 1200;
}

/* Of two windows that differ in size. */
static void set_places(void) {
    static const double places[] = {2, 1, 1.2, 0.6, 30.4, 13.1, 0.12, 1.1, 0.3, 1,   8.5, 6.5,
                                    1, 2, 0.1, 1.9, 27.7, 13.5, 0.13, 1.2, 0.2, 0.9, 6.5, 8.5};
    memcpy(wanted[0] + PLACE_FLOATS, places, sizeof places);
}

static void set_places_and_sums(void) {
    static const double sums[] = {130, -80, 45, 60, 25, -30, -70, 15, 40, 1400, 1200,
                                  -90, 20,  75, 10, -5, -60, 35,  50, 30, 1100, 900};
    set_places();
    memcpy(wanted[2], sums, sizeof sums);
}

/* Drifts of several px, and one slot that is left out. */
static void set_members(void) {
    for (int slot = 0; slot < SLOTS; slot++) {
        double *own = &wanted[0][4 * slot];
        own[0] *= 6;
        own[1] *= 6;
        own[2] = slot == 2 ? 0 : 1 + own[2] / 4;
        own[3] = slot != 2;
    }
}

/* The sums of frames that hold both layers, a still one of great power at a few terms, and noise.
 * Then the tiles' sums of those, and of their still power. */
static void set_layer_sums(void) {
    static double sums[FLOATS];
    const place tiles = {TILE_WIDTH, TILE_HEIGHT, TILES};
    set_members();
    for (int i = 0; i < SLOTS * COLUMNS * ROWS; i++) {
        const int index = i % (COLUMNS * ROWS), row = index / COLUMNS - ROWS / 2;
        const double *own = &wanted[0][4 * (i / (COLUMNS * ROWS))];
        const double cycles = own[0] * (index % COLUMNS) / FFT_WIDTH + own[1] * row / FFT_HEIGHT;
        const place at = {index % COLUMNS, index / COLUMNS};
        const int slot = i / (COLUMNS * ROWS);
        const term value = get_term(wanted[2], index) * cexp(-2 * M_PI * I * cycles) +
                           get_term(wanted[3], index) * (index % 50 == 7 ? 8 : 1) +
                           get_plane(wanted[1], at, band, slot);
        set_plane(wanted[1], at, band, slot, own[2] > 0 ? value / own[2] : 0);
    }
    memset(sums, 0, sizeof sums);
    run_reference(align_reference_add_to_layers, &layers, box_of(COLUMNS, ROWS, 2),
                  (double *[]){wanted[0], wanted[1], sums}, 0, NULL);
    memcpy(wanted[0], sums, sizeof sums);
    run_reference(align_reference_measure_tiles, &layers, tiles, (double *[]){sums, wanted[4]},
                  TILE_SUMS, wanted[1]);
    run_reference(align_reference_measure_still, &layers, tiles, (double *[]){sums, wanted[1]}, 2,
                  wanted[2]);
}

#define CASE(name, setup, ...)                                                                     \
    { #name, name##_number, align_reference_##name, &(setup), sizeof(setup), __VA_ARGS__ }
#define FRAME                                                                                      \
    { WIDTH, HEIGHT, 1 }
#define INSIDE                                                                                     \
    { 67, 31, 1 }
#define CANVAS                                                                                     \
    { FFT_WIDTH, FFT_HEIGHT, 1 }
#define SPECTRUM                                                                                   \
    { FFT_WIDTH / 2 + 1, FFT_HEIGHT, 1 }
#define BANDS(count)                                                                               \
    { COLUMNS, ROWS, count }
#define COARSE                                                                                     \
    { COARSE_WIDTH, COARSE_HEIGHT, 1 }
#define EVERY_TILE                                                                                 \
    { TILE_WIDTH, TILE_HEIGHT, TILES }
#define BUFFER(index) (1U << (index))

static const stage_case cases[] = {
    CASE(clear, frame, FRAME),
    CASE(add_scaled, frame, FRAME),
    CASE(load_frame, frame, FRAME),
    CASE(calibrate, frame, FRAME),
    CASE(count_gaps, frame, {WIDTH + HEIGHT, 1, WIDTH}, 0, add_gaps),
    CASE(mark_gaps, frame, FRAME, 0, add_gaps),
    CASE(tally, frame, FRAME),
    CASE(frame_total, frame, {WIDTH + 2, HEIGHT + 2, 1}),
    CASE(measure_excess, frame, FRAME),
    CASE(mark_defects, frame, FRAME, BUFFER(1), add_defects),
    CASE(repair, frame, FRAME, 0, choose_defects),
    CASE(shared_detail, frame, {WIDTH - 4, HEIGHT - 4, 1}),
    CASE(add_halves, frame, FRAME),
    CASE(remove_still, window, INSIDE),
    CASE(measure_inliers, window, INSIDE),
    CASE(clip_outliers, window, INSIDE),
    CASE(clip_outliers, falling_window, INSIDE),
    CASE(halve_rows, cut, {WIDTH, HALVED_HEIGHT, 1}),
    CASE(halve_columns, cut, {HALVED_WIDTH, HALVED_HEIGHT, 1}),
    CASE(weigh_window, cut, {29, 13, 2}, 0, set_places),
    CASE(cut_window, cut, {FFT_WIDTH / 2, FFT_HEIGHT / 2, 2}, 0, set_places_and_sums),
    CASE(weigh_band, band, BANDS(1)),
    CASE(keep_band, cut, BANDS(2), 0, set_places),
    CASE(clear_band, band, BANDS(1)),
    CASE(spread_band, band, BANDS(1)),
    CASE(count_magnitudes, band, COARSE),
    CASE(clip_magnitudes, band, COARSE),
    CASE(keep_clipped, band, BANDS(1)),
    CASE(add_power, band, BANDS(SLOTS), 0, set_members),
    CASE(whiten, band, BANDS(1), BUFFER(0)),
    CASE(add_members, band, BANDS(1), 0, set_members),
    CASE(add_members, from_first, BANDS(2), 0, set_members),
    CASE(move_member, band, BANDS(1)),
    CASE(add_pattern_ramps, band, BANDS(SLOTS), 0, set_members),
    CASE(match, band, BANDS(SLOTS - 1), 0, set_members),
    CASE(match_by_ring, band, BANDS(SLOTS - 1), 0, set_members),
    CASE(cross_power, band, BANDS(1)),
    CASE(mark_maxima, maxima, COARSE),
    CASE(search_strips, band, {COARSE_WIDTH, PEAK_STRIPS, 1}),
    CASE(search_strips, tall, {COLUMNS, PEAK_STRIPS, 2}),
    CASE(join_strips, band, {COARSE_WIDTH, 1, 1}),
    CASE(add_to_layers, layers, BANDS(2), 0, set_members),
    CASE(add_to_layers, waxing_layers, BANDS(2)),
    CASE(measure_tiles, layers, EVERY_TILE, 0, set_layer_sums),
    CASE(measure_still, layers, EVERY_TILE, 0, set_layer_sums),
    CASE(solve_layers, layers, EVERY_TILE, 0, set_layer_sums),
    CASE(misfit_gradient, layers, BANDS(SLOTS), 0, set_members),
    CASE(measure_residual, layers, BANDS(SLOTS), 0, set_members),
    CASE(add_to_bands, band, BANDS(SLOTS), 0, set_members),
    CASE(spread_layer, band, BANDS(1)),
    CASE(add_moments, band, {COARSE_WIDTH - 1, COARSE_HEIGHT - 1, 1}),
    CASE(spread_smear, band, BANDS(1)),
    CASE(remove_smear, window, FRAME, 0, set_window_sums),
    CASE(place_frame, sum, CANVAS),
    CASE(warp_rows, sum, {STRETCH, HEIGHT, FFT_WIDTH / STRETCH}),
    CASE(warp_columns, sum, {STRETCH, FFT_HEIGHT, FFT_WIDTH / STRETCH}),
    CASE(warp_columns, adding, {STRETCH, FFT_HEIGHT, FFT_WIDTH / STRETCH}),
    CASE(shift_spectrum, sum, SPECTRUM),
    CASE(add_spectrum, sum, SPECTRUM),
    CASE(add_by_dose, sum, SPECTRUM),
    CASE(restore_power, sum, SPECTRUM, BUFFER(1)),
    CASE(crop_spectrum, sum, {FFT_WIDTH / BIN / 2 + 1, FFT_HEIGHT / BIN, 1}),
    CASE(crop_margin, sum, {WIDTH / BIN, HEIGHT / BIN, 1}),
};

#define COUNT_SUMS(name, kind, setup_type, pointers, sums) sums,
static const int sum_counts[] = {ALIGN_STAGES(COUNT_SUMS)};

static void fill_buffers(const stage_case *own) {
    uint64_t random = 7;
    for (int buffer = 0; buffer <= BUFFERS; buffer++)
        for (int i = 0; i < FLOATS; i++)
            wanted[buffer][i] =
                2 * random_uniform(&random) + (own->positive & BUFFER(buffer) ? 0.1 : -1);
    if (own->prepare)
        own->prepare();
    memset(magnitudes, 0, sizeof magnitudes);
    for (int buffer = 0; buffer <= BUFFERS; buffer++) {
        float values[FLOATS];
        for (int i = 0; i < FLOATS; i++)
            wanted[buffer][i] = values[i] = (float)wanted[buffer][i];
        assert_ok(workspace_upload(&work, values, sizeof values, buffers[buffer]));
    }
}

static void compare_buffer(int buffer) {
    float found[FLOATS];
    assert_ok(workspace_download(&work, buffers[buffer], sizeof found, found));
    for (int i = 0; i < FLOATS; i++) {
        const double value = wanted[buffer][i];
        const double size = buffer == TOTALS ? magnitudes[i] + 1e-3 : 1 + fabs(value);
        if (found[i] != value && !(isnan(found[i]) && isnan(value)) &&
            !(isfinite(value) && fabs(found[i] - value) <= TOLERANCE * size))
            fail_msg("buffer %d has %.9g at %d, and not %.9g", buffer, found[i], i, value);
    }
}

static void matches_its_reference(void **state) {
    const stage_case *own = *state;
    stage_call call = {own->number,
                       own->extent,
                       own->setup,
                       own->setup_size,
                       .totals = buffers[TOTALS],
                       .first_total = FIRST_TOTAL};
    double *memory[BUFFERS];
    for (int buffer = 0; buffer < BUFFERS; buffer++) {
        call.memory[buffer] = buffers[buffer];
        memory[buffer] = wanted[buffer];
    }
    fill_buffers(own);
    assert_ok(stage_run(work.stages, &call));
    run_reference(own->reference, own->setup, own->extent, memory, sum_counts[own->number],
                  wanted[TOTALS] + FIRST_TOTAL);
    for (int buffer = 0; buffer <= BUFFERS; buffer++)
        compare_buffer(buffer);
}

static void every_stage_has_a_case(void **state) {
    (void)state;
    bool has_case[LENGTH(sum_counts)] = {0};
    for (int i = 0; i < LENGTH(cases); i++)
        has_case[cases[i].number] = true;
    for (int number = 0; number < LENGTH(has_case); number++)
        assert_true(has_case[number]);
}

static int open_stages(void **state) {
    (void)state;
    falling_window = window;
    falling_window.fall = 1;
    cut = (cut_setup){WIDTH,         HALVED_WIDTH,   HALVED_HEIGHT, 1,
                      FFT_WIDTH / 2, FFT_HEIGHT / 2, {0.25F, 0.2F}, band};
    adding = sum;
    adding.adds = true;
    from_first = tall = band;
    from_first.slot = 0;
    tall.coarse_width = COLUMNS;
    tall.coarse_height = 301;
    tall.low[1] = -100;
    waxing_layers = layers = (layer_setup){
        from_first, {TILE_WIDTH, TILE_HEIGHT}, TILES_ACROSS, SLOTS - 1, .still_margin = 0.5F};
    waxing_layers.band.last_slot = layers.band.last_slot = SLOTS - 1;
    waxing_layers.second_layer_fades = true;
    assert_ok(workspace_open(&work, tested_device, (const stage_set *[]){ISA_LIST(align_stages)}));
    for (int buffer = 0; buffer <= BUFFERS; buffer++)
        assert_ok(workspace_floats(&work, FLOATS, &buffers[buffer]));
    return 0;
}

static int close_stages(void **state) {
    (void)state;
    workspace_close(&work);
    return 0;
}

int main(int count, char **words) {
    open_tested_device(count, words);
    struct CMUnitTest tests[1 + LENGTH(cases)] = {cmocka_unit_test(every_stage_has_a_case)};
    for (int i = 0; i < LENGTH(cases); i++)
        tests[1 + i] = (struct CMUnitTest){cases[i].name, matches_its_reference,
                                           .initial_state = (void *)&cases[i]};
    return cmocka_run_group_tests(tests, open_stages, close_stages);
}
