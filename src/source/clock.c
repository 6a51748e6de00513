#include "source/clock.h"

#include <math.h>
#include <stdlib.h>

#include "base/sorting.h"

/* The frames either side of an interval that show whether its delay lasts. A computer that stamps
 * frames late has caught up within these, and an error of 2% in the period adds up to little. */
enum { REACH = 8 };

/* Times that agree to this share of a tick are equal but for rounding. */
static const double ROUNDING = 1e-3;

/* A clock that goes back has been set anew, and so tells nothing. */
static double interval_at(const frame_times *frames, int index) {
    if (index < 1 || index >= frames->count)
        return NAN;
    const double interval = frames->times[index] - frames->times[index - 1];
    return interval >= 0 ? interval : NAN;
}

typedef struct sorted_intervals {
    double *values;
    int count;
} sorted_intervals;

typedef struct interval_class {
    double mean;
    int count;
} interval_class;

static interval_class class_within(const sorted_intervals *sorted, double low, double high) {
    double sum = 0;
    int count = 0;
    for (int i = 0; i < sorted->count; i++) {
        if (sorted->values[i] >= low && sorted->values[i] < high) {
            sum += sorted->values[i];
            count++;
        }
    }
    return (interval_class){count ? sum / count : NAN, count};
}

/* The smallest step between intervals, if nine in ten of them are whole multiples of it. */
static double find_tick(const sorted_intervals *sorted) {
    const double typical = class_within(sorted, 0, INFINITY).mean;
    const double least = ROUNDING * MAX(sorted->values[sorted->count / 2], ROUNDING * typical);
    double tick = INFINITY;
    for (int i = 0; i < sorted->count; i++) {
        const double step = sorted->values[i] - (i ? sorted->values[i - 1] : 0);
        tick = step > least ? MIN(tick, step) : tick;
    }
    int whole = 0;
    for (int i = 0; i < sorted->count; i++)
        whole += fabs(remainder(sorted->values[i], tick)) < 10 * ROUNDING * tick;
    return isfinite(tick) && 10 * (int64_t)whole >= 9 * (int64_t)sorted->count ? tick : 0;
}

/* Jitter also makes short and long intervals take turns, but it spreads them, and by less than
 * half. So three in four must take turns, each within a fifth of its kind; of a few, one lost pulse
 * spoils more. Rounding makes them take turns a tick apart. Only one tick against two is as likely
 * to be meant, and there the header decides. */
static void find_pulses(const frame_times *frames, const sorted_intervals *sorted,
                        frame_clock *clock) {
    const double low = sorted->values[sorted->count / 4];
    const double high = sorted->values[sorted->count - 1 - sorted->count / 4];
    const bool is_rounding =
        high - low < 1.5 * clock->tick && (fabs(low - clock->tick) > clock->tick / 2 ||
                                           fabs((low + high) / 2 - frames->nominal) < high / 10);
    if (sorted->count < 4 || high < 1.5 * low || high == 0 || is_rounding)
        return;
    int64_t turns = 0;
    for (int i = 2; i < frames->count; i++) {
        const double a = interval_at(frames, i - 1), b = interval_at(frames, i);
        turns += isfinite(a + b) && fabs(MAX(a, b) - high) < high / 5 &&
                 fabs(MIN(a, b) - low) < MAX(low / 5, high / 50);
    }
    if (3 * turns < 2 * (int64_t)(sorted->count - 1) ||
        (sorted->count > 12 && 4 * turns < 3 * (int64_t)(sorted->count - 1)))
        return;
    clock->pulse = class_within(sorted, 0, (low + high) / 2).mean;
    clock->pause = class_within(sorted, (low + high) / 2, 1.2 * high).mean;
    clock->period = (clock->pulse + clock->pause) / 2;
}

/* Intervals of two ticks among those of one come from rounding if they are evenly spread, and else
 * from dropped frames. It takes four of them to see that. Sixteen show it even if jitter or a drop
 * has moved one in seven. */
