#include "align/movie.h"

#include <stdlib.h>

#include "align/geometry.h"
#include "align/windows.h"
#include "device/array.h"

enum { LEAST_FRAMES_FOR_HOT_PIXELS = 4, DETAIL_REACH = 4 };

/* A pixel's spill is how much it lifts its nearest neighbours (spill_of() in correct.cl). It is a
 * difference of two medians of 4, whose noise is this many times that of a pixel. */
static const double SPILL_NOISE = 0.77;
/* A bright pixel is a real source of light if it spills by CLEAR_SPILL standard deviations. The
 * suspects as a whole are sources if their summed spill reaches COMMON_SPILL. */
static const double CLEAR_SPILL = 3, COMMON_SPILL = 4;
/* They must also spill this share of their peak on average. Charge that leaks from hot pixels gives
 * less. */
static const double COMMON_SPILL_SHARE = 0.015;
/* If the suspects hold this share of all pixels' excess, they have inflated the estimate of the
 * noise, and the marking is repeated without their part. */
static const double NOTABLE_EXCESS = 0.05;

static size_t pixel_count(const movie *self) {
    return (size_t)self->size[0] * (size_t)self->size[1];
}

static place every_pixel(const movie *self) {
    return box_of(self->size[0], self->size[1], 1);
}

spx_status fft_grid_create(workspace *work, fft_spec spec, fft_grid *created) {
    const size_t batch = (size_t)spec.batch;
    TRY(workspace_fft(work, spec, &created->transform));
    TRY(workspace_floats(work, batch * (size_t)spec.width * (size_t)spec.height, &created->pixels));
    return workspace_floats(work, batch * spectrum_floats(spec), &created->spectrum);
}

spx_status clear_floats(const workspace *work, int width, int height, device_memory memory) {
    const frame_setup setup = {.width = width};
    return RUN_STAGE(work->stages, clear, box_of(width, height, 1), setup, memory);
}

spx_status add_floats(const workspace *work, place extent, double factor, device_memory values,
                      device_memory sum) {
    const frame_setup setup = {.width = extent.x, .factor = (float)factor};
    return RUN_STAGE(work->stages, add_scaled, extent, setup, values, sum);
}

static spx_status upload_calibration(movie *self, float *dark, float *gain) {
    const spx_align_params *params = self->params;
    spx_image dark_view, gain_view;
    if (params->dark)
        TRY(image_on_host(params->dark, &dark_view));
    if (params->gain)
        TRY(image_on_host(params->gain, &gain_view));
    for (int y = 0, i = 0; y < self->size[1]; y++) {
        for (int x = 0; x < self->size[0]; x++, i++) {
            dark[i] = params->dark ? image_pixel(&dark_view, x, y) : 0;
            gain[i] = params->gain
                          ? turned_pixel(&gain_view, params->gain_turn, params->gain_flip, x, y)
                          : 1;
            if (!isfinite(dark[i] + gain[i]) || gain[i] <= 0)
                dark[i] = gain[i] = 0;
        }
    }
    TRY(workspace_constants(self->work, dark, pixel_count(self), &self->dark));
    return workspace_constants(self->work, gain, pixel_count(self), &self->gain);
}

spx_status movie_create(movie *self) {
    workspace *work = self->work;
    const size_t capacity = (size_t)self->capacity, pixels = pixel_count(self);
    TRY(workspace_host(work, capacity, sizeof *self->frames, &self->frames));
    TRY(workspace_host(work, capacity, sizeof *self->sums, &self->sums));
    TRY(workspace_floats(work, MAX(capacity, DEFECT_SUMS), &self->totals));
    const size_t lines = (size_t)self->size[0] + (size_t)self->size[1];
    TRY(workspace_floats(work, lines, &self->gap_counts));
    TRY(workspace_host(work, lines, sizeof *self->line_gaps, &self->line_gaps));
    for (size_t i = 0; i < capacity; i++)
        TRY(workspace_floats(work, pixels, &self->frames[i].pixels));
    device_memory *const planes[] = {&self->unshifted, &self->template,          &self->halves[0],
                                     &self->halves[1], &self->changes,           &self->defects,
                                     &self->still,     &self->first_frame.pixels};
    for (int i = 0; i < LENGTH(planes); i++)
        TRY(workspace_floats(work, pixels, planes[i]));
    if (halves_windows(self->params, self->size))
        TRY(workspace_floats(work, (capacity + 1) * (pixels / 4), &self->halved));
    TRY(intake_create(&self->intake, work, pixels * self->type));
    if (!self->params->dark && !self->params->gain)
        return SPX_OK;
    float *values = malloc(2 * pixels * sizeof *values);
    const spx_status status =
        values ? upload_calibration(self, values, values + pixels) : OUT_OF_MEMORY();
    free(values);
    return status;
}

