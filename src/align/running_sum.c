#include "align/running_sum.h"

#include "align/outliers.h"
#include <string.h>

#include "dsp/fft_size.h"

/* Frames are padded by at least so many px on each side, where sum.cl fades them out. */
enum { MARGIN = 8 };

/* The critical dose, over that at 300 kV. Grant and Grigorieff (2015) give 0.8 for 200 kV, RELION
 * takes that factor once more for 100 kV, and 120 kV lies on the same exponential. */
static const float CRITICAL_DOSES[] = {
    [SPX_300_KV] = 1, [SPX_200_KV] = 0.8F, [SPX_120_KV] = 0.669F, [SPX_100_KV] = 0.64F};

static place every_term(const running_sum *self, int bin) {
    return box_of(spectrum_width(self->setup.fft_width / bin), self->setup.fft_height / bin, 1);
}

static bool weighs_by_dose(const running_sum *self) {
    return !isnan(self->movie->params->dose);
}

spx_status running_sum_create(running_sum *self, const movie *frames) {
    workspace *work = frames->work;
    const spx_align_params *params = frames->params;
    const bin_ratio ratio = bin_ratio_of(params);
    const int margin = ROUND_UP(MARGIN, ratio.from);
    const int across = quick_fft_length(CEIL_DIV(frames->size[0] + 2 * margin, ratio.from));
    const int down = quick_fft_length(CEIL_DIV(frames->size[1] + 2 * margin, ratio.from));
    *self = (running_sum){frames, .ratio = ratio};
    self->setup = (sum_setup){
        .width = frames->size[0],
        .height = frames->size[1],
        .fft_width = ratio.from * across,
        .fft_height = ratio.from * down,
        .margin = margin,
        .bin = 1,
        .pixel_size = (float)params->pixel_size,
        .critical_dose = CRITICAL_DOSES[params->voltage],
    };
    TRY(fft_grid_create(work, (fft_spec){self->setup.fft_width, self->setup.fft_height, 1},
                        &self->grid));
    self->binned = self->grid.transform;
    if (ratio.from > 1)
        TRY(workspace_fft(work, (fft_spec){ratio.to * across, ratio.to * down, 1}, &self->binned));
    const size_t floats = spectrum_floats(self->grid.transform->spec);
    if (ratio.to > 1)
        TRY(workspace_host(work, floats, sizeof(float), &self->host_spectrum));
    TRY(workspace_floats(work, floats, &self->cropped));
    TRY(workspace_floats(work, floats, &self->plain));
    TRY(workspace_floats(work, floats, &self->artefacts));
    if (!weighs_by_dose(self))
        return SPX_OK;
    TRY(workspace_floats(work, floats, &self->weighted));
    return workspace_floats(work, floats / 2, &self->squared_weights);
}

/* Returns the longest stretch that sum.cl allows, from a bound on the motion's slope along x. */
static int longest_stretch(sum_setup setup) {
    const double most_change = 0.9; /* px, which leaves room for rounding */
    const double u = 2.0 * setup.fft_width / setup.width - 1,
                 v = 2.0 * setup.fft_height / setup.height - 1;
    double slope = 0;
    for (int axis = 0; axis < 2; axis++) {
        double own = 0;
        for (int degree = 0, k = axis * SPACE_TERMS; degree <= 3; degree++)
            for (int of_x = degree; of_x >= 0; of_x--)
                own += fabs((double)setup.field[k++]) * of_x * pow(u, of_x - 1) *
                       pow(v, degree - of_x);
        slope = MAX(slope, own * 2 / (setup.width - 1));
    }
    int stretch = (int)fmin(1 + most_change / slope, setup.fft_width);
    while (setup.fft_width % stretch)
        stretch--;
    return stretch;
}

/* Draws the frame into the grid's pixels, less its mean and with its motion undone. `left` gets the
 * fraction of a pixel that a phase ramp has still to undo. With local motion there is none, and the
 * frame can be added to those before. */
