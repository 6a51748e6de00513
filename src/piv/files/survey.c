#include "piv/files/survey.h"

#include <stdlib.h>
#include <string.h>

spx_status survey_rewind(survey *self) {
    spx_source_close(&self->reader);
    return source_open_again(self->source, &self->reader);
}

spx_status survey_read(survey *self, int64_t pair, int side, spx_image *frame) {
    const schedule *plan = &self->plan;
    TRY(source_seek(self->reader, plan->first + pair * plan->stride + side * plan->gap));
    const spx_status status = spx_source_read(self->reader, frame);
    if (stop_wanted(&self->source->stop))
        return FAIL(SPX_INTERRUPTED, "stopped");
    if (status != SPX_ERROR_INPUT && status != SPX_EMPTY)
        return status;
    frame->data = NULL;
    return SPX_OK;
}

spx_status survey_find_end(survey *self, int64_t span) {
    if (spx_source_length(self->source) >= 0)
        return SPX_OK;
    TRY(survey_rewind(self));
    TRY(source_seek(self->reader, MIN(self->plan.end, self->plan.first + span)));
    self->plan.end = self->reader->next;
    return SPX_OK;
}

/* The particles of a frame that a recording repeats would seem to stand still. */
static bool is_sampled(const survey *self, const spx_image *frame, size_t bytes) {
    for (int i = 0; i < self->sample_count; i++)
        if (memcmp(self->samples[i].data, frame->data, bytes) == 0)
            return true;
    return false;
}

/* Both sides come from the same pairs. So what the particles leave in the backgrounds moves as they
 * do, and pulls no peak aside. */
spx_status survey_read_samples(survey *self, int side) {
    const int64_t pairs = jobs_before(&self->plan, self->plan.end);
    const int wanted = (int)MIN(pairs, MOST_STILL_SAMPLES);
    const size_t bytes = frame_bytes(self->source->files.shape);
    self->sample_count = 0;
    TRY(survey_rewind(self));
    for (int i = 0; i < wanted; i++) {
        spx_image frame, *kept = &self->samples[self->sample_count];
        TRY(survey_read(self, i * (pairs - 1) / MAX(wanted - 1, 1), side, &frame));
        if (!frame.data || is_sampled(self, &frame, bytes))
            continue;
        void *pixels = kept->data ? (void *)kept->data : malloc(bytes);
        if (!pixels)
            return OUT_OF_MEMORY();
        *kept = frame;
        kept->data = memcpy(pixels, frame.data, bytes);
        self->sample_count++;
    }
    return SPX_OK;
}

void survey_free(survey *self) {
    spx_source_close(&self->reader);
    for (int i = 0; i < MOST_STILL_SAMPLES; i++)
        free((void *)self->samples[i].data);
}
