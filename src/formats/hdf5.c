/* Images and stacks in HDF5 files, among them MATLAB's of version 7.3. */
#include <stdlib.h>
#include <string.h>

#include "formats/hdf5_chunks.h"

/* A file may start with a block of the user's, of this size times a power of two. */
enum { LEAST_USER_BLOCK = 512 };

/* Zstandard shrinks blank frames about 30,000 times. Plain chunks may have some gaps. */
enum { BEST_FILTERED_RATIO = 1 << 16, BEST_PLAIN_RATIO = 4 };

typedef struct stack_details {
    char name[HDF5_NAME_SIZE];
    hdf5_axes axes;
    bool is_chunked;
    hdf5_chunks chunks;
    bool is_raster; /* we read it without libhdf5, and so on any number of threads at once */
    raster stored;
} stack_details;

typedef struct open_stack {
    hid_t file, dataset;
    void *unturned; /* a frame as it is stored, if that is transposed */
} open_stack;

static bool find_signature(const decoder *input, uint64_t *place) {
    static const uint8_t SIGNATURE[8] = {0x89, 'H', 'D', 'F', '\r', '\n', 0x1A, '\n'};
    uint8_t found[sizeof SIGNATURE];
    for (*place = 0; *place + sizeof found <= input->size;
         *place = MAX(2 * *place, LEAST_USER_BLOCK))
        if (read_at(input, *place, sizeof found, found) == SPX_OK &&
            memcmp(found, SIGNATURE, sizeof found) == 0)
            return true;
    return false;
}

static bool recognises(const decoder *input) {
    return find_signature(input, &(uint64_t){0});
}

static bool is_usual_type(hid_t type) {
    const hid_t usual[] = {H5T_STD_U8LE,   H5T_STD_U8BE,   H5T_STD_I8LE,   H5T_STD_I8BE,
                           H5T_STD_U16LE,  H5T_STD_U16BE,  H5T_STD_I16LE,  H5T_STD_I16BE,
                           H5T_STD_U32LE,  H5T_STD_U32BE,  H5T_STD_I32LE,  H5T_STD_I32BE,
                           H5T_IEEE_F32LE, H5T_IEEE_F32BE, H5T_IEEE_F64LE, H5T_IEEE_F64BE};
    for (int i = 0; i < LENGTH(usual); i++)
        if (H5Tequal(type, usual[i]) > 0)
            return true;
    return false;
}

/* libhdf5 converts the types that we have no code for, such as integers of 64 bits. */
static spx_status read_samples(hid_t type, stack_details *stack, frame_shape *shape) {
    const H5T_class_t kind = H5Tget_class(type);
    const size_t bytes = H5Tget_size(type);
    if ((kind != H5T_INTEGER && kind != H5T_FLOAT) || bytes < 1 || bytes > 8 ||
        H5Tget_precision(type) + (size_t)H5Tget_offset(type) > 8 * bytes)
        return FAIL(SPX_ERROR_INPUT, "its data set %s does not hold real numbers of up to 64 bits",
                    stack->name);
    sample_format *samples = &stack->stored.samples;
    *samples = (sample_format){kind == H5T_FLOAT                   ? FLOAT_SAMPLES
                               : H5Tget_sign(type) == H5T_SGN_NONE ? UNSIGNED_SAMPLES
                                                                   : SIGNED_SAMPLES,
                               8 * (int)bytes, H5Tget_order(type) == H5T_ORDER_BE, 1};
    stack->is_raster = is_usual_type(type);
    const hsize_t *sides = stack->axes.lengths + stack->axes.row_axis;
    const int x = stack->axes.is_transposed ? 0 : 1;
    TRY(make_shape((int64_t)MIN(sides[x], INT64_MAX), (int64_t)MIN(sides[1 - x], INT64_MAX),
                   bytes <= 2 ? samples : &(sample_format){FLOAT_SAMPLES, 32, false, 1}, shape));
    stack->stored.stride = stored_row_bytes(samples, sides[1]);
    return SPX_OK;
}

static uint64_t stored_image_bytes(const stack_details *stack) {
    return stack->stored.stride * stack->axes.lengths[stack->axes.row_axis];
}

static spx_status count_contiguous(const decoder *input, hid_t dataset, stack_details *stack,
                                   int *whole) {
    const uint64_t stored = H5Dget_storage_size(dataset), each = stored_image_bytes(stack);
    if (stored != 0 && stored / each != (uint64_t)*whole)
        return FAIL(SPX_ERROR_INPUT, "its data set %s does not fit its storage, so it is damaged",
                    stack->name);
    stack->stored.start = H5Dget_offset(dataset);
    const uint64_t held = stored ? input->size - MIN(stack->stored.start, input->size) : 0;
    *whole = (int)MIN((uint64_t)*whole, held / each);
    return SPX_OK;
}

