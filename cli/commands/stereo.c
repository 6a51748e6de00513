/* subpix stereo */
#include "commands/flow.h"
#include "console.h"

int stereo_command(int count, char **words) {
    spx_stereo_params params = spx_stereo_defaults();
    spx_stereo_job stereo_job = spx_stereo_job_defaults();
    spx_piv_job job = {0};
    flow_pictures pictures = {0};
    invocation call;
    const measuring_command command = {
        .usage =
            "Usage: subpix stereo FIRST SECOND -o OUT --cameras A.yaml,B.yaml [OPTION]...\n"
            "       subpix stereo INPUT -o OUT --cameras A.yaml,B.yaml [--channels A,B] "
            "[OPTION]...\n\n"
            "Measures u, v and w in a light sheet, from the recordings of two cameras that subpix\n"
            "plate has calibrated. The sheet is found from the images. x runs right, y down and z\n"
            "away, as the first camera sees the plate. A flag of 0 means measured and trusted.",
        .output_help = "a .csv, .nc or .mat file, - for CSV, or with y up .txt, .vec, .dat or .vtk",
        .plot_help = "draw a field",
        .job_name = "pair",
        .unused = {{{"scale", "length_unit"}, "a camera file sets the scale and its unit"}},
        .settings = {{spx_stereo_job_options(), &stereo_job},
                     {spx_stereo_method()->options, &params},
                     {flow_picture_options, &pictures},
                     {spx_piv_job_options(), &job},
                     {spx_piv_method()->options, &params.piv},
                     {spx_pair_options(), &call.run}},
        .check = spx_stereo_method()->check,
        .params = &params,
    };
    const int status = read_invocation(&command, count, words, &call);
    call.piv_job = &job;
    call.stereo_job = &stereo_job;
    if (status == GO_ON && job.mask_keeps && !*job.mask && !*stereo_job.second_mask)
        return usage_error("--mask-keeps turns a mask round; add --mask, or leave it out");
    const flow_command flow = {spx_stereo_method(), &params, &params.piv, &job, &pictures};
    return status == GO_ON ? measure_flow(&flow, &call) : status;
}
