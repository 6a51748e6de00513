#include "force/files/qtrk_reader.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/c_locale.h"
#include "force/files/traces.h"
#include "formats/format.h"
#include "formats/samples.h"
#include "subpix/beads.h"

/* A line has the frame's number and time, and then values for each bead. */
enum { LEADING = 2, MOST_NUMBERS = LEADING + 3 * SPX_MAX_BEADS, MOST_INFO_COLUMNS = 4096 };

static const char BLANKS[] = " \t\r\n";

typedef struct qtrk_reading {
    row_visitor *visit;
    void *context;
    int beads;
    int64_t frames;
    double first[LEADING], last[LEADING];
    double numbers[MOST_NUMBERS], flags[MOST_NUMBERS]; /* of one frame, as in a line */
} qtrk_reading;

/* QTrk leaves zeros for a position that it did not finish. */
static spx_status visit_frame(qtrk_reading *self) {
    if (self->frames++ == 0)
        memcpy(self->first, self->numbers, sizeof self->first);
    memcpy(self->last, self->numbers, sizeof self->last);
    for (int bead = 0; bead < self->beads; bead++) {
        const double *place = self->numbers + LEADING + 3 * bead;
        const bool is_lost = place[0] == 0 && place[1] == 0 && place[2] == 0;
        double row[TRACE_VALUES] = {self->numbers[0],
                                    bead, [TRACE_FLAG] = self->flags[LEADING + bead]};
        for (int axis = 0; axis < 3; axis++)
            row[TRACE_X + axis] = is_lost || isinf(place[axis]) ? NAN : place[axis];
        TRY(self->visit(self->context, row));
    }
    return SPX_OK;
}

typedef struct text_file {
    FILE *stream;
    char *line;
    size_t capacity;
    int64_t line_number;
    bool is_cut; /* the line has no end */
} text_file;

/* Returns how many numbers the next line with anything on it has: 0 at the end of the file, and -1
 * if it has something else. `numbers` may be NULL. */
static int next_numbers(text_file *file, double *numbers) {
    int count = 0;
    for (ssize_t length;
         !count && (length = getline(&file->line, &file->capacity, file->stream)) > 0;) {
        const bool has_mark = !file->line_number++ && strncmp(file->line, "\xEF\xBB\xBF", 3) == 0;
        file->is_cut = file->line[length - 1] != '\n';
        for (char *text = file->line + (has_mark ? 3 : 0), *end; *(text += strspn(text, BLANKS));
             text = end) {
            const double value = strtod(text, &end);
            if (!strchr(BLANKS, *end) || count == MOST_NUMBERS)
                return -1;
            if (numbers)
                numbers[count] = value;
            count++;
        }
    }
    return count;
}

static void close_text(text_file *file) {
    if (file->stream)
        fclose(file->stream);
    free(file->line);
}

bool is_qtrk_file(const char *path) {
    if (!has_extension(path, "txt"))
        return has_extension(path, "bin");
    text_file file = {fopen(path, "re")};
    const locale_t previous = enter_c_locale();
    const int count = file.stream ? next_numbers(&file, NULL) : 0;
    leave_c_locale(previous);
    close_text(&file);
    return count > LEADING && (count - LEADING) % 3 == 0;
}

const char *name_qtrk_flags(const char *path, char name[PATH_MAX]) {
    *name = '\0';
    if (has_extension(path, "txt"))
        snprintf(name, PATH_MAX, "%s.info.txt", path);
    return name;
}

/* QTrk's own second file has the positions of motors, which it writes with decimals. */
static spx_status read_flags(qtrk_reading *self, text_file *info) {
    const int count = next_numbers(info, self->flags);
    const char *values = count > LEADING ? strchr(info->line, '\t') : NULL;
    values = values ? strchr(values + 1, '\t') : NULL;
    const bool has_flags = count == LEADING + self->beads && values && !strchr(values, '.');
    if (self->frames == 0 && !has_flags) {
        memset(self->flags, 0, sizeof self->flags);
        return SPX_EMPTY;
    }
    if (!has_flags || self->flags[0] != self->numbers[0])
        return FAIL(SPX_ERROR_INPUT, "the .info.txt file beside it lacks this frame's flags");
    return SPX_OK;
}

