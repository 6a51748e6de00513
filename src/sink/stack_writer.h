/* Appends a frame to a stack on a thread of its own, while the caller works on the next. */
#ifndef SUBPIX_SINK_STACK_WRITER_H
#define SUBPIX_SINK_STACK_WRITER_H

#include <pthread.h>

#include "base/common.h"
#include "sink/stack.h"

/* Start from zeros. */
typedef struct stack_writer {
    spx_stack *stack;
    spx_image frame;
    pthread_t thread;
    bool is_busy;
    spx_status status;
    char reason[2048];
} stack_writer;

/* The stack and the frame's pixels are the writer's until one of the next two has returned. */
spx_status stack_writer_start(stack_writer *self, spx_stack *stack, const spx_image *frame);

void stack_writer_wait(stack_writer *self);

/* Waits, and tells how the writing went. */
spx_status stack_writer_finish(stack_writer *self);

#endif
