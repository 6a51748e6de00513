/* The statistics of fields that are made up, so that their true values are known. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "piv/files/statistics_table.h"
#include "support.h"
#include "synth/random.h"

enum { COLUMNS = 33, ROWS = 30, PLACES = COLUMNS * ROWS, MOST_PAIRS = 1100 };

typedef struct made_field {
    float values[MOST_COMPONENTS][PLACES];
    uint32_t flags[PLACES];
    bool is_lost;
} made_field;

static made_field fields[MOST_PAIRS];
static int pairs, components;
static uint64_t seed;
static statistics_table table;

/* Each component has a variance of 1. It keeps the share `memory` from one pair to the next, and
 * with `spread` it is correlated over that many places each way. */
static void make_noise(int count, int wanted_components, double memory, int spread) {
    enum { MOST_SPREAD = 2, PITCH = COLUMNS + MOST_SPREAD };
    static double white[(ROWS + MOST_SPREAD) * PITCH];
    const int side = 1 + spread;
    pairs = count;
    components = wanted_components;
    seed = 1;
    memset(fields, 0, (size_t)count * sizeof *fields);
    for (int k = 0; k < components; k++) {
        for (int pair = 0; pair < count; pair++) {
            const double kept = pair ? memory : 0;
            for (int i = 0; i < LENGTH(white); i++)
                white[i] = kept * white[i] + sqrt(1 - kept * kept) * random_normal(&seed);
            for (int i = 0; i < PLACES; i++)
                for (int near = 0; near < side * side; near++)
                    fields[pair].values[k][i] +=
                        (float)
                            white[(i / COLUMNS + near / side) * PITCH + i % COLUMNS + near % side] /
                        (float)side;
        }
    }
}

static void rescale(int pair, int component, double mean, double deviation) {
    for (float *value = fields[pair].values[component];
         value < fields[pair].values[component] + PLACES; value++)
        *value = (float)(mean + deviation * *value);
}

static void sum_pairs(flow_sums *sums, int first, int end, bool keeps_outliers) {
    assert_ok(
        flow_sums_create(sums, &(field_shape){COLUMNS, ROWS, components}, keeps_outliers, first));
    for (int pair = first; pair < end; pair++) {
        spx_record record = {0};
        for (int k = 0; k < components; k++)
            record.columns[k] = fields[pair].values[k];
        record.columns[components] = fields[pair].flags;
        if (!fields[pair].is_lost)
            flow_sums_add(sums, pair, &record);
    }
    flow_sums_settle(sums);
}

static void conclude(flow_sums *sums) {
    sink_spec spec = {.method = spx_piv_method(), .plan.axes = {{.step = 8}, {.step = 16}}};
    flow_sums_finish(sums);
    free(table.memory);
    assert_ok(statistics_table_make(&table, sums, 0, &spec));
    flow_sums_free(sums);
}

static void measure(bool keeps_outliers) {
    flow_sums sums;
    sum_pairs(&sums, 0, pairs, keeps_outliers);
    conclude(&sums);
}

static double value_of(const char *name, int place) {
    for (int i = 0; table.columns[i].name; i++)
        if (strcmp(table.columns[i].name, name) == 0)
            return is_whole(table.columns[i].quantity)
                       ? (double)((const uint32_t *)column_of(&table.record, i))[place]
                       : ((const float *)column_of(&table.record, i))[place];
    fail_at(__FILE__, __LINE__, name);
}

static double average(const char *name) {
    double sum = 0;
    for (int i = 0; i < PLACES; i++)
        sum += value_of(name, i);
    return sum / PLACES;
}

static void every_moment_is_that_of_the_trusted_vectors(void **state) {
    (void)state;
    static const char *const means[] = {"u", "v", "w"};
    static const char *const stresses[] = {"uu", "vv", "uv", "ww", "uw", "vw"};
    make_noise(150, 3, 0, 0);
    for (int pair = 0; pair < pairs; pair++) {
        for (int i = 0; i < PLACES; i++) {
            fields[pair].values[2][i] += fields[pair].values[0][i] - fields[pair].values[1][i] / 2;
            fields[pair].flags[i] = random_uniform(&seed) < 0.2 ? SPX_FLAG_OUTLIER : 0;
        }
        rescale(pair, 0, 100, 0.01);
    }
    measure(true);
    for (int i = 0; i < PLACES; i += 7) {
        double count = 0, sums[3] = {0}, products[6] = {0};
        for (const made_field *own = fields; own < fields + pairs; own++) {
            count += !own->flags[i];
            for (int k = 0; k < 3; k++)
                sums[k] += own->flags[i] ? 0 : own->values[k][i];
        }
        for (const made_field *own = fields; own < fields + pairs; own++)
            for (int k = 0; k < 6 && !own->flags[i]; k++)
                products[k] +=
                    (own->values[PRODUCT_FACTORS[k][0]][i] - sums[PRODUCT_FACTORS[k][0]] / count) *
                    (own->values[PRODUCT_FACTORS[k][1]][i] - sums[PRODUCT_FACTORS[k][1]] / count);
        assert_close(value_of("count", i), count, 0);
        for (int k = 0; k < 3; k++)
            assert_close(value_of(means[k], i) / (sums[k] / count), 1, 1e-6);
        for (int k = 0; k < 6; k++)
            assert_close(value_of(stresses[k], i) / (products[k] / (count - 1)), 1, 1e-5);
    }
}

