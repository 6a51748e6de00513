/* subpix piv */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands/measure.h"
#include "console.h"
#include "view/plot_field.h"

typedef struct first_field {
    const invocation *call;
    bool has_seen;
    kept_record kept;
    char *values;
} first_field;

/* The plot of a run that is being resumed shows its first result already. */
static bool wants_plot(const invocation *call) {
    return *call->plot && !(call->run.resume && !call->run.force && access(call->plot, F_OK) == 0);
}

static void keep_first_record(void *user, const spx_plan_info *plan, const spx_units *units,
                              const spx_record *record) {
    first_field *self = user;
    const bool is_wanted = !self->has_seen && wants_plot(self->call);
    self->has_seen = true;
    if (!is_wanted)
        return;
    const size_t bytes =
        sizeof(float) * (size_t)plan->axes[0].length * (size_t)plan->axes[1].length;
    self->kept = (kept_record){*plan, *units, {record->tag}};
    self->values = calloc(SPX_MAX_COLUMNS, bytes);
    for (size_t i = 0; self->values && spx_piv_method()->columns[i].name; i++)
        self->kept.record.columns[i] = memcpy(self->values + i * bytes, record->columns[i], bytes);
}

static int measure(const spx_piv_params *params, invocation *call) {
    first_field first = {call};
    call->run.on_record = keep_first_record;
    call->run.user = &first;
    spx_run_report report;
    int status = run_and_report(spx_piv_method(), params, call, &piv_overlay, &report);
    if (first.values)
        status = with_plot(status, plot_field(&first.kept, call->plot));
    else if (wants_plot(call) && report.resumed)
        spx_log(SPX_LOG_WARNING, "nothing was left to measure, so there is no plot");
    free(first.values);
    return status;
}

int piv_command(int count, char **words) {
    spx_piv_params params = spx_piv_defaults();
    spx_piv_job job = {0};
    invocation call;
    const measuring_command command = {
        .usage =
            "Usage: subpix piv INPUT... -o OUT [OPTION]...\n\n"
            "Measures a flow field for each pair of frames. An INPUT is an image, a stack, a\n"
            "folder, a video, or - for PGM frames on standard input. x runs right and y down,\n"
            "from the centre of the first pixel. A flag of 0 means measured and trusted.",
        .output_help = "a .csv, .nc or .mat file, - for CSV, or with y up .txt, .vec, .dat or .vtk",
        .plot_help = "draw the first result",
        .job_name = "pair",
        .settings = {{spx_piv_job_options(), &job},
                     {spx_piv_method()->options, &params},
                     {spx_pair_options(), &call.run}},
        .check = spx_piv_method()->check,
        .params = &params,
        .is_live = true,
    };
    const int status = read_invocation(&command, count, words, &call);
    call.piv_job = &job;
    if (status == GO_ON && call.show && params.ensemble)
        return usage_error("an ensemble has no field to show until its end; use --plot");
    return status == GO_ON ? measure(&params, &call) : status;
}