static spx_status read_lines(qtrk_reading *self, text_file *file, text_file *info) {
    bool has_flags = info->stream;
    for (int count; (count = next_numbers(file, self->numbers)) != 0;) {
        self->beads = self->frames ? self->beads : (count - LEADING) / 3;
        if (count != LEADING + 3 * self->beads)
            return file->is_cut
                       ? SPX_OK
                       : FAIL(SPX_ERROR_INPUT,
                              "it is not a frame, a time, and x, y and z of %d beads", self->beads);
        const spx_status status = has_flags ? read_flags(self, info) : SPX_EMPTY;
        has_flags = status == SPX_OK;
        TRY(status == SPX_EMPTY ? SPX_OK : status);
        TRY(visit_frame(self));
    }
    return ferror(file->stream) ? FAIL(SPX_ERROR_INPUT, "it cannot be read (%m)") : SPX_OK;
}

static spx_status read_text(qtrk_reading *self, const char *path, FILE *stream) {
    text_file file = {stream}, info = {fopen(name_qtrk_flags(path, (char[PATH_MAX]){0}), "re")};
    const locale_t previous = enter_c_locale();
    const spx_status status = read_lines(self, &file, &info);
    leave_c_locale(previous);
    free(file.line);
    close_text(&info);
    return status == SPX_OK ? status
                            : FAIL(status, "%s, line %lld: %s", path, (long long)file.line_number,
                                   spx_last_error());
}

static uint32_t word_at(const uint8_t *bytes, size_t index) {
    return (uint32_t)read_number(bytes + 4 * index, 4, false);
}

/* A last frame that is cut short is passed over, as QTrk may still be writing it. */
static spx_status read_records(qtrk_reading *self, FILE *stream, size_t info_columns,
                               size_t words) {
    uint8_t *record = malloc(4 * words);
    spx_status status = record ? SPX_OK : OUT_OF_MEMORY();
    const size_t beads = (size_t)self->beads, first = 3 + info_columns;
    while (status == SPX_OK && fread(record, 4, words, stream) == words) {
        self->numbers[0] = word_at(record, 0);
        self->numbers[1] = float_of_bits(read_number(record + 4, 8, false), 64);
        for (size_t i = 0; i < 3 * beads; i++)
            self->numbers[LEADING + i] = float_of_bits(word_at(record, first + i), 32);
        for (size_t bead = 0; bead < beads; bead++)
            self->flags[LEADING + bead] = word_at(record, first + 3 * beads + bead);
        status = visit_frame(self);
    }
    free(record);
    return status == SPX_OK && ferror(stream) ? FAIL(SPX_ERROR_INPUT, "it cannot be read (%m)")
                                              : status;
}

/* Version 2 lacks the beads' mean brightness. */
static spx_status read_binary(qtrk_reading *self, const char *path, FILE *stream) {
    uint8_t header[16] = {0};
    const bool is_whole = fread(header, sizeof header, 1, stream);
    const uint32_t version = word_at(header, 0), beads = word_at(header, 1);
    const uint32_t info_columns = word_at(header, 2), offset = word_at(header, 3);
    if (!is_whole || version < 2 || version > 3 || beads < 1 || beads > SPX_MAX_BEADS ||
        info_columns > MOST_INFO_COLUMNS || offset < sizeof header ||
        fseeko(stream, offset, SEEK_SET) != 0)
        return FAIL(SPX_ERROR_INPUT, "%s is not a file of QTrk's traces, of version 2 or 3", path);
    self->beads = (int)beads;
    const spx_status status =
        read_records(self, stream, info_columns, 3 + info_columns + (2 + version) * beads);
    return status == SPX_OK ? status : FAIL(status, "%s: %s", path, spx_last_error());
}

spx_status read_qtrk_traces(const char *path, row_visitor *visit, void *context,
                            double *frame_time) {
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return FAIL(SPX_ERROR_INPUT, "cannot read %s: %m; check the name", path);
    qtrk_reading *self = calloc(1, sizeof *self);
    spx_status status = self ? SPX_OK : OUT_OF_MEMORY();
    if (self) {
        self->visit = visit;
        self->context = context;
        status = (has_extension(path, "bin") ? read_binary : read_text)(self, path, stream);
        /* Without a dt, subpix writes the frame's number as its time. */
        const double time = (self->last[1] - self->first[1]) / (self->last[0] - self->first[0]);
        *frame_time = time > 0 && isfinite(time) && time != 1 ? time : NAN;
    }
    free(self);
    fclose(stream);
    return status;
}