static spx_status load_one(movie *self, const spx_image *image, int index, frame_setup setup) {
    const device_memory frame = self->frames[index].pixels;
    device_image source;
    TRY(intake_place(&self->intake, image, &source));
    setup.input = layout_of(&source, self->type);
    TRY(SUM_STAGE(self->work->stages, load_frame, every_pixel(self), setup, self->totals, index,
                  source.memory, frame));
    if (!self->gain.handle)
        return SPX_OK;
    return SUM_STAGE(self->work->stages, calibrate, every_pixel(self), setup, self->totals, index,
                     self->dark, self->gain, frame);
}

/* Forms the sums of the chunk's two halves, and `changes`. `images` is NULL if the frames are
 * loaded already. */
static spx_status tally_frames(movie *self, const spx_image *images, frame_setup setup) {
    const workspace *work = self->work;
    const device_memory tallies[] = {self->halves[0], self->halves[1], self->changes};
    for (int i = 0; i < LENGTH(tallies); i++)
        TRY(clear_floats(work, setup.width, setup.height, tallies[i]));
    const movie_frame *before = NULL;
    for (int i = 0, seen = 0; i < self->count; i++) {
        const movie_frame *frame = &self->frames[i];
        if (frame->is_lost) {
            TRY(clear_floats(work, setup.width, setup.height, frame->pixels));
            continue;
        }
        if (images)
            TRY(load_one(self, &images[i], i, setup));
        TRY(RUN_STAGE(work->stages, tally, every_pixel(self), setup, frame->pixels,
                      (before ? before : frame)->pixels, self->halves[seen++ >= setup.frames / 2],
                      self->changes));
        before = frame;
    }
    return SPX_OK;
}

/* Measures the frame's border of NaN: the outer rows and columns that are mostly gaps. */
static spx_status find_nan_border(const movie *self, frame_setup setup, movie_frame *frame) {
    const int lines = setup.width + setup.height;
    TRY(RUN_STAGE(self->work->stages, count_gaps, box_of(lines, 1, MAX(setup.width, setup.height)),
                  setup, frame->pixels, self->gap_counts));
    TRY(workspace_download(self->work, self->gap_counts, (size_t)lines * sizeof(float),
                           self->line_gaps));
    for (int axis = 0; axis < 2; axis++) {
        const float *gaps = self->line_gaps + axis * setup.width;
        const float half = (float)self->size[!axis] / 2;
        const int last = self->size[axis] - 1;
        int *nan_border = frame->nan_border[axis];
        while (nan_border[0] < last && gaps[nan_border[0]] > half)
            nan_border[0]++;
        while (nan_border[0] + nan_border[1] < last && gaps[last - nan_border[1]] > half)
            nan_border[1]++;
    }
    return SPX_OK;
}

/* Repairs the pixels that are NaN, and takes the frame's level from the others. */
static spx_status fill_gaps(const movie *self, frame_setup setup, movie_frame *frame,
                            device_memory gaps) {
    float sums[2];
    TRY(SUM_STAGE(self->work->stages, mark_gaps, every_pixel(self), setup, self->totals, 0,
                  frame->pixels, gaps));
    TRY(workspace_download(self->work, self->totals, sizeof sums, sums));
    setup.level = frame->level = sums[0] / MAX(sums[1], 1);
    TRY(find_nan_border(self, setup, frame));
    return RUN_STAGE(self->work->stages, repair, every_pixel(self), setup, gaps, frame->pixels);
}

