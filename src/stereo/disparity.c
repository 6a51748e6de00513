/* Both cameras' images of one instant are mapped onto the plane, patch by patch, and their
 * correlations are summed over the instants (Wieneke 2005). */
#include "stereo/disparity.h"

#include <string.h>

#include "base/image.h"

enum { LARGEST_SIDE = 128, PATCH_CELL = 16, PATCH_NODES = LARGEST_SIDE / PATCH_CELL + 1 };

/* A pixel's level of light is the mean of four pixels this far from it. */
enum { LEVEL_REACH = 4 };

/* The sigmas, in px, of the filters that gather a peak along its length. */
static const double PEAK_WIDTHS[] = {1.5, 4, 10};

static fft_spec spec_of(const disparity_meter *self) {
    return (fft_spec){self->side, self->side, 2 * PATCHES};
}

spx_status disparity_meter_open(disparity_meter *self, const plane_pixels *plane) {
    spx_device *host;
    TRY(spx_device_open("cpu", &host));
    const spx_status status = workspace_open(&self->work, host, NULL);
    spx_device_close(&host);
    TRY(status);
    self->side = MIN(plane->size[0], plane->size[1]) < 3 * LARGEST_SIDE / 2 ? LARGEST_SIDE / 2
                                                                            : LARGEST_SIDE;
    const fft_spec spec = spec_of(self);
    const memory_request wanted[] = {
        {&self->patches, (size_t)spec.batch * (size_t)(self->side * self->side)},
        {&self->spectra, (size_t)spec.batch * spectrum_floats(spec)},
        {&self->sums, (size_t)spec.batch * spectrum_floats(spec)},
    };
    TRY(workspace_requests(&self->work, wanted, LENGTH(wanted)));
    return workspace_fft(&self->work, spec, &self->transform);
}

/* One instant, as the threads share it. */
typedef struct survey {
    const disparity_meter *meter;
    const spx_camera_model *const *cameras;
    const plane_pixels *plane;
    int pair, frame;
    disparity *found;
} survey;

/* In the plane's px. The outer patches reach a little over its edge. */
static double middle_of_patch(const survey *self, int patch, int axis) {
    const int number = axis ? patch / PATCHES_ACROSS : patch % PATCHES_ACROSS;
    const double inset = MIN(0.4 * self->meter->side, self->plane->size[axis] / 4.0);
    return inset + (self->plane->size[axis] - 1 - 2 * inset) * number / (PATCHES_ACROSS - 1);
}

static float between_pixels(const spx_image *image, int x, int y, float right, float lower) {
    const float upper_left = image_pixel(image, x, y), lower_left = image_pixel(image, x, y + 1);
    const float top = upper_left + right * (image_pixel(image, x + 1, y) - upper_left);
    return top +
           lower * (lower_left + right * (image_pixel(image, x + 1, y + 1) - lower_left) - top);
}

typedef struct camera_frame {
    const spx_image *image, *mask, *background; /* the last two may be NULL */
} camera_frame;

static camera_frame frame_of(const survey *self, int camera) {
    const spx_stereo_camera *own = &self->meter->params->cameras[camera];
    const spx_stereo_frames *pair = &self->meter->pairs[self->pair];
    return (camera_frame){&pair->frames[camera][self->frame],
                          own->mask_each_pair ? &pair->masks[camera] : own->mask,
                          own->backgrounds[own->backgrounds[self->frame] ? self->frame : 0]};
}

static float sample_at(const camera_frame *frame, float column, float row) {
    if (!(column >= 0 && row >= 0 && column < (float)(frame->image->width - 1) &&
          row < (float)(frame->image->height - 1)))
        return NAN;
    const int x = (int)column, y = (int)row;
    const float right = column - (float)x, lower = row - (float)y;
    if (frame->mask && image_pixel(frame->mask, x, y) != 0)
        return NAN;
    return between_pixels(frame->image, x, y, right, lower) -
           (frame->background ? between_pixels(frame->background, x, y, right, lower) : 0);
}

