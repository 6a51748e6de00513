#include "piv/files/images.h"

#include <stdlib.h>
#include <string.h>

#include "base/image.h"
#include "piv/files/background.h"
#include "piv/files/found_mask.h"
#include "piv/files/mask_shapes.h"

static spx_image piv_images_mask(piv_images *self, const spx_image *stored) {
    const size_t pixels = (size_t)stored->width * (size_t)stored->height;
    uint8_t *bytes = self->mask_ring + (size_t)(self->masks_made++ % self->ring_length) * pixels;
    for (size_t i = 0; i < pixels; i++)
        bytes[i] =
            (pixel_value(stored->data, (ptrdiff_t)i, stored->type) != 0) != self->job->mask_keeps;
    return (spx_image){bytes, stored->width, stored->height, 0, SPX_U8};
}

static spx_status create_ring(piv_images *self, int length, const spx_image *stored) {
    self->ring_length = length;
    self->mask_ring = calloc((size_t)length, (size_t)stored->width * (size_t)stored->height);
    return self->mask_ring ? SPX_OK : OUT_OF_MEMORY();
}

/* Only the plan knows how many pairs it has in flight, which may be more than were asked for. */
spx_status piv_images_mask_of_pair(piv_images *self, const run *owner, const source_frame *stored,
                                   int64_t pair, spx_image *mask) {
    if (!stored || !stored->image.data)
        return FAIL(SPX_ERROR_INPUT,
                    "%s has no mask for pair %lld; give one for each, or one for all",
                    self->job->mask, (long long)pair);
    if (!self->mask_ring)
        TRY(create_ring(self, owner->tables[MAIN_TABLE].spec.plan.queue_depth + 1, &stored->image));
    *mask = piv_images_mask(self, &stored->image);
    return SPX_OK;
}

static spx_status load_masks(piv_images *self, run *owner, spx_piv_params *params) {
    TRY(spx_source_open((const char *[]){self->job->mask}, 1, &owner->second_source));
    const frame_shape shape = owner->second_source->files.shape,
                      frames = owner->source->files.shape;
    if (!same_size(shape, frames))
        return FAIL(SPX_ERROR_INPUT, "the mask is %d x %d px, but the frames are %d x %d",
                    shape.width, shape.height, frames.width, frames.height);
    params->mask_each_pair = spx_source_length(owner->second_source) != 1;
    params->mask = params->mask_each_pair ? NULL : &self->fixed_mask;
    if (params->mask_each_pair)
        return SPX_OK;
    spx_image stored;
    TRY(spx_source_read(owner->second_source, &stored));
    TRY(create_ring(self, 1, &stored));
    self->fixed_mask = piv_images_mask(self, &stored);
    return SPX_OK;
}

static spx_status draw_mask(piv_images *self, const run *owner, spx_piv_params *params) {
    const frame_shape shape = owner->source->files.shape;
    const size_t pixels = (size_t)shape.width * (size_t)shape.height;
    uint8_t *bytes = self->mask_ring = calloc(pixels, 1);
    if (!bytes)
        return OUT_OF_MEMORY();
    int count;
    bool has_auto;
    TRY(draw_mask_shapes(self->job->mask, &(mask_canvas){bytes, shape.width, shape.height, 0, 0, 1},
                         &count, &has_auto));
    if (count == 0 && self->job->mask_keeps)
        return FAIL(SPX_ERROR_ARGUMENT, "mask_keeps turns an image or shapes round, and not a mask "
                                        "that is found; leave it out");
    for (size_t i = 0; i < pixels && self->job->mask_keeps; i++)
        bytes[i] = !bytes[i];
    if (has_auto) {
        TRY(check_rereadable(&owner->params, "--mask auto"));
        TRY(add_found_mask(owner->source, &owner->schedule, bytes));
    }
    self->fixed_mask = (spx_image){bytes, shape.width, shape.height, 0, SPX_U8};
    params->mask = &self->fixed_mask;
    return SPX_OK;
}

static bool asks_for(const piv_images *self, const char *word) {
    return strcmp(self->job->background, word) == 0;
}

static spx_status load_backgrounds(piv_images *self, const run *owner, const spx_piv_params *params,
                                   bool *is_given) {
    const bool is_minimum = asks_for(self, "min");
    *is_given = false;
    if (is_minimum || asks_for(self, "mean")) {
        TRY(check_rereadable(&owner->params, "a background of the frames"));
        return make_backgrounds(owner->source, &owner->schedule,
                                is_minimum ? BACKGROUND_MINIMUM : BACKGROUND_MEAN,
                                self->backgrounds);
    }
    if (asks_for(self, "") && !params->backgrounds[0] && is_rereadable(&owner->params))
        return make_backgrounds(owner->source, &owner->schedule, BACKGROUND_FOUND,
                                self->backgrounds);
    *is_given = !asks_for(self, "") && !asks_for(self, "off");
    return *is_given ? spx_image_load(self->job->background, self->backgrounds) : SPX_OK;
}

static uint64_t hash_image(uint64_t hash, const spx_image *image) {
    return hash_bytes(hash, image->data, (size_t)image->height * image_row_bytes(image));
}

static void write_fingerprint(uint64_t hash, char text[CHECKSUM_TEXT_SIZE]) {
    if (hash == HASH_START)
        snprintf(text, CHECKSUM_TEXT_SIZE, "none");
    else
        checksum_text(hash, text);
}

spx_status piv_images_load(piv_images *self, const spx_piv_job *job, run *owner,
                           spx_piv_params *params) {
    bool is_given;
    self->job = job;
    if (is_mask_of_shapes(job->mask))
        TRY(draw_mask(self, owner, params));
    else if (*job->mask)
        TRY(load_masks(self, owner, params));
    TRY(load_backgrounds(self, owner, params, &is_given));
    uint64_t hash = HASH_START;
    for (int side = 0; side < 2 && self->backgrounds[side].data; side++)
        hash = hash_image(hash, params->backgrounds[side] = &self->backgrounds[side]);
    write_fingerprint(is_given ? HASH_START : hash, self->found_fingerprint);
    hash = is_given ? hash : HASH_START;
    for (int i = 0; owner->second_source && i < owner->second_source->files.count; i++)
        hash = hash_bytes(hash, &owner->second_source->files.parts[i].sample, sizeof(uint64_t));
    write_fingerprint(hash_image(hash, &self->fixed_mask), self->fingerprint);
    if (!params->mask_each_pair)
        spx_source_close(&owner->second_source);
    return SPX_OK;
}

void piv_images_free(piv_images *self) {
    free(self->mask_ring);
    free((void *)self->backgrounds[0].data);
    free((void *)self->backgrounds[1].data);
}