static spx_status draw_frame(const running_sum *self, const movie_frame *frame, bool is_local,
                             bool adds, float left[2]) {
    const stages *set = self->movie->work->stages;
    const fft_grid on = self->grid;
    sum_setup setup = self->setup;
    const place padded = box_of(setup.fft_width, setup.fft_height, 1);
    setup.level = frame->level;
    setup.adds = adds;
    memcpy(setup.field, frame->local, sizeof setup.field);
    for (int axis = 0; axis < 2; axis++) {
        setup.whole[axis] = (float)round(frame->drift[axis]);
        setup.fraction[axis] = (float)(frame->drift[axis] - setup.whole[axis]);
        left[axis] = is_local ? 0 : setup.fraction[axis];
    }
    if (!is_local)
        return RUN_STAGE(set, place_frame, padded, setup, frame->pixels, on.pixels);
    setup.stretch = longest_stretch(setup);
    const int stretches = padded.x / setup.stretch;
    TRY(RUN_STAGE(set, warp_rows, box_of(setup.stretch, setup.height, stretches), setup,
                  frame->pixels, on.spectrum));
    return RUN_STAGE(set, warp_columns, box_of(setup.stretch, padded.y, stretches), setup,
                     on.spectrum, on.pixels);
}

static spx_status transform_grid(const running_sum *self) {
    return fft_forward(self->grid.transform, (fft_images){self->grid.pixels}, self->grid.spectrum);
}

static spx_status transform(const running_sum *self, const movie_frame *frame, bool is_local,
                            float left[2]) {
    TRY(draw_frame(self, frame, is_local, false, left));
    return transform_grid(self);
}

static spx_status start_sum(running_sum *self, int64_t first_frame) {
    const workspace *work = self->movie->work;
    const place terms = every_term(self, 1);
    self->first_frame = first_frame;
    self->level = 0;
    self->has_artefacts = false;
    TRY(clear_floats(work, 2 * terms.x, terms.y, self->plain));
    if (!weighs_by_dose(self))
        return SPX_OK;
    TRY(clear_floats(work, 2 * terms.x, terms.y, self->weighted));
    return clear_floats(work, terms.x, terms.y, self->squared_weights);
}

/* Warped frames need no transform of their own, unless each has its weights by dose. */
spx_status running_sum_add(running_sum *self, bool is_local) {
    const movie *frames = self->movie;
    const stages *set = frames->work->stages;
    sum_setup setup = self->setup;
    self->artefacts_pending = true;
    self->is_local = is_local;
    int last = frames->count - 1;
    while (last > 0 && frames->frames[last].flag)
        last--;
    bool is_drawn = false;
    for (int i = 0; i <= last; i++) {
        const int64_t number = frames->frames_before + i;
        if (frames->frames[i].flag)
            continue;
        if (self->frames++ == 0)
            TRY(start_sum(self, number));
        self->level += frames->frames[i].level;
        TRY(draw_frame(self, &frames->frames[i], is_local, is_drawn, setup.fraction));
        is_drawn = is_local && !weighs_by_dose(self);
        if (is_drawn && i < last)
            continue;
        TRY(transform_grid(self));
        TRY(RUN_STAGE(set, add_spectrum, every_term(self, 1), setup, self->grid.spectrum,
                      self->plain));
        setup.dose = (float)(frames->params->dose * (double)(number - self->first_frame));
        if (weighs_by_dose(self))
            TRY(RUN_STAGE(set, add_by_dose, every_term(self, 1), setup, self->grid.spectrum,
                          self->weighted, self->squared_weights));
    }
    return SPX_OK;
}

/* As the stage crop_spectrum, which takes only whole factors. No term moves to a later place, so
 * one buffer serves. */
static spx_status crop_on_host(const running_sum *self, device_memory spectrum, float factor) {
    const workspace *work = self->movie->work;
    const fft_spec whole = self->grid.transform->spec, binned = self->binned->spec;
    float *terms = self->host_spectrum, *next = terms;
    TRY(workspace_download(work, spectrum, spectrum_floats(whole) * sizeof *terms, terms));
    for (int y = 0; y < binned.height; y++) {
        const int source = 2 * y > binned.height ? y - binned.height + whole.height : y;
        const float *row = terms + 2 * (size_t)source * (size_t)spectrum_width(whole.width);
        for (int i = 0; i < 2 * spectrum_width(binned.width); i++)
            *next++ = 2 * y == binned.height || i >= binned.width ? 0 : factor * row[i];
    }
    return workspace_upload(work, terms, spectrum_floats(binned) * sizeof *terms, self->cropped);
}

