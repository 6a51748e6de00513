#include "view/quality.h"

#include <math.h>
#include <stdlib.h>

#include "view/plot_field.h"
#include "view/slant.h"

/* Most of the counts are never touched, and so take no memory. */
quality *new_quality(const spx_plan_info *plan, const spx_units *units) {
    const size_t places = (size_t)plan->axes[0].length * (size_t)plan->axes[1].length;
    quality *self = calloc(1, sizeof *self + places * sizeof *self->places);
    if (!self)
        return NULL;
    self->axes[0] = plan->axes[0];
    self->axes[1] = plan->axes[1];
    self->units = *units;
    self->worst_share = INFINITY;
    self->component_count = find_column(plan->columns, "flag");
    self->has_camera = plan->camera;
    const spx_axis *x = &plan->axes[0], *y = &plan->axes[1];
    for (int row = 0; row < y->length && self->has_camera; row++)
        for (int column = 0; column < x->length; column++)
            find_gains(plan, x->start + column * x->step, y->start + row * y->step,
                       self->places[row * x->length + column].gains);
    return self;
}

static int bin_of(float displacement, int bins_a_pixel) {
    const float within = displacement > REACH    ? REACH
                         : displacement > -REACH ? displacement
                                                 : -REACH;
    return (int)((within + REACH) * (float)bins_a_pixel + 0.5F);
}

static void join_groups(pair_group *target, pair_group added) {
    if (added.vectors == 0)
        return;
    target->least_share =
        target->vectors > 0 ? fmin(target->least_share, added.least_share) : added.least_share;
    target->vectors += added.vectors;
    target->trusted += added.trusted;
}

static void count_pair(quality *self, int64_t pair, pair_group own) {
    self->first_pair = self->pairs++ ? self->first_pair : pair;
    self->last_pair = pair;
    for (; (pair - self->first_pair) >> self->halvings >= PAIR_GROUPS; self->halvings++) {
        for (int i = 1; i < PAIR_GROUPS; i++) {
            join_groups(&self->groups[i / 2], self->groups[i]);
            self->groups[i] = (pair_group){0};
        }
    }
    join_groups(&self->groups[(pair - self->first_pair) >> self->halvings], own);
    if (own.least_share < self->worst_share) {
        self->worst_share = own.least_share;
        self->worst_pair = pair;
    }
}

static float motion_in_frame(const quality *self, const spx_record *record, int place, int axis) {
    if (!self->has_camera)
        return ((const float *)record->columns[axis])[place];
    float sum = 0;
    for (int k = 0; k < self->component_count; k++)
        sum += self->places[place].gains[axis][k] * ((const float *)record->columns[k])[place];
    return sum;
}

void quality_add(quality *self, const spx_record *record) {
    const float *u = record->columns[0], *v = record->columns[1];
    const uint32_t *flags = record->columns[self->component_count];
    const int places = self->axes[0].length * self->axes[1].length;
    int vectors = 0, trusted = 0;
    for (int i = 0; i < places; i++) {
        const bool is_open = !(flags[i] & SPX_FLAG_MASKED);
        vectors += is_open;
        self->places[i].vectors += is_open;
        if (flags[i])
            continue;
        trusted++;
        self->places[i].trusted++;
        for (int axis = 0; axis < 2; axis++)
            self->components[axis]
                            [bin_of(motion_in_frame(self, record, i, axis), FINE_BINS_A_PIXEL)]++;
        self->vectors[bin_of(v[i], COARSE_BINS_A_PIXEL)][bin_of(u[i], COARSE_BINS_A_PIXEL)]++;
    }
    count_pair(self, (int64_t)record->tag,
               (pair_group){vectors, trusted, (double)trusted / vectors});
}

static int bin_at_share(const double *counts, int bins, double share) {
    double total = 0, below = 0;
    for (int i = 0; i < bins; i++)
        total += counts[i];
    int bin = 0;
    while (bin < bins - 1 && (below += counts[bin]) <= share * total)
        bin++;
    return total > 0 ? bin : -1;
}

double component_quantile(const quality *self, int axis, double share) {
    const int bin = bin_at_share(self->components[axis], FINE_BINS, share);
    return bin < 0 ? 0 : (double)bin / FINE_BINS_A_PIXEL - REACH;
}

