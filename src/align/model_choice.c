#include "align/model_choice.h"

#include "align/bands.h"

/* Motion must lower the misfit, against a specimen that changes in place, by more than chance
 * would, which is 1 for each frame's drift. Clipping distorts a change in place so that it fits
 * worse, by up to this much for each tile. */
static const double CLIPPED_GAIN_PER_TILE = 2;
/* A few things that move among many that do not are swimmers, and the many are the specimen. There
 * must be under FEW_THINGS of them. Several things that move together are seldom swimmers, so the
 * still things must number OUTNUMBERED times the square of the moving ones. */
static const double FEW_THINGS = 3, OUTNUMBERED = 8;
/* Two tracks belong to the same thing if they agree within so many px RMS, or within this share of
 * their size. */
static const double SAME_TRACK = 1, SAME_TRACK_SHARE = 0.25;
/* The track with two layers must depart from that with one by so many px RMS. The frames' edges
 * distort the layers by about that much, and clipping by more. The edges' part grows with the
 * drift, by EDGES_SHARE of it. */
static const double LEAST_DEPARTURE = 0.02, LEAST_CLIPPED_DEPARTURE = 0.25, EDGES_SHARE = 0.003;

/* A specimen that bleaches, blurs or grows in place can be mistaken for a faint one that moves.
 * This gives the misfit of that other explanation: the frames keep their `given` drifts, and a
 * second layer fades in or out. Its strength in each frame is how far the `best` drift departs from
 * the given one, along the main axis of those departures. */
static spx_status misfit_of_change(layers *model, const layer_tracks *tracks, double *misfit) {
    registration *search = model->search;
    track departures = tracks->scratch[0];
    subtract_tracks(search, tracks->best, tracks->given, departures);
    const double mean[2] = {track_mean(search, departures, 0), track_mean(search, departures, 1)};
    double xx = 0, xy = 0, yy = 0;
    for (int i = 0; i < search->frame_slots; i++) {
        const double x = departures[i][0] -= mean[0], y = departures[i][1] -= mean[1];
        xx += model->members[i].share * x * x;
        xy += model->members[i].share * x * y;
        yy += model->members[i].share * y * y;
    }
    const double angle = atan2(2 * xy, xx - yy) / 2;
    const double squares = (xx + yy) / 2 + hypot((xx - yy) / 2, xy);
    for (int i = 0; i < search->frame_slots; i++) {
        const double along = departures[i][0] * cos(angle) + departures[i][1] * sin(angle);
        model->members[i].share *=
            squares > 0 ? (float)(along * sqrt(model->setup.frames / squares)) : 0;
    }
    model->setup.second_layer_fades = true;
    load_track(search, tracks->given, 1);
    TRY(layers_solve(model, misfit));
    layers_start(model);
    return SPX_OK;
}

/* Estimates how many objects a solved layer shows: the area that its gradients cover, over that of
 * one spot as wide as the correlation peak. */
static spx_status count_things(const layers *model, int plane, double *things) {
    const registration *search = model->search;
    const workspace *work = search->movie->work;
    band_setup band = search->band;
    band.slot = plane;
    TRY(clear_coarse(search));
    TRY(RUN_STAGE(work->stages, spread_layer, band_box(search, 1), band, model->planes,
                  search->coarse.spectrum));
    TRY(invert_coarse(search));
    float sums[3];
    TRY(SUM_STAGE(work->stages, add_moments,
                  box_of(band.coarse_width - 1, band.coarse_height - 1, 1), band, search->totals, 0,
                  search->coarse.pixels));
    TRY(workspace_download(work, search->totals, sizeof sums, sums));
    /* A Gaussian spot of deviation s has slopes over 4 pi s^2, and 1 / s^2 of squared slope for
     * each squared value. */
    *things = (double)sums[0] * sums[0] / sums[1] * sums[0] / sums[2] / (4 * M_PI);
    return SPX_OK;
}

/* Whether the moving layer is only a swimmer. Clipping, or leaving out flickering pixels, makes one
 * object look like many, so a swimmer that was found before is also recognised by its track. */
static bool is_swimmer(const layers *model, const layer_tracks *tracks, double moving,
                       double still) {
    const registration *search = model->search;
    const double size = track_size(search, tracks->best);
    const bool seemed_still = 2 * track_size(search, tracks->first) < size;
    return (seemed_still && moving < FEW_THINGS && still > OUTNUMBERED * moving * moving) ||
           (tracks->has_swimmer &&
            subtract_tracks(search, tracks->best, tracks->swimmer, tracks->scratch[0]) <
                MAX(SAME_TRACK, SAME_TRACK_SHARE * size));
}

/* Fits each half of the frame alone, and gives the RMS distance in px between the two tracks. */
static spx_status compare_halves(layers *model, const layer_tracks *tracks, double *distance) {
    registration *search = model->search;
    const int axis = search->side[1] > search->side[0];
    double misfit;
    for (int half = 0; half < 2; half++) {
        region part = WHOLE_FRAME;
        (half ? part.low : part.high)[axis] = search->side[axis] / 2.0;
        for (int i = 0; i < search->frame_slots; i++)
            search->fits[i].is_member = model->members[i].scale > 0;
        load_track(search, tracks->best, 1);
        TRY(cut_bands(search, part));
        TRY(layers_descend(model, &misfit));
        save_track(search, tracks->scratch[half]);
    }
    *distance = subtract_tracks(search, tracks->scratch[0], tracks->scratch[1], tracks->scratch[0]);
    load_track(search, tracks->best, 1);
    TRY(layers_cut(model, WHOLE_FRAME));
    return layers_solve(model, &misfit);
}

/* Two kinds of false motion remain when the residuals show a specimen that changes. Its few
 * brightest objects may have been lined up on each other, which their count reveals. Or a change
 * may look like a motion shorter than its features, on which the two halves of the frame
 * disagree. */
spx_status choose_model(layers *model, layer_tracks *tracks, model_choice *choice) {
    registration *search = model->search;
    double of_change, misfit, persistence, distance = 0;
    double moving, still;
    *choice = NOTHING_ELSE_MOVES;
    TRY(misfit_of_change(model, tracks, &of_change));
    load_track(search, tracks->best, 1);
    TRY(layers_solve(model, &misfit));
    TRY(count_things(model, MOVING_LAYER, &moving));
    TRY(count_things(model, STILL_LAYER, &still));
    if (is_swimmer(model, tracks, moving, still)) {
        *choice = ONLY_A_FEW_THINGS_MOVE;
        tracks->has_swimmer = true;
        save_track(search, tracks->swimmer);
        return SPX_OK;
    }
    const double departure =
        subtract_tracks(search, tracks->best, tracks->given, tracks->scratch[0]);
    const bool is_clipped = search->view == VIEW_CLIPPED;
    const double least = is_clipped
                             ? LEAST_CLIPPED_DEPARTURE
                             : MAX(LEAST_DEPARTURE, EDGES_SHARE * track_size(search, tracks->best));
    if (of_change - misfit <
            model->setup.frames + is_clipped * CLIPPED_GAIN_PER_TILE * model->tile_count ||
        departure < least)
        return SPX_OK;
    TRY(layers_residuals(model, &persistence));
    if (persistence > LEAST_PERSISTENCE && moving < FEW_THINGS)
        return SPX_OK;
    if (persistence > LEAST_PERSISTENCE && departure < peak_width(search))
        TRY(compare_halves(model, tracks, &distance));
    if (2 * distance <= departure)
        *choice = SPECIMEN_MOVES;
    return SPX_OK;
}