static spx_status count_chunked(const decoder *input, hid_t dataset, const stack_details *stack,
                                bool is_cut, int *whole) {
    uint64_t user_block;
    find_signature(input, &user_block);
    *whole = is_cut ? count_uncut_images(dataset, &stack->axes, &stack->chunks, *whole,
                                         input->size - user_block)
                    : count_written_images(dataset, &stack->axes, &stack->chunks, *whole);
    uint64_t claimed;
    if (__builtin_mul_overflow((uint64_t)*whole, stored_image_bytes(stack), &claimed))
        claimed = UINT64_MAX;
    return check_claim(input, claimed,
                       stack->chunks.is_filtered ? BEST_FILTERED_RATIO : BEST_PLAIN_RATIO);
}

static spx_status count_whole_images(const decoder *input, hid_t dataset, hid_t creation,
                                     bool is_cut, file_layout *layout) {
    stack_details *stack = layout->details;
    const H5D_layout_t storage = H5Pget_layout(creation);
    const int claimed = layout->frames;
    stack->is_raster &= storage == H5D_CONTIGUOUS;
    stack->is_chunked = storage == H5D_CHUNKED;
    if (stack->is_chunked) {
        TRY(read_hdf5_chunks(creation, &stack->axes, (size_t)stack->stored.samples.bits / 8,
                             &stack->chunks));
        TRY(count_chunked(input, dataset, stack, is_cut, &layout->frames));
    } else if (storage == H5D_CONTIGUOUS) {
        TRY(count_contiguous(input, dataset, stack, &layout->frames));
    } else if (is_cut ||
               H5Dget_storage_size(dataset) / stored_image_bytes(stack) != (uint64_t)claimed) {
        layout->frames = 0; /* the pixels are in the data set's header, which may not be whole */
    }
    if (layout->frames == claimed && !is_cut)
        return SPX_OK;
    spx_set_error(is_cut
                      ? "it is cut short, and only %d of the %d images of %s are known to be whole"
                      : "it has pixels for only %d of the %d images of %s; the rest were never "
                        "written, or are damaged",
                  layout->frames, claimed, stack->name);
    return layout->frames ? note_damage(layout) : SPX_ERROR_INPUT;
}

static spx_status describe(const decoder *input, open_stack *opened, bool is_cut,
                           file_layout *layout) {
    stack_details *stack = layout->details;
    const spx_status chosen =
        hdf5_choose_dataset(opened->file, layout->reading->dataset, stack->name);
    if (chosen == SPX_ERROR_INPUT && is_cut)
        return FAIL(chosen, "it is cut short, and its data sets cannot be listed; copy it again");
    TRY(chosen);
    TRY(hdf5_open_dataset(opened->file, stack->name, 0, 0, &opened->dataset));
    const bool is_from_matlab = memcmp(input->head, "MATLAB", strlen("MATLAB")) == 0;
    TRY(read_hdf5_axes(opened->dataset, stack->name, is_from_matlab, &stack->axes, layout));
    const hid_t type = H5Dget_type(opened->dataset);
    const hid_t creation = H5Dget_create_plist(opened->dataset);
    spx_status status = read_samples(type, stack, &layout->shape);
    if (status == SPX_OK)
        status = count_whole_images(input, opened->dataset, creation, is_cut, layout);
    hdf5_close(creation);
    hdf5_close(type);
    return status;
}

static spx_status probe(decoder *input, file_layout *layout) {
    if (!(layout->details = calloc(1, sizeof(stack_details))))
        return OUT_OF_MEMORY();
    open_stack opened = {0};
    bool is_cut;
    enter_hdf5();
    spx_status status = hdf5_open_file(input->path, &opened.file, &is_cut);
    if (status == SPX_OK)
        status = describe(input, &opened, is_cut, layout);
    hdf5_close(opened.dataset);
    hdf5_close(opened.file);
    leave_hdf5();
    return status;
}

static void free_stack(void *state) {
    open_stack *self = state;
    enter_hdf5();
    hdf5_close(self->dataset);
    hdf5_close(self->file);
    leave_hdf5();
    free(self->unturned);
    free(self);
}

