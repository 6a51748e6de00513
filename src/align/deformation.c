/* Each quarter of the frames is aligned and surveyed alone. A smooth deformation is half as large
 * across a quarter, so a quarter shows only a fourth of its share. Whatever else is in the frames
 * shows at least its full share in some quarter. */
#include "align/deformation.h"

#include "align/bands.h"

/* A smaller quarter is mostly taper. */
enum { SMALLEST_QUARTER = 64 };

/* A deformation moves the quarters apart evenly. What it does not explain of their tracks may be
 * this share of their spread. */
static const double UNEVEN_SHARE = 0.3;
/* A quarter whose track is under this share of the whole's may be locked onto something still. */
static const double RESTING_SHARE = 0.25;
/* A spread of one peak's width leaves up to this share of the frames unexplained, and a smaller one
 * less by its square. */
static const double SHARE_OF_SPREAD = 5;

static bool has_quarters(const movie *frames) {
    return MIN(frames->size[0], frames->size[1]) >= 2 * SMALLEST_QUARTER;
}

spx_status deformation_create(deformation_finder *self, const movie *frames) {
    if (!has_quarters(frames))
        return SPX_OK;
    const int side[2] = {CEIL_DIV(frames->size[0], 2), CEIL_DIV(frames->size[1], 2)};
    TRY(registration_create_local(&self->search, frames, side));
    const size_t slots = (size_t)frames->capacity;
    for (int i = 0; i < QUARTERS; i++)
        TRY(workspace_host(frames->work, slots, sizeof(double[2]), &self->departures[i]));
    TRY(workspace_host(frames->work, slots, sizeof(double[2]), &self->whole));
    TRY(workspace_host(frames->work, slots, sizeof(double[2]), &self->scratch));
    return layers_create(&self->model, &self->search);
}

static region quarter_of(region part, int quarter) {
    for (int axis = 0; axis < 2; axis++)
        (quarter >> axis & 1 ? part.low : part.high)[axis] = (part.low[axis] + part.high[axis]) / 2;
    return part;
}

/* It takes the frames alone, without the template. */
static spx_status survey_quarter(deformation_finder *self, const registration *whole, region part,
                                 layer_survey *found) {
    registration *search = &self->search;
    registration_start(search);
    search->slot_count = search->frame_slots;
    search->band.template_slot = -1;
    for (int i = 0; i < search->frame_slots; i++)
        search->fits[i] = (slot_fit){{self->whole[i][0], self->whole[i][1]},
                                     .is_member = whole->fits[i].is_member};
    TRY(cut_bands(search, part));
    TRY(registration_refine(search, least_score(whole)));
    return layers_survey(&self->model, found);
}

/* The size of the quarters' mean departure, with the sign of those in `flipped` reversed. */
static double size_of_mean(const deformation_finder *self, unsigned flipped) {
    for (int i = 0; i < self->search.frame_slots; i++) {
        for (int axis = 0; axis < 2; axis++) {
            self->scratch[i][axis] = 0;
            for (int quarter = 0; quarter < QUARTERS; quarter++)
                self->scratch[i][axis] += (flipped >> quarter & 1 ? -1 : 1) *
                                          self->departures[quarter][i][axis] / QUARTERS;
        }
    }
    return track_size(&self->search, self->scratch);
}

/* The quarters' departures split into their mean, their differences across and down, and a twist.
 * An even deformation has only the differences. `noise` is that of one quarter's drift along one
 * axis, in px. */
static bool deforms_evenly(const deformation_finder *self, const registration *whole, double noise,
                           double share) {
    enum { RIGHT = 0xa, LOWER = 0xc, DIAGONAL = 0x9 };
    const double of_noise = noise * noise; /* in each of the sums of two parts below */
    const double spread =
        pow(size_of_mean(self, RIGHT), 2) + pow(size_of_mean(self, LOWER), 2) - of_noise;
    const double uneven =
        pow(size_of_mean(self, 0), 2) + pow(size_of_mean(self, DIAGONAL), 2) - of_noise;
    return spread > of_noise && uneven < UNEVEN_SHARE * UNEVEN_SHARE * spread &&
           share < SHARE_OF_SPREAD * spread / pow(peak_width(whole), 2);
}

/* This is 0 for a deformation, with room for one that is not quite smooth, and the whole share for
 * anything else. */
static double beyond_deformation(double of_whole, double of_worst_quarter) {
    return MIN(MAX(2 * of_worst_quarter - of_whole, 0), of_whole);
}

spx_status discount_deformation(deformation_finder *self, const registration *whole,
                                layer_survey *survey) {
    registration *search = &self->search;
    const region shared = shared_part(whole, WHOLE_FRAME);
    if (!has_quarters(whole->movie) ||
        MIN(shared.high[0] - shared.low[0], shared.high[1] - shared.low[1]) < 2 * SMALLEST_QUARTER)
        return SPX_OK;
    save_track(whole, self->whole);
    layer_survey worst = {0};
    double noise = 0;
    for (int quarter = 0; quarter < QUARTERS; quarter++) {
        layer_survey own;
        TRY(survey_quarter(self, whole, quarter_of(shared, quarter), &own));
        save_track(search, self->scratch);
        if (registration_members(search) < registration_members(whole) ||
            MEDIAN_OF(search, score) < least_score(whole) ||
            track_size(search, self->scratch) < RESTING_SHARE * track_size(search, self->whole))
            return SPX_OK;
        subtract_tracks(search, self->scratch, self->whole, self->departures[quarter]);
        noise = MAX(noise, MEDIAN_OF(search, uncertainty));
        worst = (layer_survey){MAX(worst.still, own.still), MAX(worst.unexplained, own.unexplained),
                               MAX(worst.changing, own.changing)};
    }
    if (!deforms_evenly(self, whole, noise, MAX(survey->still, survey->unexplained)))
        return SPX_OK;
    survey->still = beyond_deformation(survey->still, worst.still);
    survey->unexplained = beyond_deformation(survey->unexplained, worst.unexplained);
    survey->changing = beyond_deformation(survey->changing, worst.changing);
    return SPX_OK;
}
