#include "source/mosaic.h"

#include <math.h>
#include <stdlib.h>

#include "base/image.h"

/* A site is one of the four pixels of a 2 x 2 cell, row by row. */
enum { SITES = 4, TILE = 8, MOST_TILES_ACROSS = 96 };

/* A tile whose values span less holds only noise, or counted electrons, which a detector may well
 * spread unevenly over the parts of its pixels. */
enum { LEAST_RANGE = 8 };

/* A filter scales the contrast at its site, whereas a grey sensor's fixed pattern is an offset, or
 * a gain of a few percent. This ratio of variances is a gain of 14%. */
static const double LEAST_RATIO = 1.3;

/* The tiles must agree by this many standard errors, which chance gives a few times in a million.
 */
static const double LEAST_SCORE = 5;

/* Sums over the tiles. Each votes on whether a site has more contrast than the two beside it, or
 * less. Votes are equal, so that a few hot pixels or point sources cannot decide. */
typedef struct site_sums {
    double variance[SITES], lead[SITES], votes[SITES];
} site_sums;

static void add_tile(const spx_image *frame, int left, int top, site_sums *totals) {
    const double count = (double)TILE * TILE / SITES;
    double sums[SITES] = {0}, squares[SITES] = {0}, low = INFINITY, high = -INFINITY;
    for (int y = top; y < top + TILE; y++) {
        for (int x = left; x < left + TILE; x++) {
            const double value =
                pixel_value(frame->data, (ptrdiff_t)y * frame->width + x, frame->type);
            if (!isfinite(value))
                return;
            sums[y % 2 * 2 + x % 2] += value;
            squares[y % 2 * 2 + x % 2] += value * value;
            low = MIN(low, value);
            high = MAX(high, value);
        }
    }
    if (high - low < LEAST_RANGE)
        return;
    double contrast[SITES];
    for (int i = 0; i < SITES; i++)
        contrast[i] = sqrt(MAX(squares[i] - sums[i] * sums[i] / count, 0));
    for (int i = 0; i < SITES; i++) {
        const double excess = contrast[i] - (contrast[i ^ 1] + contrast[i ^ 2]) / 2;
        totals->variance[i] += contrast[i] * contrast[i];
        totals->lead[i] += (excess > 0) - (excess < 0);
        totals->votes[i] += excess != 0;
    }
}

/* The two sites beside a red or blue one are both green, and so alike. That is not so where rows or
 * columns take turns, as in interlaced video. */
static bool is_filtered(const site_sums *totals, int site) {
    const double own = totals->variance[site];
    const double a = totals->variance[site ^ 1], b = totals->variance[site ^ 2];
    const double green = (a + b) / 2;
    return MAX(own, green) > LEAST_RATIO * MIN(own, green) && fabs(a - b) < fabs(own - green) / 2 &&
           copysign(1, own - green) * totals->lead[site] > LEAST_SCORE * sqrt(totals->votes[site]);
}

static bool is_mosaic(const spx_image *frame) {
    const int across = TILE * CEIL_DIV(frame->width, TILE * MOST_TILES_ACROSS);
    const int down = TILE * CEIL_DIV(frame->height, TILE * MOST_TILES_ACROSS);
    site_sums totals = {0};
    for (int top = 0; top + TILE <= frame->height; top += down)
        for (int left = 0; left + TILE <= frame->width; left += across)
            add_tile(frame, left, top, &totals);
    for (int site = 0; site < SITES; site++)
        if (is_filtered(&totals, site))
            return true;
    return false;
}

static bool may_be_mosaic(const spx_source *source) {
    return !source->camera && source->files.reading.upsample <= 1;
}

spx_status check_frame_not_mosaic(const spx_source *source, const spx_image *frame) {
    if (!may_be_mosaic(source) || !is_mosaic(frame))
        return SPX_OK;
    return FAIL(SPX_ERROR_INPUT,
                "%s is a colour camera's raw Bayer mosaic, whose pattern would pull the motion "
                "to even pixels; demosaic the frames, or sum each 2 x 2 pixels",
                part_name(source->files.parts));
}

spx_status check_not_mosaic(spx_source *source) {
    if (!may_be_mosaic(source))
        return SPX_OK;
    spx_image frame;
    const spx_status status = source_peek(source, INT64_MAX, &frame);
    const spx_status verdict = status == SPX_OK ? check_frame_not_mosaic(source, &frame)
                               : status == SPX_ERROR_INPUT || status == SPX_EMPTY ? SPX_OK
                                                                                  : status;
    decoder_free(&source->reader);
    source->reader = (decoder){0};
    free(source->pixels);
    source->pixels = NULL;
    return verdict;
}
