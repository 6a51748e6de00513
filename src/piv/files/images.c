#include "piv/files/images.h"

#include <stdlib.h>
#include <string.h>

#include "base/image.h"
#include "piv/files/background.h"

static spx_status read_mask(piv_images *self, spx_image *mask) {
    spx_image frame;
    TRY(spx_source_read(self->masks, &frame));
    const size_t pixels = (size_t)frame.width * (size_t)frame.height;
    uint8_t *bytes = self->mask_ring + (size_t)(self->masks_read++ % self->ring_length) * pixels;
    for (size_t i = 0; i < pixels; i++)
        bytes[i] =
            (pixel_value(frame.data, (ptrdiff_t)i, frame.type) != 0) != self->job->mask_keeps;
    *mask = (spx_image){bytes, frame.width, frame.height, 0, SPX_U8};
    return SPX_OK;
}

spx_status piv_images_mask(piv_images *self, int64_t pair, spx_image *mask) {
    TRY(source_seek(self->masks, pair));
    const spx_status status = read_mask(self, mask);
    if (status == SPX_EMPTY)
        return FAIL(SPX_ERROR_INPUT,
                    "%s has no mask for pair %lld; give one for each, or one for all",
                    self->job->mask, (long long)pair);
    return status;
}

spx_status piv_images_rewind(piv_images *self) {
    spx_source_close(&self->masks);
    return *self->job->mask ? spx_source_open((const char *[]){self->job->mask}, 1, &self->masks)
                            : SPX_OK;
}

static spx_status load_masks(piv_images *self, spx_piv_params *params) {
    TRY(piv_images_rewind(self));
    const frame_shape shape = self->masks->files.shape;
    params->mask_each_pair = spx_source_length(self->masks) != 1;
    self->ring_length = params->mask_each_pair ? params->queue_depth + 1 : 1;
    self->mask_ring = calloc((size_t)self->ring_length, frame_bytes(shape) / shape.type);
    if (!self->mask_ring)
        return OUT_OF_MEMORY();
    params->mask = params->mask_each_pair ? NULL : &self->fixed_mask;
    return params->mask ? read_mask(self, &self->fixed_mask) : SPX_OK;
}

static uint64_t hash_image(uint64_t hash, const spx_image *image) {
    return hash_bytes(hash, image->data, (size_t)image->height * image_row_bytes(image));
}

static bool asks_for(const piv_images *self, const char *word) {
    return strcmp(self->job->background, word) == 0;
}

spx_status piv_images_load(piv_images *self, const spx_piv_job *job, const spx_run_params *run,
                           spx_piv_params *params) {
    self->job = job;
    if (*job->mask)
        TRY(load_masks(self, params));
    if (asks_for(self, "min") || asks_for(self, "mean"))
        return check_rereadable(run, "a background of the frames");
    self->finds_background = asks_for(self, "") && !params->backgrounds[0] && is_rereadable(run);
    return asks_for(self, "") || asks_for(self, "off")
               ? SPX_OK
               : spx_image_load(job->background, self->backgrounds);
}

static void write_fingerprint(uint64_t hash, char text[FINGERPRINT_SIZE]) {
    snprintf(text, FINGERPRINT_SIZE, hash == HASH_START ? "none" : "%016llx",
             (unsigned long long)hash);
}

spx_status piv_images_survey(piv_images *self, const spx_source *source, const schedule *plan,
                             spx_piv_params *params) {
    const bool is_given = self->backgrounds[0].data != NULL;
    if (self->finds_background)
        TRY(make_backgrounds(source, plan, BACKGROUND_FOUND, self->backgrounds));
    else if (asks_for(self, "min") || asks_for(self, "mean"))
        TRY(make_backgrounds(source, plan,
                             asks_for(self, "min") ? BACKGROUND_MINIMUM : BACKGROUND_MEAN,
                             self->backgrounds));
    uint64_t hash = HASH_START;
    for (int side = 0; side < 2 && self->backgrounds[side].data; side++)
        hash = hash_image(hash, params->backgrounds[side] = &self->backgrounds[side]);
    write_fingerprint(is_given ? HASH_START : hash, self->found_fingerprint);
    hash = is_given ? hash : HASH_START;
    for (int i = 0; self->masks && i < self->masks->files.count; i++)
        hash = hash_bytes(hash, &self->masks->files.parts[i].sample, sizeof(uint64_t));
    write_fingerprint(hash_image(hash, &self->fixed_mask), self->fingerprint);
    return SPX_OK;
}

void piv_images_free(piv_images *self) {
    spx_source_close(&self->masks);
    free(self->mask_ring);
    free((void *)self->backgrounds[0].data);
    free((void *)self->backgrounds[1].data);
}
