/* Finds the light sheet: a plane is fitted to the depths that the disparities give, and they are
 * measured again on that plane (Wieneke 2005, Exp. Fluids 39, 267). */
#include <string.h>

#include "base/image.h"
#include "dsp/median.h"
#include "piv/view.h"
#include "plate/linear_fit.h"
#include "stereo/disparity.h"
#include "stereo/plan.h"

enum { LEAST_PLACES = 6, MOST_ROUNDS = 6 };

/* The significance that the highest peak of unrelated patches seldom reaches. */
static const double SIGNIFICANT = 5.5;

/* In px. Up to the limit, the cameras' windows still cover nearly the same particles. */
static const double SETTLED = 0.25, LARGEST_MISALIGNMENT = 3;

typedef struct sheet_search {
    disparity_meter meter;
    spx_sheet *sheet; /* its plane and its second camera are those being tried */
    plane_pixels plane;
    disparity found[PATCHES];
    int count; /* of the significant ones, which come first */
} sheet_search;

static double depth_of(const disparity *own) {
    return own->along * own->depth_per_px;
}

/* In px along the disparity. */
static double miss_of(const disparity *own, const linear_fit *plane) {
    const double *fitted = plane->values;
    return own->along -
           (fitted[0] + fitted[1] * own->place[0] + fitted[2] * own->place[1]) / own->depth_per_px;
}

static bool lies_on(const disparity *own, const linear_fit *plane) {
    return fabs(miss_of(own, plane)) < 2 + own->width / 2;
}

static void add_depth(linear_fit *plane, const disparity *own) {
    add_equation(plane, (double[]){1, own->place[0], own->place[1]}, depth_of(own));
}

/* Places along one line leave a tilt open, which then stays as it was. */
static linear_fit empty_fit(const sheet_search *self) {
    linear_fit plane = {3};
    plane.matrix[4] = plane.matrix[8] = pow(self->plane.scale, 2);
    return plane;
}

static int count_on(const sheet_search *self, const linear_fit *plane) {
    int count = 0;
    for (int i = 0; i < self->count; i++)
        count += lies_on(&self->found[i], plane);
    return count;
}

/* Of the planes through any three places, takes the one that holds the most, and fits it to those.
 */
static linear_fit fit_robustly(const sheet_search *self) {
    linear_fit best = {3};
    for (int i = 0, most = 0; i < self->count * self->count * self->count; i++) {
        const int chosen[] = {i % self->count, i / self->count % self->count,
                              i / self->count / self->count};
        if (chosen[0] <= chosen[1] || chosen[1] <= chosen[2])
            continue;
        linear_fit plane = empty_fit(self);
        for (int k = 0; k < LENGTH(chosen); k++)
            add_depth(&plane, &self->found[chosen[k]]);
        if (solve_linear_fit(&plane) && count_on(self, &plane) > most) {
            most = count_on(self, &plane);
            best = plane;
        }
    }
    for (int round = 0; round < 2; round++) {
        linear_fit plane = empty_fit(self);
        for (int i = 0; i < self->count; i++)
            if (lies_on(&self->found[i], &best))
                add_depth(&plane, &self->found[i]);
        best = solve_linear_fit(&plane) ? plane : best;
    }
    return best;
}

/* Moves the sheet to where the disparities put it, and gives the px by which that changes them. */
static double move_sheet(sheet_search *self) {
    spx_sheet *sheet = self->sheet;
    const linear_fit change = fit_robustly(self);
    float across[PATCHES];
    double squares = 0, moved = 0;
    sheet->places = 0;
    for (const disparity *own = self->found; own < self->found + self->count; own++) {
        if (!lies_on(own, &change))
            continue;
        across[sheet->places++] = (float)fabs(own->across);
        squares += pow(miss_of(own, &change) * own->depth_per_px, 2);
        moved = MAX(moved, fabs(own->along - miss_of(own, &change)));
    }
    if (sheet->places < LEAST_PLACES)
        return 0;
    sorted_median(across, sheet->places);
    sheet->misalignment = across[3 * sheet->places / 4];
    sheet->scatter = sqrt(squares / sheet->places);
    for (int k = 0; k < 3; k++)
        sheet->plane[k] += change.values[k];
    return moved;
}

/* Leaves too few places if the sheet is not near its start. */
static spx_status settle(sheet_search *self) {
    const spx_stereo_params *params = self->meter.params;
    const spx_camera_model *const cameras[] = {params->cameras[0].model, &self->sheet->second};
    for (int round = 0; round < MOST_ROUNDS; round++) {
        self->count = self->sheet->places = 0;
        if (lay_out_plane(cameras, 2, self->sheet->plane, params->piv.roi, &self->plane) != SPX_OK)
            return SPX_OK;
        TRY(measure_disparities(&self->meter, cameras, &self->plane, self->found));
        for (int i = 0; i < PATCHES; i++)
            if (self->found[i].significance > SIGNIFICANT)
                self->found[self->count++] = self->found[i];
        if (move_sheet(self) < SETTLED)
            break;
    }
    return SPX_OK;
}

/* The same camera in a world that is turned about the origin. The bits of `turn` exchange x and y,
 * and reverse each of them; z follows, so that the world stays right-handed. */
