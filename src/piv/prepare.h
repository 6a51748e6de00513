/* Frames as floats, with the user's mask, background and filters applied. */
#ifndef SUBPIX_PIV_PREPARE_H
#define SUBPIX_PIV_PREPARE_H

#include "dsp/workspace.h"
#include "piv/stages.h"
#include "subpix/piv.h"

#include "piv/optional_stages.h"

/* Planes of floats of one size, and two spare buffers as large, for blurring them. */
typedef struct plane_stack {
    place size;
    device_memory planes, spare[2];
} plane_stack;

typedef struct preparer {
    const spx_piv_params *params;
    const workspace *work;
    device_memory backgrounds;
} preparer;

/* `origin` and `size` are those of the region of interest. */
spx_status preparer_create(preparer *self, workspace *work, const spx_piv_params *params,
                           const int origin[2], const int size[2]);

/* Copies a part of a mask to the device, as bytes. */
spx_status upload_mask(workspace *work, const spx_image *mask, const int origin[2],
                       const int size[2], device_image *uploaded);

spx_status stack_create(workspace *work, place size, plane_stack *stack);
piv_frames frames_in(const plane_stack *stack, device_memory planes);

/* Copies the two frames into a stack. `mask` and `backgrounds` may be NULL. */
spx_status load_frames(const workspace *work, const piv_frames *frames, const device_image *mask,
                       const device_memory *backgrounds, const plane_stack *stack);

/* The same, and then the filters. `totals` has room for six floats. */
spx_status prepare_frames(const preparer *self, const piv_frames *frames, const device_image *mask,
                          const plane_stack *stack, device_memory totals);

/* Blurs by about a Gaussian of `sigma` px. `blurred` is set to the spare buffer with the result. */
spx_status blur_stack(const workspace *work, const plane_stack *stack, double sigma,
                      device_memory *blurred);
spx_status high_pass(const workspace *work, const plane_stack *stack, double sigma);

spx_status clear_rows(const workspace *work, int width, int rows, device_memory memory);

#endif
