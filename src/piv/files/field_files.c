#include "piv/files/field_files.h"

#include <endian.h>
#include <math.h>
#include <string.h>

#include "base/c_locale.h"
#include "formats/format.h"
#include "sink/draft.h"
#include "sink/notes_beside.h"
#include "subpix/piv.h"

static double upwards(const sink_spec *spec, int row) {
    return (spec->frame_height - 1) * spec->units.factors[SPX_LENGTH] - axis_value(spec, 1, row);
}

static uint32_t flag_at(const spx_record *record, size_t point) {
    return ((const uint32_t *)record->columns[SPX_PIV_FLAG])[point];
}

static void print_text(FILE *stream, const sink_spec *spec, const spx_record *record) {
    const bool for_openpiv = has_extension(spec->path, "txt");
    const size_t columns = (size_t)spec->plan.axes[0].length;
    fputs(for_openpiv ? "# x\ty\tu\tv\tflags\tmask\n" : "# x\ty\tu\tv\tvalid\n", stream);
    for (size_t i = 0; i < record_points(&spec->plan); i++) {
        const uint32_t flag = flag_at(record, i);
        fprintf(stream, "%.4e\t%.4e\t%.4e\t%.4e\t", axis_value(spec, 0, (int)(i % columns)),
                upwards(spec, (int)(i / columns)), column_value(spec, record, SPX_PIV_U, i),
                0 - column_value(spec, record, SPX_PIV_V, i));
        if (for_openpiv)
            fprintf(stream, "%.4e\t%.4e\n", (double)((flag & ~(uint32_t)SPX_FLAG_MASKED) != 0),
                    (double)((flag & SPX_FLAG_MASKED) != 0));
        else
            fprintf(stream, "%d\n", flag == 0);
    }
}

static void put_float(FILE *stream, double value) {
    uint32_t word;
    memcpy(&word, &(float){(float)value}, sizeof word);
    fwrite(&(uint32_t){htobe32(word)}, sizeof word, 1, stream);
}

/* VTK's points start at the bottom. */
static size_t from_bottom(const sink_spec *spec, size_t point) {
    const size_t columns = (size_t)spec->plan.axes[0].length;
    return ((size_t)spec->plan.axes[1].length - 1 - point / columns) * columns + point % columns;
}

static void print_vtk_scalars(FILE *stream, const sink_spec *spec, const spx_record *record,
                              int column) {
    const char *name = spec->method->columns[column].name;
    const bool is_mirrored = strcmp(name, "vorticity") == 0 || strcmp(name, "shear_strain") == 0;
    fprintf(stream, "\nSCALARS %s float 1\nLOOKUP_TABLE default\n", name);
    for (size_t i = 0; i < record_points(&spec->plan); i++)
        put_float(stream, column == SPX_PIV_FLAG
                              ? flag_at(record, from_bottom(spec, i))
                              : (is_mirrored ? -1 : 1) *
                                    column_value(spec, record, column, from_bottom(spec, i)));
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
        put_float(stream, column_value(spec, record, SPX_PIV_U, from_bottom(spec, i)));
        put_float(stream, -column_value(spec, record, SPX_PIV_V, from_bottom(spec, i)));
        put_float(stream, 0);
    }
    for (int column = SPX_PIV_FLAG; spec->method->columns[column].name; column++)
        print_vtk_scalars(stream, spec, record, column);
    fputc('\n', stream);
}

/* The spec itself serves as the sink. */
static spx_status create(const sink_spec *spec, void **sink) {
    *sink = (void *)spec;
    notes own = *spec->notes;
    for (note *next = own.entries; next < own.entries + own.count; next++)
        if (strcmp(next->name, "axis_convention") == 0)
            next->text =
                "x runs right and y up; (0, 0) is the centre of the last row's first pixel";
    return save_notes_beside(spec->path, &own);
}

static spx_status write_pair(void *sink, const spx_record *record) {
    const sink_spec *spec = sink;
    const char *ending = strrchr(spec->path, '.');
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s_%06llu%s", (int)(ending - spec->path), spec->path,
             (unsigned long long)record->tag, ending);
    draft file;
    FILE *stream;
    TRY(draft_open(&file, spec->is_single ? spec->path : path, &stream));
    const locale_t previous = enter_c_locale();
    (has_extension(spec->path, "vtk") ? print_vtk : print_text)(stream, spec, record);
    leave_c_locale(previous);
    return draft_close_and_publish(&file, stream);
}

static spx_status close_sink(void *sink) {
    (void)sink;
    return SPX_OK;
}

const sink_format field_file_format = {
    .extensions = "txt vec vtk",
    .companion_endings = {NOTES_ENDING},
    .is_numbered = true,
    .read_notes = read_notes_beside,
    .update_notes = update_notes_beside,
    .create = create,
    .write = write_pair,
    .close = close_sink,
};