static spx_status refuse_frame(const movie *self, const spx_image *image, int index) {
    const long long number = (long long)self->frames_before + index;
    spx_image view;
    TRY(image_on_host(image, &view));
    for (int y = 0; y < view.height; y++)
        for (int x = 0; x < view.width; x++)
            if (isinf(image_pixel(&view, x, y)))
                return FAIL(SPX_ERROR_INPUT,
                            "frame %lld of the movie: the pixel at x = %d, y = %d is infinite; "
                            "replace it with a number, or with NaN",
                            number, x, y);
    return FAIL(SPX_ERROR_INPUT,
                "frame %lld of the movie: the pixels are too large to add up; scale them down",
                number);
}

static spx_status load_all(movie *self, const spx_image *images, frame_setup setup,
                           device_memory scratch) {
    TRY(tally_frames(self, images, setup));
    TRY(workspace_download(self->work, self->totals, (size_t)self->count * sizeof(float),
                           self->sums));
    bool has_gaps = false;
    for (int i = 0; i < self->count; i++) {
        movie_frame *frame = &self->frames[i];
        frame->level = frame->is_lost ? 0 : self->sums[i] / (float)pixel_count(self);
        if (isnan(frame->level)) {
            has_gaps = true;
            TRY(fill_gaps(self, setup, frame, scratch));
        }
        if (!isfinite(frame->level))
            return refuse_frame(self, &images[i], i);
    }
    return has_gaps ? tally_frames(self, NULL, setup) : SPX_OK;
}

static spx_status download_total(const movie *self, float *total) {
    return workspace_download(self->work, self->totals, sizeof *total, total);
}

static spx_status mark(const movie *self, frame_setup setup, device_memory total,
                       float sums[DEFECT_SUMS]) {
    TRY(SUM_STAGE(self->work->stages, mark_defects, every_pixel(self), setup, self->totals, 0,
                  total, self->changes, setup.has_gain ? self->gain : total, self->defects));
    return workspace_download(self->work, self->totals, DEFECT_SUMS * sizeof *sums, sums);
}

/* Marks the hot and dead pixels. The spill of one faint source is lost in the noise, but that of
 * many together is not. So if the suspects are sources on the whole, each is kept unless it clearly
 * does not spill. */
static spx_status find_defects(movie *self, frame_setup setup, device_memory total) {
    const stages *set = self->work->stages;
    const bool seeks_hot =
        self->params->hot_pixels > 0 && setup.frames >= LEAST_FRAMES_FOR_HOT_PIXELS;
    self->repaired_pixels = 0;
    if (!seeks_hot && !setup.has_gain)
        return SPX_OK;
    float sum;
    TRY(RUN_STAGE(set, frame_total, box_of(setup.width + 2, setup.height + 2, 1), setup,
                  self->halves[0], self->halves[1], total));
    TRY(SUM_STAGE(set, measure_excess, every_pixel(self), setup, self->totals, 0, total));
    TRY(download_total(self, &sum));
    const double deviation = sqrt(M_PI / 2) * sum / (double)pixel_count(self);
    setup.threshold = seeks_hot ? (float)(self->params->hot_pixels * deviation) : INFINITY;
    setup.least_spill = (float)(CLEAR_SPILL * SPILL_NOISE * deviation);
    float sums[DEFECT_SUMS];
    TRY(mark(self, setup, total, sums));
    const double noise = SPILL_NOISE * deviation * MAX(1 - sums[SUSPECT_EXCESS] / (double)sum, 0);
    const bool are_sources = sums[SUSPECT_SPILL] > COMMON_SPILL * noise * sqrt(sums[SUSPECTS]) &&
                             sums[SUSPECT_SPILL_SHARE] > COMMON_SPILL_SHARE * sums[SUSPECTS];
    if (are_sources || sums[SUSPECT_EXCESS] > NOTABLE_EXCESS * sum) {
        setup.least_spill = (float)((are_sources ? -1 : 1) * CLEAR_SPILL * noise);
        TRY(mark(self, setup, total, sums));
    }
    self->repaired_pixels = (int)sums[DEFECTS];
    return SPX_OK;
}