static void sample_patch(const survey *self, int camera, int patch, float *values) {
    const int side = self->meter->side;
    const camera_frame frame = frame_of(self, camera);
    const plane_pixels *plane = self->plane;
    double nodes[PATCH_NODES][PATCH_NODES][2], corner[2];
    for (int axis = 0; axis < 2; axis++)
        corner[axis] = plane->corner[axis] + middle_of_patch(self, patch, axis) - (side - 1) / 2.0;
    for (int row = 0; row <= side / PATCH_CELL; row++)
        for (int column = 0; column <= side / PATCH_CELL; column++)
            project_on_plane(self->cameras[camera], plane->sheet,
                             (corner[0] + column * PATCH_CELL) * plane->scale,
                             (corner[1] + row * PATCH_CELL) * plane->scale, nodes[row][column]);
    for (int y = 0; y < side; y++) {
        const double lower = (double)(y % PATCH_CELL) / PATCH_CELL;
        for (int cell = 0; cell < side / PATCH_CELL; cell++) {
            float ends[2][2];
            for (int i = 0; i < 4; i++)
                ends[i / 2][i % 2] =
                    (float)((1 - lower) * nodes[y / PATCH_CELL][cell + i / 2][i % 2] +
                            lower * nodes[y / PATCH_CELL + 1][cell + i / 2][i % 2]);
            for (int x = 0; x < PATCH_CELL; x++) {
                const float right = (float)x / PATCH_CELL;
                *values++ = sample_at(&frame, ends[0][0] + right * (ends[1][0] - ends[0][0]),
                                      ends[0][1] + right * (ends[1][1] - ends[0][1]));
            }
        }
    }
}

/* Takes the level of light off, and scales the patch to an energy of 1. Pixels are cut at three
 * times the RMS, so that a few bright particles do not decide the peak. */
static void cut_patch(const void *context, int index, int worker) {
    const survey *self = context;
    const int side = self->meter->side, count = side * side;
    float values[LARGEST_SIDE * LARGEST_SIDE], energy = 0;
    float *patch = (float *)self->meter->patches.handle + index * count;
    (void)worker;
    sample_patch(self, index / PATCHES, index % PATCHES, values);
    memset(patch, 0, (size_t)count * sizeof *patch);
    for (int y = LEVEL_REACH; y < side - LEVEL_REACH; y++) {
        for (int i = y * side + LEVEL_REACH; i < (y + 1) * side - LEVEL_REACH; i++) {
            const float rest = 4 * values[i] - (values[i - LEVEL_REACH] + values[i + LEVEL_REACH]) -
                               (values[i - LEVEL_REACH * side] + values[i + LEVEL_REACH * side]);
            patch[i] = fabsf(rest) < INFINITY ? rest : 0;
            energy += patch[i] * patch[i];
        }
    }
    const float scale = energy > 0 ? 1 / sqrtf(energy) : 0, limit = 3 / (float)side;
    float sum = 0, present = 0;
    for (int i = 0; i < count; i++) {
        patch[i] = MAX(MIN(scale * patch[i], limit), -limit);
        sum += patch[i];
        present += patch[i] != 0 ? 1.0F : 0;
    }
    for (int i = 0; i < count; i++)
        patch[i] -= patch[i] != 0 ? sum / present : 0;
}

static void add_products(const disparity_meter *self) {
    const size_t count = PATCHES * spectrum_floats(spec_of(self));
    const float *a = self->spectra.handle, *b = a + count;
    float *sums = self->sums.handle;
    for (size_t i = 0; i < count; i += 2) {
        sums[i] += a[i] * b[i] + a[i + 1] * b[i + 1];
        sums[i + 1] += a[i] * b[i + 1] - a[i + 1] * b[i];
    }
}

static float correlation_at(const float *lags, int side, double x, double y) {
    const int left = (int)floor(x), top = (int)floor(y);
    double sum = 0;
    for (int i = 0; i < 4; i++)
        sum += (1 - fabs(left + i % 2 - x)) * (1 - fabs(top + (i >> 1) - y)) *
               lags[(top + i / 2 + side) % side * side + (left + i % 2 + side) % side];
    return (float)sum;
}

/* A correlation, turned so that its rows run in the direction of depth. */
typedef struct turned_lags {
    int reach[2]; /* along and across, from the middle */
    float values[LARGEST_SIDE / 2 + 1][LARGEST_SIDE];
} turned_lags;

static void smooth_along(const turned_lags *from, double sigma, turned_lags *to) {
    const int length = 2 * from->reach[0] + 1, reach = (int)(2.5 * sigma);
    *to = (turned_lags){{from->reach[0], from->reach[1]}};
    for (int tap = -reach; tap <= reach; tap++) {
        const float weight = (float)exp(-tap * tap / (2 * sigma * sigma));
        for (int row = 0; row <= 2 * from->reach[1]; row++)
            for (int i = MAX(-tap, 0); i < MIN(length - tap, length); i++)
                to->values[row][i] += weight * from->values[row][i + tap];
    }
}

static double parabola_top(double before, double middle, double after) {
    return (after - before) / (2 * (2 * middle - before - after));
}

