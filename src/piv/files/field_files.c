#include "piv/files/field_files.h"

#include <endian.h>
#include <math.h>
#include <string.h>

#include "base/c_locale.h"
#include "formats/format.h"
#include "piv/files/pivlab_file.h"
#include "run/units.h"
#include "sink/draft.h"
#include "sink/notes_beside.h"
#include "subpix/piv.h"

static double upwards(const sink_spec *spec, int row) {
    return (spec->frame_height - 1) * spec->units.factors[SPX_LENGTH] - axis_value(spec, 1, row);
}

static uint32_t flag_at(const sink_spec *spec, const spx_record *record, size_t point) {
    return ((const uint32_t *)record->columns[flag_column(spec->method)])[point];
}

static bool has_w(const sink_spec *spec) {
    return flag_column(spec->method) == 3;
}

/* A format of two components gets the third after its own columns. */
static void end_row(FILE *stream, const sink_spec *spec, const spx_record *record, size_t point,
                    const char *separator) {
    if (has_w(spec))
        fprintf(stream, "%s%.9g", separator, 0 - column_value(spec, record, SPX_STEREO_W, point));
    fputc('\n', stream);
}

static void print_openpiv(FILE *stream, const sink_spec *spec, const spx_record *record) {
    const size_t columns = (size_t)spec->plan.axes[0].length;
    fprintf(stream, "# x\ty\tu\tv\tflags\tmask%s\n", has_w(spec) ? "\tw" : "");
    for (size_t i = 0; i < record_points(&spec->plan); i++) {
        const uint32_t flag = flag_at(spec, record, i);
        fprintf(stream, "%.4e\t%.4e\t%.4e\t%.4e\t", axis_value(spec, 0, (int)(i % columns)),
                upwards(spec, (int)(i / columns)), column_value(spec, record, SPX_PIV_U, i),
                0 - column_value(spec, record, SPX_PIV_V, i));
        fprintf(stream, "%.4e\t%.4e", (double)((flag & ~(uint32_t)SPX_FLAG_MASKED) != 0),
                (double)((flag & SPX_FLAG_MASKED) != 0));
        end_row(stream, spec, record, i, "\t");
    }
}

typedef struct plain_unit {
    char name[sizeof((spx_units){0}.names[0])];
} plain_unit;

/* Gives a unit as one word of ASCII, without the letters that end a text or a field in a header. */
static plain_unit plain(const char *unit) {
    plain_unit result = {0};
    for (char *end = result.name; *unit; unit++) {
        const bool is_micro =
            strncmp(unit, "\xC2\xB5", 2) == 0 || strncmp(unit, "\xCE\xBC", 2) == 0;
        const bool is_angstrom = strncmp(unit, "\xC3\x85", 2) == 0;
        const bool is_safe = *unit > ' ' && *unit <= '~' && !strchr("\"'\\,=#", *unit);
        if ((*unit & 0xC0) != 0x80) /* only the first byte of a letter in UTF-8 counts */
            *end++ = (char)(is_micro ? 'u' : is_angstrom ? 'A' : is_safe ? *unit : '_');
    }
    return result;
}

/* The time between the frames of a pair is what a displacement was divided by. */
static void print_time_step(FILE *stream, const sink_spec *spec, char separator) {
    const char *slash = strchr(spec->units.names[SPX_RATE], '/');
    if (!slash)
        return;
    const double step = 1 / spec->units.factors[SPX_RATE];
    const double microseconds = 1e6 * step * unit_size(TIME_UNITS, slash + 1);
    fprintf(stream, "DATASETAUXDATA DeltaT=\"%.12g\"%cDATASETAUXDATA TimeUnit=\"%s\"%c", step,
            separator, plain(slash + 1).name, separator);
    if (isfinite(microseconds))
        fprintf(stream, "DATASETAUXDATA MicrosecondsPerDeltaT=\"%.9f\"%c", microseconds, separator);
}

/* The form of TSI's Insight. pivpy 0.4 counts every quoted text as a variable, so it would take the
 * wrong units if the title had quotes. */
