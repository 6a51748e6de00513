/* Builds a z table from the profiles of a focus stack. */
#include <stdlib.h>
#include <string.h>

#include "track/config.h"
#include "track/zlut_smooth.h"

/* A warning is given above this disorder_of(), which is half-way from order to chance. */
static const double MOST_DISORDER = 0.5;

typedef struct mean {
    float sum, count;
} mean;

typedef struct plane {
    double height, results;
    mean *rings; /* [bead][step] */
} plane;

typedef struct place_sum {
    double x, y, count;
} place_sum;

struct spx_zlut_builder {
    int width, height, beads, steps;
    spx_track_params params;
    plane *planes; /* rising */
    int plane_count;
    place_sum places[];
};

spx_status spx_zlut_begin(int width, int height, const spx_track_params *params, int beads,
                          spx_zlut_builder **builder) {
    REQUIRE(builder);
    *builder = NULL;
    REQUIRE(params && beads > 0);
    ring_grid rings;
    TRY(track_profile_rings(width, height, params, &rings));
    spx_zlut_builder *self = *builder = calloc(1, sizeof *self + (size_t)beads * sizeof(place_sum));
    if (!self)
        return OUT_OF_MEMORY();
    *self = (spx_zlut_builder){width, height, beads, rings.count, *params};
    return SPX_OK;
}

static spx_status find_plane(spx_zlut_builder *self, double height, plane **found) {
    int index = self->plane_count;
    while (index > 0 && self->planes[index - 1].height >= height)
        index--;
    if (index == self->plane_count || self->planes[index].height != height) {
        plane *grown = realloc(self->planes, (size_t)(self->plane_count + 1) * sizeof *grown);
        if (!grown)
            return OUT_OF_MEMORY();
        self->planes = grown;
        mean *rings = calloc((size_t)self->beads * (size_t)self->steps, sizeof *rings);
        if (!rings)
            return OUT_OF_MEMORY();
        memmove(grown + index + 1, grown + index,
                (size_t)(self->plane_count++ - index) * sizeof *grown);
        grown[index] = (plane){height, 0, rings};
    }
    *found = &self->planes[index];
    return SPX_OK;
}

spx_status spx_zlut_add(spx_zlut_builder *builder, double height, const spx_track_result *result) {
    REQUIRE(builder && result && result->profile && isfinite(height));
    const int bead = result->job.bead;
    REQUIRE(bead >= 0 && bead < builder->beads);
    plane *own;
    TRY(find_plane(builder, height, &own));
    own->results++;
    if (result->flag)
        return SPX_OK;
    mean *rings = own->rings + bead * builder->steps;
    for (int i = 0; i < builder->steps; i++)
        if (!isnan(result->profile[i]))
            rings[i] = (mean){rings[i].sum + result->profile[i], rings[i].count + 1};
    place_sum *place = &builder->places[bead];
    *place = (place_sum){place->x + result->x, place->y + result->y, place->count + 1};
    return SPX_OK;
}

/* Returns the typical step between heights: the shortest for which the longer steps together cover
 * under half of the range, and at most an eighth of the range. */
static double typical_step(const spx_zlut_builder *self) {
    const plane *planes = self->planes;
    const double range = planes[self->plane_count - 1].height - planes[0].height;
    double typical = range / 8;
    for (int i = 1; i < self->plane_count; i++) {
        const double step = planes[i].height - planes[i - 1].height;
        double covered = 0;
        for (int k = 1; k < self->plane_count && step < typical; k++) {
            const double other = planes[k].height - planes[k - 1].height;
            covered += other > step ? other : 0;
        }
        if (step < typical && covered < range / 2)
            typical = step;
    }
    return typical;
}

/* Merges planes that are under a quarter of a typical step apart. A stage's readings at one height
 * differ a little, and interpolating through them all would magnify their noise. */
static void merge_close_planes(spx_zlut_builder *self) {
    const double close = typical_step(self) / 4;
    int count = 1;
    for (int k = 1; k < self->plane_count; k++) {
        plane *kept = &self->planes[count - 1];
        const plane *next = &self->planes[k];
        if (next->height - kept->height >= close) {
            self->planes[count++] = *next;
            continue;
        }
        kept->results += next->results;
        kept->height += (next->height - kept->height) * next->results / kept->results;
        for (int i = 0; i < self->beads * self->steps; i++) {
            kept->rings[i].sum += next->rings[i].sum;
            kept->rings[i].count += next->rings[i].count;
        }
        free(next->rings);
    }
    self->plane_count = count;
}

