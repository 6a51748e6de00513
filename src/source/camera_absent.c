/* Stands in for camera.c in a build without Aravis. */
#include "source/camera.h"

static spx_status absent(void) {
    return FAIL(SPX_ERROR_ARGUMENT, "this subpix was built without cameras; install libaravis-dev "
                                    "and libusb-1.0-0-dev, and build it again");
}

spx_status spx_camera_list(void (*found)(void *user, const char *id, const char *model,
                                         const char *protocol),
                           void *user) {
    (void)found, (void)user;
    return absent();
}

spx_status camera_open(const char *input, const spx_camera_params *params, const char *method,
                       camera **opened) {
    (void)input, (void)params, (void)method;
    *opened = NULL;
    return absent();
}

void camera_close(camera *self) {
    (void)self;
}

frame_shape camera_shape(const camera *self) {
    (void)self;
    return (frame_shape){0};
}

const char *camera_description(const camera *self) {
    (void)self;
    return "";
}

spx_status camera_start(camera *self, spx_device *device, int buffers) {
    (void)self, (void)device, (void)buffers;
    return absent();
}

void camera_stop(camera *self) {
    (void)self;
}

spx_status camera_take(camera *self, double timeout, camera_frame *frame) {
    (void)self, (void)timeout, (void)frame;
    return absent();
}

void camera_give_back(camera *self, int buffer) {
    (void)self, (void)buffer;
}
