#include "piv/files/statistics_table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "subpix/piv.h"

/* With fewer independent vectors, two standard errors miss the true mean too often. */
enum { FEWEST_INDEPENDENT = 10 };

static const spx_column MEANS[MOST_COMPONENTS][2] = {
    {{"u", "mean motion to the right", SPX_DISPLACEMENT},
     {"u_error", "standard error of the mean of u", SPX_DISPLACEMENT}},
    {{"v", "mean motion downwards", SPX_DISPLACEMENT},
     {"v_error", "standard error of the mean of v", SPX_DISPLACEMENT}},
    {{"w", "mean motion away from the first camera", SPX_DISPLACEMENT},
     {"w_error", "standard error of the mean of w", SPX_DISPLACEMENT}},
};

static const spx_column STRESSES[MOST_PRODUCTS][2] = {
    {{"uu", "variance of u", SPX_STRESS}, {"uu_error", "standard error of uu", SPX_STRESS}},
    {{"vv", "variance of v", SPX_STRESS}, {"vv_error", "standard error of vv", SPX_STRESS}},
    {{"uv", "covariance of u and v", SPX_STRESS}, {"uv_error", "standard error of uv", SPX_STRESS}},
    {{"ww", "variance of w", SPX_STRESS}, {"ww_error", "standard error of ww", SPX_STRESS}},
    {{"uw", "covariance of u and w", SPX_STRESS}, {"uw_error", "standard error of uw", SPX_STRESS}},
    {{"vw", "covariance of v and w", SPX_STRESS}, {"vw_error", "standard error of vw", SPX_STRESS}},
};

static const spx_column FLAG = {"flag", "0 if two vectors or more were counted", SPX_FLAGS};
static const spx_column COUNT = {"count", "trusted vectors, without the outliers", SPX_INDEX};
static const spx_column OUTLIERS = {"outliers", "trusted vectors that were outliers in time",
                                    SPX_INDEX};
static const spx_column INDEPENDENT = {
    "independent_count", "uncorrelated vectors that would give as good a mean", SPX_NUMBER};

static const spx_column DERIVATIVES[SPX_PIV_DERIVATIVES] = {
    {"vorticity", "dv/dx - du/dy of the mean, which is clockwise with y down", SPX_RATE},
    {"divergence", "du/dx + dv/dy of the mean", SPX_RATE},
    {"shear_strain", "(du/dy + dv/dx) / 2 of the mean", SPX_RATE},
    {"normal_strain", "(du/dx - dv/dy) / 2 of the mean", SPX_RATE},
};

enum { VALUE, ERROR };

typedef struct planes {
    float *means[MOST_COMPONENTS][2], *stresses[MOST_PRODUCTS][2];
    uint32_t *flags, *counts, *outliers;
    float *independent, *derivatives;
} planes;

static void *add_column(statistics_table *self, size_t places, const spx_column *column) {
    const int index = column_count(&self->method);
    float *values = (float *)self->memory + (size_t)index * places;
    self->columns[index] = *column;
    self->values[index] = values;
    if (index < SPX_MAX_COLUMNS)
        self->record.columns[index] = values;
    return values;
}

static planes lay_out(statistics_table *self, const field_shape *shape) {
    const size_t places = places_of(shape);
    planes made = {0};
    for (int k = 0; k < shape->components; k++)
        made.means[k][VALUE] = add_column(self, places, &MEANS[k][VALUE]);
    made.flags = add_column(self, places, &FLAG);
    for (int k = 0; k < product_count(shape); k++)
        made.stresses[k][VALUE] = add_column(self, places, &STRESSES[k][VALUE]);
    made.counts = add_column(self, places, &COUNT);
    made.outliers = add_column(self, places, &OUTLIERS);
    made.independent = add_column(self, places, &INDEPENDENT);
    for (int k = 0; k < shape->components; k++)
        made.means[k][ERROR] = add_column(self, places, &MEANS[k][ERROR]);
    for (int k = 0; k < product_count(shape); k++)
        made.stresses[k][ERROR] = add_column(self, places, &STRESSES[k][ERROR]);
    made.derivatives = add_column(self, places, DERIVATIVES);
    for (int k = 1; k < SPX_PIV_DERIVATIVES; k++)
        add_column(self, places, &DERIVATIVES[k]);
    return made;
}

