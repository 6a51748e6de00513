#include "align/files/gain_check.h"

#include <stdlib.h>

#include "base/image.h"

/* Up to so many samples along each axis show a pattern of 1% in a movie of 40 electrons a pixel. */
enum { MOST_SAMPLES = 384 };

/* A sample's corners are this many of the gain's pixels apart, since a gain for super-resolution
 * may repeat each of the detector's twice. */
enum { SPACING = 2 };

/* The four turns, each without and with a flip of y. */
enum { TURNS = 4, WAYS = 2 * TURNS };

/* Noise gives a difference of so many standard deviations once in a billion tries. */
static const double CLEAR = 6;

typedef struct way {
    int turns, flip;
} way;

static way way_of(int index) {
    return (way){index % TURNS, index < TURNS ? SPX_FLIP_NONE : SPX_FLIP_Y};
}

static int sign_of(double value) {
    return (value > 0) - (value < 0);
}

/* A sample is the difference between the diagonals of a small square, which is blind to what whole
 * rows or columns share. Only its sign counts, so that hot pixels do not weigh more. */
static int frames_sample(const spx_image *frames, int count, int x, int y, int side) {
    double sum = 0;
    for (const spx_image *frame = frames; frame < frames + count; frame++)
        if (frame->data)
            sum += image_pixel(frame, x, y) - image_pixel(frame, x + side, y) -
                   (image_pixel(frame, x, y + side) - image_pixel(frame, x + side, y + side));
    return sign_of(sum);
}

static int gain_sample(const calibration *self, way turned, int x, int y, int side) {
    float corners[4];
    for (int i = 0; i < 4; i++)
        corners[i] =
            given_gain_at(self, turned.turns, turned.flip, x + i % 2 * side, y + i / 2 * side);
    return sign_of(corners[0] - corners[1] - (corners[2] - corners[3]));
}

/* A factor is low where the frames are bright. The scores count the samples that agree with that,
 * less those that do not; the last is of the way that the user gave. Returns their noise. */
static double score_ways(const calibration *self, const spx_image *frames, int count,
                         int scores[WAYS + 1]) {
    const movie_kind kind = self->kind;
    const way given = {self->given->gain_turn, self->given->gain_flip};
    const int side = SPACING * self->repeats, agreeing = self->is_inverse ? 1 : -1;
    const int step_x = MAX(2 * side, CEIL_DIV(kind.width, MOST_SAMPLES));
    const int step_y = MAX(2 * side, CEIL_DIV(kind.height, MOST_SAMPLES));
    int samples = 0;
    for (int y = 0; y + side < kind.height; y += step_y) {
        for (int x = 0; x + side < kind.width; x += step_x) {
            const int seen = frames_sample(frames, count, x, y, side);
            samples += seen != 0;
            for (int i = 0; seen && i <= WAYS; i++) {
                const way turned = i < WAYS ? way_of(i) : given;
                if (gain_fits(self, turned.turns))
                    scores[i] += agreeing * seen * gain_sample(self, turned, x, y, side);
            }
        }
    }
    return sqrt(samples);
}

static spx_status refuse(const calibration *self, const char *name, way best, bool is_inverted) {
    if (is_inverted)
        return FAIL(SPX_ERROR_ARGUMENT, "the frames of %s show the inverse of the gain; %s", name,
                    self->is_inverse
                        ? "an MRC gain divides EER frames, as in RELION, so to multiply by this "
                          "one, save it as .tif with subpix convert"
                        : "give the image that they are to be multiplied by");
    return FAIL(SPX_ERROR_ARGUMENT,
                "the frames of %s show the gain's pattern another way round; give --gain-turn %d "
                "--gain-flip %s",
                name, 90 * best.turns, best.flip == SPX_FLIP_Y ? "y" : "none");
}

spx_status check_gain(calibration *self, const spx_image *frames, int count, const char *name) {
    if (!self->gain.data || self->is_confirmed)
        return SPX_OK;
    int scores[WAYS + 1] = {0}, best = 0;
    const double noise = score_ways(self, frames, count, scores);
    for (int i = 1; i < WAYS; i++)
        best = abs(scores[i]) > abs(scores[best]) ? i : best;
    if (abs(scores[best]) > CLEAR * noise &&
        abs(scores[best]) - scores[WAYS] > CLEAR * M_SQRT2 * noise)
        return refuse(self, name, way_of(best), scores[best] < 0);
    self->is_confirmed = scores[WAYS] > CLEAR * noise && scores[WAYS] == abs(scores[best]);
    return SPX_OK;
}
