#include "piv/prepare.h"

#include <stdlib.h>

#include "base/image.h"
#include "device/array.h"

static spx_status crop_backgrounds(const spx_piv_params *params, const int origin[2],
                                   const int size[2], float *values) {
    for (int side = 0; side < 2; side++) {
        spx_image view;
        TRY(image_on_host(params->backgrounds[params->backgrounds[side] ? side : 0], &view));
        for (int y = 0; y < size[1]; y++)
            for (int x = 0; x < size[0]; x++)
                *values++ = image_pixel(&view, origin[0] + x, origin[1] + y);
    }
    return SPX_OK;
}

spx_status preparer_create(preparer *self, workspace *work, const spx_piv_params *params,
                           const int origin[2], const int size[2]) {
    *self = (preparer){params, work};
    if (!params->backgrounds[0])
        return SPX_OK;
    const size_t count = 2 * (size_t)size[0] * (size_t)size[1];
    float *values = malloc(count * sizeof *values);
    spx_status status = values ? crop_backgrounds(params, origin, size, values) : OUT_OF_MEMORY();
    if (status == SPX_OK)
        status = workspace_constants(work, values, count, &self->backgrounds);
    free(values);
    return status;
}

spx_status upload_mask(workspace *work, const spx_image *mask, const int origin[2],
                       const int size[2], device_image *uploaded) {
    const size_t floats = CEIL_DIV((size_t)size[0] * (size_t)size[1], sizeof(float));
    spx_image view;
    uint8_t *bytes;
    TRY(image_on_host(mask, &view));
    TRY(workspace_host(work, floats, sizeof(float), &bytes));
    for (int i = 0; i < size[0] * size[1]; i++)
        bytes[i] = image_pixel(&view, origin[0] + i % size[0], origin[1] + i / size[0]) != 0;
    uploaded->pitch = size[0];
    return workspace_constants(work, (const float *)bytes, floats, &uploaded->memory);
}

spx_status stack_create(workspace *work, place size, plane_stack *stack) {
    const size_t count = (size_t)size.x * (size_t)size.y * (size_t)size.z;
    stack->size = size;
    TRY(workspace_floats(work, count, &stack->planes));
    TRY(workspace_floats(work, count, &stack->spare[0]));
    return workspace_floats(work, count, &stack->spare[1]);
}

piv_frames frames_in(const plane_stack *stack, device_memory planes) {
    const place size = stack->size;
    return (piv_frames){{planes, 0, size.x},
                        {planes, (uint64_t)size.x * (uint64_t)size.y, size.x},
                        size.x,
                        size.y,
                        SPX_F32};
}

static plane_setup setup_of(const plane_stack *stack) {
    return (plane_setup){.width = stack->size.x, .height = stack->size.y};
}

spx_status clear_rows(const workspace *work, int width, int rows, device_memory memory) {
    const plane_setup setup = {.width = width};
    return RUN_STAGE(work->stages, clear_planes, box_of(width, rows, 1), setup, memory);
}

spx_status load_frames(const workspace *work, const piv_frames *frames, const device_image *mask,
                       const device_memory *backgrounds, const plane_stack *stack) {
    plane_setup setup = setup_of(stack);
    setup.has_mask = mask != NULL;
    setup.has_background = backgrounds != NULL;
    if (mask)
        setup.mask = layout_of(mask, SPX_U8);
    for (; setup.plane < 2; setup.plane++) {
        const device_image *frame = setup.plane ? &frames->second : &frames->first;
        setup.input = layout_of(frame, frames->type);
        TRY(RUN_STAGE(work->stages, prepare_frame, box_of(setup.width, setup.height, 1), setup,
                      frame->memory, (mask ? mask : frame)->memory,
                      backgrounds ? *backgrounds : frame->memory, stack->planes));
    }
    return SPX_OK;
}

/* The variances of successive blurs add up, so a few passes of three taps, ever further apart,
 * reach any width. */
spx_status blur_stack(const workspace *work, const plane_stack *stack, double sigma,
                      device_memory *blurred) {
    plane_setup setup = setup_of(stack);
    double left = sigma * sigma;
    *blurred = stack->planes;
    for (int pass = 0; pass == 0 || left > 1e-3; pass++) {
        setup.spacing = 1 << pass / 2;
        const double variance = MIN(left, setup.spacing * setup.spacing / 2.0);
        setup.side_weight = (float)(variance / (2 * setup.spacing * setup.spacing));
        left -= variance;
        TRY(RUN_STAGE(work->stages, blur_planes, stack->size, setup, *blurred,
                      stack->spare[pass % 2]));
        *blurred = stack->spare[pass % 2];
    }
    return SPX_OK;
}

/* A wide blur is done on bins that are no wider than its sigma, which costs far less. Binning and
 * interpolating blur too, with a variance of a quarter of a bin squared. */
spx_status high_pass(const workspace *work, const plane_stack *stack, double sigma) {
    plane_setup setup = setup_of(stack);
    device_memory blurred;
    if (sigma < 2) {
        TRY(blur_stack(work, stack, sigma, &blurred));
        return RUN_STAGE(work->stages, take_off, stack->size, setup, blurred, stack->planes);
    }
    setup.bin_shift = sigma < 4 ? 1 : 2;
    const int bin = 1 << setup.bin_shift;
    const place size =
        box_of(CEIL_DIV(setup.width, bin), CEIL_DIV(setup.height, bin), stack->size.z);
    const plane_stack bins = {size, stack->spare[1], {stack->spare[0], stack->spare[1]}};
    TRY(RUN_STAGE(work->stages, bin_planes, size, setup, stack->planes, bins.planes));
    TRY(blur_stack(work, &bins, sqrt(pow(sigma / bin, 2) - 0.25), &blurred));
    return RUN_STAGE(work->stages, take_off_binned, stack->size, setup, blurred, stack->planes);
}

spx_status prepare_frames(const preparer *self, const piv_frames *frames, const device_image *mask,
                          const plane_stack *stack, device_memory totals) {
    const stages *set = self->work->stages;
    TRY(load_frames(self->work, frames, mask, self->backgrounds.handle ? &self->backgrounds : NULL,
                    stack));
    if (!isnan(self->params->high_pass))
        TRY(high_pass(self->work, stack, self->params->high_pass));
    if (isnan(self->params->cap))
        return SPX_OK;
    plane_setup setup = setup_of(stack);
    setup.cap = (float)self->params->cap;
    TRY(SUM_STAGE(set, sum_pixels, stack->size, setup, totals, 0, stack->planes));
    TRY(SUM_STAGE(set, sum_deviations, stack->size, setup, totals, 4, stack->planes, totals));
    return RUN_STAGE(set, cap_pixels, stack->size, setup, totals, stack->planes);
}
