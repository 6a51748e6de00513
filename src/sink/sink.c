#include "sink/sink.h"

#include <string.h>

#include "formats/format.h"

spx_status sink_format_of(const char *path, const sink_format *const *others,
                          const sink_format **format) {
    *format = strcmp(path, "-") == 0 || has_extension(path, csv_format.extensions) ? &csv_format
              : has_extension(path, netcdf_format.extensions)                      ? &netcdf_format
                                                                                   : NULL;
    char known[256] = "", *end = known;
    for (; !*format && others && *others; others++) {
        *format = has_extension(path, (*others)->extensions) ? *others : NULL;
        end = stpcpy(end, ", .");
        for (const char *letter = (*others)->extensions; *letter; letter++)
            end = stpcpy(end, *letter == ' ' ? ", ." : (char[]){*letter, '\0'});
    }
    return *format ? SPX_OK
                   : FAIL(SPX_ERROR_ARGUMENT,
                          "%s has no known format; end it in .csv%s or .nc, or give - for standard "
                          "output",
                          path, known);
}

spx_status check_format_version(const notes *stored) {
    const char *version = notes_find(stored, "format_version");
    if (version && strcmp(version, FORMAT_VERSION) != 0)
        return FAIL(SPX_ERROR_INPUT, "its format version, %.20s, needs a later subpix", version);
    return SPX_OK;
}

int column_count(const spx_method *method) {
    int count = 0;
    while (method->columns[count].name)
        count++;
    return count;
}

size_t record_points(const spx_plan_info *plan) {
    size_t points = 1;
    for (int axis = 0; axis < plan->axis_count; axis++)
        points *= (size_t)plan->axes[axis].length;
    return points;
}
