/* subpix force */
#include <math.h>
#include <stdlib.h>

#include "commands/measure.h"
#include "console.h"
#include "option_table.h"
#include "view/chart.h"

enum { PAGE_WIDTH = 900, PAGE_HEIGHT = 520 };

typedef struct bead_force {
    double bead, force, uncertainty;
    bool flagged;
} bead_force;

typedef struct forces {
    char z_unit[32];
    bead_force *beads;
    int count, flagged;
} forces;

#define OPTIONS_OF forces

static const spx_option options[] = {
    {TEXT(z_unit, "NAME"), .help = "the unit of z, if the traces do not name it"},
    {0},
};

static void keep_force(void *user, const spx_plan_info *plan, const spx_units *units,
                       const spx_record *record) {
    forces *self = user;
    const spx_force_result *result = record->details;
    (void)plan;
    (void)units;
    self->beads[self->count++] =
        (bead_force){(double)record->tag, result->force, result->uncertainty, result->flag != 0};
    self->flagged += result->flag != 0;
}

static spx_status plot_forces(const forces *self, const char *path) {
    chart graph = new_chart((box){110, 50, PAGE_WIDTH - 140, PAGE_HEIGHT - 120});
    chart_include(&graph, -0.5, 0);
    for (const bead_force *own = self->beads; own < self->beads + self->count; own++)
        chart_include(&graph, own->bead + 0.5, own->flagged ? 0 : own->force + own->uncertainty);
    graph.x.is_whole = true;
    cairo_t *page = new_page(PAGE_WIDTH, PAGE_HEIGHT);
    draw_chart_axes(page, &graph, "bead", "force (pN)");
    for (const bead_force *own = self->beads; own < self->beads + self->count; own++) {
        use_colour(page, own->flagged ? ALARM : series_colour(0));
        if (!own->flagged)
            draw_series(page, &graph, (double[]){own->bead, own->bead},
                        (double[]){own->force - own->uncertainty, own->force + own->uncertainty},
                        2);
        draw_dot(page, &graph, own->bead, own->flagged ? 0 : own->force);
    }
    char title[128];
    snprintf(title, sizeof title,
             "Forces, with one standard deviation. Flagged, and drawn red at 0: %d of %d beads",
             self->flagged, self->count);
    draw_text(page, graph.frame.left, graph.frame.top / 2, 0, title);
    return save_page(page, path);
}

static int estimate_forces(const spx_force_params *params, forces *self, invocation *call) {
    self->beads = calloc(SPX_MAX_BEADS, sizeof *self->beads);
    if (!self->beads)
        return exit_status_of(out_of_memory());
    call->run.on_record = keep_force;
    call->run.user = self;
    spx_run_report report;
    const spx_status status = spx_run_force(params, self->z_unit, &call->run, &report);
    int exit_status = report_run(status, &call->run, &report);
    if (status == SPX_OK && self->flagged)
        spx_log(SPX_LOG_INFO, "%d of %d forces are flagged; a stuck bead's always is",
                self->flagged, self->count);
    if (status == SPX_OK && *call->plot)
        exit_status = with_plot(exit_status, plot_forces(self, call->plot));
    free(self->beads);
    return exit_status;
}

int force_command(int count, char **words) {
    spx_force_params params = spx_force_defaults();
    forces self = {0};
    invocation call;
    const measuring_command command = {
        .usage =
            "Usage: subpix force TRACES -o OUT (--tether-length L | --z-surface Z)\n"
            "                    --bead-radius R [--exposure S] [OPTION]...\n\n"
            "Gets each tether's force from its bead's sideways variance. TRACES is a .csv or .nc\n"
            "file from subpix track. --scale, --dt and the units supply what it does not say.",
        .plot_help = "draw the forces",
        .job_name = "bead",
        .reads_table = true,
        .settings = {{spx_force_options(), &params}, {options, &self}},
    };
    const int status = read_invocation(&command, count, words, &call);
    return status == GO_ON ? estimate_forces(&params, &self, &call) : status;
}
