#include "stream.h"

#include <stdlib.h>
#include <string.h>

enum { ROTATION_BYTES = 256 << 20 };

pair_stream open_stream(spx_device *device, scene *pairs) {
    const size_t bytes = pairs->frame_bytes;
    pair_stream self = {.scene = pairs, .frame_count = 4 * (int)(1 + ROTATION_BYTES / (4 * bytes))};
    must(spx_piv_create(device, pairs->flow.width, pairs->flow.height, SPX_U8, &pairs->params,
                        &self.piv));
    device = spx_piv_device(self.piv);
    self.pinned = must_have(calloc((size_t)self.frame_count, sizeof(void *)));
    self.arrays = must_have(calloc((size_t)self.frame_count, sizeof(spx_array *)));
    for (int i = 0; i < self.frame_count; i++) {
        void *handle;
        must(spx_pinned_alloc(device, bytes, &self.pinned[i]));
        memcpy(self.pinned[i], scene_frame(pairs, i), bytes);
        must(spx_array_wrap_host(device, self.pinned[i], bytes, &self.arrays[i]));
        must(spx_array_device(self.arrays[i], SPX_READ, &handle));
    }
    return self;
}

void close_stream(pair_stream *self) {
    for (int i = 0; i < self->frame_count; i++) {
        spx_array_destroy(&self->arrays[i]);
        spx_pinned_free(spx_piv_device(self->piv), self->pinned[i]);
    }
    free(self->arrays);
    free(self->pinned);
    spx_piv_destroy(&self->piv);
}

static int take_frame(pair_stream *self) {
    const int index = self->next_frame;
    self->next_frame = (index + 1) % self->frame_count;
    return index;
}

static void take_pair(pair_stream *self, spx_image pair[2]) {
    for (int i = 0; i < 2; i++) {
        const int index = take_frame(self);
        pair[i] = (spx_image){.data = self->resident ? NULL : self->pinned[index],
                              .array = self->resident ? self->arrays[index] : NULL,
                              .width = self->scene->flow.width,
                              .height = self->scene->flow.height,
                              .type = SPX_U8};
    }
}

void stream_pairs(void *stream, int count) {
    pair_stream *self = stream;
    for (int submitted = 0, fetched = 0; fetched < count; fetched++) {
        for (; submitted < count && submitted - fetched < self->scene->params.queue_depth;
             submitted++) {
            spx_image pair[2];
            take_pair(self, pair);
            must(spx_piv_submit(self->piv, &pair[0], &pair[1], 0));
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
    pair_stream *self = stream;
    for (int i = 0; i < 2 * count; i++) {
        spx_array *array = self->arrays[take_frame(self)];
        void *memory;
        must(spx_array_host(array, SPX_READ_WRITE, &memory));
        must(spx_array_device(array, SPX_READ, &memory));
    }
}
