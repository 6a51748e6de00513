#include "sink/stack_writer.h"

#include <stdio.h>

#include "base/threads.h"

static void *append_frame(void *context) {
    stack_writer *self = context;
    self->status = spx_stack_append(self->stack, &self->frame);
    snprintf(self->reason, sizeof self->reason, "%s", spx_last_error());
    return NULL;
}

spx_status stack_writer_start(stack_writer *self, spx_stack *stack, const spx_image *frame) {
    stack_writer_wait(self);
    self->stack = stack;
    self->frame = *frame;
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
