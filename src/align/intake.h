/* Brings a movie's frames to a GPU, each while kernels still work on the one before. */
#ifndef SUBPIX_ALIGN_INTAKE_H
#define SUBPIX_ALIGN_INTAKE_H

#include "dsp/workspace.h"

/* Start from zeros. */
typedef struct intake {
    spx_device *device;
    device_stream *stream;
    device_event *uploaded, *consumed;
    device_memory buffers[2];
    int turn;
} intake;

/* The caller destroys it even after a failure, and before the workspace. */
spx_status intake_create(intake *self, workspace *work, size_t frame_bytes);
void intake_destroy(intake *self);

/* Says where kernels find the image. Launch those that read it before the next call, and keep the
 * image until they are done. */
spx_status intake_place(intake *self, const spx_image *image, device_image *placed);

#endif
