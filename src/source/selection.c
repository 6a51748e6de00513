#include "source/selection.h"

#include <stdlib.h>

#include "base/option_table.h"

#define OPTIONS_OF spx_reading
#define OPTIONAL_WHOLE(member, low, high)                                                          \
    WHOLE(member, "N", low, high), .traits = SPX_OPTION_OPTIONAL

const spx_option *spx_reading_options(void) {
    static const spx_option options[] = {
        {OPTIONAL_WHOLE(channel, 0, 65535), .help = "of a file that has several, counted from 0"},
        {OPTIONAL_WHOLE(plane, 0, 65535), .help = "of a file that has several depths at each time"},
        {OPTIONAL_WHOLE(group, 1, 1000000), .help = "sum each N frames of a file into one"},
        {OPTIONAL_WHOLE(upsample, 1, 4), .help = "1, 2 or 4: read EER on a grid that much finer"},
        {TEXT(dataset, "NAME"), .help = "of an HDF5 file that has several"},
        {0},
    };
    return options;
}

spx_reading spx_reading_defaults(void) {
    return (spx_reading){-1, -1, -1, -1};
}

static spx_status check_choice(const char *name, const char *what, int chosen, int count,
                               bool is_lenient) {
    if (chosen >= count)
        return FAIL(SPX_ERROR_ARGUMENT, "%s has no %s %d, since it has %d, counted from 0", name,
                    what, chosen, count);
    if (chosen < 0 && count > 1 && !is_lenient)
        return FAIL(
            SPX_ERROR_ARGUMENT,
            "%s has %d %ss, which are not frames in time; choose one with --%s, from 0 to %d", name,
            count, what, what, count - 1);
    return SPX_OK;
}

static spx_status check_format_options(const char *name, const spx_reading *reading,
                                       unsigned traits) {
    if (*reading->dataset && !(traits & TAKES_DATASET))
        return FAIL(SPX_ERROR_ARGUMENT, "--dataset is for HDF5 files, and %s is not one", name);
    if (reading->upsample > 1 && !(traits & TAKES_UPSAMPLE))
        return FAIL(SPX_ERROR_ARGUMENT, "--upsample is for EER files, and %s is not one", name);
    return SPX_OK;
}

spx_status select_frames(const char *name, const spx_reading *reading, bool is_lenient,
                         const file_layout *layout, selection *chosen) {
    const unsigned traits = layout->format ? layout->format->traits : 0;
    const int channels = MAX(layout->channels, 1), planes = MAX(layout->planes, 1);
    TRY(check_format_options(name, reading, traits));
    TRY(check_choice(name, "channel", reading->channel, channels, is_lenient));
    TRY(check_choice(name, "plane", reading->plane, planes, is_lenient));
    const bool has_steps = layout->time_step > 0;
    const int64_t first =
        MAX(reading->channel, 0) * (int64_t)(has_steps ? layout->channel_step : 1) +
        MAX(reading->plane, 0) * (int64_t)(has_steps ? layout->plane_step : channels);
    const int64_t step = has_steps ? layout->time_step : (int64_t)channels * planes;
    int64_t times = first < layout->frames ? CEIL_DIV(layout->frames - first, step) : 0;
    times = layout->time_count > 0 ? MIN(times, layout->time_count) : times;
    const int group = traits & SUMS_GROUPS ? 1 : MAX(reading->group, 1);
    if (group > MAX(times, 1))
        return FAIL(SPX_ERROR_ARGUMENT,
                    "--group sums the frames of one stack, and %s is not a stack of %d or more; "
                    "convert the frames to one first",
                    name, group);
    if (times % group)
        spx_log(SPX_LOG_INFO, "leaving out the last %d frames of %s, which do not fill a group",
                (int)(times % group), name);
    *chosen = (selection){(int)MIN(first, INT32_MAX), (int)MIN(step, INT32_MAX), group,
                          (int)(times / group)};
    return SPX_OK;
}

spx_status decode_selected(decoder *input, const file_layout *layout, const selection *chosen,
                           int64_t frame, frame_shape wanted, void *pixels) {
    const int first = image_of_frame(chosen, frame);
    TRY(layout->format->decode(input, layout, first, wanted, pixels));
    if (chosen->group > 1 && !input->summand && !(input->summand = malloc(frame_bytes(wanted))))
        return OUT_OF_MEMORY();
    for (int i = 1; i < chosen->group; i++) {
        TRY(layout->format->decode(input, layout, first + i * chosen->step, wanted,
                                   input->summand));
        for (size_t k = 0; k < (size_t)wanted.width * (size_t)wanted.height; k++)
            ((float *)pixels)[k] += input->summand[k];
    }
    return SPX_OK;
}
