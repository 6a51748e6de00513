#include "piv/files/background.h"

#include <math.h>
#include <stdlib.h>

#include "base/image.h"
#include "piv/files/survey.h"

/* Of fewer pairs, a background would hold their particles. */
enum { FEWEST_IF_ASKED = 3, FEWEST_IF_FOUND = 5 };

/* A video is decoded up to each sample, so its samples come from this many frames. */
enum { VIDEO_SPAN = 64 };

enum { MEDIAN_RUN = 256 }; /* pixels that are sorted side by side */

typedef struct estimate {
    survey frames;
    still_map map;
    double *sums; /* for each pixel */
} estimate;

/* Sorts a run of pixels at once, by exchanging neighbours, which a compiler makes vector code of.
 */
static void find_medians(const estimate *self, ptrdiff_t first, int length, float *medians) {
    const int count = self->frames.sample_count;
    float values[MOST_STILL_SAMPLES][MEDIAN_RUN] = {0};
    for (int k = 0; k < count; k++)
        for (int i = 0; i < length; i++)
            values[k][i] =
                pixel_value(self->frames.samples[k].data, first + i, self->frames.samples[k].type);
    for (int round = 0; round < count; round++) {
        for (int k = round % 2; k + 1 < count; k += 2) {
            for (int i = 0; i < MEDIAN_RUN; i++) {
                const float low = MIN(values[k][i], values[k + 1][i]);
                values[k + 1][i] = MAX(values[k][i], values[k + 1][i]);
                values[k][i] = low;
            }
        }
    }
    for (int i = 0; i < length; i++)
        medians[i] = (values[(count - 1) / 2][i] + values[count / 2][i]) / 2;
}

static spx_status take_median(estimate *self, int side, float *background) {
    if (side > 0)
        TRY(survey_read_samples(&self->frames, side));
    const ptrdiff_t pixels = (ptrdiff_t)self->map.width * self->map.height;
    for (ptrdiff_t i = 0; i < pixels && self->frames.sample_count >= FEWEST_IF_ASKED;
         i += MEDIAN_RUN)
        find_medians(self, i, (int)MIN(MEDIAN_RUN, pixels - i), background + i);
    return SPX_OK;
}

static spx_status sum_up(estimate *self, int side, bool is_mean, float *background) {
    const ptrdiff_t pixels = (ptrdiff_t)self->map.width * self->map.height;
    double *values = self->sums;
    int64_t count = 0;
    TRY(survey_rewind(&self->frames));
    for (int64_t pair = 0; pair < jobs_before(&self->frames.plan, self->frames.plan.end); pair++) {
        spx_image frame;
        TRY(survey_read(&self->frames, pair, side, &frame));
        count += frame.data != NULL;
        for (ptrdiff_t i = 0; i < pixels && frame.data; i++) {
            const double value = pixel_value(frame.data, i, frame.type);
            values[i] = count == 1 ? value
                        : is_mean  ? values[i] + (value - values[i]) / (double)count
                                   : MIN(values[i], value);
        }
    }
    if (count < FEWEST_IF_ASKED)
        return FAIL(SPX_ERROR_INPUT, "that background needs %d pairs that can be read",
                    FEWEST_IF_ASKED);
    for (ptrdiff_t i = 0; i < pixels; i++)
        background[i] = (float)values[i];
    return SPX_OK;
}

/* A background's level and weight where four tiles meet. */
typedef struct corner {
    float level, weight;
} corner;

static float level_around(const still_map *map, const float *background, int x, int y) {
    double sum = 0, count = 0;
    for (int row = MAX(MIN(y, map->height - 1) - STILL_TILE / 2, 0);
         row < MIN(y + STILL_TILE / 2, map->height); row++) {
        for (int column = MAX(MIN(x, map->width - 1) - STILL_TILE / 2, 0);
             column < MIN(x + STILL_TILE / 2, map->width); column++) {
            const float value = background[(ptrdiff_t)row * map->width + column];
            sum += isfinite(value) ? value : 0;
            count += isfinite(value) ? 1 : 0;
        }
    }
    return count > 0 ? (float)(sum / count) : 0;
}

