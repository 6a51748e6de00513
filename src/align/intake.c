#include "align/intake.h"

#include "queue/queue.h"

spx_status intake_create(intake *self, workspace *work, size_t frame_bytes) {
    spx_device *device = self->device = work->device;
    if (is_host(device))
        return SPX_OK;
    for (int i = 0; i < LENGTH(self->buffers); i++)
        TRY(workspace_floats(work, CEIL_DIV(frame_bytes, sizeof(float)), &self->buffers[i]));
    TRY(device->backend->stream_create(device, &self->stream));
    TRY(device->backend->event_create(device, &self->uploaded));
    return device->backend->event_create(device, &self->consumed);
}

void intake_destroy(intake *self) {
    spx_device *device = self->device;
    device_free_events(device, (device_event *[]){self->uploaded, self->consumed}, 2);
    if (self->stream)
        device->backend->stream_destroy(device, self->stream);
    *self = (intake){0};
}

spx_status intake_place(intake *self, const spx_image *image, device_image *placed) {
    spx_device *device = self->device;
    const device_memory buffer = self->buffers[self->turn];
    host_rows rows = {0};
    TRY(queue_place_frame(device, image, buffer, placed, &rows));
    if (!rows.first)
        return SPX_OK;
    self->turn ^= 1;
    TRY(device_upload(device, self->stream, rows, buffer));
    TRY(follow_stream(device, self->stream, self->uploaded, device->stream));
    /* The next upload overwrites what the kernels so far are reading. */
    return follow_stream(device, device->stream, self->consumed, self->stream);
}
