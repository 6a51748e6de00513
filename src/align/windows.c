#include "align/windows.h"

#include "align/outliers.h"

/* A window's taper takes 1/32 of the region's side, and at least 8 px. */
enum { TAPERS_PER_SIDE = 32, SHORTEST_TAPER = 8 };
/* A lattice leaks into all frequencies past a short taper, and whitening would magnify that. */
enum { WHITENED_TAPERS_PER_SIDE = 4 };

/* The taper of a smaller window is too short to be drawn with half the pixels. */
enum { LEAST_SIDE_TO_HALVE = 320 };
static const double HIGHEST_HALVED_FREQUENCY = 0.2001;

/* Windows are transformed together up to so many pixels, which fill a GPU and stay in its cache. */
enum { BATCH_PIXELS = 1 << 22 };
enum { WIDEST_VECTOR = ALIGNMENT / sizeof(float) };

bool halves_windows(const spx_align_params *params, const int side[2]) {
    return band_limit(params) < HIGHEST_HALVED_FREQUENCY &&
           MIN(side[0], side[1]) >= LEAST_SIDE_TO_HALVE;
}

static double halving_response(double frequency) {
    double response = 0;
    for (int k = 0; k < HALVING_TAPS / 2; k++)
        response += 2 * halving_tap(k) * cos(2 * M_PI * frequency * (k + 0.5));
    return response;
}

/* The gains undo the filter. They count what it lets fold back from beyond the halved frame's
 * highest frequency, so that white noise stays white and keeps its power. */
static spx_status upload_gains(registration *self) {
    const band_setup band = self->band;
    const size_t count = (size_t)band.columns + (size_t)band.rows;
    float *gains;
    TRY(workspace_host(self->movie->work, count, sizeof *gains, &gains));
    for (int i = 0, lowest = -(band.rows / 2); i < (int)count; i++) {
        const double f = i < band.columns
                             ? (double)i / band.fft_width
                             : fabs((double)lowest + i - band.columns) / band.fft_height;
        gains[i] = self->windows.step == 1
                       ? 1
                       : (float)(M_SQRT2 / hypot(halving_response(f), halving_response(0.5 - f)));
    }
    return workspace_constants(self->movie->work, gains, count, &self->windows.gains);
}

/* Only halved frames lie side by side, as a batch needs. On the host, one window for each thread
 * keeps them all busy. */
static spx_status choose_batch(const registration *self, fft_spec *spec) {
    spx_device *device = self->movie->work->device;
    int most = self->windows.step == 1 ? 1 : MAX(BATCH_PIXELS / (spec->width * spec->height), 1);
    if (is_host(device)) {
        pool *threads;
        TRY(device_pool(device, &threads));
        most = MIN(most, pool_threads(threads));
    }
    spec->batch = CEIL_DIV(self->movie->capacity, CEIL_DIV(self->movie->capacity, most));
    return SPX_OK;
}

spx_status window_cutter_create(registration *self, const fft_grid *whole) {
    workspace *work = self->movie->work;
    window_cutter *own = &self->windows;
    const size_t slots = (size_t)self->movie->capacity + 1;
    own->step =
        self->movie->halved.handle && halves_windows(self->movie->params, self->side) ? 2 : 1;
    fft_spec spec = {self->band.fft_width / own->step, self->band.fft_height / own->step};
    TRY(choose_batch(self, &spec));
    if (whole && own->step == 1)
        own->grid = *whole;
    else
        TRY(fft_grid_create(work, spec, &own->grid));
    TRY(workspace_host(work, slots, sizeof *own->places, &own->places));
    TRY(workspace_floats(work, slots * PLACE_FLOATS, &own->place_table));
    TRY(workspace_floats(work, (size_t)spec.batch * WINDOW_SUMS, &own->sums));
    return upload_gains(self);
}

double taper_length(const registration *self, int axis) {
    const int tapers = self->view == VIEW_WHITENED ? WHITENED_TAPERS_PER_SIDE : TAPERS_PER_SIDE;
    return MAX((double)self->side[axis] / tapers, SHORTEST_TAPER);
}

region recorded_part(const registration *self, int slot) {
    const movie *frames = self->movie;
    region part;
    for (int axis = 0; axis < 2; axis++) {
        const int *nan_border =
            slot < self->frame_slots ? frame_in(self, slot)->nan_border[axis] : (int[2]){0};
        const double last = frames->size[axis] - blind_margin(self) - 1;
        part.low[axis] = MIN(nan_border[0] + blind_margin(self), last - 1) - 0.5;
        part.high[axis] = MAX(last - nan_border[1], part.low[axis] + 0.5) + 0.5;
    }
    return part;
}