static bool are_long_ones_even(const frame_times *frames, double tick) {
    int count = 0;
    for (int i = 1; i < frames->count; i++)
        count += interval_at(frames, i) > 1.5 * tick;
    const double usual = (double)frames->count / MAX(count, 1);
    int last = 0, nearest = frames->count, farthest = 0, strays = 0;
    for (int i = 1; i < frames->count; i++) {
        if (!(interval_at(frames, i) > 1.5 * tick))
            continue;
        nearest = last ? MIN(nearest, i - last) : nearest;
        farthest = MAX(farthest, i - last);
        strays += last && fabs(i - last - usual) > MAX(1.5, usual / 4);
        last = i;
    }
    farthest = MAX(farthest, frames->count - last);
    return count >= 16 ? 7 * strays <= count : count >= 4 && farthest - nearest <= 1;
}

/* The intervals that span no dropped frame. On a coarse clock they are a tick either way of the
 * median, and on a fine one less than half of it. */
static interval_class usual_class(const frame_times *frames, const sorted_intervals *sorted,
                                  double tick) {
    const double nominal = frames->nominal;
    const bool is_borne_out =
        4 * (int64_t)class_within(sorted, 0.9 * nominal, 1.1 * nominal).count >= sorted->count;
    const double middle = is_borne_out ? nominal : sorted->values[(sorted->count - 1) / 2];
    if (tick < middle / 4)
        return class_within(sorted, middle / 2, 1.5 * middle);
    const interval_class near = class_within(sorted, middle - 1.5 * tick, middle + 1.5 * tick);
    if (round(middle / tick) != 1)
        return near;
    const bool rounds_up =
        nominal > 0 ? nominal > (1 + ROUNDING) * tick &&
                          fabs(near.mean - nominal) <= MAX(tick / 20, 2 * tick / near.count)
                    : are_long_ones_even(frames, tick);
    return rounds_up ? near : class_within(sorted, 0, 1.5 * tick);
}

/* Rounding moves the ends of each unbroken stretch by up to a tick. Within that, the header is the
 * more exact, unless the tick is only a guess from intervals that are all alike. */
static void find_period(const frame_times *frames, const sorted_intervals *sorted,
                        frame_clock *clock) {
    const interval_class usual = usual_class(frames, sorted, clock->tick);
    if (!(usual.mean > 0))
        return;
    const bool is_guess =
        frames->tick == 0 && fabs(remainder(usual.mean, clock->tick)) < ROUNDING * clock->tick;
    const double doubt = clock->tick * (1 + sorted->count - usual.count) / usual.count;
    clock->is_nominal = frames->nominal > 0 && !is_guess &&
                        fabs(frames->nominal - usual.mean) <= MIN(doubt, usual.mean / 4);
    clock->period = clock->is_nominal ? frames->nominal : usual.mean;
}

spx_status find_clock(const frame_times *frames, frame_clock *clock) {
    *clock = (frame_clock){.period = NAN};
    sorted_intervals sorted = {calloc((size_t)frames->count + 1, sizeof(double))};
    if (!sorted.values)
        return OUT_OF_MEMORY();
    for (int i = 1; i < frames->count; i++)
        if (isfinite(interval_at(frames, i)))
            sorted.values[sorted.count++] = interval_at(frames, i);
    if (sorted.count) {
        sort_doubles(sorted.values, sorted.count);
        clock->tick = frames->tick > 0 ? frames->tick : find_tick(&sorted);
        find_pulses(frames, &sorted, clock);
        if (clock->pause == 0)
            find_period(frames, &sorted, clock);
    }
    free(sorted.values);
    return SPX_OK;
}

bool follows_pause(const frame_times *frames, const frame_clock *clock, int index) {
    return clock->pause > 0 && interval_at(frames, index) > clock->period;
}

/* How far the frames from `start` on, in one direction, lag behind a steady clock that is right at
 * frame `origin`. */
typedef struct lag_range {
    double least, most;
} lag_range;

