/* Results as CSV: one header row, then a row for each point of each record. The notes go into a
 * YAML file beside it, since nothing may come before the header. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/c_locale.h"
#include "formats/decimal.h"
#include "sink/record_file.h"

enum { VALUE_DIGITS = 7, COORDINATE_DIGITS = 10, BUFFER_ROWS = 4096, LONGEST_ROW = 1024 };

/* A number and its comma. */
typedef struct cell {
    char text[LONGEST_DECIMAL];
    int length;
} cell;

typedef struct csv_sink {
    const sink_spec *spec;
    record_file file;
    char header[LONGEST_ROW];
    cell *coordinates[SPX_MAX_AXES];
    char buffer[BUFFER_ROWS * LONGEST_ROW];
} csv_sink;

static void end_cell(cell *self, char *end) {
    *end = ',';
    self->length = (int)(end + 1 - self->text);
}

static spx_status blank_sink(const sink_spec *spec, void **sink) {
    csv_sink *self = *sink = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY();
    self->spec = spec;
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
    stpcpy(end, spec->is_stamped ? ",camera_frame,timestamp\n" : "\n");

    return record_file_open(&self->file, spec->path, "");
}

static spx_status put_header(csv_sink *self) {
    return record_file_complete(&self->file, self->header, self->header + strlen(self->header));
}

static spx_status create(const sink_spec *spec, void **sink) {
    TRY(blank_sink(spec, sink));
    csv_sink *self = *sink;
    TRY(record_file_begin(&self->file, spec->notes));
    return put_header(self);
}

static bool is_row(const char *line, size_t length, int commas, int64_t *job) {
    char *end;
    *job = strtoll(line, &end, 10);
    for (size_t i = 0; i < length; i++)
        commas -= line[i] == ',';
    return end > line && *end == ',' && commas == 0 && strlen(line) == length;
}

/* The row is whole, and its first columns after the coordinates are the components and the flag. */
static void tally_row(const sink_spec *spec, const char *line, flow_tally *tally) {
    double values[4] = {0};
    for (int i = 0; i < spec->plan.axis_count; i++)
        line = strchr(line, ',') + 1;
    for (int i = 0; i <= flag_column(spec->method); i++) {
        line = strchr(line, ',') + 1;
        values[i] = strtod(line, NULL);
    }
    const double factor = spec->units.factors[SPX_DISPLACEMENT];
    tally_vector(tally, values[0] / factor, values[1] / factor, (uint32_t)strtoul(line, NULL, 10));
}

/* Only the end may be incomplete. Anything else was edited, and cutting there would lose work. */
static spx_status scan_rows(csv_sink *self, FILE *stream, char **line, sink_contents *contents) {
    const size_t points = record_points(&self->spec->plan);
    const int commas = self->spec->plan.axis_count + column_count(self->spec->method);
    size_t capacity = 0, row = 0;
    int64_t number = 0, current = -1;
    flow_tally so_far = {0};
    for (ssize_t length;
         (length = getline(line, &capacity, stream)) > 0 && (*line)[length - 1] == '\n';) {
        int64_t job = -1;
        const bool fits = ++number == 1 ? strcmp(*line, self->header) == 0
                                        : is_row(*line, (size_t)length, commas, &job) &&
                                              (row == 0 ? job > current : job == current);
        if (!fits)
            return FAIL(SPX_ERROR_INPUT, "line %lld is not as it was written", (long long)number);
        current = job;
        self->file.size += length;
        if (number > 1 && contents->tally)
            tally_row(self->spec, *line, &so_far);
        if (number > 1 && ++row == points) {
            if (contents->tally)
                *contents->tally = so_far;
            row = 0;
            *contents = (sink_contents){contents->records + 1, job, contents->tally};
        }
        if (row == 0)
            self->file.whole_size = self->file.size;
    }
    return ferror(stream) ? FAIL(SPX_ERROR_INPUT, "it cannot be read (%m)") : SPX_OK;
}

static spx_status scan(const sink_spec *spec, sink_contents *contents, void **sink) {
    TRY(blank_sink(spec, sink));
    csv_sink *self = *sink;
    FILE *stream = fopen(spec->path, "re");
    if (!stream)
        return FAIL(SPX_ERROR_INPUT, "it cannot be read (%m)");
    char *line = NULL;
    const locale_t previous = enter_c_locale();
    const spx_status status = scan_rows(self, stream, &line, contents);
    leave_c_locale(previous);
    free(line);
    fclose(stream);
    return status;
}

