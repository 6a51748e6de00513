/* Locates one region on the host. The team of region.h is the lanes of a SIMD vector. */
#include "base/simd.h"
#include "track/engine.h"

#define TEAM_SIZE LANES
#define HAS_TABLE(setup) ((setup).planes > 0)

typedef vfloat real;

typedef struct team {
    track_setup setup;
    float *lines, *exchange;
    float *region;
    float *pairs; /* each pixel and the one below it, so that one load fetches a sample's four */
    int pitch;
    const host_region *source;
} team;

#define FOR_LANES(i, count) for (int i = 0; i < (count); i += LANES)
#define FOR_EACH(i, count) for (int i = 0; i < (count); i++)
#define team_sync() ((void)0)
#define load(place) load_pixels(place, SPX_F32)
#define store store_floats
#define first_lane(value) ((value)[0])

VECTOR_INLINE real indices(int first) {
    return to_float(lane_numbers() + first);
}

VECTOR_INLINE void add_up(const team *self, const real *values, int count, float *totals) {
    (void)self;
    for (int k = 0; k < count; k++)
        totals[k] = sum_of_lanes(values[k]);
}

VECTOR_INLINE real pixels_at(const team *self, int x, int y) {
    return load(self->region + y * self->pitch + x);
}

VECTOR_INLINE float stored_pixel(const team *self, int x, int y) {
    const host_region *source = self->source;
    return pixel_value(source->pixels, (ptrdiff_t)y * source->pitch + x, source->type);
}

/* The last vector of a row overlaps the one before, and its repeated lanes are blanked. */
VECTOR_INLINE int first_stored(const team *self, int x) {
    return MIN(x, self->setup.width * self->setup.binning - LANES);
}

VECTOR_INLINE real stored_columns(const team *self, int x) {
    return indices(first_stored(self, x));
}

VECTOR_INLINE real stored_pixels_at(const team *self, int x, int y) {
    const host_region *source = self->source;
    const int first = first_stored(self, x);
    const char *pixels =
        (const char *)source->pixels + ((ptrdiff_t)y * source->pitch + first) * source->type;
    const real values = source->type == SPX_U8    ? load_pixels(pixels, SPX_U8)
                        : source->type == SPX_U16 ? load_pixels(pixels, SPX_U16)
                                                  : load_pixels(pixels, SPX_F32);
    return choose(lane_numbers() >= x - first, values, splat(-INFINITY));
}

VECTOR_INLINE real interpolate(const team *self, real x, real y) {
    const vint column = __builtin_convertvector(x, vint), row = __builtin_convertvector(y, vint);
    const real across = x - to_float(column), down = y - to_float(row);
    const vint row_start = __builtin_convertvector(to_float(row) * (float)self->pitch, vint);
    real corners[4];
    gather_fours(self->pairs, 2 * (row_start + column), corners);
    const real left = corners[0] + down * (corners[1] - corners[0]);
    const real right = corners[2] + down * (corners[3] - corners[2]);
    return left + across * (right - left);
}

#include "track/locate.h"

/* The pitch makes a row of `pairs` an odd number of cache lines, so that a column does not crowd
 * into a few of the cache's sets. */
static int pitch_of(const track_setup *setup) {
    return ROUND_UP(setup->width, BLOCK) + BLOCK / 2;
}

static size_t scratch_floats(const track_setup *setup) {
    return 3 * (size_t)pitch_of(setup) * (size_t)setup->height + (size_t)line_floats(setup) +
           2 * BLOCK;
}

static float corrected_pixel(const track_setup *setup, const host_region *source, int x, int y) {
    const float value = pixel_value(source->pixels, (ptrdiff_t)y * source->pitch + x, source->type);
    if (!setup->correction_pitch)
        return value;
    const float *pair =
        source->corrections + 2 * (source->job.correction_start + y * setup->correction_pitch + x);
    return value * pair[0] + pair[1];
}

static void read_corrected_row(const team *self, const host_region *source, int y,
                               float first_pixel) {
    const int binning = self->setup.binning;
    for (int x = 0; x < self->setup.width; x++) {
        float sum = 0;
        for (int j = y * binning; j < (y + 1) * binning; j++)
            for (int i = x * binning; i < (x + 1) * binning; i++)
                sum += corrected_pixel(&self->setup, source, i, j) - first_pixel;
        self->region[y * self->pitch + x] = sum / (float)(binning * binning);
    }
}

/* The last vector of a row overlaps the one before, and so reads nothing beyond the region. */
VECTOR_INLINE void read_plain_rows(const team *self, const host_region *source, spx_pixel type,
                                   float first_pixel) {
    for (int y = 0; y < self->setup.height; y++) {
        const char *row = (const char *)source->pixels + (ptrdiff_t)y * source->pitch * type;
        FOR_LANES(next, self->setup.width) {
            const int x = MIN(next, self->setup.width - LANES);
            store(self->region + y * self->pitch + x,
                  load_pixels(row + x * (int)type, type) - first_pixel);
        }
    }
}

static void read_region(const team *self, const host_region *source, float first_pixel) {
    if (self->setup.binning > 1 || self->setup.correction_pitch)
        for (int y = 0; y < self->setup.height; y++)
            read_corrected_row(self, source, y, first_pixel);
    else if (source->type == SPX_U8)
        read_plain_rows(self, source, SPX_U8, first_pixel);
    else if (source->type == SPX_U16)
        read_plain_rows(self, source, SPX_U16, first_pixel);
    else
        read_plain_rows(self, source, SPX_F32, first_pixel);

    const float *restrict upper = self->region, *restrict lower = upper + self->pitch;
    float *restrict pairs = self->pairs;
    for (ptrdiff_t i = 0; i < self->pitch * (self->setup.height - 1); i++) {
        pairs[2 * i] = upper[i];
        pairs[2 * i + 1] = lower[i];
    }
}

static void locate(const track_setup *setup, const host_region *source, float *scratch,
                   float *output) {
    const int pitch = pitch_of(setup), plane = pitch * setup->height;
    float *const lines = scratch + 3 * plane;
    const team self = {
        .setup = *setup,
        .region = scratch,
        .pairs = scratch + plane,
        .lines = lines,
        .exchange = lines + line_floats(setup),
        .pitch = pitch,
        .source = source,
    };
    const float first_pixel = corrected_pixel(setup, source, 0, 0);
    memset(self.lines, 0, sizeof(float) * (size_t)line_floats(setup));
    read_region(&self, source, first_pixel);
    const track_tables tables = {source->spokes, source->profiles, source->heights};
    const region_result result =
        locate_bead(&self, setup->method, source->job, tables, first_pixel, output + RESULT_WORDS);
    memcpy(output, &result, sizeof result);
}

const track_locator ISA_NAME(track_locator) = {scratch_floats, locate};
