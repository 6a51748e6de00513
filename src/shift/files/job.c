/* The job that shifts frames into one stack. Its records are images. */
#include <math.h>
#include <stdlib.h>

#include "base/option_table.h"
#include "formats/checksum.h"
#include "run/options.h"
#include "run/run.h"
#include "shift/files/shift_list.h"
#include "sink/stack.h"

typedef struct shift_state {
    spx_shift_params params;
    const spx_shift_job *job;
    shift_list list;
    char fingerprint[CHECKSUM_TEXT_SIZE]; /* of the list, which may have come through a pipe */
    const char *notes[3];
    spx_shift *plan;
    spx_stack *stack;
} shift_state;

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

static spx_status check_rows(const run *self) {
    const shift_state *state = self->job.state;
    const int *frames = self->params.frames;
    return self->report->total < 0
               ? SPX_OK
               : shift_list_check(&state->list, frames[0], frames[0] + self->report->total,
                                  frames[0] == 0 && frames[1] < 0);
}

static spx_status check(const void *params) {
    return spx_options_check(spx_shift_options(), params);
}

static spx_status prepare(run *self) {
    shift_state *state = self->job.state;
    const shift_list *list = &state->list;
    TRY(check_stack_name(self->params.output));
    TRY(shift_list_load(&state->list, state->job, self->params.scale));
    checksum_text(hash_bytes(HASH_START, list->rows, (size_t)list->count * sizeof *list->rows),
                  state->fingerprint);
    self->job_notes = list->rows ? state->notes : NULL;
    return check_rows(self);
}

static spx_status begin(run *self) {
    shift_state *state = self->job.state;
    const frame_shape shape = self->source->files.shape;
    spx_device *device;
    TRY(run_device(self, &device));
    TRY(spx_stack_create(self->params.output, self->report->total, &state->stack));
    spx_stack_set_pixel_size(state->stack,
                             pixel_size_of(&self->params, spx_source_pixel_size(self->source)));
    TRY(spx_shift_create(device, shape.width, shape.height, shape.type, 1, &state->params,
                         &state->plan));
    self->tables[MAIN_TABLE].spec.plan =
        (spx_plan_info){spx_shift_device(state->plan), state->params.queue_depth};
    return SPX_OK;
}

static spx_status submit(run *self, const frame_set *set, const frame_set *partner) {
    const shift_state *state = self->job.state;
    double shift[2];
    (void)partner;
    TRY(shift_of_frame(&state->list, set->number, shift));
    return spx_shift_submit(state->plan, &set->frames[0].image, shift, 1, (uint64_t)set->number);
}

static spx_status fetch(run *self, spx_record *record) {
    const shift_state *state = self->job.state;
    spx_shift_result result = {0};
    const spx_status status = spx_shift_fetch(state->plan, SPX_FOREVER, &result);
    record->details = result.pixels;
    return status == SPX_ERROR_INPUT
               ? FAIL(status, "frame %llu: %s", (unsigned long long)record->tag, spx_last_error())
               : status;
}

static spx_status take(run *self, const spx_record *record) {
    const shift_state *state = self->job.state;
    const spx_image shifted = {record->details, record->frame->width, record->frame->height, 0,
                               SPX_F32};
    return spx_stack_append(state->stack, &shifted);
}

/* The length of a pipe is known only now. A shard has checked the whole recording's rows already.
 */
static spx_status end_pass(run *self, bool *again) {
    *again = false;
    return self->params.shard_count ? SPX_OK : check_rows(self);
}

static spx_status finish(run *self) {
    return spx_stack_close(&((shift_state *)self->job.state)->stack);
}

static void release(run *self) {
    shift_state *state = self->job.state;
    spx_shift_destroy(&state->plan);
    spx_stack_discard(&state->stack);
    free(state->list.rows);
}

spx_status spx_run_shift(const spx_shift_params *shift, const spx_shift_job *job,
                         const spx_run_params *params, spx_run_report *report) {
    TRY(start_report(report));
    REQUIRE(shift && job && params);
    const spx_method method = {
        .name = "shift",
        .job_name = "frame",
        .frames_per_job = 1,
        .options = spx_shift_options(),
        .check = check,
    };
    shift_state state = {*shift, job, .notes = {"shifts_fingerprint", state.fingerprint}};
    state.params.leave_on_device = 0;
    const spx_settings settings[] = {{spx_shift_job_options(), (void *)job}, {0}};
    spx_run_params own = *params;
    own.noted = own.noted ? own.noted : settings;
    const run_job described = {
        .method = &method,
        .params = &state.params,
        .state = &state,
        .settings = settings,
        .output_kind = OUTPUT_FILE,
        .prepare = prepare,
        .begin = begin,
        .submit = submit,
        .fetch = fetch,
        .take = take,
        .end_pass = end_pass,
        .finish = finish,
        .release = release,
    };
    return run_to_end(&described, &own, report);
}
