#include "stereo/files/sheet_sample.h"

#include <stdlib.h>
#include <string.h>

#include "base/image.h"

/* A few pairs are tried first. More follow, as far as the memory allows, if the sheet is then found
 * at under half of the 36 places, as happens with sparse particles or a thick sheet. */
enum { FEW_PAIRS = 4, MOST_PAIRS = 32, MOST_BYTES = 512 << 20, ENOUGH_PLACES = 18 };

typedef struct sample {
    const run *owner;
    spx_stereo_frames pairs[MOST_PAIRS];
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
static spx_status read_sample(sample *self, int wanted) {
    const run *owner = self->owner;
    const schedule *plan = &owner->schedule;
    const bool can_seek =
        spx_source_length(owner->source) >= 0 && spx_source_length(owner->other_source) >= 0;
    const int64_t pairs = jobs_before(plan, plan->end);
    const int64_t spacing = can_seek ? MAX(pairs / wanted, 1) : 1;
    self->count = 0;
    for (int64_t pair = 0, tries = 0; pair < pairs && self->count < wanted && tries < 4 * wanted;
         tries++) {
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

static spx_status search_sample(sample *self, const spx_stereo_params *params, spx_sheet *sheet) {
    const run *owner = self->owner;
    const size_t pair_bytes = 2 * (frame_bytes(owner->source->files.shape) +
                                   frame_bytes(owner->other_source->files.shape));
    const int most = (int)MIN(jobs_before(&owner->schedule, owner->schedule.end),
                              (int64_t)MIN(MOST_BYTES / pair_bytes, MOST_PAIRS));
    TRY(read_sample(self, FEW_PAIRS));
    const spx_status status = spx_stereo_find_sheet(params, self->pairs, self->count, sheet);
    if (most <= FEW_PAIRS ||
        (status == SPX_OK ? sheet->places >= ENOUGH_PLACES : status != SPX_ERROR_INPUT))
        return status;
    spx_log(SPX_LOG_INFO, "looking for the sheet in more pairs");
    TRY(read_sample(self, most));
    return spx_stereo_find_sheet(params, self->pairs, self->count, sheet);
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
    const spx_status status = search_sample(&self, &unmasked, sheet);
    for (int i = 0; i < 4 * MOST_PAIRS; i++)
        free((void *)self.pairs[i / 4].frames[i / 2 % 2][i % 2].data);
    TRY(status);
    round_plane(params->cameras[0].model, sheet->plane);
    log_sheet(params->cameras[0].model, sheet);
    return SPX_OK;
}
