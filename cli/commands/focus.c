/* subpix focus */
#include <stdlib.h>

#include "commands/measure.h"
#include "console.h"
#include "option_table.h"
#include "view/overlay.h"
#include "view/plot_focus.h"

typedef struct focusing {
    char calibration[SPX_OPTION_TEXT_SIZE];
    spx_focus_params params;
    invocation call;
    focus_history history;
} focusing;

#define OPTIONS_OF focusing

static const spx_option options[] = {
    {INPUT_FILE(calibration, "FILE"), .help = "from subpix calibrate, to give the defocus"},
    {0},
};

static void see_record(void *user, const spx_plan_info *plan, const spx_units *units,
                       const spx_record *record) {
    focusing *self = user;
    (void)plan, (void)units;
    if (*self->call.plot)
        focus_history_add(&self->history, record->details);
}

static int focus(focusing *self) {
    invocation *call = &self->call;
    if (*self->calibration) {
        const spx_status status =
            spx_calibration_load(self->calibration, &self->params.calibration);
        if (status != SPX_OK)
            return exit_status_of(status);
    }
    self->params.keep_profile = call->show || *call->plot;
    call->run.on_record = see_record;
    call->run.user = self;
    spx_run_report report;
    const int status =
        run_and_report(spx_focus_method(), &self->params, call, &focus_overlay, &report);
    return *call->plot && report.written ? with_plot(status, plot_focus(&self->history, call->plot))
                                         : status;
}

int focus_command(int count, char **words) {
    focusing self = {.params = spx_focus_defaults()};
    const measuring_command command = {
        .usage = "Usage: subpix focus INPUT... -o OUT [--calibration FILE] [OPTION]...\n\n"
                 "Measures the distance between two copies of a scene in each frame, which under\n"
                 "two lamps follows the defocus. An INPUT may be camera:ID, or camera:fake to try\n"
                 "it. A flag of 0 means measured and trusted.",
        .plot_help = "draw the first frame's peak, and the distances",
        .job_name = "frame",
        .unused = {{{"dt", "time_unit"}, "distances are given for each frame, and not over time"}},
        .settings = {{options, &self}, {spx_focus_method()->options, &self.params}},
        .check = spx_focus_method()->check,
        .params = &self.params,
        .is_live = true,
    };
    int status = read_invocation(&command, count, words, &self.call);
    if (status == GO_ON)
        status = focus(&self);
    free(self.history.profile);
    return status;
}
