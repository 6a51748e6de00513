#include "stream.h"

pair_stream open_stream(spx_device *device, scene *pairs) {
    pair_stream self = {.scene = pairs};
    const spx_image first = {pairs->frames, pairs->flow.width, pairs->flow.height, 0, SPX_U8};
    must(spx_piv_create(device, first.width, first.height, first.type, &pairs->params, &self.piv));
    self.frames = make_rotation(spx_piv_device(self.piv), first, 2 * SCENE_SEEDS);
    return self;
}

void close_stream(pair_stream *self) {
    free_rotation(&self->frames);
    spx_piv_destroy(&self->piv);
}

void stream_pairs(void *stream, int count) {
    pair_stream *self = stream;
    for (int submitted = 0, fetched = 0; fetched < count; fetched++) {
        for (; submitted < count && submitted - fetched < self->scene->params.queue_depth;
             submitted++) {
            const spx_image first = next_image(&self->frames), second = next_image(&self->frames);
            must(spx_piv_submit(self->piv, &first, &second, 0));
        }
        spx_piv_field field;
        must(spx_piv_fetch(self->piv, SPX_FOREVER, &field));
        check_field(self->scene, field.u, field.v);
    }
}

void run_single_pairs(void *stream, int count) {
    for (int i = 0; i < count; i++)
        stream_pairs(stream, 1);
}

void upload_pairs(void *stream, int count) {
    upload_images(&((pair_stream *)stream)->frames, 2 * count);
}
