#include "piv/files/pivlab_file.h"

#include <errno.h>
#include <math.h>
#include <matio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sink/draft.h"
#include "subpix/piv.h"

enum { TYPE_MASKED, TYPE_REGULAR, TYPE_FILTERED };

typedef enum matrix_kind { COORDINATE, ANY_VALUE, TRUSTED_VALUE, VECTOR_TYPE } matrix_kind;

typedef struct mat_writer {
    const sink_spec *spec;
    const spx_record *record;
    mat_t *file;
    double *matrix;
    bool has_failed;
} mat_writer;

static void put(mat_writer *self, const char *name, bool is_text, size_t rows, size_t columns,
                const void *values) {
    matvar_t *variable = Mat_VarCreate(
        name, is_text ? MAT_C_CHAR : MAT_C_DOUBLE, is_text ? MAT_T_UINT8 : MAT_T_DOUBLE, 2,
        (size_t[]){rows, columns}, (void *)values, MAT_F_DONT_COPY_DATA);
    self->has_failed |= !variable || Mat_VarWrite(self->file, variable, MAT_COMPRESSION_NONE) != 0;
    Mat_VarFree(variable);
}

static void put_text(mat_writer *self, const char *name, const char *text) {
    put(self, name, true, 1, strlen(text), text);
}

/* `which` is the axis of a coordinate, or else the record's column. */
static double value_at(const mat_writer *self, matrix_kind kind, int which, int x, int y) {
    const size_t point = (size_t)y * (size_t)self->spec->plan.axes[0].length + (size_t)x;
    const uint32_t flag =
        ((const uint32_t *)self->record->columns[flag_column(self->spec->method)])[point];
    if (kind == COORDINATE)
        return axis_value(self->spec, which, which ? y : x);
    if (kind == VECTOR_TYPE)
        return flag == 0 ? TYPE_REGULAR : flag & SPX_FLAG_MASKED ? TYPE_MASKED : TYPE_FILTERED;
    if (kind == TRUSTED_VALUE && flag != 0)
        return NAN;
    return any_column_value(self->spec, self->record, which, point);
}

/* MATLAB stores a matrix column by column. */
static void put_matrix(mat_writer *self, const char *name, matrix_kind kind, int which) {
    const int columns = self->spec->plan.axes[0].length, rows = self->spec->plan.axes[1].length;
    double *next = self->matrix;
    for (int x = 0; x < columns; x++)
        for (int y = 0; y < rows; y++)
            *next++ = value_at(self, kind, which, x, y);
    put(self, name, false, (size_t)rows, (size_t)columns, self->matrix);
}

static void put_field(mat_writer *self, const char *length_unit, const char *motion_unit) {
    const spx_column *columns = self->spec->method->columns;
    const double *factors = self->spec->units.factors;
    char text[256];
    put_matrix(self, "x", COORDINATE, 0);
    put_matrix(self, "y", COORDINATE, 1);
    put_matrix(self, "u_original", TRUSTED_VALUE, SPX_PIV_U);
    put_matrix(self, "v_original", TRUSTED_VALUE, SPX_PIV_V);
    put_matrix(self, "typevector_original", VECTOR_TYPE, 0);
    put_matrix(self, "u_filtered", ANY_VALUE, SPX_PIV_U);
    put_matrix(self, "v_filtered", ANY_VALUE, SPX_PIV_V);
    put_matrix(self, "typevector_filtered", VECTOR_TYPE, 0);
    put(self, "u_smoothed", false, 0, 0, NULL);
    put(self, "v_smoothed", false, 0, 0, NULL);
    /* PIVlab has a vorticity and strains too, but by its own definitions. */
    for (int column = SPX_PIV_V + 1; columns[column].name; column++) {
        snprintf(text, sizeof text, "subpix_%s", columns[column].name);
        put_matrix(self, text, ANY_VALUE, column);
    }
    const bool is_timed = strcmp(self->spec->units.names[SPX_RATE], "1") != 0;
    snprintf(text, sizeof text, "[%s] respectively [%s%s]", length_unit, motion_unit,
             is_timed ? "" : "/frame");
    put_text(self, "units", text);
    put_text(
        self, "information",
        "x and u point right, and y and v down, from the centre of the first pixel. A "
        "typevector is 1 if trusted, 0 if masked, and else 2. u_original and v_original are "
        "NaN unless trusted; u_filtered and v_filtered also hold flagged and replaced values.");
    put(self, "calu", false, 1, 1, &factors[SPX_DISPLACEMENT]);
    put(self, "calv", false, 1, 1, &factors[SPX_DISPLACEMENT]);
    put(self, "calxy", false, 1, 1, &factors[SPX_LENGTH]);
}

/* matio does not report a write that failed, so we look for the last number at the file's end. */
static bool ends_with(int file, double last) {
    struct {
        char name[8];
        uint32_t type, bytes;
        double value;
    } tail;
    const off_t place = lseek(file, -(off_t)sizeof tail, SEEK_END);
    return place > 0 && pread(file, &tail, sizeof tail, place) == sizeof tail &&
           memcmp(tail.name, "calxy", sizeof "calxy") == 0 && tail.value == last;
}

spx_status write_pivlab_file(const char *path, const sink_spec *spec, const spx_record *record,
                             const char *length_unit, const char *motion_unit) {
    draft file;
    int claim;
    TRY(draft_create(&file, path, &claim));
    mat_writer writer = {spec, record,
                         .matrix = calloc(record_points(&spec->plan), sizeof(double))};
    errno = 0;
    if (writer.matrix)
        writer.file = Mat_CreateVer(file.hidden, "MATLAB 5.0 MAT-file, by subpix", MAT_FT_MAT5);
    if (writer.file) {
        put_field(&writer, length_unit, motion_unit);
        writer.has_failed |= Mat_Close(writer.file) != 0;
    }
    const int error = errno ? errno : EIO;
    const bool is_whole_file =
        !writer.has_failed && ends_with(claim, spec->units.factors[SPX_LENGTH]);
    const spx_status status =
        draft_conclude(&file, is_whole_file ? SPX_OK : cannot_write(path, error));
    free(writer.matrix);
    close(claim);
    return status;
}