static double coverage(const char *name, const char *error, double truth) {
    int held = 0;
    for (int i = 0; i < PLACES; i++)
        held += fabs(value_of(name, i) - truth) < 1.96 * value_of(error, i);
    return (double)held / PLACES;
}

/* Of 990 places, a share of 95% is known to 0.7%. Few independent vectors give a variance a skewed
 * error, which no symmetric interval covers as often. */
static void standard_errors_hold_the_truth_however_long_the_flow_remembers(void **state) {
    (void)state;
    static const struct {
        int pairs;
        double memory, least_for_stress;
    } cases[] = {{30, 0, 0.87},    {130, 0, 0.92},    {130, 0.5, 0.87}, {130, 0.8, 0.8},
                 {520, 0.8, 0.88}, {520, 0.95, 0.78}, {1100, 0.9, 0.88}};
    for (int i = 0; i < LENGTH(cases); i++) {
        const double memory = cases[i].memory;
        const double independent = cases[i].pairs * (1 - memory) / (1 + memory);
        make_noise(cases[i].pairs, 2, memory, 0);
        measure(false);
        print_message(
            "%d pairs, %.0f independent, error %.2f of the true: u %.3f, uu %.3f, uv %.3f\n", pairs,
            independent, average("u_error") * sqrt(independent), coverage("u", "u_error", 0),
            coverage("uu", "uu_error", 1), coverage("uv", "uv_error", 0));
        assert_close(coverage("u", "u_error", 0), 0.945, 0.03);
        assert_close(coverage("v", "v_error", 0), 0.945, 0.03);
        assert_close(average("u_error") * sqrt(independent), 1.25, 0.35);
        assert_close(average("independent_count") / independent, 0.8, 0.25);
        assert_true(coverage("uu", "uu_error", 1) > cases[i].least_for_stress);
        assert_true(coverage("uv", "uv_error", 0) > 0.9);
    }
}

typedef enum turbulence {
    NORMAL,
    SKEWED,
    HEAVY_TAILED,
    INTERMITTENT,
    VIOLENT,
    JET_EDGE,
    STARTING
} turbulence;

static void shape_turbulence(turbulence kind, int pair) {
    const bool has_burst = random_uniform(&seed) < 0.1;
    const double reach = -log(random_uniform(&seed)) * ROWS / 5;
    for (int i = 0; i < PLACES; i++) {
        float *u = &fields[pair].values[0][i];
        const double v = fields[pair].values[1][i];
        const int row = i / COLUMNS;
        *u = (float)(kind == SKEWED         ? exp(0.6 * *u)
                     : kind == HEAVY_TAILED ? *u * exp(0.4 * v)
                     : kind == INTERMITTENT ? 3 + *u * (has_burst ? 0.5 : 0.03)
                     : kind == VIOLENT      ? 3 + *u * (has_burst ? 2 : 0.1)
                     : kind == JET_EDGE     ? (row < reach ? 2 + *u : 0.03 * *u)
                     : kind == STARTING     ? 0.03 * *u + (pair % 100 > 57 ? 5 : 0)
                                            : *u);
    }
    rescale(pair, 1, 0, 0.03);
}

static void honest_turbulence_keeps_its_variance(void **state) {
    (void)state;
    for (turbulence kind = NORMAL; kind <= STARTING; kind++) {
        for (int count = 12; count < 600; count *= 6) {
            make_noise(count, 2, 0, 1);
            for (int pair = 0; pair < pairs; pair++)
                shape_turbulence(kind, pair);
            measure(true);
            const double whole = average("uu");
            measure(false);
            print_message("kind %d, %d pairs: %.4f of the variance\n", kind, count,
                          average("uu") / whole);
            assert_close(average("uu") / whole, 1,
                         kind == NORMAL   ? 0.001
                         : kind == SKEWED ? 0.05
                                          : 0.02);
        }
    }
}

