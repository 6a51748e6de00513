/* Finds beads in a frame. The candidates are centres of rings, and the tracker then confirms
 * each. */
#include <stdlib.h>

#include "base/option_table.h"
#include "dsp/median.h"
#include "subpix/beads.h"
#include "track/plan.h"
#include "track/roundness.h"

/* A candidate is the highest point of the roundness within so many px along each axis. */
enum { PEAK_REACH = 4 };
static const double WEAKEST_PEAK = 1e-3;     /* as a share of the strongest */
static const double GREATEST_CORRECTION = 4; /* px that tracking may move a candidate */

/* The radii that are tried until a bead is found, as shares of a region's side. Near focus a large
 * bead is one sharp ring, whose centre needs a wider view, and a small one is lost in the noise of
 * a wide view. */
static const double RADII[] = {0.5, 0.9, 0.15};

/* Noise makes peaks of roundness up to about 7 times the median of its magnitude. */
static const double HIGHEST_NOISE_PEAK = 8;

/* The dimmest light that is allowed for, as a share of the range of the strongest bead. */
static const double LEAST_LIGHT = 0.15;

/* About so many places of the frame are sampled for that median, and of a region for its light. */
enum { NOISE_SAMPLES = 4096, LIGHT_SAMPLES = 256 };

typedef struct candidate {
    double x, y;
    double contrast; /* the root of its roundness, over the light */
    double light;
    double match;    /* its covariance with the sample, or without one its contrast */
    bool stands_out; /* from the noise */
    bool confirmed;
} candidate;

typedef struct search {
    const spx_image *frame;
    int width, height; /* of a region */
    spx_find_params params;
    int radius;             /* within which roundness is summed */
    int at_edge, crowded;   /* beads that were dropped */
    int sample_x, sample_y; /* the sample's centre */
    candidate *candidates;
    int count;
    spx_device *device;
    spx_track *track;
} search;

#define OPTIONS_OF spx_find_params

const spx_option *spx_find_options(void) {
    static const spx_option options[] = {
        {REAL(similarity, "SHARE", 0.05, 1),
         .help = "auto: least contrast, or match with the sample, over the best's"},
        {REAL(min_distance, "ROIS", 0, 10), .help = "auto: from a bead to any other"},
        {0},
    };
    return options;
}

spx_find_params spx_find_defaults(void) {
    return (spx_find_params){.similarity = 0.4, .min_distance = 0.75};
}

static int highest_of(const float *map, const spx_image *image) {
    int best = 0;
    for (int i = 1; i < image->width * image->height; i++)
        best = map[i] > map[best] ? i : best;
    return best;
}

/* Of equal values, the first is the peak. */
static bool is_peak(const float *map, const spx_image *frame, int x, int y) {
    const int own = y * frame->width + x;
    for (int j = MAX(y - PEAK_REACH, 0); j <= MIN(y + PEAK_REACH, frame->height - 1); j++) {
        for (int i = MAX(x - PEAK_REACH, 0); i <= MIN(x + PEAK_REACH, frame->width - 1); i++) {
            const int other = j * frame->width + i;
            if (map[other] > map[own] || (map[other] == map[own] && other < own))
                return false;
        }
    }
    return true;
}

static double noise_of(const float *map, const spx_image *frame) {
    float samples[NOISE_SAMPLES];
    const int64_t pixels = (int64_t)frame->width * frame->height;
    for (int i = 0; i < NOISE_SAMPLES; i++) /* the golden ratio spreads them over the columns too */
        samples[i] = fabsf(map[(int64_t)(fmod(i * 0.6180339887498949, 1) * (double)pixels)]);
    return sorted_median(samples, NOISE_SAMPLES);
}

/* Gives the median of the region around a candidate, and how far its pixels range. */
static double light_around(const search *self, const candidate *bead, double *range) {
    const spx_image *frame = self->frame;
    const int side = (int)sqrt(LIGHT_SAMPLES);
    float samples[LIGHT_SAMPLES] = {0};
    int count = 0;
    for (int i = 0; i < LIGHT_SAMPLES; i++) {
        const int x = (int)bead->x + (i % side - side / 2) * self->width / side;
        const int y = (int)bead->y + (i / side - side / 2) * self->height / side;
        if (x >= 0 && x < frame->width && y >= 0 && y < frame->height &&
            isfinite(image_pixel(frame, x, y)))
            samples[count++] = image_pixel(frame, x, y);
    }
    const double median = sorted_median(samples, MAX(count, 1));
    *range = samples[MAX(count, 1) - 1] - samples[0];
    return median;
}

