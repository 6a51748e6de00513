#include "force/swing.h"

#include <stdlib.h>

#include "force/options.h"

/* A longer gap is shortened to this, since nothing is learnt from it. */
enum { LONGEST_GAP = 8 };

/* In standard deviations. Brownian motion makes such a jump once in 10^10 frames. */
static const double GLITCH = 6.5;

/* A stretch differs from the rest if it does so by more than chance allows among the thousands of
 * stretches of a trace, and by more than the tracking noise of a sound bead wanders. */
static const double UNSTEADY_SIGMAS = 5, UNSTEADY_RATIO = 1.25;

/* With fewer independent values, a variance is too far from normal for that test. */
static const double LEAST_INDEPENDENT = 12;

static int64_t steps_to(const spx_force_trace *trace, int64_t index, int64_t stride) {
    const spx_force_sample *sample = &trace->samples[index];
    return index ? MIN((sample->frame - sample[-1].frame) / stride, LONGEST_GAP) : 1;
}

static void remove_line(swing *self) {
    double count = 0, times = 0, values = 0, squares = 0, products = 0;
    for (int i = 0; i < self->count; i++) {
        if (isnan(self->values[i]))
            continue;
        count++;
        times += i;
        values += self->values[i];
        squares += (double)i * i;
        products += i * self->values[i];
    }
    const double slope =
        count > 1 ? (products - times * values / count) / (squares - times * times / count) : 0;
    for (int i = 0; i < self->count; i++)
        self->values[i] -= values / count + slope * (i - times / count);
    self->frames = (int)count;
}

static void measure(swing *self) {
    remove_line(self);
    double squares = 0, steps = 0;
    self->pairs = 0;
    for (int i = 0; i < self->count; i++) {
        const double step = i ? self->values[i] - self->values[i - 1] : NAN;
        squares += isnan(self->values[i]) ? 0 : squared(self->values[i]);
        steps += isnan(step) ? 0 : squared(step);
        self->pairs += !isnan(step);
    }
    self->variance = self->frames > 2 ? squares / (self->frames - 2) : NAN;
    self->correlation = fmax(1 - steps / self->pairs / (2 * self->variance), 0);
}

/* Leaves out positions that the one before does not lead to. Returns whether there were any. */
static bool remove_glitches(swing *self) {
    const double limit = GLITCH * sqrt(self->variance * (1 - squared(self->correlation)));
    bool found = false;
    for (int i = self->count - 1; i > 0; i--) {
        if (fabs(self->values[i] - self->correlation * self->values[i - 1]) > limit) {
            self->values[i] = NAN;
            found = true;
        }
    }
    return found;
}

spx_status make_swing(const spx_force_trace *trace, double angle, int64_t stride, bool needs_z,
                      swing *self) {
    int64_t count = 0;
    for (int64_t i = 0; i < trace->count; i++)
        count += steps_to(trace, i, stride);
    *self = (swing){0};
    self->values = calloc((size_t)count + 1, sizeof *self->values);
    if (!self->values)
        return OUT_OF_MEMORY();
    const double cosine = cos(angle * M_PI / 180), sine = sin(angle * M_PI / 180);
    double origin = NAN;
    for (int64_t i = 0; i < trace->count; i++) {
        const spx_force_sample *sample = &trace->samples[i];
        for (int64_t gap = steps_to(trace, i, stride); gap > 1; gap--)
            self->values[self->count++] = NAN;
        /* A trace may have one axis only. */
        const double value = (fabs(cosine) > 1e-9 ? cosine * sample->x : 0) +
                             (fabs(sine) > 1e-9 ? sine * sample->y : 0);
        uint32_t flag = needs_z ? sample->flag : sideways_flag(sample);
        if (!flag && (!isfinite(value) || (needs_z && !has_height(sample))))
            flag = SPX_FLAG_NO_SIGNAL;
        origin = isnan(origin) && !flag ? value : origin;
        self->values[self->count++] = flag ? NAN : value - origin;
        self->flags |= flag;
    }
    measure(self);
    /* Large glitches hide smaller ones. */
    for (int round = 0; round < 3 && self->pairs >= LEAST_FRAMES && remove_glitches(self);
         round++) {
        self->flags |= SPX_FLAG_OUTLIER;
        measure(self);
    }
    return SPX_OK;
}

/* Running totals of the squared steps over a lag. */
typedef struct step_total {
    double squares, count;
} step_total;

/* Compares stretches of every length with the rest. `memory` steps count as one independent one. */
static bool has_odd_stretch(const step_total *totals, int count, double memory) {
    const step_total all = totals[count];
    for (int length = count / 2; length >= LEAST_INDEPENDENT * memory; length = length * 2 / 3) {
        for (int start = 0; start < count - length + length / 4; start += length / 4) {
            const step_total *first = totals + MIN(start, count - length), *last = first + length;
            const double inside = last->count - first->count, outside = all.count - inside;
            const double squares = last->squares - first->squares;
            if (MIN(inside, outside) < LEAST_INDEPENDENT * memory)
                continue;
            const double own = squares / inside, rest = fmax(all.squares - squares, 0) / outside;
            const double spread =
                cbrt(all.squares / all.count) * sqrt(2 * memory / 9 * (1 / inside + 1 / outside));
            if (fabs(cbrt(own) - cbrt(rest)) > UNSTEADY_SIGMAS * spread &&
                fmax(own, rest) > UNSTEADY_RATIO * fmin(own, rest))
                return true;
        }
    }
    return false;
}

/* Steps from frame to frame show that a bead sticks. Steps over two relaxation times show that its
 * force changes, and unlike its variance they are blind to drift. */
spx_status check_steadiness(const swing *self, double relaxation, bool *is_steady) {
    step_total *totals = calloc((size_t)self->count + 1, sizeof *totals);
    if (!totals)
        return OUT_OF_MEMORY();
    const int longest = (int)fmin(2 * relaxation + 1, self->count / 8.0);
    const int lags[] = {1, MAX(longest / 4, 1), MAX(longest, 1)};
    *is_steady = true;
    for (const int *lag = lags; lag < lags + LENGTH(lags) && *is_steady; lag++) {
        for (int i = 0; i < self->count; i++) {
            const double step = i < *lag ? NAN : self->values[i] - self->values[i - *lag];
            totals[i + 1] = (step_total){totals[i].squares + (isnan(step) ? 0 : squared(step)),
                                         totals[i].count + !isnan(step)};
        }
        *is_steady = !has_odd_stretch(totals, self->count, step_memory(*lag));
    }
    free(totals);
    return SPX_OK;
}