/* Writes factor x (the spectrum's image + level). */
static spx_status to_image(const running_sum *self, device_memory spectrum, bin_ratio ratio,
                           double level, double factor, device_memory target) {
    const stages *set = self->movie->work->stages;
    sum_setup setup = self->setup;
    setup.bin = ratio.from;
    setup.level = (float)(factor * level);
    setup.factor = (float)(factor / setup.fft_width / setup.fft_height);
    TRY(ratio.to > 1 ? crop_on_host(self, spectrum, setup.factor)
                     : RUN_STAGE(set, crop_spectrum, every_term(self, setup.bin), setup, spectrum,
                                 self->cropped));
    TRY(fft_inverse(ratio.from > 1 ? self->binned : self->grid.transform, self->cropped,
                    (fft_images){self->grid.pixels}));
    setup.bin = 1;
    int *const lengths[] = {&setup.width, &setup.height, &setup.fft_width, &setup.margin};
    for (int i = 0; i < LENGTH(lengths); i++)
        *lengths[i] = binned_length(*lengths[i], ratio);
    return RUN_STAGE(set, crop_margin, box_of(setup.width, setup.height, 1), setup,
                     self->grid.pixels, target);
}

/* Replaces a trusted frame by minus its artefacts, as a frame with the same motion. A frame with a
 * flash counts as an artefact altogether. */
static spx_status isolate_artefacts(const movie *frames, movie_frame *frame) {
    const place all = box_of(frames->size[0], frames->size[1], 1);
    const device_memory pixels = frames->halves[0];
    window_setup window = {all.x};
    TRY(frame->has_flash ? clear_floats(frames->work, all.x, all.y, pixels)
                         : clean_frame(frames, frame, frames->has_still, all, &window));
    TRY(add_floats(frames->work, all, -1, frame->pixels, pixels));
    frame->pixels = pixels;
    frame->level = window.inliers[0] - frame->level;
    return SPX_OK;
}

/* Adds up the chunk's artefacts, each moved as its frame was. This is put off until a template is
 * needed, so that a movie of one chunk does not pay for it. */
static spx_status add_artefacts(running_sum *self) {
    const movie *frames = self->movie;
    const place terms = every_term(self, 1), floats = box_of(2 * terms.x, terms.y, 1);
    sum_setup setup = self->setup;
    for (int i = 0; i < frames->count; i++) {
        movie_frame frame = frames->frames[i];
        if (frame.flag || !(frame.has_flash || frames->has_still || frames->change_limit > 0))
            continue;
        if (!self->has_artefacts)
            TRY(clear_floats(frames->work, floats.x, floats.y, self->artefacts));
        self->has_artefacts = true;
        TRY(isolate_artefacts(frames, &frame));
        TRY(transform(self, &frame, self->is_local, setup.fraction));
        TRY(RUN_STAGE(frames->work->stages, shift_spectrum, terms, setup, self->grid.spectrum));
        TRY(add_floats(frames->work, floats, -1, self->grid.spectrum, self->artefacts));
    }
    self->artefacts_pending = false;
    return SPX_OK;
}

spx_status running_sum_template(running_sum *self) {
    const workspace *work = self->movie->work;
    const place terms = every_term(self, 1), floats = box_of(2 * terms.x, terms.y, 1);
    device_memory spectrum = self->plain;
    if (self->artefacts_pending)
        TRY(add_artefacts(self));
    if (self->has_artefacts) {
        spectrum = self->grid.spectrum;
        TRY(clear_floats(work, floats.x, floats.y, spectrum));
        TRY(add_floats(work, floats, 1, self->plain, spectrum));
        TRY(add_floats(work, floats, -1, self->artefacts, spectrum));
    }
    return to_image(self, spectrum, (bin_ratio){1, 1}, self->level, 1 / (double)self->frames,
                    self->movie->template);
}

spx_status running_sum_sum(const running_sum *self, device_memory target) {
    if (!weighs_by_dose(self))
        return to_image(self, self->plain, self->ratio, self->level, 1, target);
    TRY(RUN_STAGE(self->movie->work->stages, restore_power, every_term(self, 1), self->setup,
                  self->weighted, self->squared_weights, self->grid.spectrum));
    return to_image(self, self->grid.spectrum, self->ratio,
                    self->level / sqrt((double)self->frames), 1, target);
}

spx_status running_sum_render(const running_sum *self, const movie_frame *frame, bool is_local,
                              device_memory target) {
    sum_setup setup = self->setup;
    TRY(transform(self, frame, is_local, setup.fraction));
    TRY(RUN_STAGE(self->movie->work->stages, shift_spectrum, every_term(self, 1), setup,
                  self->grid.spectrum));
    return to_image(self, self->grid.spectrum, self->ratio, frame->level, 1, target);
}