static lag_range lags_from(const frame_times *frames, double period, int origin, int start,
                           int direction) {
    lag_range found = {INFINITY, -INFINITY};
    for (int i = start, left = REACH; left > 0; i += direction, left--) {
        const double lag = frames->times[i] - frames->times[origin] - (i - origin) * period;
        found = (lag_range){MIN(found.least, lag), MAX(found.most, lag)};
        if (isnan(interval_at(frames, i + (direction > 0))))
            break;
    }
    return found;
}

/* A dropped frame delays all later ones by a period, whereas jitter passes. Stamps come late rather
 * than early, so the least lag is the surest. Rounding alone spreads lags by less than a tick. */
bool follows_drop(const frame_times *frames, const frame_clock *clock, int index) {
    const double interval = interval_at(frames, index), period = clock->period;
    if (clock->pause > 0) /* a pulse that is lost leaves two pauses side by side */
        return follows_pause(frames, clock, index) &&
               (interval > 1.5 * clock->pause || follows_pause(frames, clock, index - 1) ||
                follows_pause(frames, clock, index + 1));
    const bool is_coarse = clock->tick >= period / 4;
    const double tick = (1 - ROUNDING) * clock->tick;
    if (!(interval > (is_coarse ? 2 * period - tick : 1.25 * period)))
        return false;
    const lag_range before = lags_from(frames, period, index, index - 1, -1);
    const lag_range after = lags_from(frames, period, index, index, 1);
    if (after.least - before.least <= period / 2)
        return false;
    if (!is_coarse)
        return interval > 1.5 * period || after.most - before.most > period / 2;
    /* Where a tick is whole periods, rounding spreads them by a period less. Otherwise a period
     * that was measured on this same clock needs room for its own error. */
    const bool divides_tick = fabs(remainder(clock->tick, period)) < period / 25;
    const double room = clock->is_nominal ? 0 : divides_tick ? -period / 4 : period / 4;
    return after.most - before.least >= tick + room;
}

/* Sums for one slope, by least squares, through all the stretches between dropped frames. */
typedef struct slope_fit {
    double products, squares;
    int longest;
} slope_fit;

static void fit_stretch(const frame_times *frames, int first, int end, slope_fit *fit) {
    for (int i = first; i < end && end - first > 1; i++) {
        const double place = i - (first + end - 1) / 2.0;
        fit->products += place * (frames->times[i] - frames->times[first]);
        fit->squares += place * place;
    }
    fit->longest = MAX(fit->longest, end - first - 1);
}

/* Jitter and rounding cancel in the slope, so one that is 5% off the usual interval shows a part at
 * another rate. Rounding cancels only over enough ticks: nine leave a few percent at worst. */
double steady_period(const frame_times *frames, const frame_clock *clock) {
    slope_fit fit = {0};
    int count = 0, exact = 0, drops = 0;
    for (int i = 1, first = 0; i <= frames->count; i++) {
        if (isfinite(interval_at(frames, i)) && !follows_drop(frames, clock, i)) {
            count++;
            exact += fabs(interval_at(frames, i) - clock->period) < ROUNDING * clock->period;
        } else {
            drops += isfinite(interval_at(frames, i));
            fit_stretch(frames, first, i, &fit);
            first = i;
        }
    }
    /* Without a header, so many intervals of two ticks may as well be rounding. */
    const bool is_unsure = frames->nominal == 0 && drops > 1 && drops > count / 6 &&
                           fabs(clock->period - clock->tick) < ROUNDING * clock->tick;
    if (!count || is_unsure)
        return NAN;
    const double slope = fit.products / fit.squares;
    const bool is_coarse = clock->tick >= clock->period / 4;
    const double doubt = (is_coarse ? clock->tick : clock->period / 2) / fit.longest;
    if (fabs(slope - clock->period) > clock->period / 20 + doubt)
        return NAN;
    if (clock->is_nominal || 10 * (int64_t)exact >= 9 * (int64_t)count)
        return clock->period;
    return is_coarse && slope * fit.longest < 9 * clock->tick ? NAN : slope;
}