static spx_status repair_defects(const movie *self, frame_setup setup) {
    float half_levels[2] = {0};
    for (int i = 0, seen = 0; i < self->count; i++) {
        if (self->frames[i].is_lost)
            continue;
        setup.level = self->frames[i].level;
        half_levels[seen++ >= setup.frames / 2] += setup.level;
        TRY(RUN_STAGE(self->work->stages, repair, every_pixel(self), setup, self->defects,
                      self->frames[i].pixels));
    }
    for (int half = 0; half < 2; half++) {
        setup.level = half_levels[half];
        TRY(RUN_STAGE(self->work->stages, repair, every_pixel(self), setup, self->defects,
                      self->halves[half]));
    }
    return SPX_OK;
}

spx_status movie_list_defects(const movie *self, int *positions) {
    const size_t pixels = pixel_count(self), width = (size_t)self->size[0];
    float *marks = malloc(pixels * sizeof *marks);
    const spx_status status =
        marks ? workspace_download(self->work, self->defects, pixels * sizeof *marks, marks)
              : OUT_OF_MEMORY();
    const int *end = positions + 2 * (size_t)self->repaired_pixels;
    for (size_t i = 0; status == SPX_OK && i < pixels && positions < end; i++) {
        if (marks[i] != 0) {
            *positions++ = (int)(i % width);
            *positions++ = (int)(i / width);
        }
    }
    free(marks);
    return status;
}

/* Measures the power of the detector's fixed pattern, which is taken to be white. Between the
 * chunk's two halves the noise differs and the specimen has moved, so the finest detail that they
 * share is the detector's. */
static spx_status measure_pattern(movie *self, frame_setup setup) {
    const place inside = box_of(setup.width - DETAIL_REACH, setup.height - DETAIL_REACH, 1);
    const int early = setup.frames / 2, late = setup.frames - early;
    float sum;
    TRY(SUM_STAGE(self->work->stages, shared_detail, inside, setup, self->totals, 0,
                  self->halves[0], self->halves[1]));
    TRY(download_total(self, &sum));
    self->pattern_power = MAX(sum, 0) / (float)(inside.x * inside.y) / (float)(early * late);
    return SPX_OK;
}

/* Keeps the movie's first trusted frame before the second chunk overwrites it. The two buffers are
 * swapped, which saves a copy. */
static void keep_first_frame(movie *self) {
    self->has_first_frame &= self->template_frames > 0;
    for (int i = 0; i < self->count && self->template_frames > 0 && !self->has_first_frame; i++) {
        if (self->frames[i].flag)
            continue;
        const device_memory spare = self->first_frame.pixels;
        self->first_frame = self->frames[i];
        self->frames[i].pixels = spare;
        self->has_first_frame = true;
    }
}

spx_status movie_load(movie *self, const spx_image *images, int count, device_memory scratch) {
    frame_setup setup = {
        .width = self->size[0], .height = self->size[1], .has_gain = self->gain.handle != NULL};
    keep_first_frame(self);
    self->count = count;
    for (int i = 0; i < count; i++) {
        const bool is_lost = !images[i].data && !images[i].array;
        self->frames[i] = (movie_frame){self->frames[i].pixels, is_lost, .still_gain = 1};
        setup.frames += !is_lost;
    }
    if (self->frames_before == 0) {
        self->pattern_power = 0;
        self->has_still = false;
        self->change_limit = 0;
        self->unshifted_level = 0;
        TRY(clear_floats(self->work, setup.width, setup.height, self->unshifted));
    }
    TRY(load_all(self, images, setup, scratch));
    /* A chunk that is too short to show hot pixels has those of the one before. */
    if (self->frames_before == 0 || setup.frames >= LEAST_FRAMES_FOR_HOT_PIXELS)
        TRY(find_defects(self, setup, scratch));
    if (self->repaired_pixels)
        TRY(repair_defects(self, setup));
    if (self->params->fixed_pattern && setup.frames > 1)
        TRY(measure_pattern(self, setup));
    for (int i = 0; i < count; i++)
        self->unshifted_level += self->frames[i].level;
    return RUN_STAGE(self->work->stages, add_halves, every_pixel(self), setup, self->halves[0],
                     self->halves[1], self->unshifted);
}
