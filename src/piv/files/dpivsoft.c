#include "piv/files/dpivsoft.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "base/c_locale.h"
#include "base/option_table.h"
#include "formats/yaml_text.h"
#include "subpix/piv.h"

/* The keys of dpivsoft 0.16, whose defaults dpivsoft_load() has. */
typedef struct dpivsoft {
    int box_size_1_x, box_size_1_y, box_size_2_x, box_size_2_y;
    int no_boxes_1_x, no_boxes_1_y, no_boxes_2_x, no_boxes_2_y;
    int window_1_x, window_1_y, window_2_x, window_2_y;
    int no_iter_1, no_iter_2;
    double peak_ratio, median_limit, calibration, delta_t, filter_threshold, filter_epsilon;
    double gaussian_size;
    int direct_calc, weighting, mask, stereo, filter_method;
    char path_mask[SPX_OPTION_TEXT_SIZE], path_stereo[SPX_OPTION_TEXT_SIZE];
} dpivsoft;

#define OPTIONS_OF dpivsoft
#define FOUR(key, low, high)                                                                       \
    {WHOLE(key##_1_x, "", low, high)}, {WHOLE(key##_1_y, "", low, high)},                          \
        {WHOLE(key##_2_x, "", low, high)}, {                                                       \
        WHOLE(key##_2_y, "", low, high)                                                            \
    }

enum { MOST_ITERATIONS = SPX_PIV_MAX_PASSES / 2 };
enum { CLASSIC, NORMALIZED };
static const char *const filters[] = {"classic", "normalized", NULL};

static const spx_option keys[] = {
    FOUR(box_size, 8, SPX_PIV_MAX_WINDOW),
    FOUR(no_boxes, 1, SPX_MAX_SIDE),
    FOUR(window, 2, SPX_MAX_SIDE),
    {WHOLE(no_iter_1, "", 1, MOST_ITERATIONS)},
    {WHOLE(no_iter_2, "", 0, MOST_ITERATIONS)},
    {REAL(peak_ratio, "", 1e-3, 1e9)},
    {REAL(median_limit, "", 0, 1e6)},
    {REAL(calibration, "", 1e-15, 1e15)},
    {REAL(delta_t, "", 1e-15, 1e15)},
    {REAL(filter_threshold, "", 0, 1000)},
    {REAL(filter_epsilon, "", 0, 1000)},
    {REAL(gaussian_size, "", 0, 100)},
    {SWITCH(direct_calc)},
    {SWITCH(weighting)},
    {SWITCH(mask)},
    {SWITCH(stereo)},
    {CHOICE(filter_method, filters)},
    {TEXT(path_mask, "")},
    {TEXT(path_stereo, "")},
    {0},
};

static spx_status recognise(void *found, const char *name, const char *value) {
    (void)value;
    *(bool *)found |= strncmp(name, "box_size_", strlen("box_size_")) == 0;
    return SPX_OK;
}

static spx_status load_key(void *values, const char *name, const char *value) {
    const spx_option *key;
    TRY(spx_option_find((spx_settings[]){{keys, values}, {0}}, name, &key, &values));
    return spx_option_parse(key, value ? value : "", values);
}

__attribute__((format(printf, 3, 4))) static spx_status
set(const spx_settings *settings, const char *name, const char *format, ...) {
    char text[SPX_OPTION_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    const locale_t previous = enter_c_locale();
    vsnprintf(text, sizeof text, format, arguments);
    leave_c_locale(previous);
    va_end(arguments);
    const spx_option *option;
    void *values;
    TRY(spx_option_find(settings, name, &option, &values));
    return spx_option_parse(option, text, values);
}

static spx_status set_each_pass(const spx_settings *settings, const dpivsoft *file,
                                const char *name, int first, int second) {
    char list[SPX_PIV_MAX_PASSES * 12];
    int used = 0;
    for (int pass = 0; pass < file->no_iter_1 + file->no_iter_2; pass++)
        used += snprintf(list + used, sizeof list - (size_t)used, ",%d",
                         pass < file->no_iter_1 ? first : second);
    return set(settings, name, "%s", list + 1);
}

/* Its second grid keeps three quarters of the larger window between its centres and the border. */
static spx_status set_axis(const spx_settings *settings, const dpivsoft *file, bool is_y) {
    const int first = is_y ? file->box_size_1_y : file->box_size_1_x;
    const int second = is_y ? file->box_size_2_y : file->box_size_2_x;
    TRY(set_each_pass(settings, file, is_y ? "pass_heights" : "passes", first, second));
    TRY(set_each_pass(settings, file, is_y ? "rows" : "columns",
                      is_y ? file->no_boxes_1_y : file->no_boxes_1_x,
                      is_y ? file->no_boxes_2_y : file->no_boxes_2_x));
    TRY(set_each_pass(settings, file, is_y ? "margins_y" : "margins_x", 1,
                      3 + (3 * MAX(first, second) - 2 * second) / 4));
    return set_each_pass(settings, file, is_y ? "search_y" : "search",
                         MIN(is_y ? file->window_1_y : file->window_1_x, first - 4) / 2,
                         MIN(is_y ? file->window_2_y : file->window_2_x, second - 4) / 2);
}

static spx_status translate(const spx_settings *settings, const dpivsoft *file) {
    if (file->stereo)
        return FAIL(SPX_ERROR_ARGUMENT, "DPIVSoft's stereo settings are not read; set stereo to 0 "
                                        "for one camera, or use subpix stereo for two");
    if (file->mask && (!*file->path_mask || strcasecmp(file->path_mask, "none") == 0))
        return FAIL(SPX_ERROR_ARGUMENT, "mask needs a path_mask");
    TRY(set_axis(settings, file, false));
    TRY(set_axis(settings, file, true));
    TRY(set(settings, "direct", "%d", file->direct_calc));
    TRY(set(settings, "weighting", "%s", file->weighting ? "lfc" : "none"));
    TRY(file->filter_method == CLASSIC ? set(settings, "median_limit", "%.15g", file->median_limit)
                                       : set(settings, "strict_median", "%.15g,%.15g",
                                             file->filter_threshold, file->filter_epsilon));
    if (file->gaussian_size > 0)
        TRY(set(settings, "first_blur", "%.15g", file->gaussian_size / M_SQRT2));
    if (file->peak_ratio < 1)
        TRY(set(settings, "least_peak_ratio", "%.15g", 1 / file->peak_ratio));
    if (file->calibration != 1)
        TRY(set(settings, "scale", "%.15g", file->calibration));
    if (file->delta_t != 1)
        TRY(set(settings, "dt", "%.15g", file->delta_t));
    if (!file->mask)
        return SPX_OK;
    TRY(set(settings, "mask_keeps", "true"));
    return set(settings, "mask", "%s", file->path_mask);
}

spx_status dpivsoft_load(const spx_settings *settings, const char *path) {
    bool found = false;
    TRY(yaml_read_flat(path, recognise, &found));
    if (!found)
        return SPX_EMPTY;
    dpivsoft file = {64, 64, 32, 32, 64, 32, 128, 64, 48, 48, 32, 32, 1, 2, 1, 0.5, 1, 1, 2, 0.1};
    TRY(yaml_read_flat(path, load_key, &file));
    const spx_status status = translate(settings, &file);
    if (status != SPX_OK)
        return FAIL(status, "%s, as DPIVSoft's settings: %s", path, spx_last_error());
    return SPX_OK;
}