static corner between(corner from, corner to, int pixel) {
    const float share = ((float)(pixel % STILL_TILE) + 0.5F) / STILL_TILE;
    return (corner){from.level + share * (to.level - from.level),
                    from.weight + share * (to.weight - from.weight)};
}

/* Fades the background's detail out where the map spares the frames, so that no edge is made. The
 * level is kept only for a user who asked; otherwise those parts of the frames stay as they are. */
static spx_status fade_detail(const still_map *map, bool asked, float *background) {
    const int pitch = map->columns + 1;
    corner *corners = calloc((size_t)pitch * (size_t)(map->rows + 1), sizeof *corners);
    if (!corners)
        return OUT_OF_MEMORY();
    for (int i = 0; i < pitch * (map->rows + 1); i++)
        corners[i] =
            (corner){level_around(map, background, i % pitch * STILL_TILE, i / pitch * STILL_TILE),
                     still_map_weight(map, i % pitch, i / pitch, asked)};
    for (int y = 0; y < map->height; y++) {
        for (int x = 0; x < map->width; x++, background++) {
            const corner *above = corners + y / STILL_TILE * pitch + x / STILL_TILE;
            const corner own = between(between(above[0], above[1], x),
                                       between(above[pitch], above[pitch + 1], x), y);
            const float detail = isfinite(*background) ? *background - own.level : 0;
            *background = own.weight * detail + (asked ? own.level : 0);
        }
    }
    free(corners);
    return SPX_OK;
}

static double share_taken(const still_map *map, bool asked) {
    double sum = 0;
    for (int i = 0; i < (map->columns + 1) * (map->rows + 1); i++)
        sum += still_map_weight(map, i % (map->columns + 1), i / (map->columns + 1), asked);
    return sum / ((map->columns + 1) * (map->rows + 1));
}

static spx_status make_side(estimate *self, background_kind kind, int side, spx_image *background) {
    const still_map *map = &self->map;
    float *values = calloc((size_t)map->width * (size_t)map->height, sizeof *values);
    *background = (spx_image){values, map->width, map->height, 0, SPX_F32};
    if (!values)
        return OUT_OF_MEMORY();
    TRY(kind == BACKGROUND_FOUND ? take_median(self, side, values)
                                 : sum_up(self, side, kind == BACKGROUND_MEAN, values));
    return fade_detail(map, kind != BACKGROUND_FOUND, values);
}

static spx_status make_both(estimate *self, background_kind kind, spx_image *backgrounds) {
    const bool asked = kind != BACKGROUND_FOUND;
    const int fewest = asked ? FEWEST_IF_ASKED : FEWEST_IF_FOUND;
    TRY(survey_find_end(&self->frames, asked ? NO_END : VIDEO_SPAN));
    if (jobs_before(&self->frames.plan, self->frames.plan.end) >= fewest)
        TRY(survey_read_samples(&self->frames, 0));
    if (self->frames.sample_count < fewest)
        return asked ? FAIL(SPX_ERROR_INPUT,
                            "that background needs %d pairs or more, since of fewer it would hold "
                            "their particles; leave it out, or give an image",
                            fewest)
                     : SPX_OK;
    TRY(still_map_make(self->frames.samples, self->frames.sample_count, &self->map));
    const double share = share_taken(&self->map, asked);
    if (!asked && share == 0)
        return SPX_OK;
    if (!asked)
        spx_log(SPX_LOG_INFO,
                "taking still things off %.3g%% of the frame; --background off keeps them",
                100 * share);
    else if (share < 1)
        spx_log(SPX_LOG_INFO,
                "keeping the background out of %.3g%% of the frame, where too little moves",
                100 * (1 - share));
    const size_t pixels = (size_t)self->map.width * (size_t)self->map.height;
    if (asked && !(self->sums = calloc(pixels, sizeof *self->sums)))
        return OUT_OF_MEMORY();
    TRY(make_side(self, kind, 0, &backgrounds[0]));
    return make_side(self, kind, 1, &backgrounds[1]);
}

spx_status make_backgrounds(const spx_source *source, const schedule *plan, background_kind kind,
                            spx_image *backgrounds) {
    estimate self = {{source, *plan}};
    const spx_status status = make_both(&self, kind, backgrounds);
    survey_free(&self.frames);
    free(self.map.kinds);
    free(self.sums);
    return status;
}