static spx_camera_model turned_model(const spx_camera_model *camera, int turn) {
    const int swaps = turn >> 2 & 1, from[] = {swaps, !swaps, 2};
    int signs[] = {turn & 1 ? -1 : 1, turn & 2 ? -1 : 1, swaps ? -1 : 1};
    signs[2] *= signs[0] * signs[1];
    spx_camera_model own = *camera;
    const double *const old_ranges[] = {camera->x_range, camera->y_range, camera->z_range};
    double *const ranges[] = {own.x_range, own.y_range, own.z_range};
    for (int axis = 0; axis < 3; axis++) {
        for (int row = 0; row < 3; row++)
            own.projection[4 * row + axis] = signs[axis] * camera->projection[4 * row + from[axis]];
        for (int end = 0; end < 2; end++)
            ranges[axis][end] = signs[axis] * old_ranges[from[axis]][end ^ (signs[axis] < 0)];
    }
    for (int i = 0; i < SPX_CORRECTION_TERMS * SPX_CORRECTION_TERMS; i++) {
        const int term = i / SPX_CORRECTION_TERMS, old = i % SPX_CORRECTION_TERMS;
        double factor = 1;
        for (int axis = 0; axis < 3; axis++) {
            const int power = CORRECTION_POWERS[term][axis];
            factor *= power == CORRECTION_POWERS[old][from[axis]] ? pow(signs[axis], power) : 0;
        }
        if (factor != 0) {
            own.column_correction[term] = factor * camera->column_correction[old];
            own.row_correction[term] = factor * camera->row_correction[old];
        }
    }
    return own;
}

/* A patch reaches only so far, so the search starts ever farther from the given plane. */
static spx_status search_depths(sheet_search *self, int turn, int starts) {
    const spx_camera_model second = turned_model(self->meter.params->cameras[1].model, turn);
    spx_stereo_params params = *self->meter.params;
    double parallax;
    params.cameras[1].model = &second;
    if (stereo_lay_out_plane(&params, &self->plane, &parallax) != SPX_OK)
        return SPX_OK;
    const double step = self->meter.side * self->plane.scale / parallax / 2;
    for (int start = 0; start < starts && self->sheet->places < LEAST_PLACES; start++) {
        const int steps = start % 2 ? (start + 1) / 2 : -start / 2;
        *self->sheet =
            (spx_sheet){{params.sheet[0] + steps * step, params.sheet[1], params.sheet[2]},
                        .is_turned = turn != 0,
                        .second = second};
        TRY(settle(self));
        self->sheet->matched = self->count;
    }
    return SPX_OK;
}

/* A plate with one larger dot does not show which way up a camera sees it, so the other seven ways
 * are tried too. */
static spx_status search(sheet_search *self) {
    enum { TURNS = 8, STARTS = 9, STARTS_IF_TURNED = 3, PAIRS_IF_TURNED = 4 };
    *self->sheet = (spx_sheet){0};
    for (int turn = 0; turn < TURNS; turn++) {
        TRY(search_depths(self, turn, turn ? STARTS_IF_TURNED : STARTS));
        if (self->sheet->places >= LEAST_PLACES)
            return SPX_OK;
        self->meter.count = MIN(self->meter.count, PAIRS_IF_TURNED);
    }
    TRY(stereo_lay_out_plane(self->meter.params, &self->plane, &(double){0}));
    return FAIL(SPX_ERROR_INPUT,
                "the light sheet is not found, as the two cameras' images of one instant do not "
                "correlate; check that the recordings and the camera files are in the same order, "
                "that both have one origin and that no camera has moved, or use --sheet plate");
}

static spx_status judge_sheet(const sheet_search *self) {
    const spx_sheet *sheet = self->sheet;
    if (sheet->misalignment > LARGEST_MISALIGNMENT)
        return FAIL(
            SPX_ERROR_INPUT,
            "no plane explains the disparity between the cameras: %.1f px of it runs across "
            "the line between them, so a camera has moved since the plate was taken, or the "
            "camera files are in the wrong order; calibrate again",
            sheet->misalignment);
    if (4 * sheet->places < 3 * self->count)
        return FAIL(SPX_ERROR_INPUT,
                    "no plane explains the disparity between the cameras: only %d of %d places lie "
                    "on one; check the order of the camera files, mask what is outside the sheet, "
                    "or calibrate again",
                    sheet->places, self->count);
    return SPX_OK;
}

static spx_status check_frames(const spx_stereo_params *params, const spx_stereo_frames *pairs,
                               int count) {
    for (int i = 0; i < 2 * count; i++) {
        const spx_stereo_camera *camera = &params->cameras[i % 2];
        const spx_image *frames = pairs[i / 2].frames[i % 2];
        const spx_piv_params own = {.mask = camera->mask_each_pair ? &pairs[i / 2].masks[i % 2]
                                                                   : camera->mask,
                                    .backgrounds = {camera->backgrounds[0], camera->backgrounds[1]},
                                    .camera = camera->model};
        const spx_image *const images[] = {&frames[0], &frames[1], own.mask, own.backgrounds[0],
                                           own.backgrounds[1]};
        for (int k = 0; k < LENGTH(images); k++)
            REQUIRE(!images[k] || is_host_image(images[k]));
        TRY(view_check(&own, frames[0].width, frames[0].height));
        TRY(view_check(&own, frames[1].width, frames[1].height));
    }
    return SPX_OK;
}

spx_status spx_stereo_find_sheet(const spx_stereo_params *params, const spx_stereo_frames *pairs,
                                 int count, spx_sheet *sheet) {
    REQUIRE(params && pairs && count > 0 && sheet);
    TRY(stereo_check_options(params));
    TRY(stereo_check_cameras(params));
    TRY(check_frames(params, pairs, count));
    sheet_search self = {{params, pairs, count}, sheet};
    TRY(lay_out_plane(&params->cameras[0].model, 1, params->sheet, params->piv.roi, &self.plane));
    spx_status status = disparity_meter_open(&self.meter, &self.plane);
    if (status == SPX_OK)
        status = search(&self);
    workspace_close(&self.meter.work);
    return status == SPX_OK ? judge_sheet(&self) : status;
}
