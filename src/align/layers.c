#include "align/layers.h"

#include "align/bands.h"
#include "dsp/median.h"

_Static_assert(TILE_SUMS == 9 && MAGNITUDE_LEVELS == 12, "as the stages are listed");

/* Tiles are small enough to follow the fall of a spectrum. With at least 4 x 4 terms, they are
 * large enough to give its power to within a quarter. */
enum { TILES_ACROSS = 16, TILES_DOWN = 32, SMALLEST_TILE = 4 };
enum { RESIDUAL_SUMS = 4 };

/* A camera's noise rises by less than this factor towards the low frequencies. */
static const double COLOURED_NOISE = 1.5;
/* A power is significant from this many standard deviations. Chance takes none of a few hundred
 * tiles that far, even though their terms are not quite independent. */
static const double SIGNIFICANT_DEVIATIONS = 5;
/* Slow changes do not average out as noise does. So in the clipped view, which is for movies that
 * change, a still layer is judged as if there were only 1 / 0.15, or about 7, independent
 * frames. */
static const float CHANGING_MARGIN = 0.15F;
/* A frame's contrast may change up to this many times as fast as its mean, because the mean
 * includes the camera's offset. */
static const double OFFSET_ALLOWANCE = 3;

/* A frame with this many times the usual energy shows little but a flash. */
static const double STRONG_FLASH_ENERGY = 8;
/* A frame whose scale is off by more than this share is not just brighter or dimmer than the
 * layers, so it is not rescaled. */
static const float LARGEST_RESCALING = 0.1F;

spx_status layers_create(layers *self, registration *search) {
    workspace *work = search->movie->work;
    const band_setup band = search->band;
    *self = (layers){search};
    int *tile = self->setup.tile;
    tile[0] = MAX(CEIL_DIV(band.columns, TILES_ACROSS), SMALLEST_TILE);
    tile[1] = MAX(CEIL_DIV(band.rows, TILES_DOWN), SMALLEST_TILE);
    self->setup.tiles_across = CEIL_DIV(band.columns, tile[0]);
    self->tile_count = self->setup.tiles_across * CEIL_DIV(band.rows, tile[1]);
    const size_t frames = (size_t)search->movie->capacity + 1, tiles = (size_t)self->tile_count;
    const size_t plane = 2 * (size_t)band.columns * (size_t)band.rows;
    TRY(workspace_host(work, frames, sizeof *self->members, &self->members));
    TRY(workspace_host(work, frames, sizeof *self->steps, &self->steps));
    TRY(workspace_host(work, TILE_SUMS * tiles, sizeof(float), &self->tiles));
    TRY(workspace_host(work, tiles, sizeof(float), &self->misfits));
    const memory_request requests[] = {
        {&self->member_table, 4 * frames},     {&self->sums, SUM_PLANES * plane},
        {&self->planes, LAYER_PLANES * plane}, {&self->tile_sums, TILE_SUMS * tiles},
        {&self->still_sums, 2 * tiles},        {&self->misfit_sums, tiles}};
    return workspace_requests(work, requests, LENGTH(requests));
}

void layers_start(layers *self) {
    const registration *search = self->search;
    self->setup.band = search->band;
    self->setup.band.last_slot = search->frame_slots - 1;
    self->setup.second_layer_fades = false;
    self->setup.frames = (float)registration_members(search);
    self->setup.still_margin =
        search->view == VIEW_CLIPPED ? CHANGING_MARGIN * self->setup.frames : 0;
    for (int i = 0; i < search->frame_slots; i++)
        self->members[i] = search->fits[i].is_member
                               ? (member){.scale = search->members[i].scale, .share = 1}
                               : (member){0};
}

/* Returns the brightness of a frame's lighting relative to the usual one, from its energy. A change
 * of lighting shows in the frame's mean too, so the gain is limited to what that allows. `level`
 * and `energy` are the medians over the frames. */
static double gain_of(const movie_frame *frame, const slot_fit *fit, double level, double energy) {
    const double farthest = 1 + OFFSET_ALLOWANCE * (frame->level / level - 1);
    const double gain = sqrt(fit->energy / energy);
    return isfinite(farthest) ? MIN(MAX(gain, MIN(farthest, 1)), MAX(farthest, 1)) : gain;
}

static double median_level(const registration *search) {
    int count = 0;
    for (int i = 0; i < search->frame_slots; i++)
        if (search->fits[i].is_member)
            search->scratch[count++] = frame_in(search, i)->level;
    return count ? sorted_median(search->scratch, count) : 0;
}

