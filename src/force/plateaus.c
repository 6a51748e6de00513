/* The recording is cut where the beads change together, and its pieces are cut again (Scott and
 * Knott 1974, Biometrics 30, 507). Then the pieces and ends in which the magnets move are dropped.
 * Everything is counted in blocks of frames. */
#include "force/plateaus.h"

#include <stdlib.h>
#include <string.h>

#include "base/sorting.h"
#include "force/block_sums.h"

enum { LEAST_BLOCKS = 3, CANDIDATES = 64, LEAST_PLATEAU_STEPS = 100 };

/* A cut needs more standard deviations than chance gives at any of thousands of places, and a
 * relative change of the squared steps that would matter to a force. */
static const double CUT_SIGMAS = 5.5, LEAST_CHANGE = 0.1;

/* A recording is declared unsteady only for more than its tracking noise may wander. */
static const double UNSTEADY_CHANGE = 0.2;

/* A jump of z is measured against z's own spread, which few values give, so it must be larger. */
static const double JUMP_SIGMAS = 7;

/* Squared steps of a free bead grow fourfold from one lag to the next. Once they grow by less than
 * this, the tether holds the bead, and longer lags add only drift. */
static const double STILL_GROWING = 1.5;

/* Magnets move for less than this share of the time that they rest before and after. */
static const double MOVING_SHARE = 0.2;

/* This share is taken off an end that meets another piece, for the start or end of the move. */
static const double MARGIN = 0.03;

typedef struct piece {
    int first, end;
} piece;

typedef struct finder {
    block_sums sums;
    double least_change;
    int *cuts; /* 0, those found, and the number of blocks */
    int pieces;
    double *by_bead, *sizes, *by_block, *sorted; /* room to work in */
    int *lags;                                   /* that each bead has use for in a piece */
} finder;

typedef struct cut {
    int place;
    double strength; /* it is made if this is above 1 */
} cut;

static double mean_in(const finder *self, int bead, int channel, int first, int end) {
    return mean_of(total_of(&self->sums, bead, channel, first, end));
}

/* The sum of the beads' values, over the root of their count. None counts for more than a third of
 * them reach, and at least two, so a bead that sticks or breaks off cannot decide. */
static double shared_sum(const finder *self, const double *values, int count) {
    for (int i = 0; i < count; i++)
        self->sizes[i] = fabs(values[i]);
    sort_doubles(self->sizes, count);
    const double limit = self->sizes[count - MIN(count, MAX(2, CEIL_DIV(count, 3)))];
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += fmax(-limit, fmin(values[i], limit));
    return sum / sqrt(count);
}

/* The ratio of the likelihoods that the squared steps change there and that they do not, as a
 * strength that all beads share. */
static double sideways_change(const finder *self, piece whole, int place, int channel) {
    int count = 0, present = 0;
    double changes = 0;
    for (int bead = 0; bead < self->sums.beads; bead++) {
        const total before = total_of(&self->sums, bead, channel, whole.first, place);
        const total after = total_of(&self->sums, bead, channel, place, whole.end);
        const double memory = step_memory(lag_of(channel));
        present += self->lags[bead] > 0;
        if (channel >= self->lags[bead] || MIN(before.count, after.count) < 8 * memory ||
            !(before.sum > 0 && after.sum > 0))
            continue;
        const double both = (before.sum + after.sum) / (before.count + after.count);
        const double gain =
            before.count * log(both / mean_of(before)) + after.count * log(both / mean_of(after));
        const double change = log(mean_of(after) / mean_of(before));
        self->by_bead[count++] = copysign(sqrt(fmax(gain, 0) / memory), change);
        changes += change;
    }
    if (count < MIN(present, 2) || !(fabs(changes) > self->least_change * count))
        return 0;
    return fabs(shared_sum(self, self->by_bead, count)) / CUT_SIGMAS;
}

