/* Photron's .mraw: bare frames, end to end, which a header in another file describes. */
#include <stdlib.h>

#include "formats/camera_file.h"
#include "formats/packed.h"
#include "formats/photron_header.h"

/* A header comes here only if its frames are not beside it. It is recognised to say so. */
static bool recognises(const decoder *input) {
    return has_extension(input->path, "mraw cih cihx");
}

static uint64_t stored_bytes(const sample_format *samples, frame_shape shape) {
    return packed_bytes((uint64_t)shape.width * (uint64_t)shape.height, samples->bits);
}

static spx_status find_shape(const photron_header *header, sample_format *samples,
                             frame_shape *shape) {
    if (header->bits != 8 && header->bits != 12 && header->bits != 16)
        return FAIL(SPX_ERROR_INPUT, "its pixels have %lld bits; save it with 8, 12 or 16",
                    (long long)header->bits);
    *samples = (sample_format){UNSIGNED_SAMPLES, (int)header->bits, false, 1};
    TRY(make_shape(header->width, header->height, samples, shape));
    if (header->width * header->height * header->bits % 8)
        return FAIL(SPX_ERROR_INPUT, "its frames end within a byte; save it with 16 bits");
    return SPX_OK;
}

static spx_status probe(decoder *input, file_layout *layout) {
    if (!has_extension(input->path, "mraw"))
        return FAIL(SPX_ERROR_INPUT,
                    "it is a Photron header without a .mraw file of the same name beside it; if "
                    "the frames were saved as images, name their folder");
    photron_header header;
    TRY(read_photron_header(input->path, &header));
    sample_format *samples = layout->details = malloc(sizeof *samples);
    if (!samples)
        return OUT_OF_MEMORY();
    TRY(find_shape(&header, samples, &layout->shape));
    TRY(check_frame_count(header.frames));
    const uint64_t bytes = stored_bytes(samples, layout->shape);
    const uint64_t described = bytes * (uint64_t)header.frames;
    TRY(check_claim(input, bytes, 1));
    /* The size is the only sign that a header belongs to these frames. */
    if (input->size > described)
        return FAIL(SPX_ERROR_INPUT,
                    "it has %llu bytes, and its header describes only %llu; put the header that "
                    "was saved with it beside it",
                    (unsigned long long)input->size, (unsigned long long)described);
    layout->frames = (int)(input->size / bytes);
    layout->interval = header.rate > 0 ? (double)header.step / header.rate : 0;
    layout->header_hash = hash_bytes(HASH_START, &header, sizeof header);
    return note_if_cut(layout, header.frames);
}

static spx_status decode(decoder *input, const file_layout *layout, int frame, frame_shape wanted,
                         void *pixels) {
    const sample_format *samples = layout->details;
    TRY(check_shape(layout->shape, wanted));
    const raster stored = {*samples, (uint64_t)frame * stored_bytes(samples, wanted),
                           stored_row_bytes(samples, (size_t)wanted.width)};
    return samples->bits == 12 ? read_packed(input, stored.start, samples->bits, wanted, pixels)
                               : read_raster(input, &stored, wanted, pixels);
}

const image_format mraw_format = {"Photron MRAW", "mraw", recognises, probe, decode};