typedef enum fault { SCATTERED, PATCH, MISTIMED } fault;

/* Only the lower rows are lively, as in a wake. */
static void make_stream(int count, double lively) {
    make_noise(count, 3, 0, 1);
    for (int pair = 0; pair < pairs; pair++)
        for (int k = 0; k < components; k++)
            for (int i = 0; i < PLACES; i++)
                fields[pair].values[k][i] =
                    (float)(k == 0 ? 4 : 0) +
                    fields[pair].values[k][i] * (float)(i > 3 * PLACES / 4 ? lively : 0.1);
}

static void spoil(fault kind, int pair) {
    for (int i = 0; i < PLACES; i++) {
        if (kind == SCATTERED && random_uniform(&seed) < 0.05)
            fields[pair].values[i % 3][i] += (float)(6 * random_uniform(&seed) - 3);
        if (kind == PATCH && pair % 11 == 10 && i % COLUMNS < 20)
            fields[pair].values[2][i] += 2;
    }
    for (int k = 0; k < components && kind == MISTIMED && pair % 33 == 32; k++)
        rescale(pair, k, 0, pair % 2 ? 0 : 2);
}

static double calm_variance(void) {
    double sum = 0;
    for (int i = 0; i < PLACES / 2; i++)
        sum += value_of("uu", i) + value_of("vv", i) + value_of("ww", i);
    return sum / (3 * 0.01 * PLACES / 2);
}

/* Scattered faults that are small hide among the honest vectors. The last fault of 66 pairs lies in
 * a block of two. */
static void outliers_in_time_are_left_out(void **state) {
    (void)state;
    for (fault kind = SCATTERED; kind <= MISTIMED; kind++) {
        for (int count = 66; count < 600; count *= 5) {
            make_stream(count, kind == PATCH ? 0.1 : 2);
            for (int pair = 0; pair < pairs; pair++)
                spoil(kind, pair);
            measure(true);
            const double plain = calm_variance();
            measure(false);
            print_message("fault %d, %d pairs: %.3f of the variance, and %.1f if plain\n", kind,
                          count, calm_variance(), plain);
            assert_true(plain > 5);
            assert_close(calm_variance(), 1, kind == SCATTERED ? 0.12 : 0.02);
            assert_close(average("count") + average("outliers"), count, 1e-9);
        }
    }
}

static void shards_give_the_numbers_of_one_run(void **state) {
    (void)state;
    static float whole[SPX_MAX_STATISTICS][PLACES];
    static const int splits[][6] = {{1, 2, 3, 297, 299, 300},
                                    {64, 128, 129, 192, 256, 300},
                                    {30, 63, 65, 250, 270, 300},
                                    {100, 105, 110, 120, 130, 131}};
    for (int split = 0; split < LENGTH(splits); split++) {
        make_stream(splits[split][5], 1);
        for (int pair = 0; pair < pairs; pair++) {
            spoil((fault)(pair % 3), pair);
            fields[pair].is_lost = pair == 0 || pair == 63 || (pair >= 105 && pair < 110) ||
                                   (split == 2 && pair > 120 && pair < 260);
        }
        measure(false);
        memcpy(whole, table.memory, sizeof whole);
        flow_sums joined, shard;
        sum_pairs(&joined, 0, 0, false);
        for (int i = 0; i < 6; i++) {
            sum_pairs(&shard, i ? splits[split][i - 1] : 0, splits[split][i], false);
            flow_sums_join(&joined, &shard);
            flow_sums_free(&shard);
        }
        conclude(&joined);
        for (int column = 0; table.columns[column].name; column++) {
            const float *found = column_of(&table.record, column);
            if (is_whole(table.columns[column].quantity))
                assert_memory_equal(found, whole[column], sizeof *whole);
            for (int i = 0; i < PLACES; i++)
                assert_close(found[i], whole[column][i], 2e-7 * fabsf(found[i]));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_moment_is_that_of_the_trusted_vectors),
        cmocka_unit_test(standard_errors_hold_the_truth_however_long_the_flow_remembers),
        cmocka_unit_test(honest_turbulence_keeps_its_variance),
        cmocka_unit_test(outliers_in_time_are_left_out),
        cmocka_unit_test(shards_give_the_numbers_of_one_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
