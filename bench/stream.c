#include "stream.h"

pair_stream open_stream(spx_device *device, scene *pairs, bool is_pageable) {
    pair_stream self = {.scene = pairs};
    const spx_image first = {pairs->frames, pairs->flow.width, pairs->flow.height, 0, SPX_U8};
    must(spx_piv_method()->create(device, first.width, first.height, first.type, &pairs->params,
                                  &self.plan, &self.info));
    self.frames = make_rotation(self.info.device, first, 2 * SCENE_SEEDS);
    if (is_pageable)
        add_pageable_copies(&self.frames);
    if (needs_uploads(&self.frames)) /* the first job in each slot of the queue takes longer */
        stream_pairs(&self, 2 * self.info.queue_depth);
    return self;
}

void close_stream(pair_stream *self) {
    free_rotation(&self->frames);
    spx_piv_method()->destroy(self->plan);
}

void stream_pairs(void *stream, int count) {
    pair_stream *self = stream;
    const spx_method *method = spx_piv_method();
    for (int submitted = 0, fetched = 0; fetched < count; fetched++) {
        for (; submitted < count && submitted - fetched < self->info.queue_depth; submitted++) {
            spx_image pair[2];
            for (int side = 0; side < 2; side++)
                pair[side] = next_image(&self->frames);
            must(method->submit(self->plan, pair, 0));
        }
        spx_record field;
        must(method->fetch(self->plan, SPX_FOREVER, &field));
        check_field(self->scene, &field);
    }
}

void run_single_pairs(void *stream, int count) {
    for (int i = 0; i < count; i++)
        stream_pairs(stream, 1);
}

void upload_pairs(void *stream, int count) {
    upload_images(&((pair_stream *)stream)->frames, 2 * count);
}
