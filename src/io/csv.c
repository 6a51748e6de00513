/* Results as CSV: one header row, then a row for each point of each record. The notes go into a
 * YAML file beside it, since nothing may come before the header. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/decimal.h"
#include "io/draft.h"
#include "io/sink.h"

enum { VALUE_DIGITS = 7, COORDINATE_DIGITS = 10, BUFFER_BYTES = 1 << 20, LONGEST_ROW = 1024 };
static const char NOTES_ENDING[] = ".meta.yaml";

/* A number and its comma. */
typedef struct cell {
    char text[LONGEST_DECIMAL];
    int length;
} cell;

typedef struct csv_sink {
    const sink_spec *spec;
    const char *name;
    int file;
    bool is_standard;
    off_t size, whole_size; /* so far, and at the end of the last whole record */
    char header[LONGEST_ROW];
    cell *coordinates[SPX_MAX_AXES];
    char buffer[BUFFER_BYTES + LONGEST_ROW];
} csv_sink;

static void name_notes(const char *path, char name[PATH_MAX]) {
    snprintf(name, PATH_MAX, "%s%s", path, NOTES_ENDING);
}

static spx_status read_notes(const char *path, notes *stored) {
    char name[PATH_MAX];
    struct stat status;
    name_notes(path, name);
    if (stat(path, &status) == 0 && status.st_size == 0)
        return SPX_EMPTY;
    if (access(name, F_OK) != 0)
        return FAIL(SPX_ERROR_INPUT, "%s, which says how it was made, is missing", name);
    return notes_load(stored, name);
}

static void end_cell(cell *self, char *end) {
    *end = ',';
    self->length = (int)(end + 1 - self->text);
}

static spx_status blank_sink(const sink_spec *spec, int flags, void **sink) {
    csv_sink *self = *sink = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY();
    self->spec = spec;
    self->file = -1;
    char *end = stpcpy(self->header, spec->method->job_name);
    for (int axis = 0; axis < spec->plan.axis_count; axis++) {
        end = stpcpy(stpcpy(end, ","), spec->plan.axes[axis].column.name);
        cell *cells = calloc((size_t)spec->plan.axes[axis].length, sizeof *cells);
        self->coordinates[axis] = cells;
        if (!cells)
            return OUT_OF_MEMORY();
        for (int i = 0; i < spec->plan.axes[axis].length; i++)
            end_cell(&cells[i],
                     put_real(cells[i].text, axis_value(spec, axis, i), COORDINATE_DIGITS));
    }
    for (const spx_column *column = spec->method->columns; column->name; column++)
        end = stpcpy(stpcpy(end, ","), column->name);
    *end = '\n';

    self->is_standard = strcmp(spec->path, "-") == 0;
    self->name = self->is_standard ? "standard output" : spec->path;
    self->file = self->is_standard ? STDOUT_FILENO : open(spec->path, flags | O_CLOEXEC, 0666);
    if (self->file < 0)
        return cannot_write(spec->path, errno);
    return self->is_standard ? SPX_OK : claim_output(self->file, spec->path);
}

/* Cuts the file back to its last whole record. A pipe or a device cannot be, and need not. */
static spx_status cut_back(csv_sink *self) {
    self->size = self->whole_size;
    if (self->is_standard ||
        (ftruncate(self->file, self->size) == 0 && lseek(self->file, self->size, SEEK_SET) >= 0) ||
        errno == EINVAL)
        return SPX_OK;
    return cannot_write(self->name, errno);
}

static spx_status emit(csv_sink *self, const char *start, const char *end) {
    const int error = write_fully(self->file, start, (size_t)(end - start));
    self->size += end - start;
    if (!error)
        return SPX_OK;
    cut_back(self);
    return cannot_write(self->name, error);
}

/* The file is emptied before its notes change, so that a kill never leaves rows under wrong ones.
 */
static spx_status create(const sink_spec *spec, void **sink) {
    TRY(blank_sink(spec, O_WRONLY | O_CREAT, sink));
    csv_sink *self = *sink;
    TRY(cut_back(self));
    char name[PATH_MAX];
    name_notes(spec->path, name);
    if (!self->is_standard)
        TRY(notes_save(spec->notes, name));
    TRY(emit(self, self->header, self->header + strlen(self->header)));
    self->whole_size = self->size;
    return SPX_OK;
}