spx_status layers_cut(layers *self, region wanted) {
    registration *search = self->search;
    TRY(cut_bands(search, wanted));
    const double energy = MEDIAN_OF(search, energy), level = median_level(search);
    for (int i = 0; i < search->frame_slots; i++) {
        slot_fit *fit = &search->fits[i];
        const double gain = gain_of(frame_in(search, i), fit, level, energy);
        fit->is_member = fit->is_member && fit->energy < FLASH_ENERGY * gain * gain * energy;
        search->members[i].scale = fit->is_member ? (float)(1 / (gain * sqrt(energy))) : 0;
    }
    layers_start(self);
    return SPX_OK;
}

spx_status layers_upload(layers *self) {
    const registration *search = self->search;
    for (int i = 0; i < search->frame_slots; i++)
        for (int axis = 0; axis < 2; axis++)
            self->members[i].drift[axis] = (float)search->fits[i].drift[axis];
    return workspace_upload(search->movie->work, self->members,
                            (size_t)search->frame_slots * sizeof *self->members,
                            self->member_table);
}

spx_status layers_add_plane(const layers *self, device_memory planes, int plane, double factor) {
    const registration *search = self->search;
    band_setup band = search->band;
    band.slot = plane;
    band.factor = (float)factor;
    return RUN_STAGE(search->movie->work->stages, add_to_bands,
                     band_box(search, search->frame_slots), band, self->member_table, planes,
                     search->bands);
}

static place every_tile(const layers *self) {
    return box_of(self->setup.tile[0], self->setup.tile[1], self->tile_count);
}

static spx_status add_up_tiles(layers *self) {
    const registration *search = self->search;
    const workspace *work = search->movie->work;
    const layer_setup setup = self->setup;
    TRY(layers_upload(self));
    TRY(clear_floats(work, 2 * setup.band.columns, SUM_PLANES * setup.band.rows, self->sums));
    TRY(RUN_STAGE(work->stages, add_to_layers, groups_box(search, setup.band), setup,
                  self->member_table, search->bands, self->sums));
    return SUM_STAGE(work->stages, measure_tiles, every_tile(self), setup, self->tile_sums, 0,
                     self->sums, search->weights);
}

static spx_status solve_tiles(const layers *self) {
    const stages *set = self->search->movie->work->stages;
    TRY(SUM_STAGE(set, measure_still, every_tile(self), self->setup, self->still_sums, 0,
                  self->sums, self->tile_sums));
    return SUM_STAGE(set, solve_layers, every_tile(self), self->setup, self->misfit_sums, 0,
                     self->sums, self->tile_sums, self->still_sums, self->planes);
}

spx_status layers_solve(layers *self, double *misfit) {
    const workspace *work = self->search->movie->work;
    TRY(add_up_tiles(self));
    TRY(solve_tiles(self));
    TRY(workspace_download(work, self->misfit_sums, (size_t)self->tile_count * sizeof(float),
                           self->misfits));
    *misfit = 0;
    for (int tile = 0; tile < self->tile_count; tile++)
        *misfit += self->misfits[tile];
    return SPX_OK;
}

/* Leaves the sums of measure_residual() for each frame in the registration's `sums`. */
static spx_status measure_residuals(const layers *self) {
    const registration *search = self->search;
    const workspace *work = search->movie->work;
    const int frames = search->frame_slots;
    TRY(SUM_STAGE(work->stages, measure_residual, band_box(search, frames), self->setup,
                  search->totals, 0, self->member_table, search->bands, self->planes,
                  search->weights));
    return workspace_download(work, search->totals, RESIDUAL_SUMS * (size_t)frames * sizeof(float),
                              search->sums);
}

spx_status layers_fit_scales(layers *self) {
    registration *search = self->search;
    TRY(measure_residuals(self));
    for (int i = 0; i < search->frame_slots; i++) {
        const float *sums = search->sums + RESIDUAL_SUMS * i;
        const float excess = sums[2] / sums[3];
        if (fabs(excess) < LARGEST_RESCALING)
            search->members[i].scale = self->members[i].scale /= 1 + excess;
    }
    return SPX_OK;
}

spx_status layers_residuals(layers *self, double *persistence) {
    registration *search = self->search;
    const int frames = search->frame_slots;
    int pairs = 0;
    TRY(measure_residuals(self));
    for (int i = 0; i < frames; i++) {
        const double residual = search->fits[i].residual = search->sums[RESIDUAL_SUMS * i];
        if (i > 0 && residual > 0 && search->fits[i - 1].residual > 0)
            search->scratch[pairs++] = (float)(search->sums[RESIDUAL_SUMS * i + 1] /
                                               sqrt(residual * search->fits[i - 1].residual));
    }
    *persistence = pairs ? sorted_median(search->scratch, pairs) : 0;
    return SPX_OK;
}

/* The variance of the noise if there is one layer only, and all that differs between frames is
 * noise. */