/* Takes off the mean of the values that are not NaN, and makes their RMS 1. */
static void normalise_profile(float *profile, int steps) {
    double count = 0, sum = 0, squares = 0;
    for (int i = 0; i < steps; i++) {
        count += !isnan(profile[i]);
        sum += isnan(profile[i]) ? 0 : profile[i];
    }
    for (int i = 0; i < steps; i++)
        squares += isnan(profile[i]) ? 0 : pow(profile[i] - sum / count, 2);
    for (int i = 0; i < steps; i++)
        profile[i] = (float)((profile[i] - sum / count) / sqrt(squares / count));
}

/* Averages a bead's profiles, and returns in how many planes it was seen. Only the rings that all
 * those planes have are kept, so that they are normalised alike. */
static int average_profiles(const spx_zlut_builder *self, int bead, spx_zlut *table) {
    int seen = 0;
    for (int k = 0; k < table->planes; k++) {
        const mean *rings = self->planes[k].rings + bead * self->steps;
        for (int i = 0; i < self->steps; i++)
            zlut_profile(table, bead, k)[i] = rings[i].sum / rings[i].count;
        seen += was_seen(zlut_profile(table, bead, k), self->steps);
    }
    for (int i = 0; i < self->steps; i++) {
        int present = 0;
        for (int k = 0; k < table->planes; k++)
            present += !isnan(zlut_profile(table, bead, k)[i]);
        for (int k = 0; k < table->planes && present < seen; k++)
            zlut_profile(table, bead, k)[i] = NAN;
    }
    for (int k = 0; k < table->planes; k++)
        normalise_profile(zlut_profile(table, bead, k), self->steps);
    return seen;
}

/* Returns half of von Neumann's ratio, which is near 0 if each plane is like the next, and 1 if
 * their order is random. Rings and planes that were not seen are left out. */
static double disorder_of(const spx_zlut *table, int bead) {
    double steps = 0, scatter = 0;
    for (int i = 0; i < table->steps; i++) {
        double count = 0, sum = 0, squares = 0, last = 0;
        for (int k = 0; k < table->planes; k++) {
            const double value = zlut_profile(table, bead, k)[i];
            if (isnan(value))
                continue;
            steps += count++ > 0 ? pow(value - last, 2) : 0;
            sum += value;
            squares += value * value;
            last = value;
        }
        scatter += count > 0 ? squares - sum * sum / count : 0;
    }
    return steps / (2 * scatter);
}

static spx_status fill_table(spx_zlut_builder *self, spx_zlut **made) {
    if (self->plane_count)
        merge_close_planes(self);
    TRY(spx_zlut_create(self->width, self->height, &self->params, self->beads, self->plane_count,
                        made));
    spx_zlut *table = *made;
    for (int k = 0; k < table->planes; k++)
        table->heights[k] = self->planes[k].height;
    int most_seen = 0;
    for (int bead = 0; bead < self->beads; bead++) {
        const int seen = average_profiles(self, bead, table);
        if (seen < table->planes)
            spx_log(
                SPX_LOG_WARNING,
                "bead %d was not located in %d of the %d planes; a z near those will be flagged",
                bead, table->planes - seen, table->planes);
        if (disorder_of(table, bead) > MOST_DISORDER)
            spx_log(SPX_LOG_WARNING,
                    "bead %d's profile does not follow the heights, so its z will mean little; "
                    "check that this is a focus stack with fine steps, and the heights' order",
                    bead);
        most_seen = MAX(most_seen, seen);
        TRY(zlut_smooth(table, bead));
        table->positions[2 * bead] = self->places[bead].x / self->places[bead].count;
        table->positions[2 * bead + 1] = self->places[bead].y / self->places[bead].count;
    }
    if (most_seen < SPX_ZLUT_MIN_PLANES)
        return FAIL(SPX_ERROR_INPUT,
                    "no bead was located in %d planes or more; check the positions and the roi",
                    SPX_ZLUT_MIN_PLANES);
    return SPX_OK;
}

spx_status spx_zlut_finish(spx_zlut_builder **builder, spx_zlut **table) {
    REQUIRE(builder && (*builder || !table));
    spx_zlut_builder *self = *builder;
    *builder = NULL;
    const spx_status status = table ? fill_table(self, table) : SPX_OK;
    if (status != SPX_OK)
        spx_zlut_destroy(table);
    if (!self)
        return status;
    for (int k = 0; k < self->plane_count; k++)
        free(self->planes[k].rings);
    free(self->planes);
    free(self);
    return status;
}
