/* subpix track */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "commands/bead_inputs.h"
#include "console.h"
#include "option_table.h"
#include "view/plot_traces.h"

typedef struct tracking {
    char zlut[SPX_OPTION_TEXT_SIZE];
    invocation call;
    bead_inputs inputs;
    spx_zlut *table;
    trace_plot *plot;
} tracking;

#define OPTIONS_OF tracking

static const spx_option options[] = {
    {INPUT_FILE(zlut, "TABLE"), .help = "for z: a .nc file from subpix zlut, or a .radialzlut"},
    {0},
};

static spx_status load_qtrk_table(tracking *self) {
    spx_beads_params *params = &self->inputs.params;
    const spx_heights *heights = &self->inputs.heights.loaded;
    if (!params->roi[0] || (!heights->list && !isfinite(heights->start + heights->step)))
        return REFUSE("%s lacks radii and heights; give the --roi that QTrk had, and either "
                      "--z-start and --z-step or --z-file",
                      self->zlut);
    int width, height;
    spx_beads_region(params, &width, &height);
    TRY(spx_zlut_load_qtrk(self->zlut, width, height, &params->track, &self->table));
    spx_zlut *table = self->table;
    if (heights->list && heights->count != table->planes)
        return REFUSE("%s has %d planes, but %s has %lld heights; give one for each", self->zlut,
                      table->planes, self->inputs.heights.z_file, (long long)heights->count);
    for (int plane = 0; plane < table->planes; plane++)
        table->heights[plane] =
            heights->list ? heights->list[plane] : heights->start + plane * heights->step;
    memcpy(table->unit, heights->unit, sizeof table->unit);
    spx_zlut_sort(table);
    params->track.zlut_radial_coverage = table->zlut_radial_coverage;
    spx_log(SPX_LOG_INFO, "taking the rings of %s to lie from %g to %.4g px, %g a pixel",
            self->zlut, spx_zlut_radius(table, 0), spx_zlut_radius(table, table->steps),
            table->zlut_radial_coverage);
    return SPX_OK;
}

static spx_status load_table(tracking *self) {
    const char *ending = strrchr(self->zlut, '.');
    if (ending && strcasecmp(ending, ".radialzlut") == 0)
        return load_qtrk_table(self);
    if (has_heights(&self->inputs.heights) || *self->inputs.heights.z_unit)
        return REFUSE("--z-start, --z-step, --z-file and --z-unit are for a .radialzlut table, or "
                      "for subpix zlut; leave them out");
    return *self->zlut ? spx_zlut_load(self->zlut, &self->table) : SPX_OK;
}

static spx_status see_first_frame(void *user, const spx_image *frame) {
    tracking *self = user;
    TRY(settle_beads(&self->inputs, frame));
    return *self->call.plot ? trace_plot_create(frame, &self->inputs.params, &self->plot) : SPX_OK;
}

static void see_record(void *user, const spx_plan_info *plan, const spx_units *units,
                       const spx_record *record) {
    const tracking *self = user;
    (void)plan;
    if (self->plot)
        trace_plot_add(self->plot, units, record);
}

static int track(tracking *self) {
    spx_status status = load_bead_inputs(&self->inputs);
    if (status == SPX_OK)
        status = load_table(self);
    if (status != SPX_OK)
        return exit_status_of(status);
    spx_run_params *run = &self->call.run;
    self->inputs.params.track.zlut = self->table;
    run->on_first_frame = see_first_frame;
    run->on_record = see_record;
    run->user = self;
    spx_run_report report;
    const int exit_status = run_and_report(spx_track_method(), &self->inputs.params, &self->call,
                                           &track_overlay, &report);
    return self->plot && report.written
               ? with_plot(exit_status, trace_plot_save(self->plot, run, self->call.plot))
               : exit_status;
}

int track_command(int count, char **words) {
    tracking self = {0};
    start_bead_inputs(&self.inputs);
    const measuring_command command = {
        .usage =
            "Usage: subpix track INPUT... -o OUT [--beads FILE|auto] [--zlut TABLE] [OPTION]...\n\n"
            "Locates beads in each frame. x runs right and y down, from the centre of the\n"
            "frame's first pixel; z is in the table's unit. A flag of 0 means measured and\n"
            "trusted.",
        .output_help = "a .csv or .nc file, QTrk's .txt or .bin, or - for CSV",
        .plot_help = "draw the beads, their traces and Allan deviation",
        .job_name = "frame",
        .settings = {{bead_options, &self.inputs},
                     {spx_find_options(), &self.inputs.find},
                     {options, &self},
                     {height_options, &self.inputs.heights},
                     {spx_track_method()->options, &self.inputs.params}},
        .check = spx_track_method()->check,
        .params = &self.inputs.params,
        .is_live = true,
    };
    int status = read_invocation(&command, count, words, &self.call);
    if (status == GO_ON)
        status = track(&self);
    trace_plot_destroy(self.plot);
    spx_zlut_destroy(&self.table);
    free_bead_inputs(&self.inputs);
    return status;
}
