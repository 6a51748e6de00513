#include "dsp/line_plan.h"

#include <math.h>
#include <stdlib.h>

#include "dsp/fft_size.h"

/* exp(-2 pi i step / steps) */
static rotation root_of_unity(int64_t step, int64_t steps) {
    const double angle = -2 * M_PI * (double)(step % steps) / (double)steps;
    return (rotation){(float)cos(angle), (float)sin(angle)};
}

/* Odd radices come last, where the points of a butterfly lie close together. */
static int next_radix(int length) {
    if (length % 2 == 0)
        return length % 8 == 0 && length % 32 != 16 ? 8 : length % 4 == 0 ? 4 : 2;
    int radix = 3;
    while (length % radix)
        radix += 2;
    return radix;
}

static spx_status fill_level(line_level *level) {
    const int radix = level->radix, half = radix / 2, count = level->part * (radix - 1);
    level->twiddles = calloc((size_t)count + (size_t)half * (size_t)half, sizeof(rotation));
    if (!level->twiddles)
        return OUT_OF_MEMORY();
    level->roots = level->twiddles + count;
    for (int i = 0; i < count; i++)
        level->twiddles[i] =
            root_of_unity(i / (radix - 1) * (1 + i % (radix - 1)), radix * level->part);
    for (int i = 0; i < half * half; i++)
        level->roots[i] = root_of_unity((1 + i / half) * (1 + i % half), radix);
    return SPX_OK;
}

static spx_status plan_levels(line_plan *self) {
    for (line_level *level = self->levels; level < self->levels + self->level_count; level++)
        TRY(fill_level(level));
    for (int term = 0; term < self->length; term++)
        for (int i = 0, rest = term; i < self->level_count; rest /= self->levels[i++].radix)
            self->places[term] += rest % self->levels[i].radix * self->levels[i].part;
    return SPX_OK;
}

/* NOLINTBEGIN(misc-no-recursion): the longer plan has none of its own */
static spx_status plan_convolution(line_plan *self) {
    const int length = self->length, longer = quick_fft_length(2 * length - 1);
    self->longer = calloc(1, sizeof *self->longer);
    self->chirp = calloc((size_t)length + (size_t)longer, sizeof(rotation));
    if (!self->longer || !self->chirp)
        return OUT_OF_MEMORY();
    self->filter = self->chirp + length;
    for (int i = 0; i < length; i++) {
        const rotation chirp = self->chirp[i] = root_of_unity((int64_t)i * i, 2 * length);
        self->filter[i] = self->filter[(longer - i) % longer] =
            (rotation){chirp.re / (float)longer, -chirp.im / (float)longer};
        self->places[i] = i;
    }
    return line_plan_create(longer, self->longer);
}

spx_status line_plan_create(int length, line_plan *self) {
    *self = (line_plan){length, calloc((size_t)length, sizeof(int))};
    if (!self->places)
        return OUT_OF_MEMORY();
    for (int part = length; part > 1;) {
        const int radix = next_radix(part);
        if (radix > LARGEST_RADIX)
            return plan_convolution(self);
        part /= radix;
        self->levels[self->level_count++] = (line_level){radix, part};
    }
    return plan_levels(self);
}

void line_plan_destroy(line_plan *self) {
    for (int i = 0; i < self->level_count; i++)
        free(self->levels[i].twiddles);
    if (self->longer)
        line_plan_destroy(self->longer);
    free(self->longer);
    free(self->chirp);
    free(self->places);
}
/* NOLINTEND(misc-no-recursion) */
