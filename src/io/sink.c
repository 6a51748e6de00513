#include "io/sink.h"

#include <errno.h>
#include <string.h>
#include <sys/file.h>

#include "io/format.h"

spx_status sink_format_of(const char *path, const sink_format **format) {
    *format = strcmp(path, "-") == 0 || has_extension(path, "csv") ? &csv_format
              : has_extension(path, "nc")                          ? &netcdf_format
                                                                   : NULL;
    if (!*format)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "%s has no known format; end it in .csv or .nc, or give - for standard output",
                    path);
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

spx_status claim_output(int file, const char *path) {
    if (flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return FAIL(SPX_ERROR_ARGUMENT, "another run is writing %s; wait for it, or stop it", path);
    return SPX_OK;
}
