/* subpix plate */
#include <stdlib.h>

#include "commands/measure.h"
#include "console.h"
#include "view/picture.h"
#include "view/plot_plate.h"

static spx_status keep_picture(void *user, const spx_image *frame) {
    *(cairo_surface_t **)user = new_picture(frame, PLATE_PICTURE_SPAN);
    return SPX_OK;
}

static int calibrate(const spx_plate_params *params, const spx_plate_job *job, invocation *call) {
    cairo_surface_t *picture = NULL;
    call->run.on_first_frame = *call->plot ? keep_picture : NULL;
    call->run.user = &picture;
    spx_plate_fit fit;
    spx_run_report report;
    const spx_status status = spx_run_plate(params, job, &call->run, &fit, &report);
    int exit_status = report_run(status, &call->run, &report);
    if (status == SPX_OK && picture)
        exit_status = with_plot(exit_status, plot_plate(&fit, picture, call->plot));
    cairo_surface_destroy(picture);
    free(fit.dots);
    return exit_status;
}

int plate_command(int count, char **words) {
    spx_plate_params params = spx_plate_defaults();
    spx_plate_job job = {0};
    invocation call;
    const measuring_command command = {
        .usage =
            "Usage: subpix plate IMAGES... -o CAMERA.yaml --spacing MM [--z Z,...] [OPTION]...\n\n"
            "Finds a plate of dots and fits a camera to it, for subpix piv --camera and subpix\n"
            "stereo. The origin is the larger dot, or the one next to a square and a triangle.\n"
            "x runs right, y down and z away from the camera. --length-unit names a unit other\n"
            "than mm.",
        .output_help = "a .yaml file",
        .plot_help = "draw the dots and their residuals",
        .job_name = "image",
        .unused = {{{"scale", "dt", "time_unit"},
                    "a plate stands still and --spacing sets its size"},
                   {{"shard"}, "a camera is fitted to all the images together"},
                   {{"device"}, "a camera is fitted on the CPU", "cpu"}},
        .settings = {{spx_plate_options(), &params}, {spx_plate_job_options(), &job}},
    };
    const int status = read_invocation(&command, count, words, &call);
    return status == GO_ON ? calibrate(&params, &job, &call) : status;
}
