/* subpix zlut */
#include "commands/bead_inputs.h"
#include "console.h"
#include "view/plot_zlut.h"

static spx_status see_first_frame(void *inputs, const spx_image *frame) {
    return settle_beads(inputs, frame);
}

static int make_table(bead_inputs *inputs, invocation *call) {
    spx_status status = load_bead_inputs(inputs);
    if (status != SPX_OK)
        return exit_status_of(status);
    call->run.on_first_frame = see_first_frame;
    call->run.user = inputs;
    spx_zlut *table;
    spx_run_report report;
    status = spx_run_zlut(&inputs->params, &inputs->heights.loaded, &call->run, &table, &report);
    int exit_status = report_run(status, &call->run, &report);
    if (table)
        spx_log(SPX_LOG_INFO, "%s has %d bead%s at %d heights from %g to %g", call->output,
                table->beads, table->beads == 1 ? "" : "s", table->planes, table->heights[0],
                table->heights[table->planes - 1]);
    if (table && *call->plot)
        exit_status = with_plot(exit_status, plot_zlut(table, call->plot));
    spx_zlut_destroy(&table);
    return exit_status;
}

int zlut_command(int count, char **words) {
    bead_inputs inputs;
    invocation call;
    start_bead_inputs(&inputs);
    const measuring_command command = {
        .usage = "Usage: subpix zlut STACK -o TABLE.nc (--z-start Z --z-step DZ | --z-file FILE)\n"
                 "                   [--beads FILE|auto] [OPTION]...\n\n"
                 "Makes a table of each bead's radial profile against height, from a focus stack,\n"
                 "for subpix track to look z up in.",
        .output_help = "a .nc file",
        .plot_help = "draw the first beads' tables",
        .job_name = "frame",
        .settings = {{height_options, &inputs.heights},
                     {plane_options, &inputs.heights.loaded},
                     {bead_options, &inputs},
                     {spx_find_options(), &inputs.find},
                     {spx_track_method()->options, &inputs.params}},
        .check = spx_track_method()->check,
        .params = &inputs.params,
    };
    int status = read_invocation(&command, count, words, &call);
    if (status == GO_ON)
        status = make_table(&inputs, &call);
    free_bead_inputs(&inputs);
    return status;
}