static void print_insight(FILE *stream, const sink_spec *spec, const spx_record *record) {
    const plain_unit length = plain(spec->units.names[SPX_LENGTH]);
    const plain_unit motion = plain(spec->units.names[SPX_DISPLACEMENT]);
    const size_t columns = (size_t)spec->plan.axes[0].length;
    fprintf(stream, "TITLE=subpix VARIABLES=\"X %s\", \"Y %s\", \"U %s\", \"V %s\", \"CHC\", ",
            length.name, length.name, motion.name, motion.name);
    if (has_w(spec))
        fprintf(stream, "\"W %s\", ", motion.name);
    print_time_step(stream, spec, ' ');
    fprintf(stream, "ZONE I=%zu, J=%d, F=POINT\n", columns, spec->plan.axes[1].length);
    for (size_t i = 0; i < record_points(&spec->plan); i++) {
        fprintf(stream, "%.9g, %.9g, %.9g, %.9g, %d", axis_value(spec, 0, (int)(i % columns)),
                upwards(spec, (int)(i / columns)), column_value(spec, record, SPX_PIV_U, i),
                0 - column_value(spec, record, SPX_PIV_V, i), flag_at(spec, record, i) == 0);
        end_row(stream, spec, record, i, ", ");
    }
}

static void put_float(FILE *stream, double value) {
    uint32_t word;
    memcpy(&word, &(float){(float)value}, sizeof word);
    fwrite(&(uint32_t){htobe32(word)}, sizeof word, 1, stream);
}

/* The points of VTK and Tecplot start at the bottom. */
static size_t from_bottom(const sink_spec *spec, size_t point) {
    const size_t columns = (size_t)spec->plan.axes[0].length;
    return ((size_t)spec->plan.axes[1].length - 1 - point / columns) * columns + point % columns;
}

/* Turning y up turns z round too, so that the axes stay right-handed. */
static double sign_with_y_up(const spx_column *column) {
    static const char *const mirrored[] = {"v", "w", "uv", "uw", "vorticity", "shear_strain"};
    for (int i = 0; i < LENGTH(mirrored); i++)
        if (strcmp(column->name, mirrored[i]) == 0)
            return -1;
    return 1;
}

/* Adding 0 keeps a minus sign off a zero. */
static double value_with_y_up(const sink_spec *spec, const spx_record *record, int column,
                              size_t point) {
    return 0 + sign_with_y_up(&spec->method->columns[column]) *
                   any_column_value(spec, record, column, point);
}

static void print_vtk_scalars(FILE *stream, const sink_spec *spec, const spx_record *record,
                              int column) {
    fprintf(stream, "\nSCALARS %s float 1\nLOOKUP_TABLE default\n",
            spec->method->columns[column].name);
    for (size_t i = 0; i < record_points(&spec->plan); i++)
        put_float(stream, value_with_y_up(spec, record, column, from_bottom(spec, i)));
}

/* The legacy format, in binary, as its text form has no NaN. */
static void print_vtk(FILE *stream, const sink_spec *spec, const spx_record *record) {
    const spx_axis *axes = spec->plan.axes;
    const double scale = spec->units.factors[SPX_LENGTH];
    fprintf(stream,
            "# vtk DataFile Version 3.0\nsubpix piv, with y up\nBINARY\nDATASET STRUCTURED_POINTS\n"
            "DIMENSIONS %d %d 1\nORIGIN %.12g %.12g 0\nSPACING %.12g %.12g 1\nPOINT_DATA %zu\n"
            "VECTORS velocity float\n",
            axes[0].length, axes[1].length, axis_value(spec, 0, 0),
            upwards(spec, axes[1].length - 1), axes[0].step * scale, axes[1].step * scale,
            record_points(&spec->plan));
    for (size_t i = 0; i < record_points(&spec->plan); i++) {
        for (int column = 0; column < flag_column(spec->method); column++)
            put_float(stream, value_with_y_up(spec, record, column, from_bottom(spec, i)));
        if (!has_w(spec))
            put_float(stream, 0);
    }
    for (int column = flag_column(spec->method); spec->method->columns[column].name; column++)
        print_vtk_scalars(stream, spec, record, column);
    fputc('\n', stream);
}

/* Tecplot's text has no NaN. A missing vector is written as 0, which draws no arrow and is marked
 * as not valid. Other columns can be missing beside a valid vector, so they get an absurd value. */
static const double TECPLOT_MISSING = -1e30;

