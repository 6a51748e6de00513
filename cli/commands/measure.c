#include "commands/measure.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "commands/shard.h"
#include "console.h"
#include "view/window.h"

#define FIELD(member) .name = #member, .offset = offsetof(invocation, member)
#define PATH(member)                                                                               \
    FIELD(member), .type = SPX_OPTION_TEXT, .capacity = SPX_OPTION_TEXT_SIZE,                      \
                   .traits = SPX_OPTION_UNSAVED | SPX_OPTION_OUTPUT
#define SWITCH(member) FIELD(member), .type = SPX_OPTION_SWITCH, .traits = SPX_OPTION_UNSAVED

static int prepare_run(const char *job_name, const command_line *line, invocation *self) {
    spx_run_params *run = &self->run;
    if (strcasecmp(run->device, "ask") == 0) {
        const spx_status status = ask_for_device(run->device, sizeof run->device);
        if (status != SPX_OK)
            return exit_status_of(status);
    }
    run->inputs = (const char *const *)line->operands;
    run->input_count = line->operand_count;
    run->output = self->output;
    run->companion = *self->plot ? self->plot : NULL;
    run->settings_file = line->config;
    run->camera = &self->camera;
    watch_run(run, job_name);
    return GO_ON;
}

static spx_status refuse_camera_options(const command_line *line, const spx_camera_params *given) {
    for (int i = 0; i < line->operand_count; i++)
        if (strncmp(line->operands[i], "camera:", strlen("camera:")) == 0)
            return SPX_OK;
    const spx_camera_params defaults = spx_camera_defaults();
    for (const spx_option *option = spx_camera_options(); option->name; option++) {
        char value[SPX_OPTION_TEXT_SIZE], usual[SPX_OPTION_TEXT_SIZE];
        spx_option_format(option, given, value);
        spx_option_format(option, &defaults, usual);
        if (strcmp(value, usual) != 0)
            return REFUSE("%s is only for a live camera, and no input is camera:ID; leave it out",
                          option->name);
    }
    return SPX_OK;
}

int read_invocation(const measuring_command *command, int count, char **words, invocation *self) {
    spx_option own_options[] = {
        {PATH(output), .placeholder = "OUT",
         .help = command->output_help ? command->output_help
                                      : "a .csv or .nc file, or - for CSV on standard output"},
        {SWITCH(quiet), .help = "show only warnings and errors"},
        {SWITCH(print_config), .help = "print the settings as YAML, and stop"},
        {FIELD(shard), .type = SPX_OPTION_TEXT, .capacity = sizeof self->shard,
         .traits = SPX_OPTION_UNSAVED, .placeholder = "I/N|auto",
         .help = "take share I of N, from 0; auto asks Slurm or MPI"},
        {PATH(plot), .placeholder = "FILE.png", .help = command->plot_help},
        {0},
    };
    if (!command->plot_help)
        own_options[LENGTH(own_options) - 2].name = NULL;
    static const spx_option live_options[] = {
        {SWITCH(show), .help = "open a live window, in which q ends the run"}, {0}};
    *self = (invocation){.camera = spx_camera_defaults(), .run = spx_run_defaults()};
    spx_settings settings[MOST_TABLES + 6] = {{own_options, self}}, *next = settings + 1;
    for (const spx_settings *table = command->settings; table->options; table++)
        *next++ = *table;
    *next++ = (spx_settings){spx_run_options(), &self->run};
    if (!command->reads_table)
        *next++ = (spx_settings){spx_reading_options(), &self->run.reading};
    if (command->is_live) {
        *next++ = (spx_settings){live_options, self};
        *next = (spx_settings){spx_camera_options(), &self->camera};
    }

    command_line line = {.usage = command->usage,
                         .settings = settings,
                         .takes_config = true,
                         .unused = command->unused};
    const char *device = is_unused(&line, "device") ? NULL : getenv("SUBPIX_DEVICE");
    snprintf(self->run.device, sizeof self->run.device, "%s", device && *device ? device : "auto");
    spx_status status = parse_command_line(&line, count, words);
    if (status == SPX_OK && !line.showed_help && command->check)
        status = command->check(command->params);
    if (status != SPX_OK || line.showed_help)
        return exit_status_of(status);
    if (self->print_config)
        return exit_status_of(print_used_settings(&line));
    const bool to_folders = command->outputs_are_folders && *command->outputs_are_folders;
    console_start(self->quiet);
    status = refuse_camera_options(&line, &self->camera);
    if (status == SPX_OK && *self->shard)
        status = take_shard(self, !to_folders);
    if (status != SPX_OK)
        return exit_status_of(status);
    const char *ending = strrchr(self->plot, '.');
    if (!to_folders && *self->plot && (!ending || strcasecmp(ending, ".png") != 0))
        return usage_error("the plot %s must be a .png file", self->plot);
    self->run.noted = command->settings;
    return prepare_run(command->job_name, &line, self);
}

int read_plain_invocation(const char *usage, const spx_settings *settings, const char *job_name,
                          int count, char **words, invocation *self) {
    *self = (invocation){.run = spx_run_defaults()};
    command_line line = {.usage = usage, .settings = settings};
    const spx_status status = parse_command_line(&line, count, words);
    if (status != SPX_OK || line.showed_help)
        return exit_status_of(status);
    console_start(self->quiet);
    return prepare_run(job_name, &line, self);
}

int run_and_report(const spx_method *method, const void *params, const invocation *call,
                   const overlay *drawing, spx_run_report *report) {
    spx_run_params run = call->run;
    *report = (spx_run_report){0};
    spx_status status = call->show ? window_open(method, drawing, &run) : SPX_OK;
    if (status != SPX_OK)
        return exit_status_of(status);
    status = call->stereo_job
                 ? spx_run_stereo(params, call->piv_job, call->stereo_job, &run, report)
             : call->piv_job ? spx_run_piv(params, call->piv_job, &run, report)
                             : spx_run(method, params, &run, report);
    const bool quit = call->show && window_close() && status == SPX_INTERRUPTED;
    if (call->piv_job && !*run.output) /* pictures alone are like a pipe: they keep no record */
        run.output = *call->piv_job->statistics ? call->piv_job->statistics : "-";
    return report_run(quit ? SPX_OK : status, &run, report);
}

spx_status load_image(const char *path, spx_image *image, const spx_image **use) {
    if (!*path)
        return SPX_OK;
    *use = image;
    return spx_image_load(path, image);
}

int with_plot(int exit_status, spx_status plotted) {
    return plotted == SPX_OK ? exit_status : exit_status_of(SPX_ERROR_OUTPUT);
}
