/* Frames, shifted, into one stack. It is a run of a shift plan whose records are images. */
#include <math.h>
#include <stdlib.h>

#include "base/option_table.h"
#include "run/options.h"
#include "run/run.h"
#include "shift/files/shift_list.h"
#include "subpix/io.h"

typedef struct shift_run {
    spx_shift_params params; /* first, since the method's options describe it */
    const spx_run_params *callers;
    const spx_run_report *report;
    shift_list list;
    spx_shift *plan;
    spx_image shape;
    spx_stack *stack;
} shift_run;

#define OPTIONS_OF spx_shift_job

const spx_option *spx_shift_job_options(void) {
    static const spx_option options[] = {
        {OPTIONAL_REALS(by, "DX,DY", -1e15, 1e15), .help = "one shift for all frames"},
        {TEXT(shifts, "FILE"), .traits = SPX_OPTION_INPUT,
         .help = "a table with the columns frame, dx and dy, or the last two"},
        {SWITCH(undo), .help = "move the other way, as to take out a drift"},
        {0},
    };
    return options;
}

spx_shift_job spx_shift_job_defaults(void) {
    return (spx_shift_job){.by = {NAN, NAN}};
}

static spx_status check_rows(const shift_run *self) {
    const int *frames = self->callers->frames;
    return self->report->total < 0
               ? SPX_OK
               : shift_list_check(&self->list, frames[0], frames[0] + self->report->total,
                                  frames[0] == 0 && frames[1] < 0);
}

static spx_status check(const void *params) {
    return spx_options_check(spx_shift_options(), params);
}

static spx_status create(spx_device *device, int width, int height, spx_pixel type,
                         const void *params, void **plan, spx_plan_info *info) {
    shift_run *self = *plan = (void *)params;
    TRY(check_rows(self));
    TRY(spx_stack_create(self->callers->output, self->report->total, &self->stack));
    TRY(spx_shift_create(device, width, height, type, 1, &self->params, &self->plan));
    self->shape = (spx_image){NULL, width, height, 0, SPX_F32};
    *info = (spx_plan_info){spx_shift_device(self->plan), self->params.queue_depth};
    return SPX_OK;
}

static spx_status submit(void *plan, const spx_image *frames, uint64_t tag) {
    shift_run *self = plan;
    double shift[2];
    TRY(shift_of_frame(&self->list, (int64_t)tag, shift));
    return spx_shift_submit(self->plan, frames, shift, 1, tag);
}

static spx_status fetch(void *plan, double timeout, spx_record *record) {
    spx_shift_result result = {0};
    const spx_status status = spx_shift_fetch(((shift_run *)plan)->plan, timeout, &result);
    *record = (spx_record){result.tag, .details = result.pixels};
    return status == SPX_ERROR_INPUT
               ? FAIL(status, "frame %llu: %s", (unsigned long long)result.tag, spx_last_error())
               : status;
}

static void destroy(void *plan) {
    spx_shift_destroy(&((shift_run *)plan)->plan);
}

static spx_status begin(const sink_spec *spec, void **sink) {
    shift_run *self = *sink = spec->owner;
    spx_stack_set_pixel_size(self->stack, pixel_size_of(self->callers, spec->stored_pixel_size));
    return SPX_OK;
}

static spx_status append(void *sink, const spx_record *record) {
    shift_run *self = sink;
    self->shape.data = record->details;
    return spx_stack_append(self->stack, &self->shape);
}

/* A shard has checked the rows against the whole recording already. */
static spx_status close_stack(const sink_spec *spec) {
    shift_run *self = spec->owner;
    if (!self->callers->shard_count)
        TRY(check_rows(self));
    return self->report->written ? spx_stack_close(&self->stack) : SPX_OK;
}

spx_status spx_run_shift(const spx_shift_params *shift, const spx_shift_job *job,
                         const spx_run_params *params, spx_run_report *report) {
    static const sink_format into_stack = {.create = begin, .write = append};
    REQUIRE(report);
    *report = (spx_run_report){.total = -1};
    REQUIRE(shift && job && params);
    const spx_method method = {
        .name = "shift",
        .convention = "",
        .job_name = "frame",
        .frames_per_job = 1,
        .options = spx_shift_options(),
        .check = check,
        .create = create,
        .submit = submit,
        .fetch = fetch,
        .destroy = destroy,
    };
    shift_run self = {*shift, params, report};
    self.params.leave_on_device = 0;
    spx_status status = shift_list_load(&self.list, job, params->scale);
    if (status == SPX_OK)
        status = run_into(&(run_target){&into_stack, &self, close_stack, true}, &method, &self,
                          params, report);
    if (status != SPX_OK)
        report->written = 0;
    spx_stack_discard(&self.stack);
    free(self.list.rows);
    return status;
}
