#include "commands/flow.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "console.h"
#include "option_table.h"
#include "view/plot_field.h"
#include "view/plot_report.h"

#define OPTIONS_OF flow_pictures

const spx_option flow_picture_options[] = {
    {TEXT(plot_column, "NAME"), .traits = SPX_OPTION_UNSAVED,
     .help = "the column that --plot shows in colour; else the speed"},
    {TEXT(plot_of, "PAIR|mean"), .traits = SPX_OPTION_UNSAVED,
     .help = "what --plot draws; else the first pair"},
    {TEXT(report, "FILE.png"), .traits = SPX_OPTION_UNSAVED | SPX_OPTION_OUTPUT,
     .help = "draw the trusted share, the displacements and peak locking"},
    {0},
};

enum { FIRST_PAIR = -1, MEAN = -2, NOTHING = -3 };

typedef struct watcher {
    const flow_command *command;
    const char *column;
    int64_t wanted; /* the pair to plot, or one of the above */
    int64_t plotted;
    bool has_field, has_records;
    kept_field field;
    quality *found;
} watcher;

static spx_status refuse_column(const char *name, const spx_column *columns, const char *advice) {
    char known[1024] = SPEED;
    for (; columns->name; columns++)
        snprintf(known + strlen(known), sizeof known - strlen(known), ", %s", columns->name);
    return REFUSE("--plot-column cannot be '%s'; give one of %s%s", name, known, advice);
}

static spx_status check_column(void *user, const spx_plan_info *plan) {
    const watcher *self = user;
    spx_column of_mean[SPX_MAX_STATISTICS + 1];
    TRY(spx_statistics_columns(find_column(plan->columns, "flag"), of_mean));
    const spx_column *columns = self->wanted == MEAN ? of_mean : plan->columns;
    if (strcmp(self->column, SPEED) == 0 || find_column(columns, self->column) >= 0)
        return SPX_OK;
    return refuse_column(self->column, columns,
                         self->wanted == MEAN
                             ? ", or name a pair with --plot-of"
                             : ", or add more with --derivatives, --uncertainty or --plot-of mean");
}

/* The record of an ensemble comes when its frames are gone. */
static spx_status see_first_frame(void *user, const spx_image *frame) {
    keep_frame(&((watcher *)user)->field, frame);
    return SPX_OK;
}

static void see_record(void *user, const spx_plan_info *plan, const spx_units *units,
                       const spx_record *record) {
    watcher *self = user;
    const bool is_first = !self->has_records;
    const bool is_wanted =
        self->wanted == (int64_t)record->tag || (self->wanted == FIRST_PAIR && is_first);
    self->has_records = true;
    if (record->frame && (is_wanted || (self->wanted == MEAN && is_first)))
        keep_frame(&self->field, record->frame);
    if (is_wanted) {
        keep_field(&self->field, plan, units, record, self->column);
        self->has_field = true;
        self->plotted = (int64_t)record->tag;
    }
    if (is_first && *self->command->pictures->report)
        self->found = new_quality(plan, units);
    if (self->found)
        quality_add(self->found, record);
}

static void see_statistics(void *user, const spx_plan_info *plan, const spx_units *units,
                           const spx_record *record) {
    watcher *self = user;
    keep_field(&self->field, plan, units, record, self->column);
    self->has_field = true;
}

static bool is_drawn_already(const invocation *call, const char *path) {
    return call->run.resume && !call->run.force && access(path, F_OK) == 0;
}

