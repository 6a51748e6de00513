#include "align/files/movie_images.h"

#include <stdlib.h>
#include <string.h>

#include "base/image.h"
#include "sink/stack.h"

spx_status movie_images_check(const movie_images *self) {
    static const int files[] = {SUM_FILE, ALIGNED_FILE};
    for (int i = 0; self->channels > 1 && i < LENGTH(files); i++)
        if (container_of_name(self->paths[files[i]]) == MRC_CONTAINER)
            return FAIL(SPX_ERROR_ARGUMENT,
                        "the MRC file %s cannot hold the movie's %d channels; write a .tif file, "
                        "or take one channel out first with subpix convert",
                        self->paths[files[i]], self->channels);
    return SPX_OK;
}

/* RELION will reverse a TIFF file again when it reads it. */
bool is_written_reversed(const movie_images *self, int file) {
    return self->kind.is_for_relion && container_of_name(self->paths[file]) == TIFF_CONTAINER;
}

static spx_align *plan_of(const movie_images *self, int channel) {
    return channel == self->measured_channel
               ? self->planner->plan
               : self->planner->followers[channel - (channel > self->measured_channel)];
}

static spx_status create_stack(const movie_images *self, int file, int64_t times,
                               spx_stack **stack) {
    TRY(spx_stack_create(self->paths[file], times < 0 ? -1 : times * self->channels, stack));
    spx_stack_set_pixel_size(*stack, self->pixel_size);
    stack_set_channels(*stack, self->channels);
    if (is_written_reversed(self, file))
        stack_reverse_rows(*stack);
    return SPX_OK;
}

static size_t half_pixels(const movie_images *self) {
    return (size_t)self->half.width * (size_t)self->half.height;
}

static float *half_of(const movie_images *self, int parity, int channel) {
    return self->halves + (size_t)(parity * self->channels + channel) * half_pixels(self);
}

static spx_status add_to_half(movie_images *self, int channel, const spx_image *frame) {
    if (!self->halves) {
        self->half = (spx_image){NULL, frame->width, frame->height, 0, SPX_F32};
        self->halves = calloc(2 * (size_t)self->channels, half_pixels(self) * sizeof(float));
        if (!self->halves)
            return OUT_OF_MEMORY();
    }
    float *sum = half_of(self, (int)(self->count % 2), channel);
    for (int y = 0; y < frame->height; y++, sum += frame->width) {
        const float *row = image_row(frame, y);
        for (int x = 0; x < frame->width; x++)
            sum[x] += row[x];
    }
    return SPX_OK;
}

/* Like the sum, the halves are of flagged frames only as long as there is no other. */
static spx_status add_frame(movie_images *self, int index, bool is_trusted) {
    if (is_trusted && !self->has_trusted && self->halves)
        memset(self->halves, 0, 2 * (size_t)self->channels * half_pixels(self) * sizeof(float));
    self->has_trusted |= is_trusted;
    const bool is_summed = *self->paths[EVEN_FILE] && is_trusted == self->has_trusted;
    for (int channel = 0; (is_summed || self->aligned) && channel < self->channels; channel++) {
        spx_image frame;
        stack_writer_wait(&self->planner->writer);
        TRY(spx_align_frame(plan_of(self, channel), index, &frame));
        if (self->aligned)
            TRY(spx_stack_append(self->aligned, &frame));
        if (is_summed)
            TRY(add_to_half(self, channel, &frame));
    }
    return SPX_OK;
}

spx_status movie_images_add(movie_images *self, const spx_image *frames, const uint32_t *flags,
                            int count, bool is_last) {
    if (*self->paths[ALIGNED_FILE] && !self->aligned)
        TRY(create_stack(self, ALIGNED_FILE, is_last ? count : -1, &self->aligned));
    for (int i = 0; i < count; i++, self->count++) {
        self->has_gap |= !frames[i].data;
        if (frames[i].data)
            TRY(add_frame(self, i, flags[i] == 0));
    }
    return SPX_OK;
}

spx_status movie_images_sum(const movie_images *self, spx_align *plan, spx_image *sum) {
    stack_writer_wait(&self->planner->writer);
    return (self->has_trusted ? spx_align_sum : spx_align_unaligned_sum)(plan, sum);
}

static spx_status append_sums(const movie_images *self, int file, spx_stack *stack) {
    for (int channel = 0; channel < self->channels; channel++) {
        spx_image sum = self->half;
        if (file == SUM_FILE)
            TRY(movie_images_sum(self, plan_of(self, channel), &sum));
        else
            sum.data = half_of(self, file == ODD_FILE, channel);
        TRY(spx_stack_append(stack, &sum));
    }
    return SPX_OK;
}

static spx_status save_sums(const movie_images *self, int file) {
    spx_stack *stack;
    TRY(create_stack(self, file, 1, &stack));
    spx_status status = append_sums(self, file, stack);
    if (status == SPX_OK)
        status = spx_stack_close(&stack);
    spx_stack_discard(&stack);
    return status;
}

spx_status movie_images_begin_sum(movie_images *self) {
    spx_image sum;
    TRY(movie_images_sum(self, self->planner->plan, &sum));
    TRY(create_stack(self, SUM_FILE, 1, &self->sum));
    return stack_writer_start(&self->planner->writer, self->sum, &sum);
}

spx_status movie_images_save(movie_images *self) {
    if (self->aligned && !self->has_gap)
        stack_set_interval(self->aligned, self->interval);
    TRY(spx_stack_close(&self->aligned));
    for (int file = EVEN_FILE; self->halves && file <= ODD_FILE; file++)
        TRY(save_sums(self, file));
    if (!self->sum)
        return save_sums(self, SUM_FILE);
    TRY(stack_writer_finish(&self->planner->writer));
    return spx_stack_close(&self->sum);
}

void movie_images_free(movie_images *self) {
    if (self->sum)
        stack_writer_wait(&self->planner->writer);
    spx_stack_discard(&self->sum);
    spx_stack_discard(&self->aligned);
    free(self->halves);
}