/* Takes the highest peak if it is more significant than the one that `found` has. */
static void consider_peak(const turned_lags *lags, double width, disparity *found) {
    const int length = 2 * lags->reach[0] + 1, rows = 2 * lags->reach[1] + 1;
    int x = 0, y = 0;
    double squares = 0;
    for (int row = 0; row < rows; row++) {
        for (int i = 0; i < length; i++) {
            squares += lags->values[row][i] * lags->values[row][i];
            if (lags->values[row][i] > lags->values[y][x]) {
                x = i;
                y = row;
            }
        }
    }
    const float top = lags->values[y][x];
    const double significance = top / sqrt(squares / (length * rows));
    if (x == 0 || y == 0 || x == length - 1 || y == rows - 1 ||
        !(significance > found->significance))
        return;
    found->along =
        x - lags->reach[0] + parabola_top(lags->values[y][x - 1], top, lags->values[y][x + 1]);
    found->across =
        y - lags->reach[1] + parabola_top(lags->values[y - 1][x], top, lags->values[y + 1][x]);
    found->width = width;
    found->significance = significance;
}

/* The particles' depths scatter, so the top of a narrow filter is a poor mean of them. This climbs
 * to that of a wider one, in the peak's own row. */
static void centre_peak(const turned_lags *lags, disparity *found) {
    const double sigma = 2 * found->width;
    const int reach = lags->reach[0], middle = (int)lround(found->across) + lags->reach[1];
    double smooth[LARGEST_SIDE] = {0};
    for (int i = 0; i <= 2 * reach; i++) {
        for (int k = 0; k <= 2 * reach; k++)
            smooth[k] += lags->values[middle][i] * exp(-(i - k) * (i - k) / (2 * sigma * sigma));
    }
    int top = (int)lround(found->along) + reach;
    while (top > 1 && smooth[top - 1] > smooth[top])
        top--;
    while (top < 2 * reach - 1 && smooth[top + 1] > smooth[top])
        top++;
    if (smooth[top] > MAX(smooth[top - 1], smooth[top + 1]))
        found->along = top - reach + parabola_top(smooth[top - 1], smooth[top], smooth[top + 1]);
}

static void find_peak(const void *context, int patch, int worker) {
    const survey *self = context;
    const plane_pixels *plane = self->plane;
    const int side = self->meter->side;
    const float *lags = (const float *)self->meter->patches.handle + patch * side * side;
    const double x = middle_of_patch(self, patch, 0), y = middle_of_patch(self, patch, 1);
    const local_view a = view_of_pixel(self->cameras[0], plane, x, y);
    const local_view b = view_of_pixel(self->cameras[1], plane, x, y);
    const double parallax = hypot(b.slope[0] - a.slope[0], b.slope[1] - a.slope[1]);
    const double cosine = (b.slope[0] - a.slope[0]) / parallax,
                 sine = (b.slope[1] - a.slope[1]) / parallax;
    disparity *found = &self->found[patch];
    (void)worker;
    *found =
        (disparity){{(plane->corner[0] + x) * plane->scale, (plane->corner[1] + y) * plane->scale},
                    .depth_per_px = plane->scale / parallax};
    if (!isfinite(cosine + sine))
        return;
    turned_lags turned = {{3 * side / 8, side / 4}}, smooth;
    for (int across = -turned.reach[1]; across <= turned.reach[1]; across++)
        for (int along = -turned.reach[0]; along <= turned.reach[0]; along++)
            turned.values[across + turned.reach[1]][along + turned.reach[0]] = correlation_at(
                lags, side, along * cosine - across * sine, along * sine + across * cosine);
    for (int i = 0; i < LENGTH(PEAK_WIDTHS); i++) {
        smooth_along(&turned, PEAK_WIDTHS[i], &smooth);
        consider_peak(&smooth, PEAK_WIDTHS[i], found);
    }
    if (found->significance > 0)
        centre_peak(&turned, found);
}

spx_status measure_disparities(const disparity_meter *self,
                               const spx_camera_model *const cameras[2], const plane_pixels *plane,
                               disparity found[PATCHES]) {
    pool *threads;
    TRY(device_pool(self->work.device, &threads));
    survey own = {self, cameras, plane, .found = found};
    memset(self->sums.handle, 0, 2 * PATCHES * spectrum_floats(spec_of(self)) * sizeof(float));
    for (own.pair = 0; own.pair < self->count; own.pair++) {
        for (own.frame = 0; own.frame < 2; own.frame++) {
            pool_for(threads, 2 * PATCHES, cut_patch, &own);
            TRY(fft_forward(self->transform, (fft_images){self->patches}, self->spectra));
            add_products(self);
        }
    }
    TRY(fft_inverse(self->transform, self->sums, (fft_images){self->patches}));
    pool_for(threads, PATCHES, find_peak, &own);
    return SPX_OK;
}
