#include "force/block_sums.h"

#include <stdlib.h>
#include <string.h>

enum { LEAST_STEPS = 16, MOST_BLOCKS = 16384 };

/* A bead is stuck if its squared steps over 4 frames are less than this times those over 1, as for
 * noise, and its steps are no more than tracking noise can be, in metres. */
static const double LEAST_GROWTH = 1.1, NOISY_STEP = 30e-9;

/* In median squared steps, which is 6 standard deviations even if only one axis moves. */
static const double GLITCH = 80;

total total_of(const block_sums *self, int bead, int channel, int first, int end) {
    total(*own)[CHANNELS] = self->totals + (ptrdiff_t)bead * (self->blocks + 1);
    if (channel < LAGS)
        first = MIN(first + (int)CEIL_DIV(lag_of(channel), self->steps), end);
    return (total){own[end][channel].sum - own[first][channel].sum,
                   own[end][channel].count - own[first][channel].count};
}

static void add(total *self, double value, double weight) {
    if (isfinite(value))
        *self = (total){self->sum + weight * value, self->count + weight};
}

static double y_step(const spx_force_sample *from, const spx_force_sample *to) {
    return isnan(to->y - from->y) ? 0 : to->y - from->y;
}

static double squared_step(const spx_force_sample *from, const spx_force_sample *to) {
    return sideways_flag(from) || sideways_flag(to)
               ? NAN
               : squared(to->x - from->x) + squared(y_step(from, to));
}

/* Whether the bead jumps to this position and back, by far more than it steps before and after. The
 * median of those steps is not moved by another glitch among them. */
static bool is_glitch(const spx_force_trace *trace, int64_t index) {
    enum { REACH = 8 };
    if (index <= REACH || index + REACH + 1 >= trace->count)
        return false;
    const spx_force_sample *sample = &trace->samples[index];
    const double jump = fmin(squared_step(sample - 1, sample), squared_step(sample, sample + 1));
    int smaller = 0;
    for (int i = 1; i <= REACH; i++)
        smaller += (GLITCH * squared_step(sample - i - 1, sample - i) < jump) +
                   (GLITCH * squared_step(sample + i, sample + i + 1) < jump);
    return smaller > REACH;
}

/* How many independent values a sideways step is worth: 1 if only one axis moves or both move as
 * one. For two it is under 2, since the bead swings further along one of them. */
static double worth_of_steps(const spx_force_trace *trace) {
    double xx = 0, yy = 0, xy = 0;
    for (int64_t i = 1; i < trace->count; i++) {
        const spx_force_sample *sample = &trace->samples[i];
        const double x = sample->x - sample[-1].x, y = y_step(sample - 1, sample);
        if (sideways_flag(sample) || sideways_flag(sample - 1) || !isfinite(x + y))
            continue;
        xx += x * x;
        yy += y * y;
        xy += x * y;
    }
    return fmax(0.85 * squared(xx + yy) / (xx * xx + yy * yy + 2 * xy * xy), 1);
}

static void sum_bead(const block_sums *self, const spx_force_trace *trace, int64_t first_frame,
                     int64_t stride, bool *glitches, total (*totals)[CHANNELS]) {
    const double worth = worth_of_steps(trace);
    for (int64_t i = 0; i < trace->count; i++)
        glitches[i] = is_glitch(trace, i);
    memset(totals, 0, (size_t)(self->blocks + 1) * sizeof *totals);
    for (int channel = 0; channel < CHANNELS; channel++) {
        const spx_force_sample *earlier = trace->samples;
        for (int64_t i = 0; i < trace->count; i++) {
            const spx_force_sample *sample = &trace->samples[i];
            total *own = &totals[1 + (sample->frame - first_frame) / stride / self->steps][channel];
            if (channel == HEIGHT_CHANNEL) {
                add(own, has_height(sample) ? sample->z : NAN, 1);
                continue;
            }
            const int64_t start = sample->frame - lag_of(channel) * stride;
            while (earlier->frame < start)
                earlier++;
            if (earlier->frame == start && !glitches[i] && !glitches[earlier - trace->samples])
                add(own, squared_step(earlier, sample), worth);
        }
        for (int block = 1; block <= self->blocks; block++) {
            totals[block][channel].sum += totals[block - 1][channel].sum;
            totals[block][channel].count += totals[block - 1][channel].count;
        }
    }
}

spx_status sum_blocks(const spx_force_input *input, spx_plateau frames, int64_t stride,
                      block_sums *self) {
    const int64_t steps = CEIL_DIV(frames.end - frames.first, stride);
    int64_t longest = 1;
    size_t present = 0;
    for (int bead = 0; bead < input->beads; bead++) {
        longest = MAX(longest, input->traces[bead].count);
        present += input->traces[bead].count > 0;
    }
    /* Frames that are far apart must not cost more memory than their samples do. */
    const int64_t most_blocks = MIN(MOST_BLOCKS, 1 + longest / 4);
    *self = (block_sums){.steps = MAX(LEAST_STEPS, CEIL_DIV(steps, most_blocks))};
    self->blocks = (int)CEIL_DIV(steps, self->steps);
    self->totals = calloc(MAX(present, 1) * (size_t)(self->blocks + 1), sizeof *self->totals);
    bool *glitches = self->totals ? calloc((size_t)longest, sizeof *glitches) : NULL;
    if (!glitches)
        return OUT_OF_MEMORY();
    for (int bead = 0; bead < input->beads; bead++) {
        if (input->traces[bead].count == 0)
            continue;
        sum_bead(self, &input->traces[bead], frames.first, stride, glitches,
                 self->totals + (ptrdiff_t)self->beads * (self->blocks + 1));
        const double near = mean_of(total_of(self, self->beads, 0, 0, self->blocks));
        const double far = mean_of(total_of(self, self->beads, 1, 0, self->blocks));
        self->beads += far > LEAST_GROWTH * near || sqrt(near) * input->metres > NOISY_STEP;
    }
    free(glitches);
    return SPX_OK;
}
