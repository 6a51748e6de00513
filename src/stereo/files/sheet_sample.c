#include "stereo/files/sheet_sample.h"

#include <stdlib.h>
#include <string.h>

#include "base/image.h"

/* Pairs are tried until so many can be read. */
enum { SAMPLED_PAIRS = 4, MOST_TRIES = 16 };

typedef struct sample {
    const run *owner;
    spx_stereo_frames pairs[SAMPLED_PAIRS];
    int count;
} sample;

/* Gives SPX_EMPTY for a frame that cannot be read, which the run itself will report. */
static spx_status copy_frame(spx_source *reader, int64_t number, spx_image *copy) {
    spx_image frame;
    TRY(source_seek(reader, number));
    const spx_status status = spx_source_read(reader, &frame);
    TRY(status == SPX_ERROR_INPUT ? SPX_EMPTY : status);
    const size_t bytes = image_row_bytes(&frame) * (size_t)frame.height;
    void *pixels = copy->data ? (void *)copy->data : malloc(bytes);
    if (!pixels)
        return OUT_OF_MEMORY();
    *copy = frame;
    copy->data = memcpy(pixels, frame.data, bytes);
    return SPX_OK;
}

static spx_status copy_pair(const spx_source *source, int64_t first, int gap, spx_image frames[2]) {
    spx_source *reader = NULL;
    spx_status status = source_open_again(source, &reader);
    for (int i = 0; i < 2 && status == SPX_OK; i++)
        status = copy_frame(reader, first + i * gap, &frames[i]);
    spx_source_close(&reader);
    return status;
}

/* A video is decoded up to each sample, so it gives its first pairs. */
static spx_status read_sample(sample *self) {
    const run *owner = self->owner;
    const schedule *plan = &owner->schedule;
    const bool can_seek =
        spx_source_length(owner->source) >= 0 && spx_source_length(owner->other_source) >= 0;
    const int64_t pairs = MIN(jobs_before(plan, plan->end), can_seek ? NO_END : MOST_TRIES);
    const int64_t spacing = can_seek ? MAX(pairs / SAMPLED_PAIRS, 1) : 1;
    for (int64_t pair = 0, tries = 0;
         pair < pairs && self->count < SAMPLED_PAIRS && tries < MOST_TRIES; tries++) {
        spx_stereo_frames *own = &self->pairs[self->count];
        const int64_t first = plan->first + pair * plan->stride;
        spx_status status = copy_pair(owner->source, first, plan->gap, own->frames[0]);
        if (status == SPX_OK)
            status = copy_pair(owner->other_source, first, plan->gap, own->frames[1]);
        TRY(status == SPX_EMPTY ? SPX_OK : status);
        self->count += status == SPX_OK;
        pair += status == SPX_OK ? spacing : 1;
    }
    return self->count
               ? SPX_OK
               : FAIL(SPX_ERROR_INPUT, "no pair of both cameras can be read to find the sheet in; "
                                       "check the recordings, or --frames");
}

static void log_sheet(const spx_camera_model *model, const spx_sheet *sheet) {
    if (sheet->is_turned)
        spx_log(SPX_LOG_INFO,
                "the second camera sees the plate turned or from behind, and its axes "
                "are turned to the first one's");
    spx_log(
        SPX_LOG_INFO,
        "the sheet lies at z = %.4g %+.4g x %+.4g y (%s); %d places scatter about it by %.2g %s, "
        "and the cameras are aligned to %.2g px",
        sheet->plane[0], sheet->plane[1], sheet->plane[2], model->unit, sheet->places,
        sheet->scatter, model->unit, sheet->misalignment);
}

/* Digits that are only the arithmetic's would differ between the machines of a cluster. */
static void round_plane(const spx_camera_model *model, double plane[3]) {
    const double per_unit = pow(10, 6 - ceil(log10(model->x_range[1] - model->x_range[0])));
    for (int k = 0; k < 3; k++)
        plane[k] = round(plane[k] * (k ? 1e5 : per_unit)) / (k ? 1e5 : per_unit) + 0.0;
}

spx_status find_sheet_of_run(const run *owner, const spx_stereo_params *params, spx_sheet *sheet) {
    TRY(check_rereadable(&owner->params, "finding the sheet, unless there is --sheet plate,"));
    sample self = {owner};
    spx_stereo_params unmasked = *params;
    unmasked.cameras[0].mask_each_pair = unmasked.cameras[1].mask_each_pair = 0;
    spx_status status = read_sample(&self);
    if (status == SPX_OK)
        status = spx_stereo_find_sheet(&unmasked, self.pairs, self.count, sheet);
    for (int i = 0; i < 4 * SAMPLED_PAIRS; i++)
        free((void *)self.pairs[i / 4].frames[i / 2 % 2][i % 2].data);
    TRY(status);
    round_plane(params->cameras[0].model, sheet->plane);
    log_sheet(params->cameras[0].model, sheet);
    return SPX_OK;
}
