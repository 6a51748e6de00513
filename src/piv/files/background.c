#include "piv/files/background.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/image.h"
#include "piv/files/still_map.h"

/* Of fewer pairs, a background would hold their particles. */
enum { FEWEST_IF_ASKED = 3, FEWEST_IF_FOUND = 5 };

/* A video is decoded up to each sample, so its samples come from this many frames. */
enum { VIDEO_SPAN = 64 };

enum { MEDIAN_RUN = 256 }; /* pixels that are sorted side by side */

typedef struct survey {
    const spx_source *source;
    schedule plan; /* with an end, even for a video */
    spx_source *reader;
    spx_image samples[MOST_STILL_SAMPLES];
    int sample_count;
    still_map map;
    double *sums; /* for each pixel */
} survey;

static spx_status start_reading(survey *self) {
    spx_source_close(&self->reader);
    return source_open_again(self->source, &self->reader);
}

/* The frame has no pixels if it cannot be read, which the run itself will report. */
static spx_status read_frame(survey *self, int64_t number, spx_image *frame) {
    TRY(source_seek(self->reader, number));
    const spx_status status = spx_source_read(self->reader, frame);
    if (stop_wanted(&self->source->stop))
        return FAIL(SPX_INTERRUPTED, "stopped");
    if (status != SPX_ERROR_INPUT && status != SPX_EMPTY)
        return status;
    frame->data = NULL;
    return SPX_OK;
}

static spx_status find_end(survey *self, int64_t span) {
    if (spx_source_length(self->source) >= 0)
        return SPX_OK;
    TRY(start_reading(self));
    TRY(source_seek(self->reader, MIN(self->plan.end, self->plan.first + span)));
    self->plan.end = self->reader->next;
    return SPX_OK;
}

static int64_t frame_of(const survey *self, int64_t pair, int side) {
    return self->plan.first + pair * self->plan.stride + side * self->plan.gap;
}

/* The particles of a frame that a recording repeats would seem to stand still. */
static bool is_sampled(const survey *self, const spx_image *frame, size_t bytes) {
    for (int i = 0; i < self->sample_count; i++)
        if (memcmp(self->samples[i].data, frame->data, bytes) == 0)
            return true;
    return false;
}

/* Both sides come from the same pairs. So what the particles leave in the backgrounds moves as they
 * do, and pulls no peak aside. */
static spx_status read_samples(survey *self, int side) {
    const int64_t pairs = jobs_before(&self->plan, self->plan.end);
    const int wanted = (int)MIN(pairs, MOST_STILL_SAMPLES);
    const size_t bytes = frame_bytes(self->source->files.shape);
    self->sample_count = 0;
    TRY(start_reading(self));
    for (int i = 0; i < wanted; i++) {
        spx_image frame, *kept = &self->samples[self->sample_count];
        TRY(read_frame(self, frame_of(self, i * (pairs - 1) / (wanted - 1), side), &frame));
        if (!frame.data || is_sampled(self, &frame, bytes))
            continue;
        void *pixels = kept->data ? (void *)kept->data : malloc(bytes);
        if (!pixels)
            return OUT_OF_MEMORY();
        *kept = frame;
        kept->data = memcpy(pixels, frame.data, bytes);
        self->sample_count++;
    }
    return SPX_OK;
}

/* Sorts a run of pixels at once, by exchanging neighbours, which a compiler makes vector code of.
 */
static void find_medians(const survey *self, ptrdiff_t first, int length, float *medians) {
    const int count = self->sample_count;
    float values[MOST_STILL_SAMPLES][MEDIAN_RUN] = {0};
    for (int k = 0; k < count; k++)
        for (int i = 0; i < length; i++)
            values[k][i] = pixel_value(self->samples[k].data, first + i, self->samples[k].type);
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

static spx_status take_median(survey *self, int side, float *background) {
    if (side > 0)
        TRY(read_samples(self, side));
    const ptrdiff_t pixels = (ptrdiff_t)self->map.width * self->map.height;
    for (ptrdiff_t i = 0; i < pixels && self->sample_count >= FEWEST_IF_ASKED; i += MEDIAN_RUN)
        find_medians(self, i, (int)MIN(MEDIAN_RUN, pixels - i), background + i);
    return SPX_OK;
}

static spx_status sum_up(survey *self, int side, bool is_mean, float *background) {
    const ptrdiff_t pixels = (ptrdiff_t)self->map.width * self->map.height;
    double *values = self->sums;
    int64_t count = 0;
    TRY(start_reading(self));
    for (int64_t pair = 0; pair < jobs_before(&self->plan, self->plan.end); pair++) {
        spx_image frame;
        TRY(read_frame(self, frame_of(self, pair, side), &frame));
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

static spx_status make_side(survey *self, background_kind kind, int side, spx_image *background) {
    const still_map *map = &self->map;
    float *values = calloc((size_t)map->width * (size_t)map->height, sizeof *values);
    *background = (spx_image){values, map->width, map->height, 0, SPX_F32};
    if (!values)
        return OUT_OF_MEMORY();
    TRY(kind == BACKGROUND_FOUND ? take_median(self, side, values)
                                 : sum_up(self, side, kind == BACKGROUND_MEAN, values));
    return fade_detail(map, kind != BACKGROUND_FOUND, values);
}

static spx_status make_both(survey *self, background_kind kind, spx_image *backgrounds) {
    const bool asked = kind != BACKGROUND_FOUND;
    const int fewest = asked ? FEWEST_IF_ASKED : FEWEST_IF_FOUND;
    TRY(find_end(self, asked ? NO_END : VIDEO_SPAN));
    if (jobs_before(&self->plan, self->plan.end) >= fewest)
        TRY(read_samples(self, 0));
    if (self->sample_count < fewest)
        return asked ? FAIL(SPX_ERROR_INPUT,
                            "that background needs %d pairs or more, since of fewer it would hold "
                            "their particles; leave it out, or give an image",
                            fewest)
                     : SPX_OK;
    TRY(still_map_make(self->samples, self->sample_count, &self->map));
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
    survey self = {source, *plan};
    const spx_status status = make_both(&self, kind, backgrounds);
    spx_source_close(&self.reader);
    for (int i = 0; i < MOST_STILL_SAMPLES; i++)
        free((void *)self.samples[i].data);
    free(self.map.kinds);
    free(self.sums);
    return status;
}
