#include "sink/sink.h"

#include <string.h>

#include "formats/format.h"

spx_status sink_format_of(const char *path, const spx_method *method, const sink_format **format) {
    const bool of_beads = method == spx_track_method();
    const bool of_flow = method && method->frames_per_job == 2;
    *format = strcmp(path, "-") == 0 || has_extension(path, "csv") ? &csv_format
              : has_extension(path, "nc")                          ? &netcdf_format
              : of_flow && has_extension(path, "txt vec vtk")      ? &field_file_format
              : of_beads && has_extension(path, "txt")             ? &qtrk_text_format
              : of_beads && has_extension(path, "bin")             ? &qtrk_binary_format
                                                                   : NULL;
    if (!*format)
        return FAIL(
            SPX_ERROR_ARGUMENT,
            "%s has no known format; end it in .csv%s or .nc, or give - for standard output", path,
            of_beads  ? ", .txt, .bin"
            : of_flow ? ", .txt, .vec, .vtk"
                      : "");
    return SPX_OK;
}

spx_status write_one_record(const sink_spec *spec, const spx_record *record) {
    sink_spec own = *spec;
    own.is_single = true;
    own.is_stamped = false;
    const sink_format *format;
    void *sink = NULL;
    TRY(sink_format_of(own.path, own.method, &format));
    spx_status status = format->create(&own, &sink);
    if (status == SPX_OK)
        status = format->write(sink, record);
    const spx_status closed = sink && format->close ? format->close(sink) : SPX_OK;
    return status == SPX_OK ? closed : status;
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
