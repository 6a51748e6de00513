#include "force/files/traces.h"

#include <stdio.h>
#include <stdlib.h>

#include "force/files/qtrk_reader.h"
#include "formats/format.h"
#include "sink/netcdf_file.h"
#include "sink/notes_beside.h"
#include "sink/sink.h"

static const char *const NAMES[TRACE_VALUES + 1] = {"frame", "bead", "x", "y", "z", "flag"};

static spx_status blame(spx_status status, const char *path) {
    return status == SPX_OK ? status : FAIL(status, "%s: %s", path, spx_last_error());
}

spx_status read_trace_notes(const char *path, notes *stored) {
    if (has_extension(path, "nc"))
        TRY(blame(netcdf_read_notes(path, stored), path));
    else if (has_notes_beside(path))
        TRY(notes_load(stored, name_notes(path, (char[PATH_MAX]){0})));
    if (fit_of_notes(path, stored) >= NOTES_UNPROVEN) {
        spx_log(SPX_LOG_WARNING,
                "%s has changed since %s%s was written, so the units in those notes are not used",
                path, path, NOTES_ENDING);
        notes_free(stored);
    }
    return blame(check_format_version(stored), path);
}

typedef struct reading {
    row_visitor *visit;
    void *context;
    int variables[TRACE_VALUES];
    size_t beads;
    double *values; /* of one frame: [name][bead] */
} reading;

static spx_status read_frame(const netcdf_file *file, const reading *self, size_t frame) {
    double row[TRACE_VALUES];
    TRY(netcdf_was_read(
        nc_get_var1_double(file->id, self->variables[TRACE_FRAME], &frame, &row[TRACE_FRAME])));
    for (size_t i = TRACE_X; i < TRACE_VALUES; i++)
        TRY(netcdf_was_read(nc_get_vara_double(file->id, self->variables[i], (size_t[]){frame, 0},
                                               (size_t[]){1, self->beads},
                                               self->values + i * self->beads)));
    for (size_t bead = 0; bead < self->beads; bead++) {
        for (size_t i = TRACE_BEAD; i < TRACE_VALUES; i++)
            row[i] = self->values[i * self->beads + bead];
        TRY(self->visit(self->context, row));
    }
    return SPX_OK;
}

static spx_status read_frames(const netcdf_file *file, void *context) {
    reading *self = context;
    size_t lengths[2];
    for (int i = 0; i < TRACE_VALUES; i++)
        TRY(netcdf_find(file, NAMES[i],
                        i < TRACE_X ? (const char *[]){NAMES[i], NULL}
                                    : (const char *[]){NAMES[TRACE_FRAME], NAMES[TRACE_BEAD], NULL},
                        lengths, &self->variables[i]));
    self->beads = lengths[1];
    self->values = calloc(self->beads + 1, TRACE_VALUES * sizeof(double));
    if (!self->values)
        return OUT_OF_MEMORY();
    TRY(netcdf_was_read(nc_get_var_double(file->id, self->variables[TRACE_BEAD],
                                          self->values + TRACE_BEAD * self->beads)));
    for (size_t frame = 0; frame < lengths[0]; frame++)
        TRY(read_frame(file, self, frame));
    return SPX_OK;
}

spx_status read_traces(const char *path, row_visitor *visit, void *context, double *frame_time) {
    static const char *const names[] = {"frame", "bead|particle", "x", "y", "z", "flag", NULL};
    const unsigned traits = GAPS_ALLOWED | OPTIONAL_COLUMN(TRACE_FRAME) |
                            OPTIONAL_COLUMN(TRACE_BEAD) | OPTIONAL_COLUMN(TRACE_Y) |
                            OPTIONAL_COLUMN(TRACE_Z) | OPTIONAL_COLUMN(TRACE_FLAG);
    *frame_time = NAN;
    if (is_qtrk_file(path))
        return read_qtrk_traces(path, visit, context, frame_time);
    if (!has_extension(path, "nc"))
        return read_table(path, names, traits, visit, context);
    reading self = {visit, context};
    const spx_status status = netcdf_read(path, read_frames, &self);
    free(self.values);
    return blame(status, path);
}
