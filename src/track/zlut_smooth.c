#include "track/zlut_smooth.h"

#include <stdlib.h>
#include <string.h>

#include "track/config.h"

/* The fit is a quartic, over a window of NARROWEST to WIDEST planes. */
enum { TERMS = 5, NARROWEST = 7, WIDEST = 101 };

/* The planes that were seen. */
typedef struct series {
    int count, steps;
    double *heights;
    float **profiles;
} series;

/* The weights that give a least-squares polynomial's value at heights[centre], by way of
 * polynomials that are orthogonal over the window (Forsythe 1957). */
static void fit_weights(const double *heights, int width, int centre, double *weights) {
    double basis[TERMS][WIDEST];
    memset(weights, 0, (size_t)width * sizeof *weights);
    for (int term = 0; term < TERMS; term++) {
        double *own = basis[term], norm = 0;
        for (int i = 0; i < width; i++)
            own[i] = term ? basis[term - 1][i] * (heights[i] - heights[centre]) : 1;
        for (int earlier = 0; earlier < term; earlier++) {
            double shared = 0;
            for (int i = 0; i < width; i++)
                shared += own[i] * basis[earlier][i];
            for (int i = 0; i < width; i++)
                own[i] -= shared * basis[earlier][i];
        }
        for (int i = 0; i < width; i++)
            norm += own[i] * own[i];
        for (int i = 0; i < width; i++)
            own[i] /= sqrt(norm);
        for (int i = 0; i < width; i++)
            weights[i] += own[centre] * own[i];
    }
}

/* Smooths with a window of `width` planes, and returns the leave-one-out error. A ring is weighted
 * by its length, as in the look-up. The planes at the ends, on which no window is centred, do not
 * count. */
static double smooth_into(const series *self, int width, float *smoothed) {
    double error = 0;
    for (int plane = 0; plane < self->count; plane++) {
        const int first = MIN(MAX(plane - width / 2, 0), self->count - width);
        const bool counts = plane >= NARROWEST / 2 && plane < self->count - NARROWEST / 2;
        double weights[WIDEST];
        fit_weights(self->heights + first, width, plane - first, weights);
        for (int i = 0; i < self->steps; i++) {
            double value = 0;
            for (int k = 0; k < width; k++)
                value += weights[k] * self->profiles[first + k][i];
            const double miss = (value - self->profiles[plane][i]) / (1 - weights[plane - first]);
            error += counts && !isnan(miss) ? (i + 1) * miss * miss : 0;
            smoothed[plane * self->steps + i] = (float)value;
        }
    }
    return error;
}

static void smooth_series(const series *self, float *smoothed) {
    int best = NARROWEST;
    double least = smooth_into(self, best, smoothed);
    for (int width = best + 2; width <= MIN(self->count, WIDEST); width += 2 * (width / 5)) {
        const double error = smooth_into(self, width, smoothed);
        if (error >= least)
            break;
        least = error;
        best = width;
    }
    if (best == NARROWEST)
        return;
    smooth_into(self, best, smoothed);
    for (int plane = 0; plane < self->count; plane++)
        memcpy(self->profiles[plane], smoothed + plane * self->steps,
               (size_t)self->steps * sizeof *smoothed);
}

spx_status zlut_smooth(spx_zlut *table, int bead) {
    const size_t planes = (size_t)table->planes;
    series seen = {0, table->steps, calloc(planes, sizeof(double)),
                   calloc(planes, sizeof(float *))};
    float *smoothed = calloc(planes * (size_t)table->steps, sizeof *smoothed);
    const bool ready = seen.heights && seen.profiles && smoothed;
    for (int plane = 0; ready && plane < table->planes; plane++) {
        seen.heights[seen.count] = table->heights[plane];
        seen.profiles[seen.count] = zlut_profile(table, bead, plane);
        seen.count += was_seen(seen.profiles[seen.count], table->steps);
    }
    if (seen.count > NARROWEST)
        smooth_series(&seen, smoothed);
    free(seen.heights);
    free(seen.profiles);
    free(smoothed);
    return ready ? SPX_OK : OUT_OF_MEMORY();
}