static double coarse_value(int bin) {
    return (double)bin / COARSE_BINS_A_PIXEL - REACH;
}

double length_quantile(const quality *self, double share) {
    double counts[FINE_BINS] = {0};
    for (int row = 0; row < COARSE_BINS; row++)
        for (int column = 0; column < COARSE_BINS; column++)
            if (self->vectors[row][column] > 0)
                counts[lround(FINE_BINS_A_PIXEL *
                              hypot(coarse_value(column), coarse_value(row)))] +=
                    self->vectors[row][column];
    return fmax(bin_at_share(counts, FINE_BINS, share), 0) / FINE_BINS_A_PIXEL;
}

double share_beyond(const quality *self, const double limit[2]) {
    double total = 0, beyond = 0;
    for (int row = 0; row < COARSE_BINS; row++) {
        for (int column = 0; column < COARSE_BINS; column++) {
            total += self->vectors[row][column];
            if (fabs(coarse_value(column)) > limit[0] || fabs(coarse_value(row)) > limit[1])
                beyond += self->vectors[row][column];
        }
    }
    return total > 0 ? beyond / total : 0;
}

/* The mean count over the pixel around a bin, from which locking has been averaged out. */
static double smooth_count(const double *counts, int bin) {
    enum { HALF = FINE_BINS_A_PIXEL / 2 };
    double sum = -(counts[bin - HALF] + counts[bin + HALF]) / 2;
    for (int i = bin - HALF; i <= bin + HALF; i++)
        sum += counts[i];
    return sum / FINE_BINS_A_PIXEL;
}

/* A plain histogram of the fractions takes a uniform stream, or fluid at rest, for locking. Here
 * each whole pixel of displacement but the busiest has one vote, and the median of the votes is
 * taken, since locking is alike at them all. */
bool find_fractions(const quality *self, int axis, double ratios[FINE_BINS_A_PIXEL]) {
    enum { HALF = FINE_BINS_A_PIXEL / 2, FEWEST_PIXELS = 3, FEWEST_VECTORS = 200 };
    const double *counts = self->components[axis];
    int middles[2 * REACH], voters = 0;
    for (int middle = FINE_BINS_A_PIXEL; middle < FINE_BINS - 1; middle += FINE_BINS_A_PIXEL)
        if (FINE_BINS_A_PIXEL * smooth_count(counts, middle) >= FEWEST_VECTORS)
            middles[voters++] = middle;
    int busiest = 0;
    for (int k = 0; k < voters; k++)
        busiest =
            smooth_count(counts, middles[k]) > smooth_count(counts, middles[busiest]) ? k : busiest;
    if (voters > 0)
        middles[busiest] = middles[--voters];
    for (int i = 0; i < FINE_BINS_A_PIXEL; i++) {
        double votes[2 * REACH];
        for (int k = 0; k < voters; k++) {
            const int bin = middles[k] + i - HALF;
            votes[k] = counts[bin] > 0 ? counts[bin] / smooth_count(counts, bin) : 0;
        }
        qsort(votes, (size_t)voters, sizeof *votes, by_value);
        ratios[i] = voters ? (votes[(voters - 1) / 2] + votes[voters / 2]) / 2 : NAN;
    }
    double mean = 0;
    for (int i = 0; i < FINE_BINS_A_PIXEL; i++)
        mean += ratios[i] / FINE_BINS_A_PIXEL;
    for (int i = 0; i < FINE_BINS_A_PIXEL; i++)
        ratios[i] /= mean;
    return voters >= FEWEST_PIXELS && mean > 0;
}

/* The degree of Overmars and others (2010), from the wave of one pixel's length that fits the
 * ratios, since the least and the greatest of them are mostly noise. */
double peak_locking(const double ratios[FINE_BINS_A_PIXEL]) {
    double mean = 0, wave = 0;
    for (int i = 0; i < FINE_BINS_A_PIXEL; i++) {
        mean += ratios[i];
        wave += 2 * ratios[i] * cos(2 * M_PI * i / FINE_BINS_A_PIXEL);
    }
    return mean > fabs(wave) ? 2 * fabs(wave) / (mean + fabs(wave)) : 1;
}
