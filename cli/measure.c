#include "measure.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "console.h"
#include "options.h"

typedef struct invocation {
    char output[SPX_OPTION_TEXT_SIZE], plot[SPX_OPTION_TEXT_SIZE];
    int quiet, print_config;

    const spx_method *method;
    bool wants_record;
    kept_record first;
    char *first_values;
} invocation;

#define FIELD(member)                                                                              \
    .name = #member, .offset = offsetof(invocation, member), .traits = SPX_OPTION_UNSAVED

static const spx_option own_options[] = {
    {FIELD(output), .type = SPX_OPTION_TEXT, .capacity = SPX_OPTION_TEXT_SIZE, .placeholder = "OUT",
     .help = "a .csv or .nc file, or - for CSV on standard output"},
    {FIELD(plot), .type = SPX_OPTION_TEXT, .capacity = SPX_OPTION_TEXT_SIZE,
     .placeholder = "FILE.png", .help = "draw the first result"},
    {FIELD(quiet), .type = SPX_OPTION_SWITCH, .help = "show only warnings and errors"},
    {FIELD(print_config), .type = SPX_OPTION_SWITCH,
     .help = "print the settings as YAML, and stop"},
    {0},
};

static void keep_first_record(void *user, const spx_plan_info *plan, const spx_units *units,
                              const spx_record *record) {
    invocation *self = user;
    if (!self->wants_record || self->first_values)
        return;
    size_t bytes = sizeof(float);
    for (int axis = 0; axis < plan->axis_count; axis++)
        bytes *= (size_t)plan->axes[axis].length;
    self->first = (kept_record){*plan, *units, {record->tag}};
    self->first_values = calloc(SPX_MAX_COLUMNS, bytes);
    for (size_t i = 0; self->first_values && self->method->columns[i].name; i++)
        self->first.record.columns[i] =
            memcpy(self->first_values + i * bytes, record->columns[i], bytes);
}

static bool is_same_file(const char *path, const char *other) {
    struct stat a, b;
    return path && stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static int measure(const measuring_command *command, invocation *self, spx_run_params *params) {
    params->output = self->output;
    params->companion = *self->plot ? self->plot : NULL;
    params->on_record = keep_first_record;
    params->user = self;
    /* The plot of a run that is being resumed shows its first result already. */
    self->wants_record = *self->plot && !(params->resume && access(self->plot, F_OK) == 0 &&
                                          access(self->output, F_OK) == 0);
    watch_run(params, command->method->job_name);
    spx_run_report report;
    int status =
        report_run(spx_run(command->method, command->params, params, &report), params, &report);
    if (self->first_values && command->plot(&self->first, self->plot) != SPX_OK)
        status = exit_status_of(SPX_ERROR_OUTPUT);
    else if (self->wants_record && !self->first_values && report.resumed)
        spx_log(SPX_LOG_WARNING, "nothing was left to measure, so there is no plot");
    free(self->first_values);
    return status;
}

int run_measuring_command(const measuring_command *command, int count, char **words) {
    const spx_method *method = command->method;
    invocation self = {.method = method};
    spx_run_params params = spx_run_defaults();
    const char *device = getenv("SUBPIX_DEVICE");
    snprintf(params.device, sizeof params.device, "%s", device && *device ? device : "auto");
    static const spx_option none[] = {{0}};
    const spx_settings settings[] = {
        {own_options, &self},
        {method->options, command->params},
        {method->frames_per_job == 2 ? spx_pair_options() : none, &params},
        {spx_run_options(), &params},
        {0},
    };
    command_line line = {.usage = command->usage, .settings = settings, .takes_config = true};
    spx_status status = parse_command_line(&line, count, words);
    if (status == SPX_OK && !line.showed_help)
        status = method->check(command->params);
    if (status != SPX_OK || line.showed_help)
        return exit_status_of(status);
    if (self.print_config)
        return exit_status_of(spx_settings_print(settings, stdout));

    const char *ending = strrchr(self.plot, '.');
    if (*self.plot && (!ending || strcasecmp(ending, ".png") != 0))
        return usage_error("the plot %s must be a .png file", self.plot);
    if (is_same_file(line.config, self.output) || is_same_file(line.config, self.plot))
        return usage_error("an output is also the settings file %s; write elsewhere", line.config);
    if (strcasecmp(params.device, "ask") == 0 &&
        (status = ask_for_device(params.device, sizeof params.device)) != SPX_OK)
        return exit_status_of(status);
    console_start(self.quiet);
    params.inputs = (const char *const *)line.operands;
    params.input_count = line.operand_count;
    return measure(command, &self, &params);
}
