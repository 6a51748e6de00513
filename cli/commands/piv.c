/* subpix piv */
#include "commands/flow.h"
#include "console.h"

int piv_command(int count, char **words) {
    spx_piv_params params = spx_piv_defaults();
    spx_piv_world world = spx_piv_world_defaults();
    spx_piv_job job = {.world = &world};
    flow_pictures pictures = {0};
    invocation call;
    const measuring_command command = {
        .usage =
            "Usage: subpix piv INPUT... -o OUT [OPTION]...\n"
            "       subpix piv INPUT... --statistics FILE [OPTION]...\n\n"
            "Measures a flow field for each pair of frames. An INPUT is an image, a stack, a\n"
            "folder, a video, or - for PGM frames on standard input. x runs right and y down,\n"
            "from the centre of the first pixel. A flag of 0 means measured and trusted.",
        .output_help = "a .csv, .nc or .mat file, - for CSV, or with y up .txt, .vec, .dat or .vtk",
        .plot_help = "draw a field over its image",
        .job_name = "pair",
        .settings = {{flow_picture_options, &pictures},
                     {spx_piv_job_options(), &job},
                     {spx_piv_world_options(), &world},
                     {spx_piv_method()->options, &params},
                     {spx_pair_options(), &call.run}},
        .check = spx_piv_method()->check,
        .params = &params,
        .is_live = true,
    };
    const int status = read_invocation(&command, count, words, &call);
    call.piv_job = &job;
    if (status == GO_ON && job.mask_keeps && !*job.mask)
        return usage_error("--mask-keeps turns a mask round; add --mask, or leave it out");
    if (status == GO_ON && call.show && *world.camera)
        return usage_error(
            "--show draws on the camera's own frames; leave out --camera, or use --plot");
    if (status == GO_ON && call.show && params.ensemble)
        return usage_error("an ensemble has no field to show until its end; use --plot");
    const flow_command flow = {spx_piv_method(), &params, &params, &job, &pictures};
    return status == GO_ON ? measure_flow(&flow, &call) : status;
}
