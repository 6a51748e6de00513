#include "align/outliers.h"

/* Outliers are shed by trimming at 2 standard deviations, twice. That leaves Gaussian pixels 0.83
 * of their deviation, so 6 trimmed deviations are 5 true ones. */
enum { TRIMS = 3, INLIER_SUMS = 3 };
static const double TRIMMED_DEVIATIONS = 2, INLIER_DEVIATIONS = 6;

/* A pixel flickers if it changes from frame to frame with this many times the usual variance. If
 * more than MOST_FLICKERING of the pixels do, the change is the specimen's and none is left out. */
static const float FLICKER_VARIANCE = 8, MOST_FLICKERING = 0.05F;

static spx_status add_up_inliers(const movie *self, device_memory pixels, place inside,
                                 window_setup window, float sums[INLIER_SUMS]) {
    TRY(SUM_STAGE(self->work->stages, measure_inliers, inside, window, self->totals, 0, pixels));
    return workspace_download(self->work, self->totals, INLIER_SUMS * sizeof *sums, sums);
}

spx_status find_inliers(const movie *self, device_memory pixels, place inside,
                        window_setup *window) {
    window->inliers[1] = INFINITY;
    for (int trim = 0; trim < TRIMS; trim++) {
        float sums[INLIER_SUMS];
        TRY(add_up_inliers(self, pixels, inside, *window, sums));
        const double mean = sums[1] / MAX(sums[0], 1), squares = sums[2] / MAX(sums[0], 1);
        window->inliers[0] += (float)mean;
        window->inliers[1] = (float)((trim < TRIMS - 1 ? TRIMMED_DEVIATIONS : INLIER_DEVIATIONS) *
                                     sqrt(MAX(squares - mean * mean, 0)));
    }
    return SPX_OK;
}

spx_status leave_out_flickering_pixels(movie *self) {
    const place all = box_of(self->size[0], self->size[1], 1);
    window_setup window = {all.x};
    float sums[INLIER_SUMS];
    TRY(find_inliers(self, self->changes, all, &window));
    window.inliers[1] = FLICKER_VARIANCE * window.inliers[0];
    window.inliers[0] = 0;
    TRY(add_up_inliers(self, self->changes, all, window, sums));
    const double pixels = (double)all.x * all.y;
    const bool has_few = sums[0] < pixels && sums[0] > (1 - MOST_FLICKERING) * pixels;
    self->change_limit = has_few ? window.inliers[1] : 0;
    return SPX_OK;
}

spx_status clean_frame(const movie *self, const movie_frame *frame, bool without_still,
                       place inside, window_setup *window) {
    const bool has_holes = self->change_limit > 0 && frame->pixels.handle != self->template.handle;
    window->still_gain = without_still ? frame->still_gain : 0;
    window->change_limit = has_holes ? self->change_limit : INFINITY;
    window->inliers[0] = frame->level - window->still_gain * self->still_level;
    return RUN_STAGE(self->work->stages, remove_still, inside, *window, frame->pixels,
                     without_still ? self->still : frame->pixels, self->changes, self->halves[0]);
}
