#include "source/schedule.h"

#include <limits.h>
#include <string.h>

#include "source/camera.h"
#include "source/numbering.h"
#include "source/timing.h"

static int64_t asked_end(const spx_run_params *params) {
    return params->frames[1] < 0 ? NO_END : params->frames[1];
}

static bool holds_double_frames(const catalogue *files) {
    for (int i = 0; i < files->count; i++)
        if (files->parts[i].layout.is_double_frame && files->parts[i].selection.group == 1)
            return true;
    return false;
}

static spx_status choose_pairing(spx_source *source, const spx_run_params *params, schedule *plan) {
    TRY(join_parted_partners(&source->files, params));
    const naming style = find_naming(&source->files);
    if (!style.from_end)
        TRY(check_spoilt_naming(&source->files, params));
    TRY(mark_jumps(&source->files, style));
    const bool are_paired = style.from_end || holds_double_frames(&source->files);
    plan->pairs = params->pairs != SPX_PAIRS_AUTO ? params->pairs
                  : are_paired                    ? SPX_PAIRS_ALTERNATE
                                                  : SPX_PAIRS_CONSECUTIVE;
    plan->stride = plan->pairs == SPX_PAIRS_ALTERNATE ? 2 : 1;
    plan->gap = params->gap;
    if (plan->pairs != SPX_PAIRS_ALTERNATE)
        return SPX_OK;
    if (params->pairs == SPX_PAIRS_AUTO && plan->first % 2)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "frames starts at %lld, the second of an A/B pair; start at an even frame, or "
                    "choose with --pairs",
                    (long long)plan->first);
    if (!style.from_end) {
        TRY(keep_pairs_across_jumps(&source->files, plan->first, asked_end(params)));
        return fill_up_damaged_pairs(&source->files);
    }
    return stand_in_for_lost_partners(&source->files, style);
}

void announce_pairs(const spx_source *source, const schedule *plan) {
    if (plan->end - plan->first <= 2)
        return;
    char first[PATH_MAX], second[PATH_MAX];
    source_name_frame(source, plan->first, first, sizeof first);
    source_name_frame(source, plan->first + plan->gap, second, sizeof second);
    spx_log(SPX_LOG_INFO, "taking %s pairs, starting with %s and %s; --pairs changes that",
            plan->pairs == SPX_PAIRS_ALTERNATE ? "alternate" : "consecutive", first, second);
}

/* A file that states nothing is left for the caller to refuse. */
static spx_status check_automatic(const catalogue *files, const spx_run_params *params,
                                  const schedule *plan) {
    const part *other;
    catalogue_pixel_size(files, &other);
    if (params->scale == SPX_AUTO && other)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "--scale auto needs one pixel size, and the files disagree: %s does not state "
                    "that of those before it; give a number, or measure them apart",
                    part_name(other));
    if (params->dt != SPX_AUTO || frame_interval(files, plan) > 0)
        return SPX_OK;
    for (const part *file = files->parts; file < files->parts + files->count; file++)
        if (file->layout.times || file->layout.interval > 0)
            return FAIL(
                SPX_ERROR_ARGUMENT,
                "--dt auto needs one time from frame to frame, and the input states none, "
                "or several that disagree; give a number, or choose with --frames or --pairs");
    return SPX_OK;
}

static spx_status heed_times(spx_source *source, const spx_run_params *params, schedule *plan) {
    catalogue *files = &source->files;
    if (plan->gap > 0 || params->dt == SPX_AUTO)
        TRY(read_video_times(source, plan));
    if (plan->gap > 0)
        TRY(mark_late_frames(files, plan, params->pairs != SPX_PAIRS_AUTO));
    plan->is_lone_pair =
        catalogue_length(files) == 2 || (files->count == 1 && files->parts->video.frames == 2);
    return check_automatic(files, params, plan);
}

spx_status make_schedule(spx_source *source, int frames_per_job, const spx_run_params *params,
                         schedule *plan) {
    *plan = (schedule){.first = params->frames[0], .stride = 1};
    if (frames_per_job == 2)
        TRY(choose_pairing(source, params, plan));
    const int64_t length = spx_source_length(source);
    plan->end = MIN(length < 0 ? NO_END : length, asked_end(params));
    if (jobs_before(plan, plan->end) == 0)
        return FAIL(SPX_ERROR_INPUT,
                    "there are too few frames: %lld to use from frame %lld on, and %d are needed; "
                    "give more, or check --frames%s",
                    (long long)MAX(plan->end - plan->first, 0), (long long)plan->first,
                    plan->gap + 1, plan->gap > 1 ? " and --gap" : "");
    return heed_times(source, params, plan);
}

/* The first input that is a pipe or a camera, or NULL. */
static const char *find_stream(const spx_run_params *params) {
    for (int i = 0; i < params->input_count; i++) {
        const char *input = params->inputs[i];
        struct stat status;
        if (strcmp(input, "-") == 0 || is_camera_name(input) ||
            (stat(input, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
            return input;
    }
    return NULL;
}

bool is_rereadable(const spx_run_params *params) {
    return !find_stream(params);
}

spx_status check_rereadable(const spx_run_params *params, const char *purpose) {
    const char *stream = find_stream(params);
    return stream
               ? FAIL(SPX_ERROR_ARGUMENT,
                      "%s reads them again, which %s cannot be; save them first", purpose, stream)
               : SPX_OK;
}