static spx_status choose_plot(watcher *self, const invocation *call) {
    const flow_pictures *pictures = self->command->pictures;
    const char *of = pictures->plot_of;
    char *end;
    self->column = *pictures->plot_column ? pictures->plot_column : SPEED;
    self->wanted = strtoll(of, &end, 10);
    if (!*call->plot && (*of || *pictures->plot_column))
        return REFUSE("--plot-column and --plot-of say what to draw; add --plot FILE.png");
    if (*of && self->command->windows->ensemble)
        return REFUSE("an ensemble has one field, so there is no choice; leave out --plot-of");
    if (!*call->plot)
        self->wanted = NOTHING;
    else if (*of ? strcasecmp(of, "mean") == 0 : !*call->output && *self->command->job->statistics)
        self->wanted = MEAN;
    else if (!*of) /* the plot of a run that is being resumed shows its first pair already */
        self->wanted = is_drawn_already(call, call->plot) ? NOTHING : FIRST_PAIR;
    else if (*end || self->wanted < 0)
        return REFUSE("--plot-of cannot be '%s'; give a pair's number, from 0, or mean", of);
    return SPX_OK;
}

static spx_status name_files(const flow_command *command, const invocation *call) {
    char *report = command->pictures->report, *const paths[] = {command->job->statistics, report};
    const char *ending = strrchr(report, '.');
    if (*report && (!ending || strcasecmp(ending, ".png") != 0))
        return REFUSE("the report %s must be a .png file", report);
    for (int i = 0; i < LENGTH(paths) && call->run.shard_count; i++)
        if (*paths[i])
            TRY(spx_shard_path(paths[i], call->run.shard, paths[i]));
    command->job->report = *report ? report : NULL;
    return SPX_OK;
}

static int draw_plot(const watcher *self, const invocation *call, const spx_run_report *report,
                     int status) {
    const bool is_done = status == EXIT_DONE || status == EXIT_SKIPPED;
    const long long pairs = report->written + report->resumed;
    char subject[64];
    if (self->wanted == MEAN || self->command->windows->ensemble)
        snprintf(subject, sizeof subject, "%s of %lld pair%s",
                 self->wanted == MEAN ? "Mean" : "Ensemble", pairs, pairs == 1 ? "" : "s");
    else
        snprintf(subject, sizeof subject, "Pair %lld", (long long)self->plotted);
    if (self->has_field)
        return with_plot(status, plot_field(&self->field, subject, call->plot));
    if (self->wanted == NOTHING || !is_done || is_drawn_already(call, call->plot))
        return status;
    if (report->resumed)
        spx_log(SPX_LOG_WARNING, "%s was left to measure, so there is no plot",
                self->has_records ? "not that pair" : "nothing");
    else if (!call->run.shard_count)
        return usage_error("the run has no pair %lld, so there is no plot; its results are whole",
                           (long long)self->wanted);
    return status;
}

static int draw_report(const watcher *self, const invocation *call, const spx_run_report *report,
                       int status) {
    const spx_piv_params *windows = self->command->windows;
    const char *path = self->command->pictures->report;
    const double first_window[2] = {windows->passes[0], windows->pass_heights[0]
                                                            ? windows->pass_heights[0]
                                                            : windows->passes[0]};
    if (*path && self->has_records)
        return with_plot(status, plot_report(self->found, first_window, path));
    if (*path && report->resumed && !is_drawn_already(call, path))
        spx_log(SPX_LOG_WARNING, "nothing was left to measure, so there is no report");
    return status;
}

int measure_flow(const flow_command *command, invocation *call) {
    watcher watch = {command};
    spx_status checked = choose_plot(&watch, call);
    if (checked == SPX_OK)
        checked = name_files(command, call);
    if (checked != SPX_OK)
        return exit_status_of(checked);
    call->run.user = &watch;
    call->run.on_plan = check_column;
    call->run.on_record = see_record;
    if (command->windows->ensemble && *call->plot)
        call->run.on_first_frame = see_first_frame;
    command->job->on_statistics = watch.wanted == MEAN ? see_statistics : NULL;
    spx_run_report report;
    int status = run_and_report(command->method, command->params, call, &piv_overlay, &report);
    status = draw_plot(&watch, call, &report, status);
    status = draw_report(&watch, call, &report, status);
    free_field(&watch.field);
    free(watch.found);
    return status;
}
