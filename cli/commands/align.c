/* subpix align */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "commands/measure.h"
#include "console.h"
#include "option_table.h"
#include "view/plot_drift.h"

typedef struct alignment {
    char dark[SPX_OPTION_TEXT_SIZE], gain[SPX_OPTION_TEXT_SIZE], defects[SPX_OPTION_TEXT_SIZE];
    double cs, amplitude_contrast;
    spx_image dark_image, gain_image;
    spx_align_params params;
    spx_align_job job;
    invocation call;
} alignment;

#define OPTIONS_OF alignment

/* These only go into a list that every run writes again. */
#define OPTICS(member, word, high)                                                                 \
    FIELD(member), .type = SPX_OPTION_REAL, .placeholder = (word), .min = 1e-6, .max = (high),     \
                   .traits = SPX_OPTION_OPTIONAL | SPX_OPTION_INCIDENTAL

static const spx_option options[] = {
    {INPUT_FILE(dark, "IMAGE"), .help = "to take from each frame"},
    {INPUT_FILE(gain, "IMAGE"), .help = "to multiply each frame by, after that"},
    {INPUT_FILE(defects, "FILE"),
     .help = "pixels to repair: lines of x y w h, or a map, as for RELION"},
    {OPTICS(cs, "MM", 100), .help = "spherical aberration for RELION's list, if not 2.7"},
    {OPTICS(amplitude_contrast, "SHARE", 1), .help = "for RELION's list, if not 0.1"},
    {0},
};

static spx_status prepare(alignment *self) {
    invocation *call = &self->call;
    spx_align_job *job = &self->job;
    if (!(isnan(self->cs) && isnan(self->amplitude_contrast)) &&
        !(job->each && job->drift_format == SPX_DRIFT_STAR))
        return REFUSE("--cs and --amplitude-contrast are for RELION's list of micrographs, which "
                      "needs --each --drift-format star");
    job->cs = isnan(self->cs) ? 0 : self->cs;
    job->amplitude_contrast = isnan(self->amplitude_contrast) ? 0 : self->amplitude_contrast;
    job->gain_file = *self->gain ? self->gain : NULL;
    job->defects_file = *self->defects ? self->defects : NULL;
    TRY(load_image(self->dark, &self->dark_image, &self->params.dark));
    TRY(load_image(self->gain, &self->gain_image, &self->params.gain));
    job->plot = call->plot;
    job->draw = plot_drift;
    if (!job->each)
        return SPX_OK;
    watch_run(&call->run, "movie");
    char *const folders[] = {call->output, call->plot, job->drift, job->aligned, job->local};
    for (int i = 0; i < LENGTH(folders); i++)
        if (strcmp(folders[i], "-") == 0)
            return REFUSE("with --each, every output is a folder, and so cannot be -");
    for (int i = 0; i < LENGTH(folders); i++)
        if (*folders[i])
            TRY(make_folders(folders[i]));
    return SPX_OK;
}

int align_command(int count, char **words) {
    alignment self = {.cs = NAN, .amplitude_contrast = NAN, .params = spx_align_defaults()};
    const measuring_command command = {
        .usage =
            "Usage: subpix align INPUT... -o SUM [--drift FILE] [--aligned STACK] [OPTION]...\n\n"
            "Measures how a movie drifts, and adds up its frames without that. Drift is how\n"
            "the content moved since the first trusted frame, right and down. A flag of 0\n"
            "means measured and trusted; other frames are left out of the sum. With\n"
            "--channel, that channel is measured and all channels are moved.",
        .output_help = "a .tif or .mrc file",
        .plot_help = "draw the path, and the sum before and after",
        .job_name = "frame",
        .unused = {{{"dt", "time_unit"}, "drift is given for each frame, and not over time"}},
        .settings = {{spx_align_job_options(), &self.job},
                     {options, &self},
                     {spx_align_options(), &self.params}},
        .outputs_are_folders = &self.job.each,
    };
    int exit_status = read_invocation(&command, count, words, &self.call);
    if (exit_status == GO_ON) {
        spx_run_report report = {0};
        spx_status status = prepare(&self);
        if (status == SPX_OK)
            status = spx_run_align(&self.params, &self.job, &self.call.run, &report);
        exit_status = report_run(status, &self.call.run, &report);
        if (exit_status == EXIT_DONE && report.untrusted)
            exit_status = EXIT_SKIPPED;
    }
    free((void *)self.dark_image.data);
    free((void *)self.gain_image.data);
    return exit_status;
}