static void print_tecplot_header(FILE *stream, const sink_spec *spec, const spx_record *record) {
    /* ParaView knows the coordinates only by these bare names, so their unit comes later. */
    fputs("TITLE=\"subpix piv, with y up\"\nVARIABLES=\"x\", \"y\"", stream);
    for (const spx_column *column = spec->method->columns; column->name; column++) {
        const char *unit = spec->units.names[column->quantity];
        if (strcmp(unit, "1") == 0)
            fprintf(stream, ", \"%s\"", column->name);
        else
            fprintf(stream, ", \"%s [%s]\"", column->name, plain(unit).name);
    }
    fprintf(stream, ", \"valid\"\nDATASETAUXDATA MissingValue=\"%g\"\n", TECPLOT_MISSING);
    fprintf(stream, "DATASETAUXDATA LengthUnit=\"%s\"\n",
            plain(spec->units.names[SPX_LENGTH]).name);
    print_time_step(stream, spec, '\n');
    fprintf(stream, "ZONE T=\"pair %llu\", I=%d, J=%d, F=POINT\n", (unsigned long long)record->tag,
            spec->plan.axes[0].length, spec->plan.axes[1].length);
}

static void print_tecplot(FILE *stream, const sink_spec *spec, const spx_record *record) {
    const size_t columns = (size_t)spec->plan.axes[0].length;
    print_tecplot_header(stream, spec, record);
    for (size_t i = 0; i < record_points(&spec->plan); i++) {
        const size_t point = from_bottom(spec, i);
        fprintf(stream, "%.9g %.9g", axis_value(spec, 0, (int)(point % columns)),
                upwards(spec, (int)(point / columns)));
        for (int column = 0; spec->method->columns[column].name; column++) {
            const double value = value_with_y_up(spec, record, column, point);
            const double missing = column < flag_column(spec->method) ? 0 : TECPLOT_MISSING;
            fprintf(stream, " %.9g", isfinite(value) ? value : missing);
        }
        fprintf(stream, " %d\n", flag_at(spec, record, point) == 0);
    }
}

/* The spec itself serves as the sink. */
static spx_status create(const sink_spec *spec, void **sink) {
    *sink = (void *)spec;
    notes own = *spec->notes;
    for (note *next = own.entries; next < own.entries + own.count; next++)
        if (strcmp(next->name, "axis_convention") == 0 && !has_extension(spec->path, "mat"))
            next->text =
                has_w(spec) ? "x runs right, y up and z towards the first camera"
                : spec->frame_height == 1
                    ? "x runs right and y up, from the chosen origin"
                    : "x runs right and y up; (0, 0) is the centre of the last row's first pixel";
    return save_notes_beside(spec->path, &own);
}

static spx_status write_pair(void *sink, const spx_record *record) {
    const sink_spec *spec = sink;
    const char *ending = strrchr(spec->path, '.');
    char numbered[PATH_MAX];
    snprintf(numbered, sizeof numbered, "%.*s_%06llu%s", (int)(ending - spec->path), spec->path,
             (unsigned long long)record->tag, ending);
    const char *path = spec->is_single ? spec->path : numbered;
    if (has_extension(path, "mat"))
        return write_pivlab_file(path, spec, record, plain(spec->units.names[SPX_LENGTH]).name,
                                 plain(spec->units.names[SPX_DISPLACEMENT]).name);
    draft file;
    FILE *stream;
    TRY(draft_open(&file, path, &stream));
    const locale_t previous = enter_c_locale();
    if (has_extension(path, "vtk"))
        print_vtk(stream, spec, record);
    else if (has_extension(path, "dat"))
        print_tecplot(stream, spec, record);
    else if (has_extension(path, "vec"))
        print_insight(stream, spec, record);
    else
        print_openpiv(stream, spec, record);
    leave_c_locale(previous);
    return draft_close_and_publish(&file, stream);
}

static spx_status close_sink(void *sink) {
    (void)sink;
    return SPX_OK;
}

const sink_format field_file_format = {
    .extensions = "txt vec vtk dat mat",
    .companion_endings = {NOTES_ENDING},
    .is_numbered = true,
    .read_notes = read_notes_beside,
    .update_notes = update_notes_beside,
    .create = create,
    .write = write_pair,
    .close = close_sink,
};
