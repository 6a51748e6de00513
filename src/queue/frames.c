/* Checks the frames of a job, and decides how they reach the device. */
#include <limits.h>

#include "base/image.h"
#include "queue/queue.h"

spx_status queue_check_frame(queue_shape shape, int items, const spx_image *image) {
    const int height = items * shape.height;
    if (image->width != shape.width || image->height != height || image->type != shape.type)
        return FAIL(SPX_ERROR_ARGUMENT, "the image is %d x %d %s, but the plan is for %d x %d %s",
                    image->width, image->height, pixel_name(image->type), shape.width, height,
                    pixel_name(shape.type));
    if (!image->data == !image->array)
        return FAIL(SPX_ERROR_ARGUMENT, "an image needs either data or an array");
    const size_t stride = image_stride(image);
    const size_t start = image->array ? image->offset : (uintptr_t)image->data;
    if (stride < image_row_bytes(image) || stride > INT_MAX || stride % image->type ||
        start % image->type)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "an image's stride must hold a row, and its pixels be aligned to their size");
    if (!image->array)
        return SPX_OK;
    const size_t extent = stride * (size_t)(image->height - 1) + image_row_bytes(image);
    if (start > image->array->bytes || extent > image->array->bytes - start)
        return FAIL(SPX_ERROR_ARGUMENT, "the image reaches past the end of its array");
    if (extent / image->type > INT_MAX)
        return FAIL(SPX_ERROR_ARGUMENT, "an image in an array may span at most %d pixels", INT_MAX);
    return SPX_OK;
}

/* An array that belongs to another device, as it may after a fallback, is copied through the host.
 */
spx_status queue_place_frame(spx_device *device, const spx_image *image, device_memory upload,
                             device_image *placed, host_rows *rows) {
    const size_t stride = image_stride(image);
    const int pitch = (int)(stride / image->type);
    spx_array *array = image->array;
    if (array && array->device == device) {
        TRY(array_prepare(array, ON_DEVICE, SPX_READ));
        *placed = (device_image){array->memory, image->offset / image->type, pitch};
        return SPX_OK;
    }
    spx_image view;
    TRY(image_on_host(image, &view));
    const void *pixels = view.data;
    if (is_host(device)) {
        *placed = (device_image){{(void *)pixels, true}, 0, pitch};
    } else {
        *placed = (device_image){upload, 0, image->width};
        *rows = (host_rows){pixels, image_row_bytes(image), stride, (size_t)image->height};
    }
    return SPX_OK;
}
