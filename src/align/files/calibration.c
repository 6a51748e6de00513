#include "align/files/calibration.h"

#include <stdlib.h>
#include <string.h>

#include "align/files/defects.h"
#include "align/geometry.h"

static const char *gain_file_of(const calibration *self) {
    return self->given->gain && self->job->gain_file ? self->job->gain_file : "";
}

static spx_status create_floats(int width, int height, spx_image *image, float **pixels) {
    *pixels = calloc((size_t)width * (size_t)height, sizeof **pixels);
    *image = (spx_image){*pixels, width, height, 0, SPX_F32};
    return *pixels ? SPX_OK : OUT_OF_MEMORY();
}

static float on_frames(const calibration *self, const spx_image *image, int turns, int flip, int x,
                       int y) {
    return turned_pixel(image, turns, flip, x / self->repeats,
                        stored_row(self->kind, y) / self->repeats);
}

float given_gain_at(const calibration *self, int turns, int flip, int x, int y) {
    return on_frames(self, self->given->gain, turns, flip, x, y);
}

bool gain_fits(const calibration *self, int turns) {
    const spx_image *gain = self->given->gain;
    return (turns % 2 ? gain->height : gain->width) * self->repeats == self->kind.width &&
           (turns % 2 ? gain->width : gain->height) * self->repeats == self->kind.height;
}

static spx_status prepare_dark(calibration *self) {
    const spx_image *dark = self->given->dark;
    const movie_kind kind = self->kind;
    REQUIRE(is_host_image(dark));
    float *pixels;
    TRY(create_floats(dark->width, dark->height, &self->dark, &pixels));
    for (int y = 0; y < dark->height; y++) /* the plan refuses one of another size */
        for (int x = 0; x < dark->width; x++)
            *pixels++ = image_pixel(dark, x, is_reversed(kind) ? dark->height - 1 - y : y);
    return SPX_OK;
}

/* A gain of the detector's own pixels serves any finer grid of an EER movie. */
static spx_status fit_gain(calibration *self) {
    const spx_image *gain = self->given->gain;
    const movie_kind kind = self->kind;
    const int turns = self->given->gain_turn;
    REQUIRE(is_host_image(gain));
    for (self->repeats = kind.upsample; self->repeats >= 1; self->repeats /= 2)
        if (gain_fits(self, turns))
            return SPX_OK;
    return FAIL(SPX_ERROR_INPUT,
                "the gain image is %d x %d px, but %d x %d is needed; give this camera's, or set "
                "gain_turn",
                gain->width, gain->height, (turns % 2 ? kind.height : kind.width) / kind.upsample,
                (turns % 2 ? kind.width : kind.height) / kind.upsample);
}

/* An MRC gain for EER is an image of even illumination. As in RELION, a pixel's factor is then the
 * mean over its value. */
static spx_status prepare_gain(calibration *self) {
    const spx_align_params *given = self->given;
    const movie_kind kind = self->kind;
    const size_t count = (size_t)kind.width * (size_t)kind.height;
    float *pixels;
    double total = 0;
    TRY(fit_gain(self));
    TRY(create_floats(kind.width, kind.height, &self->gain, &pixels));
    for (int y = 0, i = 0; y < kind.height; y++) {
        for (int x = 0; x < kind.width; x++, i++) {
            const float value = given_gain_at(self, given->gain_turn, given->gain_flip, x, y);
            pixels[i] = isfinite(value) && value > 0 ? value : 0;
            total += pixels[i];
        }
    }
    self->is_inverse =
        kind.container == EER_CONTAINER && container_of_name(gain_file_of(self)) == MRC_CONTAINER;
    for (size_t i = 0; self->is_inverse && i < count; i++)
        pixels[i] = pixels[i] > 0 ? (float)(total / (double)count / pixels[i]) : 0;
    return SPX_OK;
}

/* The defects that a gain file lists are turned with its pixels. */
static spx_status mark_defects_of_gain(const calibration *self, defect_map *all) {
    const spx_align_params *given = self->given;
    defect_map own;
    spx_status status = defect_map_create(given->gain->width, given->gain->height, &own);
    if (status == SPX_OK)
        status = read_defects_of_gain(gain_file_of(self), &own);
    const spx_image marks = {own.marks, own.width, own.height, 0, SPX_U8};
    for (int y = 0, i = 0; status == SPX_OK && y < all->height; y++)
        for (int x = 0; x < all->width; x++, i++)
            all->marks[i] |= on_frames(self, &marks, given->gain_turn, given->gain_flip, x, y) != 0;
    free(own.marks);
    return status;
}

static spx_status mark_defects(calibration *self, defect_map *map) {
    const size_t count = (size_t)map->width * (size_t)map->height;
    if (self->job->defects_file) {
        TRY(read_defects(self->job->defects_file, self->kind, map));
        checksum_text(checksum_of_bytes(map->marks, count), self->defects_fingerprint);
    }
    if (has_extension(gain_file_of(self), "gain"))
        TRY(mark_defects_of_gain(self, map));
    if (!memchr(map->marks, 1, count))
        return SPX_OK;
    const float *gain = self->gain.data;
    float *pixels;
    TRY(create_floats(map->width, map->height, &self->marked_gain, &pixels));
    for (size_t i = 0; i < count; i++)
        pixels[i] = map->marks[i] ? 0 : gain ? gain[i] : 1;
    return SPX_OK;
}

static spx_status prepare(calibration *self) {
    const bool has_defects = self->job->defects_file || has_extension(gain_file_of(self), "gain");
    self->is_prepared = has_defects || self->kind.has_star || self->kind.container == EER_CONTAINER;
    if (!self->is_prepared)
        return SPX_OK;
    if (self->given->dark)
        TRY(prepare_dark(self));
    if (self->given->gain)
        TRY(prepare_gain(self));
    else if (self->given->gain_turn || self->given->gain_flip)
        return FAIL(SPX_ERROR_ARGUMENT, "there is no gain to turn or flip; give one");
    if (!has_defects)
        return SPX_OK;
    defect_map map;
    spx_status status = defect_map_create(self->kind.width, self->kind.height, &map);
    if (status == SPX_OK)
        status = mark_defects(self, &map);
    free(map.marks);
    return status;
}

static bool are_alike(movie_kind a, movie_kind b) {
    return a.width == b.width && a.height == b.height && a.container == b.container &&
           a.is_for_relion == b.is_for_relion;
}

spx_status calibration_find(calibration **list, const spx_align_params *given,
                            const spx_align_job *job, movie_kind kind, calibration **found) {
    while (*list && !are_alike((*list)->kind, kind))
        list = &(*list)->next;
    spx_status status = SPX_OK;
    if (!*list) {
        *list = malloc(sizeof **list);
        if (!*list)
            return OUT_OF_MEMORY();
        **list = (calibration){kind, given, job, .defects_fingerprint = "none"};
        status = prepare(*list);
    }
    if (status != SPX_OK)
        calibrations_free(list);
    *found = *list;
    return status;
}

void calibrations_free(calibration **list) {
    while (*list) {
        calibration *first = *list;
        *list = first->next;
        free((void *)first->dark.data);
        free((void *)first->gain.data);
        free((void *)first->marked_gain.data);
        free(first);
    }
}

void calibration_apply(const calibration *self, spx_align_params *params) {
    if (!self->is_prepared)
        return;
    params->dark = self->dark.data ? &self->dark : NULL;
    params->gain = self->marked_gain.data ? &self->marked_gain
                   : self->gain.data      ? &self->gain
                                          : NULL;
    params->gain_turn = 0;
    params->gain_flip = SPX_FLIP_NONE;
}
