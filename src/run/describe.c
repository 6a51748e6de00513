/* What a run would read, without running it. */
#include <limits.h>

#include "run/inputs.h"
#include "run/options.h"
#include "source/timing.h"

static void describe_files(const spx_source *source, spx_recording *recording) {
    const catalogue *files = &source->files;
    const part *readable = files->parts, *last = files->parts + files->count - 1;
    while (readable < last && !readable->layout.shape.width)
        readable++;
    const file_layout *layout = &readable->layout;
    *recording = (spx_recording){
        .width = files->shape.width,
        .height = files->shape.height,
        .type = files->shape.type,
        .files = files->count,
        .channels = MAX(layout->channels, 1),
        .planes = MAX(layout->planes, 1),
        .frames = spx_source_length(source),
        .pixel_size = spx_source_pixel_size(source),
        .has_times = layout->times != NULL || readable->video.tick > 0,
    };
    snprintf(recording->format, sizeof recording->format, "%s",
             readable->kind == PART_VIDEO  ? "video"
             : readable->kind == PART_PIPE ? "PGM pipe"
                                           : layout->format->name);
    snprintf(recording->first, sizeof recording->first, "%s", part_name(files->parts));
    snprintf(recording->last, sizeof recording->last, "%s", part_name(last));
}

static void describe_pairs(spx_source *source, const spx_run_params *params,
                           spx_recording *recording) {
    schedule plan;
    if (make_schedule(source, 2, params, &plan) == SPX_OK) {
        char first[PATH_MAX], second[PATH_MAX];
        source_name_frame(source, plan.first, first, sizeof first);
        source_name_frame(source, plan.first + plan.gap, second, sizeof second);
        snprintf(recording->pairing, sizeof recording->pairing, "%s and %s", first, second);
        recording->pairs = plan.pairs;
    } else {
        snprintf(recording->pairing, sizeof recording->pairing, "%s", spx_last_error());
        plan = (schedule){.end = recording->frames < 0 ? NO_END : recording->frames, .stride = 1};
    }
    recording->interval = frame_interval(&source->files, &plan);
}

spx_status spx_describe(const spx_run_params *params, spx_recording *recording) {
    REQUIRE(params && recording);
    spx_run_params checked = *params;
    checked.output = "-";
    TRY(check_run_params(&checked, true));
    input_list inputs = {0};
    spx_source *source;
    const spx_status status =
        inputs_open_frames(&inputs, params, (source_options){.is_lenient = true}, &source);
    if (status == SPX_OK) {
        describe_files(source, recording);
        describe_pairs(source, params, recording);
    }
    spx_source_close(&source);
    inputs_free(&inputs);
    return status;
}