static void choose_lags(const finder *self, piece whole) {
    for (int bead = 0; bead < self->sums.beads; bead++) {
        int lags = mean_in(self, bead, 0, whole.first, whole.end) > 0;
        while (lags && lags < LAGS &&
               mean_in(self, bead, lags, whole.first, whole.end) >
                   STILL_GROWING * mean_in(self, bead, lags - 1, whole.first, whole.end))
            lags++;
        self->lags[bead] = lags;
    }
}

/* Tries a few places, and then ever closer ones around the best. */
static cut best_sideways_cut(const finder *self, piece whole) {
    choose_lags(self, whole);
    cut best = {0};
    for (int low = whole.first + LEAST_BLOCKS, high = whole.end - LEAST_BLOCKS; low <= high;) {
        const int step = 1 + (high - low) / CANDIDATES;
        for (int place = low; place <= high; place += step) {
            for (int channel = 0; channel < LAGS; channel++) {
                const double strength = sideways_change(self, whole, place, channel);
                best = strength > best.strength ? (cut){place, strength} : best;
            }
        }
        if (step == 1 || best.strength == 0)
            break;
        low = MAX(low, best.place - step);
        high = MIN(high, best.place + step);
    }
    return best;
}

/* How z differs between the `width` blocks before a place and those after the next `width`. */
static double jump_at(const finder *self, int bead, int place, int width) {
    const int start = place - width / 2;
    return mean_in(self, bead, HEIGHT_CHANNEL, start + width, start + 2 * width) -
           mean_in(self, bead, HEIGHT_CHANNEL, start - width, start);
}

/* The median of the values that are not NaN, and the standard deviation that their quartiles give.
 */
static double robust_spread(const finder *self, const double *values, int count, double *middle) {
    int kept = 0;
    for (int i = 0; i < count; i++)
        if (!isnan(values[i]))
            self->sorted[kept++] = values[i];
    sort_doubles(self->sorted, kept);
    *middle = kept ? self->sorted[kept / 2] : NAN;
    return kept ? (self->sorted[kept - 1 - kept / 4] - self->sorted[kept / 4]) / 1.349 : NAN;
}

/* Gives the beads' jumps at a place, each in its own standard deviations, and returns their count.
 */
static int list_jumps(const finder *self, int place, int width) {
    const double *middles = self->by_bead + self->sums.beads, *spreads = middles + self->sums.beads;
    int count = 0;
    for (int bead = 0; bead < self->sums.beads; bead++) {
        self->by_bead[count] = (jump_at(self, bead, place, width) - middles[bead]) / spreads[bead];
        count += isfinite(self->by_bead[count]);
    }
    return count;
}

/* A step of the magnets can be too small to change the sideways motion, and still be plain in z.
 * Drift moves all beads too, so a jump must stand out among those at other places. */
static cut best_jump(const finder *self, piece whole) {
    cut best = {0};
    double *middles = self->by_bead + self->sums.beads, *spreads = middles + self->sums.beads;
    for (int parts = 24; parts <= 384 && 2 * parts <= whole.end - whole.first; parts *= 2) {
        const int width = (whole.end - whole.first) / parts, step = CEIL_DIV(width, 4);
        const int first = whole.first + 2 * width, places = (whole.end - 2 * width - first) / step;
        for (int bead = 0; bead < self->sums.beads; bead++) {
            for (int i = 0; i < places; i++)
                self->by_block[i] = jump_at(self, bead, first + i * step, width);
            spreads[bead] = robust_spread(self, self->by_block, places, &middles[bead]);
        }
        for (int i = 0; i < places; i++) {
            const int count = list_jumps(self, first + i * step, width);
            self->by_block[i] = count ? 0 : NAN;
            for (int bead = 0; bead < count; bead++)
                self->by_block[i] += self->by_bead[bead] / sqrt(count);
        }
        double middle;
        const double limit =
            JUMP_SIGMAS * fmax(robust_spread(self, self->by_block, places, &middle), 1);
        for (int i = 0; i < places; i++) {
            if (!(fabs(self->by_block[i]) > limit))
                continue;
            const int count = list_jumps(self, first + i * step, width);
            const double strength = fabs(shared_sum(self, self->by_bead, count)) / limit;
            best = strength > best.strength ? (cut){first + i * step, strength} : best;
        }
    }
    return best;
}

