#include "align/files/relion_copies.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "align/files/shared_output.h"
#include "base/image.h"
#include "sink/draft.h"

static const char GAIN_ROLE[] = "turned gain", DEFECTS_ROLE[] = "listed defects";

static size_t pixel_count(const spx_image *image) {
    return (size_t)image->width * (size_t)image->height;
}

/* We repair a pixel whose gain is negative or not finite, and RELION only one whose gain is 0. */
static bool has_only_factors(const spx_image *gain) {
    for (int y = 0; y < gain->height; y++)
        for (int x = 0; x < gain->width; x++)
            if (!isfinite(image_pixel(gain, x, y)) || image_pixel(gain, x, y) < 0)
                return false;
    return true;
}

static bool serves_as_it_is(const calibration *self) {
    const spx_align_params *given = self->given;
    const char *path = self->job->gain_file;
    const char *ending = path ? strrchr(path, '.') : NULL;
    if (!ending || given->gain_turn || given->gain_flip == SPX_FLIP_X ||
        !has_only_factors(given->gain))
        return false;
    const bool is_flipped = (given->gain_flip == SPX_FLIP_Y) != is_reversed(self->kind);
    if (strcmp(ending, ".mrc") == 0)
        return !is_flipped;
    return self->kind.container == EER_CONTAINER
               ? !is_flipped && strcmp(ending, ".gain") == 0
               : is_flipped && given->gain->type == SPX_F32 && strcmp(ending, ".tif") == 0;
}

static void name_copy(const char *star, const char *stem, uint32_t checksum, const char *ending,
                      char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%.*s%s_%08x%s", (int)(basename(star) - star), star, stem, checksum,
             ending);
}

static uint32_t checksum_of_floats(const spx_image *image) {
    return (uint32_t)hash_number(checksum_of_bytes(image->data, pixel_count(image) * sizeof(float)),
                                 image->width);
}

spx_status declare_relion_copies(calibration *self, const char *star, const input_list *inputs) {
    if (self->gain.data && !*self->gain_name) {
        const bool is_eer = self->kind.container == EER_CONTAINER;
        self->lacks_gain_copy = !serves_as_it_is(self);
        if (self->lacks_gain_copy)
            name_copy(star, is_eer ? "inverse_gain" : "gain", checksum_of_floats(&self->gain),
                      ".mrc", self->gain_name);
        else
            snprintf(self->gain_name, PATH_MAX, "%s", self->job->gain_file);
    }
    if (self->marked_gain.data && !*self->defects_name) {
        self->lacks_defects_copy = true;
        name_copy(star, "defects", checksum_of_floats(&self->marked_gain), ".txt",
                  self->defects_name);
    }
    if (self->lacks_gain_copy)
        TRY(check_shared_output(GAIN_ROLE, self->gain_name, inputs));
    return self->lacks_defects_copy ? check_shared_output(DEFECTS_ROLE, self->defects_name, inputs)
                                    : SPX_OK;
}

static spx_status save_image(const spx_image *image, const char *path) {
    spx_stack *stack;
    TRY(spx_stack_create(path, 1, &stack));
    const spx_status status = spx_stack_append(stack, image);
    if (status != SPX_OK)
        spx_stack_discard(&stack);
    return status == SPX_OK ? spx_stack_close(&stack) : status;
}

/* RELION divides the frames of an EER movie by an MRC gain. */
static spx_status save_gain(const void *context, const char *path) {
    const calibration *self = context;
    spx_image gain = self->gain;
    if (access(path, F_OK) == 0)
        return SPX_OK;
    if (self->kind.container != EER_CONTAINER)
        return save_image(&gain, path);
    const float *factors = gain.data;
    float *inverse = malloc(pixel_count(&gain) * sizeof *inverse);
    if (!inverse)
        return OUT_OF_MEMORY();
    for (size_t i = 0; i < pixel_count(&gain); i++)
        inverse[i] = factors[i] > 0 ? 1 / factors[i] : 0;
    gain.data = inverse;
    const spx_status status = save_image(&gain, path);
    free(inverse);
    return status;
}

/* Each run of defects within a row is a line of x, y, width and height. */
static spx_status save_defects(const void *context, const char *path) {
    const spx_image *gain = &((const calibration *)context)->marked_gain;
    if (access(path, F_OK) == 0)
        return SPX_OK;
    draft file;
    FILE *stream;
    TRY(draft_open(&file, path, &stream));
    for (int y = 0; y < gain->height; y++) {
        for (int x = 0; x < gain->width; x++) {
            const int first = x;
            while (x < gain->width && image_pixel(gain, x, y) == 0)
                x++;
            if (x > first)
                fprintf(stream, "%d %d %d 1\n", first, y, x - first);
        }
    }
    return draft_close_and_publish(&file, stream);
}

spx_status save_relion_copies(calibration *self) {
    if (self->lacks_gain_copy)
        TRY(save_shared_output(GAIN_ROLE, self->gain_name, save_gain, self));
    if (self->lacks_defects_copy)
        TRY(save_shared_output(DEFECTS_ROLE, self->defects_name, save_defects, self));
    self->lacks_gain_copy = self->lacks_defects_copy = false;
    return SPX_OK;
}
