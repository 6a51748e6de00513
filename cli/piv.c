/* subpix piv */
#include "measure.h"
#include "plot_field.h"

int piv_command(int count, char **words) {
    spx_piv_params params = spx_piv_defaults();
    const measuring_command command = {
        .usage =
            "Usage: subpix piv INPUT... -o OUT [OPTION]...\n\n"
            "Measures a flow field for each pair of frames. An INPUT is an image, a stack, a\n"
            "folder, a video, or - for PGM frames on standard input. x runs right and y down,\n"
            "from the centre of the first pixel. A flag of 0 means measured and trusted.",
        .method = spx_piv_method(),
        .params = &params,
        .plot = plot_field,
    };
    return run_measuring_command(&command, count, words);
}