spx_status spx_statistics_columns(int components, spx_column columns[SPX_MAX_STATISTICS + 1]) {
    REQUIRE((components == 2 || components == 3) && columns);
    statistics_table empty = {.method.columns = empty.columns, .memory = &(float){0}};
    lay_out(&empty, &(field_shape){.components = components});
    memcpy(columns, empty.columns, sizeof empty.columns);
    return SPX_OK;
}

/* The segments that have a vector at one place. */
typedef struct place_sums {
    int segments;
    double counts[SEGMENTS], values[MOST_COMPONENTS + MOST_PRODUCTS][SEGMENTS];
    double count;
} place_sums;

static void gather(const flow_sums *sums, size_t place, place_sums *own) {
    const sums_progress *progress = &sums->progress;
    own->segments = 0;
    own->count = 0;
    for (int64_t segment = 0; segment * progress->segment_length < progress->end; segment++) {
        own->counts[own->segments] = sums_plane(sums, segment, 0)[place];
        own->count += own->counts[own->segments];
        for (int k = 0; k < sums->shape.components + product_count(&sums->shape); k++)
            own->values[k][own->segments] = sums_plane(sums, segment, 1 + k)[place];
        own->segments += own->counts[own->segments] > 0;
    }
}

static double mean_of(const place_sums *own, const double *sums) {
    double total = 0;
    for (int i = 0; i < own->segments; i++)
        total += sums[i];
    return total / own->count;
}

/* How the means of the segments scatter. */
typedef struct scatter {
    double variance;    /* of the whole mean, if the segments were independent */
    double correlation; /* between one segment and the next */
} scatter;

/* This is the method of batch means. The correlation of n values comes out too low by
 * (1 + 4 correlation) / n (Marriott and Pope 1954), which is undone. */
static scatter scatter_of(const place_sums *own, const double *sums) {
    const double mean = mean_of(own, sums);
    double squares = 0, lagged = 0, previous = 0, weights = own->count * own->count;
    for (int i = 0; i < own->segments; i++) {
        const double excess = sums[i] - own->counts[i] * mean;
        squares += excess * excess;
        lagged += excess * previous;
        previous = excess;
        weights -= own->counts[i] * own->counts[i];
    }
    return (scatter){own->segments > 1 ? squares / weights : NAN,
                     own->segments > 4 && squares > 0
                         ? (own->segments * lagged / squares + 1) / (own->segments - 4)
                         : 0};
}

/* A correlation that is found from so few segments is noisy, and this bounds it. They cannot show a
 * memory that is longer than all of them together. And since memory fades, two segments share no
 * more than the vectors within one do, which shows in how much more they scatter than those of
 * independent vectors with that `variance` would. */
static double most_correlation(const place_sums *own, scatter found, double variance) {
    const double length = own->count / own->segments;
    const double longest = fmin((own->segments - 1.0) / (own->segments + 1), 0.9);
    const double shared = 1 - variance / (own->count * found.variance);
    return length > 1.5 ? fmin(shared * length / (length - 1), longest) : longest;
}

/* Segments that are correlated widen the error as in a first-order autoregression. They also leave
 * fewer degrees of freedom: with f of them, the square of Student's t for 95% is about 1 + 2.4 / f
 * times that of a normal distribution. */
static double standard_error(const place_sums *own, scatter found, double most) {
    const double correlation = fmax(fmin(found.correlation, most), 0);
    const double widening = (1 + correlation) / (1 - correlation);
    return sqrt(found.variance * widening * (1 + 2.4 * (widening - 1) / own->segments));
}

/* A stress is the mean of a product of two fluctuations, and so has its error as any mean has. This
 * gives the segments' sums of that product, scaled so that the mean is not biased. */
static void centre_product(const place_sums *own, int components, int product, double *centred) {
    const int *factors = PRODUCT_FACTORS[product];
    const double *first = own->values[factors[0]], *second = own->values[factors[1]];
    const double first_mean = mean_of(own, first), second_mean = mean_of(own, second);
    const double unbiasing = own->count > 1 ? own->count / (own->count - 1) : NAN;
    for (int i = 0; i < own->segments; i++)
        centred[i] = unbiasing * (own->values[components + product][i] - first_mean * second[i] -
                                  second_mean * (first[i] - own->counts[i] * first_mean));
}

/* 0 / 0 is a NaN with a minus sign, which some programs cannot read. */
static float plain_float(double value) {
    return isnan(value) ? NAN : (float)value;
}