/* A bead's fringes are in proportion to the light on it, so beads in the dim part of a field are
 * compared by their share of that. A dark field has no light to judge by. There, the light counts
 * as a fixed share of the strongest bead's range, which in a bright field is seldom reached. */
static void allow_for_light(search *self) {
    double strongest = 0, darkest = 0;
    for (candidate *bead = self->candidates; bead < self->candidates + self->count; bead++) {
        double range;
        bead->light = light_around(self, bead, &range);
        darkest = bead->contrast > strongest ? LEAST_LIGHT * range : darkest;
        strongest = fmax(strongest, bead->contrast);
    }
    for (candidate *bead = self->candidates; bead < self->candidates + self->count; bead++) {
        bead->light = darkest > 0 ? fmax(bead->light, darkest) : 1;
        bead->contrast /= bead->light;
    }
}

static spx_status list_peaks(search *self, const float *map) {
    const spx_image *frame = self->frame;
    const double least = MAX(WEAKEST_PEAK * map[highest_of(map, frame)], 0);
    const double noise_peak = HIGHEST_NOISE_PEAK * noise_of(map, frame);
    const size_t most = (size_t)CEIL_DIV(frame->width, PEAK_REACH + 1) *
                        (size_t)CEIL_DIV(frame->height, PEAK_REACH + 1);
    self->candidates = calloc(most, sizeof *self->candidates);
    if (!self->candidates)
        return OUT_OF_MEMORY();
    for (int y = 0; y < frame->height; y++) {
        for (int x = 0; x < frame->width; x++) {
            const double value = map[y * frame->width + x];
            if (value > least && is_peak(map, frame, x, y))
                self->candidates[self->count++] =
                    (candidate){x, y, sqrt(value), .stands_out = value > noise_peak};
        }
    }
    allow_for_light(self);
    return SPX_OK;
}

static spx_status find_candidates(search *self) {
    const spx_image *sample = self->params.sample;
    float *map;
    spx_status status = map_roundness(self->frame, self->radius, &map);
    if (status == SPX_OK)
        status = list_peaks(self, map);
    free(map);
    if (status != SPX_OK || !sample)
        return status;
    status = map_roundness(sample, self->radius, &map);
    if (status == SPX_OK) {
        self->sample_x = highest_of(map, sample) % sample->width;
        self->sample_y = highest_of(map, sample) / sample->width;
    }
    free(map);
    return status;
}

/* The covariance of the sample with the frame, when the sample's first pixel is at (left, top). */
static double correlate_sample(const search *self, int left, int top) {
    const spx_image *sample = self->params.sample, *frame = self->frame;
    double count = 0, samples = 0, pixels = 0, products = 0;
    for (int y = MAX(0, -top); y < MIN(sample->height, frame->height - top); y++) {
        for (int x = MAX(0, -left); x < MIN(sample->width, frame->width - left); x++) {
            const double wanted = image_pixel(sample, x, y);
            const double found = image_pixel(frame, left + x, top + y);
            count++;
            samples += wanted;
            pixels += found;
            products += wanted * found;
        }
    }
    return products - samples * pixels / count;
}

static double match_sample(const search *self, const candidate *bead) {
    double best = 0;
    for (int dy = -2; dy <= 2; dy++)
        for (int dx = -2; dx <= 2; dx++)
            best = fmax(best, correlate_sample(self, (int)lround(bead->x) - self->sample_x + dx,
                                               (int)lround(bead->y) - self->sample_y + dy));
    return best;
}

static spx_status confirm(search *self, candidate *bead) {
    const spx_track_result *result;
    int count;
    TRY(spx_track_submit_frame(self->track, self->frame, (double[]){bead->x, bead->y}, 1, 0, 0));
    TRY(spx_track_fetch(self->track, SPX_FOREVER, &result, &count));
    bead->confirmed =
        !result->flag && hypot(result->x - bead->x, result->y - bead->y) < GREATEST_CORRECTION;
    if (bead->confirmed) {
        bead->x = result->x;
        bead->y = result->y;
        bead->match = self->params.sample ? match_sample(self, bead) / bead->light : bead->contrast;
    }
    return SPX_OK;
}

