/* subpix zlut */
#include <sys/stat.h>

#include "commands/bead_inputs.h"
#include "console.h"
#include "view/plot_zlut.h"

typedef struct calibrating {
    bead_inputs *inputs;
    const spx_run_params *run;
} calibrating;

static bool can_read_twice(const spx_run_params *run) {
    struct stat status;
    for (int i = 0; i < run->input_count; i++)
        if (stat(run->inputs[i], &status) != 0 ||
            !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
            return false;
    return true;
}

/* The frame is valid until the source is closed. What cannot be read is left for the run to
 * report. */
static bool read_middle_frame(const spx_run_params *run, spx_source **source, spx_image *frame) {
    if (!can_read_twice(run) ||
        spx_source_open_with(run->inputs, run->input_count, &run->reading, source) != SPX_OK)
        return false;
    const int64_t length = spx_source_length(*source);
    const bool ends_early = run->frames[1] >= 0 && (length < 0 || run->frames[1] < length);
    const int64_t end = ends_early ? run->frames[1] : length;
    bool was_read = false;
    for (int64_t number = 0; end > 0 && number <= (run->frames[0] + end) / 2; number++)
        was_read = spx_source_read(*source, frame) == SPX_OK;
    return was_read;
}

/* A stack may start in focus, where beads hardly show. */
static spx_status see_first_frame(void *user, const spx_image *frame) {
    const calibrating *self = user;
    spx_source *source = NULL;
    spx_image middle;
    if (finds_beads(self->inputs) && read_middle_frame(self->run, &source, &middle))
        self->inputs->other_frame = &middle;
    const spx_status status = settle_beads(self->inputs, frame);
    self->inputs->other_frame = NULL;
    spx_source_close(&source);
    return status;
}

static int make_table(bead_inputs *inputs, invocation *call) {
    spx_status status = load_bead_inputs(inputs);
    if (status != SPX_OK)
        return exit_status_of(status);
    call->run.on_first_frame = see_first_frame;
    call->run.user = &(calibrating){inputs, &call->run};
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
        .unused = {{{"scale", "length_unit", "dt", "time_unit", "z_factor"},
                    "it applies when tracking, and not to a z table"},
                   {{"shard"}, "a z table is made from all the frames together"}},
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