static spx_status read_image(const open_stack *self, const hdf5_axes *axes, int image,
                             spx_pixel type, void *pixels) {
    hsize_t corner[H5S_MAX_RANK], counts[H5S_MAX_RANK];
    locate_hdf5_image(axes, image, corner);
    for (int i = 0; i < axes->rank; i++)
        counts[i] = i < axes->row_axis ? 1 : axes->lengths[i];
    const hid_t native = type == SPX_U8    ? H5T_NATIVE_UINT8
                         : type == SPX_U16 ? H5T_NATIVE_UINT16
                                           : H5T_NATIVE_FLOAT;
    const hid_t memory = H5Screate_simple(axes->rank, counts, NULL);
    const hid_t stored = H5Dget_space(self->dataset);
    const bool is_read =
        H5Sselect_hyperslab(stored, H5S_SELECT_SET, corner, NULL, counts, NULL) >= 0 &&
        H5Dread(self->dataset, native, memory, stored, H5P_DEFAULT, pixels) >= 0;
    const spx_status status = is_read ? SPX_OK : hdf5_failure();
    hdf5_close(stored);
    hdf5_close(memory);
    return status;
}

/* libhdf5 gives all who open a data set the same cache, so more readers take no more memory. */
static spx_status open_and_read(const char *path, open_stack *self, const stack_details *stack,
                                int image, spx_pixel type, void *pixels) {
    if (!self->file) {
        TRY(hdf5_open_file(path, &self->file, &(bool){false}));
        TRY(hdf5_open_dataset(self->file, stack->name, stack->chunks.cached_chunks,
                              stack->chunks.cached_bytes, &self->dataset));
    }
    if (stack->is_chunked && !is_image_written(self->dataset, &stack->axes, &stack->chunks, image))
        return FAIL(SPX_ERROR_INPUT, "some of its pixels were never written, or are damaged");
    return read_image(self, &stack->axes, image, type, pixels);
}

static spx_status read_as_stored(decoder *input, const stack_details *stack, int image,
                                 frame_shape shape, void *pixels) {
    if (stack->is_raster) {
        raster stored = stack->stored;
        stored.start += (uint64_t)image * stored_image_bytes(stack);
        return read_raster(input, &stored, shape, pixels);
    }
    enter_hdf5();
    const spx_status status =
        open_and_read(input->path, input->state, stack, image, shape.type, pixels);
    leave_hdf5();
    return status;
}

/* Goes by way of a small tile, because rows whose length is a power of two would push each other
 * out of the processor's cache. It is inlined so that a pixel's size is a constant. */
static inline __attribute__((always_inline)) void
transpose(const uint8_t *columns, size_t width, size_t height, size_t size, uint8_t *rows) {
    enum { SIDE = 64 };
    uint8_t tile[SIDE][SIDE * sizeof(float)];
    for (size_t left = 0; left < width; left += SIDE) {
        for (size_t top = 0; top < height; top += SIDE) {
            const size_t across = MIN(SIDE, width - left), down = MIN(SIDE, height - top);
            for (size_t x = 0; x < across; x++)
                memcpy(tile[x], columns + ((left + x) * height + top) * size, down * size);
            for (size_t y = 0; y < down; y++) {
                uint8_t *row = rows + ((top + y) * width + left) * size;
#pragma GCC unroll 8
                for (size_t x = 0; x < across; x++)
                    memcpy(row + x * size, tile[x] + y * size, size);
            }
        }
    }
}

static spx_status decode(decoder *input, const file_layout *layout, int frame, frame_shape wanted,
                         void *pixels) {
    const stack_details *stack = layout->details;
    TRY(check_shape(layout->shape, wanted));
    if (!input->state) {
        input->free_state = free_stack;
        if (!(input->state = calloc(1, sizeof(open_stack))))
            return OUT_OF_MEMORY();
    }
    if (!stack->axes.is_transposed)
        return read_as_stored(input, stack, frame, wanted, pixels);
    open_stack *self = input->state;
    const frame_shape unturned = {wanted.height, wanted.width, wanted.type};
    if (!self->unturned && !(self->unturned = malloc(frame_bytes(unturned))))
        return OUT_OF_MEMORY();
    TRY(read_as_stored(input, stack, frame, unturned, self->unturned));
    const size_t width = (size_t)wanted.width, height = (size_t)wanted.height;
    if (wanted.type == SPX_U8)
        transpose(self->unturned, width, height, sizeof(uint8_t), pixels);
    else if (wanted.type == SPX_U16)
        transpose(self->unturned, width, height, sizeof(uint16_t), pixels);
    else
        transpose(self->unturned, width, height, sizeof(float), pixels);
    return SPX_OK;
}

const image_format hdf5_format = {"HDF5", "h5 hdf5", recognises, probe, decode, TAKES_DATASET};
