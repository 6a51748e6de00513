/* How a plan's images lie against its frames: the binned sum, and the gain that is to be turned. */
#ifndef SUBPIX_ALIGN_GEOMETRY_H
#define SUBPIX_ALIGN_GEOMETRY_H

#include "base/image.h"
#include "subpix/align.h"

/* So many pixels of a frame become so many of the sum. */
typedef struct bin_ratio {
    int from, to;
} bin_ratio;

/* The padded frame is a multiple of `from` long, so the terms must be small. These give every
 * factor in steps of 0.05. */
enum { MOST_BINNED_PIXELS = 20 };

/* A factor that is typed with three decimals, such as 1.333, is this close to the one meant. */
static const double BIN_ROUNDING = 5e-4;

/* The ratio that is nearest to the factor that the params ask for. */
static inline bin_ratio bin_ratio_of(const spx_align_params *params) {
    const double factor = params->bin * params->binning;
    bin_ratio best = {0, 1};
    for (int to = 1; to <= MOST_BINNED_PIXELS; to++) {
        const bin_ratio next = {(int)lround(factor * to), to};
        if (fabs((double)next.from / to - factor) < fabs((double)best.from / best.to - factor))
            best = next;
    }
    return best;
}

static inline double bin_factor(bin_ratio ratio) {
    return (double)ratio.from / ratio.to;
}

static inline int binned_length(int length, bin_ratio ratio) {
    return length * ratio.to / ratio.from;
}

/* The pixel (x, y) of an image after quarter turns clockwise and then a flip. */
static inline float turned_pixel(const spx_image *image, int turns, int flip, int x, int y) {
    int width = turns % 2 ? image->height : image->width;
    int height = turns % 2 ? image->width : image->height;
    x = flip == SPX_FLIP_X ? width - 1 - x : x;
    y = flip == SPX_FLIP_Y ? height - 1 - y : y;
    for (int turn = 0; turn < turns; turn++) {
        const int row = width - 1 - x, columns = height;
        x = y;
        y = row;
        height = width;
        width = columns;
    }
    return image_pixel(image, x, y);
}

#endif