static void describe_place(const flow_sums *sums, size_t place, const planes *table) {
    const int components = sums->shape.components;
    place_sums own;
    gather(sums, place, &own);
    double most[MOST_COMPONENTS] = {0}, variance = 0, squared_error = 0;
    /* Each component's own product comes before those with others. */
    for (int k = 0; k < product_count(&sums->shape); k++) {
        const int first = PRODUCT_FACTORS[k][0], second = PRODUCT_FACTORS[k][1];
        double centred[SEGMENTS];
        centre_product(&own, components, k, centred);
        double stress = mean_of(&own, centred);
        if (first == second) {
            const scatter found = scatter_of(&own, own.values[first]);
            stress = stress < 0 ? 0 : stress;
            most[first] = most_correlation(&own, found, stress);
            /* It is less than that of independent vectors mostly by chance. */
            const double error =
                fmax(standard_error(&own, found, most[first]), sqrt(stress / own.count));
            table->means[first][VALUE][place] = plain_float(mean_of(&own, own.values[first]));
            table->means[first][ERROR][place] = plain_float(error);
            variance += stress;
            squared_error += error * error;
        }
        const double error =
            standard_error(&own, scatter_of(&own, centred), fmax(most[first], most[second]));
        table->stresses[k][VALUE][place] = plain_float(stress);
        table->stresses[k][ERROR][place] = own.segments > 2 ? (float)error : NAN;
    }
    table->independent[place] =
        plain_float(variance >= own.count * squared_error ? own.count : variance / squared_error);
    table->counts[place] = (uint32_t)own.count;
    table->outliers[place] = sums->outliers[place];
    table->flags[place] = own.count > 1                          ? 0
                          : sums->flags[place] & SPX_FLAG_MASKED ? SPX_FLAG_MASKED
                                                                 : SPX_FLAG_NO_SIGNAL;
}

static void log_findings(const flow_sums *sums, const planes *table, int64_t first_pair) {
    const sums_progress *progress = &sums->progress;
    double counted = 0, outliers = 0, places = 0, unsettled = 0;
    for (size_t i = 0; i < places_of(&sums->shape); i++) {
        counted += table->counts[i];
        outliers += table->outliers[i];
        places += table->flags[i] == 0;
        unsettled += table->flags[i] == 0 && !(table->independent[i] >= FEWEST_INDEPENDENT);
    }
    if (outliers > 0)
        spx_log(SPX_LOG_INFO,
                "the statistics leave out %.0f trusted vectors (%.2g%%) as outliers in time; "
                "--plain-statistics keeps them",
                outliers, 100 * outliers / (outliers + counted));
    if (progress->mistimed_pairs)
        spx_log(SPX_LOG_WARNING,
                "the statistics leave out pair %lld and %lld more like it, whose whole flow is "
                "scaled as by a repeated, dropped or swapped frame",
                (long long)first_pair + progress->first_mistimed,
                (long long)progress->mistimed_pairs - 1);
    if (unsettled > places / 4)
        spx_log(SPX_LOG_WARNING,
                "%.0f%% of the mean rests on fewer than %d independent vectors, where the standard "
                "errors may be too small; record for longer",
                100 * unsettled / places, FEWEST_INDEPENDENT);
}

spx_status statistics_table_make(statistics_table *self, const flow_sums *sums, int64_t first_pair,
                                 sink_spec *spec) {
    const field_shape *shape = &sums->shape;
    *self = (statistics_table){
        .method = {.name = spec->method->name, .job_name = "pair", .columns = self->columns},
        .record.more_columns = self->values + SPX_MAX_COLUMNS,
        .memory = calloc(places_of(shape), SPX_MAX_STATISTICS * sizeof(float)),
    };
    if (!self->memory)
        return OUT_OF_MEMORY();
    const planes table = lay_out(self, shape);
    for (size_t i = 0; i < places_of(shape); i++)
        describe_place(sums, i, &table);
    log_findings(sums, &table, first_pair);
    spec->method = &self->method;
    spec->plan.columns = self->columns;
    spec->is_single = true;
    spec->is_stamped = false;
    const spx_piv_field mean = {.columns = shape->columns,
                                .rows = shape->rows,
                                .step = spec->plan.axes[0].step,
                                .step_y = spec->plan.axes[1].step,
                                .u = table.means[0][VALUE],
                                .v = table.means[1][VALUE],
                                .flag = table.flags};
    return spx_piv_derivatives(&mean, table.derivatives);
}