static void cut_pieces(finder *self, cut (*best_cut)(const finder *self, piece whole)) {
    for (int i = 0; i < self->pieces;) {
        int *cuts = self->cuts + i;
        const cut best = best_cut(self, (piece){cuts[0], cuts[1]});
        if (best.strength > 1) {
            memmove(cuts + 2, cuts + 1, (size_t)(self->pieces++ - i) * sizeof *cuts);
            cuts[1] = best.place;
        } else {
            i++;
        }
    }
}

/* A cut that was made among several plateaus may be misplaced, or not needed once all are made. */
static void revise_cuts(finder *self, bool has_jumps) {
    for (int i = 1; i < self->pieces;) {
        int *cuts = self->cuts + i;
        const piece both = {cuts[-1], cuts[1]};
        const cut best = best_sideways_cut(self, both);
        if (best.strength > 1 && !has_jumps)
            cuts[0] = best.place;
        if (best.strength > 1 || (has_jumps && best_jump(self, both).strength > 1))
            i++;
        else
            memmove(cuts, cuts + 1, (size_t)(self->pieces-- - i) * sizeof *cuts);
    }
}

/* How much more the beads move in one piece than in another, as a sum of logarithms. */
static double motion_gained(const finder *self, piece from, piece to) {
    double sum = 0;
    for (int bead = 0; bead < self->sums.beads; bead++) {
        for (int channel = 0; channel < 3; channel++) {
            const double change = log(mean_in(self, bead, channel, to.first, to.end) /
                                      mean_in(self, bead, channel, from.first, from.end));
            sum += isfinite(change) ? change : 0;
        }
    }
    return sum;
}

/* The last of the pieces from `index` on that are the way from the plateau before them to the next,
 * or -1 if that piece is a plateau itself. */
static int end_of_move(const finder *self, int index) {
    const int *cuts = self->cuts;
    const piece before = {cuts[index - 1], cuts[index]};
    for (int last = index; last + 1 < self->pieces; last++) {
        const piece move = {cuts[index], cuts[last + 1]}, after = {cuts[last + 1], cuts[last + 2]};
        const double needed = (move.end - move.first) / MOVING_SHARE;
        if (before.end - before.first < needed)
            break;
        /* A move has no more motion than both of its ends, and no less, but for chance. */
        const double so_far = motion_gained(self, before, move);
        const double share = so_far / (so_far + motion_gained(self, move, after));
        if (after.end - after.first >= needed && share > -0.5 && share < 1.5)
            return last;
    }
    return -1;
}

/* Takes off the ends in which the beads' mean z is off the line that it follows in the middle. */
static piece trim_by_height(const finder *self, piece whole) {
    const int length = whole.end - whole.first, fifth = length / 5;
    if (fifth < 2)
        return whole;
    double *offsets = self->by_block, middle;
    memset(offsets, 0, (size_t)length * sizeof *offsets);
    for (int bead = 0; bead < self->sums.beads; bead++) {
        const int first = whole.first + fifth, end = whole.end - fifth, half = (first + end) / 2;
        const double early = mean_in(self, bead, HEIGHT_CHANNEL, first, half);
        const double late = mean_in(self, bead, HEIGHT_CHANNEL, half, end);
        for (int i = 0, block = whole.first; i < length; i++, block++) {
            const double offset = mean_in(self, bead, HEIGHT_CHANNEL, block, block + 1) - early -
                                  (late - early) * (2 * block + 1 - first - half) / (end - first);
            offsets[i] += isnan(offset) ? 0 : offset;
        }
    }
    const double limit = 2 * robust_spread(self, offsets + fifth, length - 2 * fifth, &middle);
    int first = 0, end = length;
    while (first < fifth && fabs(offsets[first] - middle) > limit)
        first++;
    while (end > length - fifth && fabs(offsets[end - 1] - middle) > limit)
        end--;
    return (piece){whole.first + first, whole.first + end};
}

