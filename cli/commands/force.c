/* subpix force */
#include "commands/measure.h"
#include "console.h"
#include "view/plot_forces.h"

static void keep_forces(void *user, const spx_plan_info *plan, const spx_units *units,
                        const spx_record *record) {
    force_history_add(user, plan, units, record);
}

static int measure_forces(const spx_force_params *params, const spx_force_job *job,
                          invocation *call) {
    force_history history = {0};
    call->run.on_record = *call->plot ? keep_forces : NULL;
    call->run.user = &history;
    spx_run_report report;
    const spx_status status = spx_run_force_job(params, job, &call->run, &report);
    int exit_status = report_run(status, &call->run, &report);
    if (exit_status == EXIT_DONE && report.untrusted == report.written) {
        spx_log(SPX_LOG_WARNING, "no force is trusted");
        exit_status = EXIT_SKIPPED;
    }
    if (status == SPX_OK && *call->plot)
        exit_status = with_plot(exit_status, plot_forces(&history, call->plot));
    force_history_free(&history);
    return exit_status;
}

int force_command(int count, char **words) {
    spx_force_params params = spx_force_defaults();
    spx_force_job job = {0};
    invocation call;
    const measuring_command command = {
        .usage =
            "Usage: subpix force TRACES -o OUT (--tether-length L|FILE | --z-surface "
            "Z|FILE|lowest)\n"
            "                    --bead-radius R [--exposure S] [--plateaus FILE|auto] [--fit "
            "wlc]\n"
            "                    [OPTION]...\n\n"
            "Gets each tether's force from the spectrum of its bead's sideways motion. TRACES is\n"
            "from subpix track or QTrk, or is a table with a column x. --scale, --dt and the "
            "units\n"
            "supply what it does not say.",
        .plot_help = "draw the fitted spectra, and the forces",
        .job_name = "bead",
        .reads_table = true,
        .unused = {{{"shard"}, "a force is found from all the frames together"},
                   {{"device"}, "forces are found on the CPU", "cpu"}},
        /* The job's options stand in for the first two of the params'. */
        .settings = {{spx_force_job_options(), &job}, {spx_force_options() + 2, &params}},
    };
    const int status = read_invocation(&command, count, words, &call);
    return status == GO_ON ? measure_forces(&params, &job, &call) : status;
}
