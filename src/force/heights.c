#include "force/heights.h"

#include <stdlib.h>

#include "base/sorting.h"

enum { PARTS = 8, NOISE_FRAMES = 256 };

/* The surface is judged from the third lowest z, which a glitch or two cannot move, and its
 * sharpness from the thirtieth. */
enum { LOW_RANK = 3, EDGE_RANK = 30 };

/* A free tether lets its bead dip at least as far below its median as it lets it rise above. Chance
 * changes the ratio of the two by about 7%, so one that is lower than this shows the glass. */
static const double CUT_SHORT = 0.8;

height measure_height(const spx_force_trace *trace) {
    double means[PARTS], total = 0, frames = 0, within = 0, origin = NAN;
    int parts = 0;
    for (int part = 0; part < PARTS; part++) {
        double count = 0, sum = 0, squares = 0;
        for (int64_t i = trace->count * part / PARTS; i < trace->count * (part + 1) / PARTS; i++) {
            if (!has_height(&trace->samples[i]))
                continue;
            origin = isnan(origin) ? trace->samples[i].z : origin;
            count++;
            sum += trace->samples[i].z - origin;
            squares += squared(trace->samples[i].z - origin);
        }
        if (count == 0)
            continue;
        means[parts++] = sum / count;
        within += fmax(squares - sum * sum / count, 0);
        total += sum;
        frames += count;
    }
    double between = 0;
    for (int part = 0; part < parts; part++)
        between += squared(means[part] - total / frames) / MAX(parts - 1, 1);
    return (height){origin + total / frames, sqrt(between / parts), sqrt(within / frames),
                    sqrt(fmax(between - within / frames, 0))};
}

/* The least that z changes from frame to frame, in any stretch, is the most that its noise can be.
 */
static double noise_of(const spx_force_trace *trace) {
    double least = INFINITY, squares = 0;
    int count = 0;
    for (int64_t i = 1; i < trace->count; i++) {
        const spx_force_sample *sample = &trace->samples[i];
        if (!has_height(sample) || !has_height(sample - 1))
            continue;
        squares += squared(sample->z - sample[-1].z);
        if (++count == NOISE_FRAMES) {
            least = fmin(least, squares / count);
            squares = count = 0;
        }
    }
    return sqrt((isfinite(least) ? least : squares / count) / 2);
}

static int64_t sort_heights(const spx_force_trace *trace, double up, double *heights) {
    int64_t count = 0;
    for (int64_t i = 0; i < trace->count; i++)
        if (has_height(&trace->samples[i]))
            heights[count++] = up * trace->samples[i].z;
    sort_doubles(heights, count);
    return count;
}

/* The plateau, or the time between two, in which the bead is at that z. */
static spx_plateau stretch_at(const spx_force_trace *trace, const spx_plateau *plateaus, int count,
                              double z) {
    const spx_force_sample *sample = trace->samples;
    while (!has_height(sample) || sample->z != z)
        sample++;
    spx_plateau found = {0, INT64_MAX};
    for (int i = 0; i < 2 * count; i++) {
        const int64_t edge = i % 2 ? plateaus[i / 2].end : plateaus[i / 2].first;
        found.first = edge <= sample->frame ? edge : found.first;
        found.end = edge > sample->frame ? MIN(edge, found.end) : found.end;
    }
    return found;
}

/* Noise puts half of the frames on the glass below it. The more there are, the further the lowest
 * of them reach, so the surface is raised until the frames below it account for that reach. */
static double allow_for_noise(const double *heights, int64_t count, double noise) {
    const double low = heights[LOW_RANK - 1];
    int64_t below = LOW_RANK;
    double z = low;
    for (int step = 1; step <= 100; step++) {
        const double sigmas = step / 20.0;
        while (below < count && heights[below] < low + sigmas * noise)
            below++;
        if ((double)below * erfc(sigmas / M_SQRT2) >= LOW_RANK)
            z = low + sigmas * noise;
    }
    return z;
}

spx_status find_surface(const spx_force_trace *trace, const spx_plateau *plateaus, int count,
                        double up, surface *found) {
    *found = (surface){NAN, NAN};
    double *heights = calloc((size_t)trace->count + 1, sizeof *heights);
    if (!heights)
        return OUT_OF_MEMORY();
    int64_t frames = sort_heights(trace, up, heights);
    if (frames >= 2 * EDGE_RANK) {
        const double noise = noise_of(trace), low = heights[LOW_RANK - 1];
        const double edge = heights[EDGE_RANK - 1] - low;
        const spx_force_trace lowest = part_of(trace, stretch_at(trace, plateaus, count, up * low));
        frames = sort_heights(&lowest, up, heights);
        const bool is_cut_short =
            frames >= 2 * EDGE_RANK &&
            heights[frames / 2] - low <
                CUT_SHORT * (heights[frames - LOW_RANK] - heights[frames / 2]);
        /* A bead that rests on the glass has a lower edge as sharp as its noise. */
        if (frames >= LOW_RANK && (is_cut_short || edge <= 1.5 * noise))
            *found =
                (surface){up * allow_for_noise(heights, frames, noise), hypot(noise / 2, edge)};
    }
    free(heights);
    return SPX_OK;
}