static spx_status cut_back(void *sink) {
    csv_sink *self = sink;
    TRY(record_file_cut_back(&self->file));
    return self->file.size == 0 ? put_header(self) : SPX_OK;
}

static char *put_cell(char *text, const cell *source) {
    memcpy(text, source->text, sizeof source->text);
    return text + source->length;
}

/* Seconds keep all their nanoseconds: the tenth digit from the end gives way to the point. */
static char *put_stamp(char *text, const spx_stamp *stamp) {
    enum { BILLION = 1000000000 };
    if (!stamp)
        return text;
    text = put_whole(text, stamp->frame);
    *text++ = ',';
    char *point = put_whole(text, stamp->nanoseconds / BILLION);
    text = put_whole(point, BILLION + stamp->nanoseconds % BILLION);
    *point = '.';
    *text++ = ',';
    return text;
}

static char *put_row(const csv_sink *self, const spx_record *record, size_t point, char *text) {
    const sink_spec *spec = self->spec;
    uint32_t rest = (uint32_t)point; /* narrow numbers divide several times faster */
    for (int axis = 0; axis < spec->plan.axis_count; axis++) {
        const uint32_t length = (uint32_t)spec->plan.axes[axis].length;
        text = put_cell(text, &self->coordinates[axis][rest % length]);
        rest /= length;
    }
    for (int i = 0; spec->method->columns[i].name; i++) {
        const spx_quantity quantity = spec->method->columns[i].quantity;
        if (is_whole(quantity))
            text = put_whole(text, ((const uint32_t *)column_of(record, i))[point]);
        else
            text = put_real(text, column_value(spec, record, i, point),
                            quantity == SPX_LENGTH || quantity == SPX_HEIGHT ? POSITION_DIGITS
                                                                             : VALUE_DIGITS);
        *text++ = ',';
    }
    text = put_stamp(text, record->stamp);
    text[-1] = '\n';
    return text;
}

static char *put_rows(const csv_sink *self, const spx_record *record, size_t first, size_t end,
                      char *text) {
    cell job = {0};
    end_cell(&job, put_whole(job.text, record->tag));
    for (size_t point = first; point < end; point++)
        text = put_row(self, record, point, put_cell(text, &job));
    return text;
}

/* A row has the job's number, the coordinates, the columns and perhaps a stamp. */
static size_t text_size(const sink_spec *spec) {
    const int cells = 1 + spec->plan.axis_count + column_count(spec->method) + 2;
    return record_points(&spec->plan) * (size_t)cells * LONGEST_DECIMAL;
}

static char *encode(const void *sink, const spx_record *record, char *text) {
    const csv_sink *self = sink;
    return put_rows(self, record, 0, record_points(&self->spec->plan), text);
}

static spx_status append(void *sink, const char *text, const char *end) {
    return record_file_complete(&((csv_sink *)sink)->file, text, end);
}

static spx_status write_record(void *sink, const spx_record *record) {
    csv_sink *self = sink;
    const size_t points = record_points(&self->spec->plan);
    size_t first = 0;
    for (; first + BUFFER_ROWS < points; first += BUFFER_ROWS)
        TRY(record_file_add(&self->file, self->buffer,
                            put_rows(self, record, first, first + BUFFER_ROWS, self->buffer)));
    return append(self, self->buffer, put_rows(self, record, first, points, self->buffer));
}

static spx_status close_sink(void *sink) {
    csv_sink *self = sink;
    const spx_status status = record_file_close(&self->file);
    for (int axis = 0; axis < SPX_MAX_AXES; axis++)
        free(self->coordinates[axis]);
    free(self);
    return status;
}

const sink_format csv_format = {
    .extensions = "csv",
    .companion_endings = {NOTES_ENDING},
    .read_notes = read_notes_beside,
    .update_notes = update_notes_beside,
    .create = create,
    .write = write_record,
    .close = close_sink,
    .scan = scan,
    .cut_back = cut_back,
    .text_size = text_size,
    .encode = encode,
    .append = append,
};
