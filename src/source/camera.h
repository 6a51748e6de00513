/* A camera that fills pinned buffers. One thread takes frames, and any may give them back. */
#ifndef SUBPIX_SOURCE_CAMERA_H
#define SUBPIX_SOURCE_CAMERA_H

#include <string.h>

#include "formats/format.h"
#include "subpix/camera.h"
#include "subpix/method.h"

#define CAMERA_PREFIX "camera:"

typedef struct camera camera;

typedef struct camera_frame {
    int buffer;
    spx_image image; /* without data if the frame is incomplete, when the stamp is unknown too */
    spx_stamp stamp;
} camera_frame;

static inline bool is_camera_name(const char *input) {
    return strncmp(input, CAMERA_PREFIX, strlen(CAMERA_PREFIX)) == 0;
}

/* The fake camera shows a scene for that method. The caller closes it even after a failure. */
spx_status camera_open(const char *input, const spx_camera_params *params, const char *method,
                       camera **opened);
void camera_close(camera *self);

frame_shape camera_shape(const camera *self);

/* Its model, and the settings that it has taken. */
const char *camera_description(const camera *self);

/* The caller stops it even after a failure, which frees the buffers. */
spx_status camera_start(camera *self, spx_device *device, int buffers);
void camera_stop(camera *self);

/* The oldest frame that has arrived, or SPX_TIMEOUT. */
spx_status camera_take(camera *self, double timeout, camera_frame *frame);
void camera_give_back(camera *self, int buffer);

#endif
