/* Locates a batch of regions, a work group for each. Build options:
 *   PIXEL_BYTES, METHOD, WITH_TABLE
 *   REGION_FLOATS  local memory for the pixels, or 0 to read them where they lie
 *   LINE_FLOATS    local memory for the lines */
#include "device/pixel.cl"
#include "track/setup.h"

#define TEAM_SIZE 64
#define MOST_SUMS 13
#define SUM_PITCH (TEAM_SIZE + 1)
#define HAS_TABLE(setup) WITH_TABLE

typedef float real;

typedef struct team {
    track_setup setup;
    SPX_LOCAL float *lines, *exchange, *sums, *region;
    int region_pitch;
    SPX_GLOBAL const pixel *pixels;
    int pitch;
    SPX_GLOBAL const float *corrections; /* a gain and an offset for each pixel */
    float first_pixel;
} team;

#define FOR_LANES(i, count) for (int i = spx_local_id(0); i < (count); i += TEAM_SIZE)
#define FOR_EACH FOR_LANES
#define team_sync spx_barrier
#define indices(i) ((float)(i))
#define load(place) (*(place))
#define store(place, value) (*(place) = (value))
#define splat(value) ((float)(value))
#define choose(holds, yes, no) ((holds) ? (yes) : (no))
#define first_lane(value) (value)
#define vmin fmin
#define vmax fmax
#define vabs fabs
#define vsqrt sqrt
#define stored_columns(self, x) ((float)(x))
#define stored_pixels_at stored_pixel

SPX_INLINE void add_up(const team *self, const real *values, int count, float *totals) {
    SPX_UNROLL
    for (int k = 0; k < MOST_SUMS; k++)
        if (k < count)
            self->sums[k * SUM_PITCH + spx_local_id(0)] = values[k];
    team_sync();
    FOR_EACH(k, count) {
        float total = 0;
        for (int member = 0; member < TEAM_SIZE; member++)
            total += self->sums[k * SUM_PITCH + member];
        self->sums[k * SUM_PITCH + TEAM_SIZE] = total;
    }
    team_sync();
    SPX_UNROLL
    for (int k = 0; k < MOST_SUMS; k++)
        if (k < count)
            totals[k] = self->sums[k * SUM_PITCH + TEAM_SIZE];
}

SPX_INLINE float stored_pixel(const team *self, int x, int y) {
    return (float)self->pixels[y * self->pitch + x];
}

SPX_INLINE float corrected_pixel(const team *self, int x, int y) {
    const float value = stored_pixel(self, x, y);
    if (!self->setup.correction_pitch)
        return value;
    SPX_GLOBAL const float *pair = self->corrections + 2 * (y * self->setup.correction_pitch + x);
    return value * pair[0] + pair[1];
}

SPX_INLINE float read_pixel(const team *self, int x, int y) {
    const int binning = self->setup.binning;
    if (binning == 1)
        return corrected_pixel(self, x, y) - self->first_pixel;
    float sum = 0;
    for (int j = 0; j < binning; j++)
        for (int i = 0; i < binning; i++)
            sum += corrected_pixel(self, x * binning + i, y * binning + j) - self->first_pixel;
    return sum / (float)(binning * binning);
}

SPX_INLINE float pixels_at(const team *self, int x, int y) {
    return REGION_FLOATS ? self->region[y * self->region_pitch + x] : read_pixel(self, x, y);
}

SPX_INLINE float interpolate(const team *self, float x, float y) {
    const int column = (int)x, row = (int)y;
    const float across = x - (float)column, down = y - (float)row;
    const float top_left = pixels_at(self, column, row);
    const float top_right = pixels_at(self, column + 1, row);
    const float left = top_left + down * (pixels_at(self, column, row + 1) - top_left);
    const float right = top_right + down * (pixels_at(self, column + 1, row + 1) - top_right);
    return left + across * (right - left);
}

#include "track/locate.h"

SPX_KERNEL void SPX_GROUP_SIZE(TEAM_SIZE, 1, 1)
    locate(SPX_GLOBAL const pixel *pixels, spx_u64 offset, int pitch, int stored_rows,
           SPX_GLOBAL const region_job *jobs, track_setup setup, SPX_GLOBAL const float *spokes,
           SPX_GLOBAL const float *profiles, SPX_GLOBAL const float *heights,
           SPX_GLOBAL const float *corrections, SPX_GLOBAL float *results) {
    SPX_SHARED float region[REGION_FLOATS + 1], lines[LINE_FLOATS], exchange[2 * TEAM_SIZE];
    SPX_SHARED float sums[(METHOD == BY_GAUSS2D ? MOST_SUMS : 6) * SUM_PITCH];
    const int number = spx_group_id(0);
    const region_job job = jobs[number];
    team self = {setup, lines, exchange, sums, region};
    self.region_pitch = setup.width | 1; /* a column's pixels then lie in different banks */
    self.pixels = pixels + offset + (spx_u64)(number * stored_rows) * (spx_u64)pitch;
    self.pitch = pitch;
    self.corrections = corrections + 2 * job.correction_start;
    self.first_pixel = corrected_pixel(&self, 0, 0);

    FOR_EACH(i, LINE_FLOATS)
    lines[i] = 0;
    FOR_EACH(x, REGION_FLOATS ? setup.width : 0) {
        for (int y = 0; y < setup.height; y++)
            region[y * self.region_pitch + x] = read_pixel(&self, x, y);
    }
    team_sync();

    const track_tables tables = {spokes, profiles, heights};
    SPX_GLOBAL float *own = results + number * setup.result_words;
    const region_result result =
        locate_bead(&self, METHOD, job, tables, self.first_pixel, own + RESULT_WORDS);
    if (spx_local_id(0) == 0)
        *(SPX_GLOBAL region_result *)own = result;
}