static bool is_row(const char *line, size_t length, int commas, int64_t *job) {
    char *end;
    *job = strtoll(line, &end, 10);
    for (size_t i = 0; i < length; i++)
        commas -= line[i] == ',';
    return end > line && *end == ',' && commas == 0 && strlen(line) == length;
}

/* Only the end may be incomplete. Anything else was edited, and cutting there would lose work. */
static spx_status scan(csv_sink *self, FILE *stream, char **line, sink_contents *contents) {
    const size_t points = record_points(&self->spec->plan);
    const int commas = self->spec->plan.axis_count + column_count(self->spec->method);
    size_t capacity = 0, row = 0;
    int64_t number = 0, current = -1;
    for (ssize_t length;
         (length = getline(line, &capacity, stream)) > 0 && (*line)[length - 1] == '\n';) {
        int64_t job = -1;
        const bool fits = ++number == 1 ? strcmp(*line, self->header) == 0
                                        : is_row(*line, (size_t)length, commas, &job) &&
                                              (row == 0 ? job > current : job == current);
        if (!fits)
            return FAIL(SPX_ERROR_INPUT, "line %lld is not as it was written", (long long)number);
        current = job;
        self->size += length;
        if (number > 1 && ++row == points) {
            row = 0;
            *contents = (sink_contents){contents->records + 1, job};
        }
        if (row == 0)
            self->whole_size = self->size;
    }
    return ferror(stream) ? FAIL(SPX_ERROR_INPUT, "it cannot be read (%m)") : SPX_OK;
}

static spx_status reopen(const sink_spec *spec, sink_contents *contents, void **sink) {
    TRY(blank_sink(spec, O_WRONLY, sink));
    csv_sink *self = *sink;
    FILE *stream = fopen(spec->path, "re");
    if (!stream)
        return FAIL(SPX_ERROR_INPUT, "it cannot be read (%m)");
    char *line = NULL;
    const spx_status status = scan(self, stream, &line, contents);
    free(line);
    fclose(stream);
    TRY(status);
    TRY(cut_back(self));
    if (self->size == 0)
        TRY(emit(self, self->header, self->header + strlen(self->header)));
    self->whole_size = self->size;
    return SPX_OK;
}

static char *put_cell(char *text, const cell *source) {
    memcpy(text, source->text, sizeof source->text);
    return text + source->length;
}

static char *put_row(const csv_sink *self, const spx_record *record, size_t point, char *text) {
    const sink_spec *spec = self->spec;
    size_t rest = point;
    for (int axis = 0; axis < spec->plan.axis_count; axis++) {
        const size_t length = (size_t)spec->plan.axes[axis].length;
        text = put_cell(text, &self->coordinates[axis][rest % length]);
        rest /= length;
    }
    for (int i = 0; spec->method->columns[i].name; i++) {
        const spx_quantity quantity = spec->method->columns[i].quantity;
        if (quantity == SPX_FLAGS)
            text = put_whole(text, ((const uint32_t *)record->columns[i])[point]);
        else
            text = put_real(
                text, ((const float *)record->columns[i])[point] * spec->units.factors[quantity],
                VALUE_DIGITS);
        *text++ = ',';
    }
    text[-1] = '\n';
    return text;
}

static spx_status write_record(void *sink, const spx_record *record) {
    csv_sink *self = sink;
    const size_t points = record_points(&self->spec->plan);
    cell job = {0};
    end_cell(&job, put_whole(job.text, record->tag));
    char *end = self->buffer;
    for (size_t point = 0; point < points; point++) {
        end = put_row(self, record, point, put_cell(end, &job));
        if (end - self->buffer >= BUFFER_BYTES || point == points - 1) {
            TRY(emit(self, self->buffer, end));
            end = self->buffer;
        }
    }
    self->whole_size = self->size;
    return SPX_OK;
}

static spx_status close_sink(void *sink) {
    csv_sink *self = sink;
    const bool failed = self->file >= 0 && !self->is_standard && close(self->file) != 0;
    const spx_status status = failed ? cannot_write(self->name, errno) : SPX_OK;
    for (int axis = 0; axis < SPX_MAX_AXES; axis++)
        free(self->coordinates[axis]);
    free(self);
    return status;
}

const sink_format csv_format = {NOTES_ENDING, read_notes, create, reopen, write_record, close_sink};