static piece without_moves(const finder *self, piece whole) {
    const int margin = 1 + (int)(MARGIN * (whole.end - whole.first));
    const piece level = trim_by_height(self, whole);
    return (piece){whole.first > 0 ? level.first + margin : 0,
                   whole.end < self->sums.blocks ? level.end - margin : whole.end};
}

static int list_plateaus(finder *self, spx_plateau frames, int64_t stride, spx_plateau *plateaus) {
    self->cuts[self->pieces = 1] = self->sums.blocks;
    if (self->sums.beads > 0) {
        /* A cut that is moved can leave a change behind. */
        for (int round = 0; round < 3; round++) {
            cut_pieces(self, best_sideways_cut);
            revise_cuts(self, false);
        }
        cut_pieces(self, best_jump);
        revise_cuts(self, true);
    }
    int count = 0;
    for (int i = 0; i < self->pieces; i++) {
        i = i ? MAX(i, end_of_move(self, i) + 1) : 0;
        const piece kept = without_moves(self, (piece){self->cuts[i], self->cuts[i + 1]});
        const int64_t block = self->sums.steps * stride;
        if ((kept.end - kept.first) * self->sums.steps >= LEAST_PLATEAU_STEPS)
            plateaus[count++] = (spx_plateau){frames.first + kept.first * block,
                                              MIN(frames.first + kept.end * block, frames.end)};
    }
    if (count == 0)
        plateaus[count++] = frames;
    return count;
}

static void finder_free(finder *self) {
    free(self->sums.totals);
    free(self->cuts);
    free(self->by_bead);
}

/* The caller frees it even after a failure. */
static spx_status make_finder(const spx_force_input *input, spx_plateau frames, int64_t stride,
                              finder *self) {
    TRY(sum_blocks(input, frames, stride, &self->sums));
    const size_t beads = (size_t)self->sums.beads, blocks = (size_t)self->sums.blocks + 2;
    self->cuts = calloc(blocks + beads, sizeof *self->cuts);
    self->by_bead = calloc(4 * beads + 2 * blocks, sizeof *self->by_bead);
    if (!self->cuts || !self->by_bead)
        return OUT_OF_MEMORY();
    self->lags = self->cuts + blocks;
    self->sizes = self->by_bead + 3 * beads;
    self->by_block = self->sizes + beads;
    self->sorted = self->by_block + blocks;
    return SPX_OK;
}

spx_status find_plateaus(const spx_force_input *input, spx_plateau frames, int64_t stride,
                         spx_plateau **plateaus, int *count) {
    finder self = {.least_change = LEAST_CHANGE};
    spx_status status = make_finder(input, frames, stride, &self);
    *plateaus = calloc((size_t)self.sums.blocks + 1, sizeof **plateaus);
    if (status == SPX_OK && !*plateaus)
        status = OUT_OF_MEMORY();
    if (status == SPX_OK)
        *count = list_plateaus(&self, frames, stride, *plateaus);
    finder_free(&self);
    return status;
}

spx_status find_shared_change(const spx_force_input *input, spx_plateau frames, int64_t stride,
                              bool *is_found) {
    finder self = {.least_change = UNSTEADY_CHANGE};
    const spx_status status = make_finder(input, frames, stride, &self);
    *is_found = status == SPX_OK && self.sums.beads > 1 &&
                best_sideways_cut(&self, (piece){0, self.sums.blocks}).strength > 1;
    finder_free(&self);
    return status;
}