/* The slot's window, in the coordinates of its frame. */
static region window_in_frame(const registration *self, int slot) {
    const region recorded = recorded_part(self, slot);
    region own;
    for (int axis = 0; axis < 2; axis++) {
        const double end = recorded.high[axis], drift = window_drift(self, slot, axis);
        own.low[axis] = MIN(MAX(self->window.low[axis] + drift, recorded.low[axis]),
                            end - 0.5 * self->windows.step);
        own.high[axis] = MIN(self->window.high[axis] + drift, end);
    }
    return own;
}

/* Gives the scales that make the linear and quadratic terms of the trend orthonormal. A window is a
 * box convolved with the slope of its taper, so its moments follow from theirs. A window too narrow
 * to reach its full weight gets scales of 0, and loses only its mean. */
static void scale_trend(double width, double taper, float scales[2]) {
    const double box = pow(width - taper, 2), blur = taper * taper;
    const double second = box / 12 + blur / 20;
    const double fourth = box * box / 80 + box * blur / 40 + 3 * blur * blur / 560;
    const bool is_full = width >= 2 * taper;
    scales[0] = is_full ? (float)(1 / sqrt(second)) : 0;
    scales[1] = is_full ? (float)(second / sqrt(fourth - second * second)) : 0;
}

static void place_window(registration *self, int slot) {
    const region part = window_in_frame(self, slot);
    const int step = self->windows.step;
    const double first_pixel = step > 1 ? (HALVING_TAPS - 1) / 2.0 : 0;
    window_place *own = &self->windows.places[slot];
    for (int axis = 0; axis < 2; axis++) {
        own->low[axis] = (float)((part.low[axis] - first_pixel) / step);
        own->high[axis] = (float)((part.high[axis] - first_pixel) / step);
        own->origin[axis] = ceilf(own->low[axis]);
        own->corner[axis] = (float)(first_pixel + step * (double)own->origin[axis]);
        scale_trend(own->high[axis] - own->low[axis], taper_length(self, axis) / step,
                    own->trend[axis]);
        self->fits[slot].window_drift[axis] = window_drift(self, slot, axis);
    }
}

static bool is_template(const registration *self, int slot) {
    return slot >= self->frame_slots;
}

static bool loses_still_layer(const registration *self, int slot) {
    return self->movie->has_still && !self->shows_both_layers && !is_template(self, slot);
}

static bool is_cut_as_it_is(const registration *self, int slot) {
    return self->view != VIEW_CLIPPED &&
           (is_template(self, slot) ||
            !(loses_still_layer(self, slot) || self->movie->change_limit > 0));
}

/* Gives the slot's pixels without the still layer and the flickering pixels, as far as that part of
 * its frame needs them. In the clipped view they are clipped too, since something far brighter than
 * the specimen would spread over the whole band. */
static spx_status prepare_pixels(const registration *self, int slot, region part,
                                 device_memory *pixels) {
    const movie *frames = self->movie;
    const movie_frame template = {frames->template},
                      *frame = is_template(self, slot) ? &template : frame_in(self, slot);
    *pixels = frame->pixels;
    if (is_cut_as_it_is(self, slot))
        return SPX_OK;
    const double reach = self->windows.step > 1 ? HALVING_TAPS / 2.0 : 0;
    window_setup window = {frames->size[0]};
    int extent[2];
    for (int axis = 0; axis < 2; axis++) {
        const double end = MIN(ceil(part.high[axis] + reach), frames->size[axis]);
        window.origin[axis] = (int)MAX(ceil((float)(part.low[axis] - reach)), 0);
        extent[axis] = MAX((int)end - window.origin[axis], 1);
    }
    const place inside = box_of(extent[0], extent[1], 1);
    *pixels = frames->halves[0];
    TRY(clean_frame(frames, frame, loses_still_layer(self, slot), inside, &window));
    if (self->view != VIEW_CLIPPED)
        return SPX_OK;
    window.fall = self->fits[slot].is_probed;
    TRY(find_inliers(frames, *pixels, inside, &window));
    return RUN_STAGE(frames->work->stages, clip_outliers, inside, window, *pixels);
}

