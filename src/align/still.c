#include "align/still.h"

#include "align/bands.h"
#include "align/peaks.h"

enum { MOST_SWEEPS = 3, FOLLOWING_CUTS = 2 };

/* A still layer shrinks the drift that one layer finds, so that track is tried again at these RMS
 * sizes, in px. */
static const double TRIED_SIZES[] = {0.25, 0.7, 2, 5, 12};
/* Scores must be this many times as high as usual here, because layers that were fitted to the
 * frames raise the scores even of noise. */
static const double FITTED_MARGIN = 1.5;
/* With the search's weights, only this share of a band's terms count in effect, which sets the
 * standard error of a residual. The first frame's may exceed the usual by so many standard
 * errors. */
static const double COUNTED_TERMS = 0.39, RESIDUAL_ERRORS = 4;

spx_status still_create(still_finder *self, registration *search) {
    layer_tracks *own = &self->tracks;
    track *const tracks[] = {&own->first,   &own->given,      &own->best,
                             &own->swimmer, &own->scratch[0], &own->scratch[1]};
    for (int i = 0; i < LENGTH(tracks); i++)
        TRY(workspace_host(search->movie->work, (size_t)search->movie->capacity + 1,
                           sizeof(double[2]), tracks[i]));
    return layers_create(&self->model, search);
}

void still_start(still_finder *self) {
    const registration *search = self->model.search;
    save_track(search, self->tracks.first);
    for (int axis = 0; axis < 2; axis++)
        self->tracks.first[search->frame_slots][axis] =
            search->fits[search->frame_slots].drift[axis];
}

static void place_members(registration *search, bool is_placed) {
    for (int i = 0; i < search->frame_slots; i++)
        search->fits[i].is_placed = is_placed;
}

/* Minimises the misfit, with sweeps for any frames that are on a wrong peak, and keeps the drifts
 * if they are the best so far. Drifts that only line up noise are not kept. */
static spx_status improve(still_finder *self, const double centre[2], double *least_misfit) {
    layers *model = &self->model;
    registration *search = model->search;
    bool moved = true;
    place_members(search, false);
    for (int sweep = 0; moved; sweep++) {
        double misfit;
        TRY(layers_descend(model, &misfit));
        registration_unwrap(search, centre);
        TRY(layers_add_plane(model, model->planes, STILL_LAYER, -1));
        TRY(registration_probe(search));
        const slot_fit *last = &search->fits[search->frame_slots - 1];
        const bool has_first_frame = search->frame_slots > search->movie->count;
        const bool has_signal =
            MEDIAN_OF(search, probe_score) > FITTED_MARGIN * clear_score(search) &&
            (!has_first_frame || last->probe_score > clear_score(search));
        if (has_signal && misfit < *least_misfit) {
            *least_misfit = misfit;
            save_track(search, self->tracks.best);
        }
        moved = false;
        if (has_signal && sweep < MOST_SWEEPS)
            TRY(sweep_members(search, centre, &moved));
        TRY(layers_add_plane(model, model->planes, STILL_LAYER, 1));
    }
    return SPX_OK;
}

/* Leaves the members at whichever of those multiples of the track fits best. */
static spx_status choose_factor(layers *model, track drifts, const double *factors, int count) {
    double least = INFINITY, best = 1;
    for (int k = 0; k < count; k++) {
        double misfit;
        load_track(model->search, drifts, factors[k]);
        TRY(layers_solve(model, &misfit));
        best = misfit < least ? factors[k] : best;
        least = fmin(misfit, least);
    }
    load_track(model->search, drifts, best);
    return SPX_OK;
}

/* The first starting point is the track with one layer, enlarged. A still layer shrinks a track,
 * but often leaves its shape. */
static spx_status start_from_given(still_finder *self) {
    const double size = track_size(self->model.search, self->tracks.given);
    double factors[1 + LENGTH(TRIED_SIZES)] = {1};
    int count = 1;
    for (int k = 0; k < LENGTH(TRIED_SIZES); k++)
        if (size > 0 && TRIED_SIZES[k] > size)
            factors[count++] = TRIED_SIZES[k] / size;
    return choose_factor(&self->model, self->tracks.given, factors, count);
}

/* The second starting point comes from the frames less their mean. That removes everything still,
 * though it adds a smeared negative of the specimen. A jump then looks the same forwards and
 * backwards, so both signs of the track are tried. */
