#include "sink/stack_writer.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/image.h"
#include "base/threads.h"

static void *append_frame(void *context) {
    stack_writer *self = context;
    self->status = spx_stack_append(self->stack, &self->frame);
    snprintf(self->reason, sizeof self->reason, "%s", spx_last_error());
    return NULL;
}

spx_status stack_writer_start(stack_writer *self, spx_stack *stack, const spx_image *frame) {
    const size_t row_bytes = image_row_bytes(frame), bytes = row_bytes * (size_t)frame->height;
    stack_writer_wait(self);
    if (bytes > self->room) {
        stack_writer_free(self);
        self->frame.data = malloc(bytes);
        if (!self->frame.data)
            return OUT_OF_MEMORY();
        self->room = bytes;
    }
    self->stack = stack;
    self->frame = (spx_image){self->frame.data, frame->width, frame->height, 0, frame->type};
    for (int y = 0; y < frame->height; y++)
        memcpy((void *)image_row(&self->frame, y), image_row(frame, y), row_bytes);
    TRY(start_thread(&self->thread, append_frame, self));
    self->is_busy = true;
    return SPX_OK;
}

void stack_writer_wait(stack_writer *self) {
    if (self->is_busy)
        pthread_join(self->thread, NULL);
    self->is_busy = false;
}

spx_status stack_writer_finish(stack_writer *self) {
    stack_writer_wait(self);
    return self->status == SPX_OK ? SPX_OK : FAIL(self->status, "%s", self->reason);
}

void stack_writer_free(stack_writer *self) {
    stack_writer_wait(self);
    free((void *)self->frame.data);
    *self = (stack_writer){0};
}
