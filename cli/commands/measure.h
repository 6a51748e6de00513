/* What every measuring command does before its own work: the command line and its checks. */
#ifndef SUBPIX_CLI_COMMANDS_MEASURE_H
#define SUBPIX_CLI_COMMANDS_MEASURE_H

#include "options.h"
#include "view/overlay.h"

enum { GO_ON = -1, MOST_TABLES = 6, MOST_REASONS = 3 };

typedef struct measuring_command {
    const char *usage, *output_help, *plot_help; /* the last is NULL if there is no plot */
    const char *job_name;
    spx_settings settings[MOST_TABLES + 1]; /* its own, holding their defaults */
    unused_options unused[MOST_REASONS + 1];
    spx_status (*check)(const void *params); /* may be NULL */
    const void *params;
    const int *outputs_are_folders; /* a switch among the settings, or NULL */
    bool reads_table;               /* and not frames */
    bool is_live;                   /* it takes cameras and --show */
} measuring_command;

typedef struct invocation {
    char output[SPX_OPTION_TEXT_SIZE], plot[SPX_OPTION_TEXT_SIZE];
    char shard[32];
    int quiet, print_config, show;
    spx_camera_params camera;
    const spx_piv_job *piv_job;       /* or NULL */
    const spx_stereo_job *stereo_job; /* likewise */
    spx_run_params run;               /* starts as the defaults, and ends ready to run */
} invocation;

/* Returns GO_ON, or the exit status if there is no more to do. `command` must outlast the run. */
int read_invocation(const measuring_command *command, int count, char **words, invocation *self);

/* The same for a command that only copies, whose `settings` are those of the invocation. */
int read_plain_invocation(const char *usage, const spx_settings *settings, const char *job_name,
                          int count, char **words, invocation *self);

/* Runs the method, with its live window if that was asked for, and returns the exit status. */
int run_and_report(const spx_method *method, const void *params, const invocation *call,
                   const overlay *drawing, spx_run_report *report);

/* If an option has given a path, loads the image and points `use` at it. */
spx_status load_image(const char *path, spx_image *image, const spx_image **use);

/* The exit status after a plot was tried. */
int with_plot(int exit_status, spx_status plotted);

#endif