static double single_noise(const float *tile, double frames) {
    const double residual = (tile[ALL_POWER] - tile[SHARED_POWER]) / (tile[TERMS] * (frames - 1));
    return MAX(residual, least_noise(tile, (float)frames));
}

/* Estimates the white noise from the tiles in the band's corners, beyond its limit, where the
 * specimen has least power. */
static double white_noise(const layers *self) {
    const int across = self->setup.tiles_across, down = self->tile_count / across;
    double sum = 0, terms = 0;
    for (int tile = 0; tile < self->tile_count; tile++) {
        const float *sums = self->tiles + tile * TILE_SUMS;
        const int column = tile % across, row = tile / across;
        if (hypot((column + 1.0) / across, (fabs(2.0 * row + 1 - down) + 1) / down) < 1.1)
            continue;
        sum += sums[TERMS] * single_noise(sums, self->setup.frames);
        terms += sums[TERMS];
    }
    return sum / terms;
}

/* A weighted sum over the tiles of a power that is 0, apart from noise, if nothing is there. */
typedef struct excess {
    double sum, variance;
    double outstanding; /* the part by which single tiles exceed significance */
} excess;

static void add_excess(excess *total, double value, double deviation) {
    total->sum += value;
    total->variance += deviation * deviation;
    total->outstanding += MAX(value - SIGNIFICANT_DEVIATIONS * deviation, 0);
}

/* Returns power / (power + other), or 0 if the power is not significant. */
static double share_of(excess total, double other) {
    const double power =
        total.sum > SIGNIFICANT_DEVIATIONS * sqrt(total.variance) ? total.sum : total.outstanding;
    return power > 0 ? power / (power + other) : 0;
}

/* A still layer shows as noise that is lower with two layers than with one. Any other change shows
 * as noise above the white level. */
static layer_survey survey_tiles(const layers *self) {
    const double frames = self->setup.frames, white = white_noise(self);
    excess still = {0}, unexplained = {0};
    double change = 0, shared[2] = {0}, immobile[2] = {0};
    for (int tile = 0; tile < self->tile_count; tile++) {
        const float *sums = self->tiles + tile * TILE_SUMS;
        const double weight = sums[WEIGHT_XX] + sums[WEIGHT_YY];
        const double single = single_noise(sums, frames), noise = tile_noise(sums, (float)frames);
        const double power = MAX(sums[SHARED_POWER] / sums[TERMS] - single, 0) / frames;
        add_excess(&still, weight * (single - noise),
                   weight * noise / sqrt(sums[TERMS] * (frames - 1) * (frames - 2)));
        add_excess(&unexplained, weight * (single - white),
                   weight * white / sqrt(sums[TERMS] * (frames - 1)));
        change += weight * MAX(single - COLOURED_NOISE * white, 0);
        for (int axis = 0; axis < 2; axis++) {
            const double slope = sums[WEIGHT_XX + axis] * power;
            shared[axis] += slope;
            immobile[axis] += slope * (1 - sums[MOBILITY] / (sums[TERMS] * frames));
        }
    }
    const double all_shared = shared[0] + shared[1];
    layer_survey found = {share_of(still, all_shared), share_of(unexplained, all_shared)};
    found.changing = found.unexplained > 0 ? change / (change + all_shared) : 0;
    found.immobile = fmax(immobile[0] / shared[0], immobile[1] / shared[1]);
    return found;
}

/* Leaves out the frames with a strong flash. One such frame in the mean would put the same residual
 * into all the others, as if the specimen changed. */
static void leave_out_strong_flashes(layers *self) {
    const registration *search = self->search;
    const double most = STRONG_FLASH_ENERGY * MEDIAN_OF(search, energy);
    for (int i = 0; i < search->frame_slots; i++) {
        if (search->fits[i].is_member && search->fits[i].energy > most) {
            self->members[i] = (member){0};
            self->setup.frames--;
        }
    }
}

spx_status layers_survey(layers *self, layer_survey *found) {
    registration *search = self->search;
    *found = (layer_survey){0};
    for (int i = 0; i < search->frame_slots; i++)
        search->fits[i].residual = 0;
    layers_start(self);
    leave_out_strong_flashes(self);
    if (self->setup.frames < LEAST_FRAMES_FOR_LAYERS)
        return SPX_OK;
    TRY(add_up_tiles(self));
    TRY(workspace_download(search->movie->work, self->tile_sums,
                           TILE_SUMS * (size_t)self->tile_count * sizeof(float), self->tiles));
    *found = survey_tiles(self);
    if (found->unexplained == 0 && search->view == VIEW_PLAIN)
        return SPX_OK;
    TRY(solve_tiles(self));
    return layers_residuals(self, &found->persistence);
}
