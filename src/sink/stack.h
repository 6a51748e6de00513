/* What a run needs of stacks beyond the public functions. */
#ifndef SUBPIX_SINK_STACK_H
#define SUBPIX_SINK_STACK_H

#include "subpix/io.h"

spx_status check_stack_name(const char *path);

/* Both come before the first frame. With several channels a TIFF file is an ImageJ hyperstack of
 * floats, and takes the channels of each time in turn. */
void stack_set_channels(spx_stack *stack, int channels);
void stack_reverse_rows(spx_stack *stack);

/* For a hyperstack's header. NaN leaves it unknown. */
void stack_set_interval(spx_stack *stack, double seconds);

#endif
