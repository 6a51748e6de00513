#include "source/camera_scene.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "subpix/synth.h"

enum { CYCLE = 32, FLOW_RIGHT = 3, FLOW_UP = 2, BEAD_ORBIT = 2 };
static const double MEAN_DISTANCE = 40, DISTANCE_SWING = 20;

int scene_side(const char *method) {
    return strcmp(method, "track") == 0 ? 96 : 512;
}

static spx_status draw_bead(const camera_scene *self) {
    const spx_synth_beads_params optics = spx_synth_beads_defaults();
    for (int frame = 0; frame < CYCLE; frame++) {
        const double angle = 2 * M_PI * frame / CYCLE;
        const double place[3] = {optics.scale * ((self->width - 1) / 2.0 + BEAD_ORBIT * cos(angle)),
                                 optics.scale *
                                     ((self->height - 1) / 2.0 + BEAD_ORBIT * sin(angle))};
        const spx_image image = {self->pixels +
                                     (size_t)frame * (size_t)(self->width * self->height),
                                 self->width, self->height, 0, SPX_U8};
        TRY(spx_synth_beads(&optics, place, 1, frame, &image));
    }
    return SPX_OK;
}

static spx_status draw_copies(const camera_scene *self) {
    spx_synth_focus_params params = spx_synth_focus_defaults();
    params.width = self->width;
    params.height = self->height;
    double distances[CYCLE];
    for (int frame = 0; frame < CYCLE; frame++)
        distances[frame] = MEAN_DISTANCE + DISTANCE_SWING * sin(2 * M_PI * frame / CYCLE);
    return spx_synth_focus(&params, distances, CYCLE, SPX_U8, self->pixels);
}

spx_status scene_create(camera_scene *self, const char *method, int width, int height) {
    const bool has_bead = strcmp(method, "track") == 0, has_copies = strcmp(method, "focus") == 0;
    const size_t pixels = (size_t)width * (size_t)height;
    *self = (camera_scene){width, height, !has_bead && !has_copies, calloc(CYCLE, pixels)};
    if (!self->pixels)
        return OUT_OF_MEMORY();
    if (!self->flows)
        return has_bead ? draw_bead(self) : draw_copies(self);
    spx_synth_piv_params params = spx_synth_piv_defaults();
    params.width = width;
    params.height = height;
    return spx_synth_piv(&params, SPX_U8, self->pixels, self->pixels + pixels);
}

static void put_pixels(const uint8_t *values, size_t count, const camera_format *format,
                       size_t first, uint8_t *bytes) {
    if (format->bits == 8) {
        memcpy(bytes + first, values, count);
        return;
    }
    for (size_t i = first; i < first + count; i++) {
        const int value = *values++ << (format->bits - 8);
        uint8_t *pair = bytes + (format->packing ? i / 2 * 3 : 2 * i);
        if (format->packing && i % 2) {
            pair[2] = (uint8_t)(value >> 4);
        } else {
            pair[0] = (uint8_t)(format->packing == GIGE_PACKED ? value >> 4 : value);
            pair[1] = (uint8_t)(format->packing == GIGE_PACKED ? 0 : value >> 8);
        }
    }
}

void scene_draw(const camera_scene *self, uint64_t frame, const camera_format *format,
                uint8_t *bytes) {
    const size_t width = (size_t)self->width, height = (size_t)self->height;
    const size_t right = self->flows ? frame * FLOW_RIGHT % width : 0;
    for (size_t y = 0; y < height; y++) {
        const size_t row =
            self->flows ? (y + frame * FLOW_UP) % height : frame % CYCLE * height + y;
        put_pixels(self->pixels + (row + 1) * width - right, right, format, y * width, bytes);
        put_pixels(self->pixels + row * width, width - right, format, y * width + right, bytes);
    }
}