static spx_status open_tracker(search *self) {
    spx_track_params params = spx_track_defaults();
    params.batch_size = params.queue_depth = 1;
    TRY(spx_device_open("cpu", &self->device));
    TRY(spx_device_set_threads(self->device, 1));
    return spx_track_create(self->device, self->width, self->height, self->frame->type, &params,
                            &self->track);
}

static bool fits_frame(const search *self, const candidate *bead) {
    return bead->x >= self->width / 2.0 - 1 && bead->x < self->frame->width - self->width / 2.0 &&
           bead->y >= self->height / 2.0 - 1 && bead->y < self->frame->height - self->height / 2.0;
}

/* Whether a neighbour of at least half its contrast is too near, even one that cannot be
 * tracked. A peak of noise is no neighbour. */
static bool is_crowded(const search *self, const candidate *bead) {
    const double reach = self->params.min_distance * MIN(self->width, self->height);
    for (const candidate *other = self->candidates; other < self->candidates + self->count; other++)
        if (other != bead && (other->stands_out || other->confirmed) &&
            other->contrast > 0.5 * bead->contrast &&
            hypot(other->x - bead->x, other->y - bead->y) < reach)
            return true;
    return false;
}

static spx_status choose_beads(search *self, double **positions, int *count) {
    double best = 0, best_contrast = 0;
    for (const candidate *bead = self->candidates; bead < self->candidates + self->count; bead++) {
        best = fmax(best, bead->match);
        best_contrast = fmax(best_contrast, bead->confirmed ? bead->contrast : 0);
    }
    *positions = calloc((size_t)self->count + 1, 2 * sizeof(double));
    if (!*positions)
        return OUT_OF_MEMORY();
    for (const candidate *bead = self->candidates; bead < self->candidates + self->count; bead++) {
        const double share = bead->confirmed ? bead->match / best : bead->contrast / best_contrast;
        if (!(share >= self->params.similarity && isfinite(share)) ||
            !(bead->confirmed || bead->stands_out))
            continue;
        if (!fits_frame(self, bead)) {
            self->at_edge++;
        } else if (is_crowded(self, bead)) {
            self->crowded++;
        } else if (bead->confirmed) {
            (*positions)[2 * *count] = bead->x;
            (*positions)[2 * (*count)++ + 1] = bead->y;
        }
    }
    return SPX_OK;
}

static spx_status search_frame(search *self, double **positions, int *count) {
    TRY(open_tracker(self));
    for (int attempt = 0; attempt < LENGTH(RADII) && !*count; attempt++) {
        free(self->candidates);
        free(*positions);
        self->candidates = NULL;
        *positions = NULL;
        self->count = self->at_edge = self->crowded = 0;
        self->radius = (int)(RADII[attempt] * MIN(self->width, self->height));
        TRY(find_candidates(self));
        for (int i = 0; i < self->count; i++)
            TRY(confirm(self, &self->candidates[i]));
        TRY(choose_beads(self, positions, count));
    }
    spx_log(SPX_LOG_INFO,
            "found %d bead%s, and dropped %d that overlap and %d whose region crosses the edge",
            *count, *count == 1 ? "" : "s", self->crowded, self->at_edge);
    return SPX_OK;
}

spx_status spx_beads_find(const spx_image *frame, int region_width, int region_height,
                          const spx_find_params *params, double **positions, int *count) {
    REQUIRE(positions && count);
    *positions = NULL;
    *count = 0;
    search self = {frame, region_width, region_height, params ? *params : spx_find_defaults()};
    REQUIRE(is_host_image(frame) && (!self.params.sample || is_host_image(self.params.sample)));
    TRY(check_image_size(frame->width, frame->height));
    TRY(spx_options_check(spx_find_options(), &self.params));
    const spx_track_params defaults = spx_track_defaults();
    TRY(track_profile_rings(region_width, region_height, &defaults, &(ring_grid){0}));
    const spx_status status = search_frame(&self, positions, count);
    spx_track_destroy(&self.track);
    spx_device_close(&self.device);
    free(self.candidates);
    return status;
}