/* A frame that is cut as it is needs to be halved only once. */
static spx_status halve_slot(const registration *self, int slot, region part) {
    const movie *frames = self->movie;
    const bool is_lasting = slot < frames->count && is_cut_as_it_is(self, slot);
    if (is_lasting && frames->frames[slot].is_halved)
        return SPX_OK;
    if (slot < frames->count)
        frames->frames[slot].is_halved = is_lasting;
    const cut_setup setup = {.frame_width = frames->size[0],
                             .width = halved_length(frames->size[0]),
                             .height = halved_length(frames->size[1]),
                             .slot = slot};
    device_memory pixels;
    TRY(prepare_pixels(self, slot, part, &pixels));
    TRY(RUN_STAGE(frames->work->stages, halve_rows, box_of(frames->size[0], setup.height, 1), setup,
                  pixels, frames->halves[1]));
    return RUN_STAGE(frames->work->stages, halve_columns, box_of(setup.width, setup.height, 1),
                     setup, frames->halves[1], frames->halved);
}

spx_status prepare_whole_frames(registration *self) {
    self->windows.are_prepared = true;
    for (int slot = 0; slot < self->slot_count && self->windows.step > 1; slot++)
        if (self->fits[slot].is_member)
            TRY(halve_slot(self, slot, recorded_part(self, slot)));
    return SPX_OK;
}

static cut_setup setup_from(const registration *self, int slot) {
    const movie *frames = self->movie;
    const window_cutter *own = &self->windows;
    const fft_spec spec = own->grid.transform->spec;
    cut_setup setup = {.width = own->step > 1 ? halved_length(frames->size[0]) : frames->size[0],
                       .height = own->step > 1 ? halved_length(frames->size[1]) : 0,
                       .slot = slot,
                       .fft_width = spec.width,
                       .fft_height = spec.height,
                       .band = self->band};
    for (int axis = 0; axis < 2; axis++)
        setup.steepness[axis] = (float)(own->step / taper_length(self, axis));
    return setup;
}

/* The box holds the window of every member, so that a slot's sums do not depend on its batch. */
static place box_of_windows(const registration *self, int slot, int count) {
    place box = box_of(1, 1, count);
    for (int i = 0; i < self->slot_count; i++) {
        const window_place *own = &self->windows.places[i];
        if (self->fits[i].is_member || i == slot) {
            box.x = MAX(box.x, (int)(ceilf(own->high[0]) - own->origin[0]));
            box.y = MAX(box.y, (int)(ceilf(own->high[1]) - own->origin[1]));
        }
    }
    box.x = ROUND_UP(box.x, WIDEST_VECTOR); /* whole vectors are faster than a remainder */
    return box;
}

/* Cuts the windows of neighbouring slots, whose places are on the device. */
static spx_status cut_batch(const registration *self, int first, int count) {
    const window_cutter *own = &self->windows;
    const stages *set = self->movie->work->stages;
    const cut_setup setup = setup_from(self, first);
    device_memory pixels = self->movie->halved;
    for (int slot = first; slot < first + count; slot++) {
        if (own->step == 1)
            TRY(prepare_pixels(self, slot, window_in_frame(self, slot), &pixels));
        else if (!own->are_prepared)
            TRY(halve_slot(self, slot, window_in_frame(self, slot)));
    }
    TRY(SUM_STAGE(set, weigh_window, box_of_windows(self, first, count), setup, own->sums, 0,
                  own->place_table, pixels));
    TRY(RUN_STAGE(set, cut_window, box_of(setup.fft_width, setup.fft_height, count), setup,
                  own->place_table, pixels, own->sums, own->grid.pixels));
    TRY(fft_forward_columns(own->grid.transform, (fft_images){own->grid.pixels}, own->grid.spectrum,
                            self->band.columns));
    return SUM_STAGE(set, keep_band, band_box(self, count), setup, self->totals, first,
                     own->place_table, own->grid.spectrum, own->gains, self->weights, self->bands);
}

static spx_status upload_places(const registration *self) {
    return workspace_upload(self->movie->work, self->windows.places,
                            (size_t)self->slot_count * sizeof *self->windows.places,
                            self->windows.place_table);
}

spx_status cut_members(registration *self) {
    for (int slot = 0; slot < self->slot_count; slot++)
        if (self->fits[slot].is_member)
            place_window(self, slot);
    TRY(upload_places(self));
    for (int first = 0, count; first < self->slot_count; first += MAX(count, 1)) {
        const int most = MIN(self->windows.grid.transform->spec.batch, self->slot_count - first);
        for (count = 0; count < most && self->fits[first + count].is_member;)
            count++;
        if (count)
            TRY(cut_batch(self, first, count));
    }
    return SPX_OK;
}

spx_status cut_slot(registration *self, int slot) {
    place_window(self, slot);
    TRY(upload_places(self));
    return cut_batch(self, slot, 1);
}
