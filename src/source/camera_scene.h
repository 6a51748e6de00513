/* What the fake camera shows. docs/cameras.md gives each scene's answer. */
#ifndef SUBPIX_SOURCE_CAMERA_SCENE_H
#define SUBPIX_SOURCE_CAMERA_SCENE_H

#include "source/camera_pixels.h"
#include "subpix/image.h"

typedef struct camera_scene {
    int width, height;
    bool flows;      /* one image that moves, and not a cycle of them */
    uint8_t *pixels; /* the caller's to free */
} camera_scene;

/* The side of a frame, unless the user asks for another. */
int scene_side(const char *method);

spx_status scene_create(camera_scene *self, const char *method, int width, int height);

/* Values fill the format's highest bits. */
void scene_draw(const camera_scene *self, uint64_t frame, const camera_format *format,
                uint8_t *bytes);

#endif