static spx_status start_from_differences(still_finder *self, const double centre[2],
                                         bool *has_signal) {
    layers *model = &self->model;
    registration *search = model->search;
    double misfit;
    load_track(search, self->tracks.given, 1);
    TRY(layers_solve(model, &misfit));
    TRY(layers_add_plane(model, model->sums, UNALIGNED_SUM, -1 / model->setup.frames));
    TRY(follow_members(search, centre));
    TRY(registration_probe(search));
    *has_signal = MEDIAN_OF(search, probe_score) > least_score(search);
    TRY(layers_add_plane(model, model->sums, UNALIGNED_SUM, 1 / model->setup.frames));
    save_track(search, self->tracks.scratch[0]);
    return choose_factor(model, self->tracks.scratch[0], (double[]){1, -1}, 2);
}

/* In a later chunk, the second starting point comes from the movie's first frame. Less the frames'
 * mean, it shows its own specimen, which a sweep looks for in the others. */
static spx_status start_from_first_frame(still_finder *self, const double centre[2]) {
    layers *model = &self->model;
    registration *search = model->search;
    const int first = search->movie->count;
    double misfit;
    bool moved;
    load_track(search, self->tracks.given, 1);
    TRY(layers_solve(model, &misfit));
    for (int i = 0; i < first; i++)
        model->members[i].scale = 0;
    TRY(layers_upload(model));
    place_members(search, true);
    search->fits[first].is_placed = false;
    TRY(layers_add_plane(model, model->sums, UNALIGNED_SUM, -1 / model->setup.frames));
    TRY(sweep_members(search, centre, &moved));
    TRY(layers_add_plane(model, model->sums, UNALIGNED_SUM, 1 / model->setup.frames));
    layers_start(model);
    return SPX_OK;
}

static spx_status fit_layers(still_finder *self, const double centre[2], model_choice *choice) {
    const registration *search = self->model.search;
    double misfit, least_misfit = INFINITY;
    bool has_signal = true;
    TRY(start_from_given(self));
    TRY(layers_descend(&self->model, &misfit));
    TRY(layers_fit_scales(&self->model));
    TRY(improve(self, centre, &least_misfit));
    TRY(search->frame_slots > search->movie->count
            ? start_from_first_frame(self, centre)
            : start_from_differences(self, centre, &has_signal));
    if (has_signal)
        TRY(improve(self, centre, &least_misfit));
    return isfinite(least_misfit) ? choose_model(&self->model, &self->tracks, choice) : SPX_OK;
}

/* Forms the still layer as an image: the members' mean, with its low frequencies replaced by the
 * solved still layer. */
static spx_status render_solved(const layers *model, movie *frames) {
    const registration *search = model->search;
    const workspace *work = frames->work;
    const fft_grid on = search->whole;
    const place pixels = box_of(frames->size[0], frames->size[1], 1);
    const double unit = sqrt(MEDIAN_OF(search, energy));
    TRY(clear_floats(work, pixels.x, pixels.y, frames->still));
    frames->still_level = 0;
    for (int i = 0; i < search->frame_slots; i++) {
        movie_frame *frame = i < frames->count ? &frames->frames[i] : &frames->first_frame;
        const double gain = model->members[i].scale * unit, weight = gain / model->setup.frames;
        frame->still_gain = (float)(gain > 0 ? 1 / gain : 1);
        frames->still_level += (float)(weight * frame->level);
        if (gain > 0)
            TRY(add_floats(work, pixels, weight, frame->pixels, frames->still));
    }
    band_setup band = search->band;
    band.factor = 1 / model->setup.frames;
    TRY(clear_floats(work, 2 * spectrum_width(band.fft_width), band.fft_height, on.spectrum));
    TRY(RUN_STAGE(work->stages, spread_smear, band_box(search, 1), band, model->sums, model->planes,
                  on.spectrum));
    TRY(fft_inverse(on.transform, on.spectrum, (fft_images){on.pixels}));
    const window_setup window = {
        pixels.x, band.fft_width,
        .still_gain = (float)(unit * search->windows.step / band.fft_width / band.fft_height)};
    frames->has_still = true;
    return RUN_STAGE(work->stages, remove_smear, pixels, window, on.pixels, search->windows.sums,
                     frames->still);
}

/* Windows that stand still bias the moving layer's drift a little towards 0. So the still layer is
 * subtracted from the frames, the bands are cut with windows that follow the drift, and the layer
 * is added back to them for the fit. Meanwhile it is kept in the reference's memory. */
static spx_status follow_with_windows(layers *model) {
    registration *search = model->search;
    const place floats = box_of(2 * search->band.columns, (STILL_LAYER + 1) * search->band.rows, 1);
    TRY(clear_floats(search->movie->work, floats.x, floats.y, search->reference));
    TRY(add_floats(search->movie->work, floats, 1, model->planes, search->reference));
    search->shows_both_layers = false;
    for (int cuts = 0; cuts < FOLLOWING_CUTS; cuts++) {
        double misfit;
        TRY(cut_bands(search, WHOLE_FRAME));
        TRY(layers_add_plane(model, search->reference, STILL_LAYER, 1));
        TRY(layers_descend(model, &misfit));
    }
    return SPX_OK;
}

/* Leaves the template out, or puts the movie's first frame in its slot. The caller restores the
 * registration. */
static void take_single_frames(registration *search, bool with_first_frame) {
    search->slot_count = search->frame_slots = search->movie->count + with_first_frame;
    search->band.template_slot = -1;
}

spx_status render_still_layer(still_finder *self, movie *frames) {
    registration *search = self->model.search;
    const registration whole = *search;
    double misfit;
    take_single_frames(search, false);
    search->shows_both_layers = true;
    search->view = VIEW_PLAIN;
    TRY(layers_cut(&self->model, WHOLE_FRAME));
    frames->has_still = false;
    if (self->model.setup.frames >= LEAST_FRAMES_FOR_LAYERS) {
        TRY(layers_solve(&self->model, &misfit));
        TRY(render_solved(&self->model, frames));
    }
    *search = whole;
    return SPX_OK;
}

spx_status find_still_layer(still_finder *self, movie *frames, const double centre[2],
                            bool with_first_frame, model_choice *choice) {
    registration *search = self->model.search;
    const registration whole = *search;
    *choice = NOTHING_ELSE_MOVES;
    take_single_frames(search, with_first_frame);
    search->shows_both_layers = true;
    save_track(search, self->tracks.given);
    TRY(layers_cut(&self->model, WHOLE_FRAME));
    if (self->model.setup.frames >= LEAST_FRAMES_FOR_LAYERS)
        TRY(fit_layers(self, centre, choice));
    if (*choice == SPECIMEN_MOVES && whole.view == VIEW_PLAIN) {
        TRY(render_solved(&self->model, frames));
        TRY(follow_with_windows(&self->model));
    }
    for (int i = 0; i < search->frame_slots; i++)
        search->fits[i].is_placed = search->fits[i].is_held = search->fits[i].is_member;
    *search = whole;
    if (*choice == SPECIMEN_MOVES && whole.view != VIEW_PLAIN)
        TRY(render_still_layer(self, frames));
    return SPX_OK;
}

/* The layers are fitted to the members without the first frame. The fit absorbs up to two frames'
 * worth of the members' noise, so the first frame's residual may be higher by that much. */
spx_status first_frame_differs(still_finder *self, bool *differs) {
    registration *search = self->model.search;
    const registration whole = *search;
    const int slot = search->movie->count;
    const float scale = search->members[slot].scale;
    double misfit, persistence;
    take_single_frames(search, true);
    search->members[slot].scale = (float)(1 / sqrt(MEDIAN_OF(search, energy)));
    TRY(cut_slot(search, slot));
    search->fits[slot].is_member = false;
    layers_start(&self->model);
    TRY(layers_solve(&self->model, &misfit));
    search->fits[slot].is_member = true;
    layers_start(&self->model);
    TRY(layers_upload(&self->model));
    TRY(layers_residuals(&self->model, &persistence));
    const double error = 1 / sqrt(COUNTED_TERMS * search->band.columns * search->band.rows);
    *differs =
        search->fits[slot].residual >
        MEDIAN_OF(search, residual) * (1 + RESIDUAL_ERRORS * error + 2 / self->model.setup.frames);
    *search = whole;
    search->members[slot].scale = scale;
    return cut_slot(search, slot);
}
