#include "track/files/qtrk_traces.h"

#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/decimal.h"
#include "formats/samples.h"
#include "sink/record_file.h"

#define INFO_ENDING ".info.txt"

enum { BINARY_VERSION = 3, HEADER_BYTES = 16, TIME_DIGITS = 12 };
enum { BYTES_PER_FRAME = 12, BYTES_PER_BEAD = 20 };

typedef struct qtrk_sink {
    const sink_spec *spec;
    size_t beads;
    record_file traces, info;
    char buffer[]; /* for one frame */
} qtrk_sink;

static spx_status blank_sink(const sink_spec *spec, void **sink) {
    const size_t beads = record_points(&spec->plan);
    qtrk_sink *self = *sink = calloc(1, sizeof *self + (3 * beads + 3) * LONGEST_DECIMAL);
    if (!self)
        return OUT_OF_MEMORY();
    self->spec = spec;
    self->beads = beads;
    return record_file_open(&self->traces, spec->path, "");
}

static spx_status close_sink(void *sink) {
    qtrk_sink *self = sink;
    const spx_status traces = record_file_close(&self->traces);
    const spx_status info = record_file_close(&self->info);
    free(self);
    return traces == SPX_OK ? info : traces;
}

static double time_of(const qtrk_sink *self, const spx_record *record) {
    return (double)record->tag * self->spec->units.interval;
}

static spx_status create_text(const sink_spec *spec, void **sink) {
    TRY(blank_sink(spec, sink));
    qtrk_sink *self = *sink;
    TRY(record_file_open(&self->info, spec->path, INFO_ENDING));
    TRY(record_file_begin(&self->traces, spec->notes));
    return record_file_cut_back(&self->info);
}

static char *start_line(qtrk_sink *self, const spx_record *record) {
    char *end = put_whole(self->buffer, record->tag);
    *end++ = '\t';
    return put_real(end, time_of(self, record), TIME_DIGITS);
}

/* The flags go first, so that no position is ever without its own. */
static spx_status write_text(void *sink, const spx_record *record) {
    qtrk_sink *self = sink;
    char *end = start_line(self, record);
    for (size_t bead = 0; bead < self->beads; bead++) {
        *end++ = '\t';
        end = put_whole(end, ((const uint32_t *)record->columns[SPX_BEAD_FLAG])[bead]);
    }
    *end++ = '\n';
    TRY(record_file_complete(&self->info, self->buffer, end));
    end = start_line(self, record);
    for (size_t bead = 0; bead < self->beads; bead++) {
        for (int column = SPX_BEAD_X; column <= SPX_BEAD_Z; column++) {
            *end++ = '\t';
            end = put_real(end, column_value(self->spec, record, column, bead), POSITION_DIGITS);
        }
    }
    *end++ = '\n';
    return record_file_complete(&self->traces, self->buffer, end);
}

/* Finds the end of the whole lines, of which it takes `most` if there are more. */
static spx_status scan_lines(record_file *file, int64_t most, sink_contents *contents) {
    FILE *stream = fopen(file->name, "re");
    if (!stream)
        return FAIL(SPX_ERROR_INPUT, "%s cannot be read (%m)", file->name);
    char *line = NULL;
    size_t capacity = 0;
    bool in_order = true;
    for (ssize_t length; in_order && contents->records < most &&
                         (length = getline(&line, &capacity, stream)) > 0 &&
                         line[length - 1] == '\n';) {
        char *end;
        const int64_t frame = strtoll(line, &end, 10);
        in_order = end > line && *end == '\t' && (!contents->records || frame > contents->last_job);
        *contents = (sink_contents){contents->records + 1, frame};
        file->whole_size += length;
    }
    const bool failed = ferror(stream);
    free(line);
    fclose(stream);
    if (failed || !in_order)
        return FAIL(SPX_ERROR_INPUT, "line %lld of %s is not as it was written",
                    (long long)contents->records, file->name);
    return SPX_OK;
}

static spx_status scan_text(const sink_spec *spec, sink_contents *contents, void **sink) {
    TRY(blank_sink(spec, sink));
    qtrk_sink *self = *sink;
    sink_contents flagged = {0};
    TRY(record_file_open(&self->info, spec->path, INFO_ENDING));
    TRY(scan_lines(&self->traces, INT64_MAX, contents));
    TRY(scan_lines(&self->info, contents->records, &flagged));
    if (flagged.records != contents->records || flagged.last_job != contents->last_job)
        return FAIL(SPX_ERROR_INPUT, "%s lacks the flags of its frames", self->info.name);
    return SPX_OK;
}

static spx_status cut_back(void *sink) {
    qtrk_sink *self = sink;
    if (self->info.is_open)
        TRY(record_file_cut_back(&self->info));
    return record_file_cut_back(&self->traces);
}

static char *put_word(char *end, uint32_t word) {
    return mempcpy(end, &(uint32_t){htole32(word)}, sizeof word);
}

static char *put_float(char *end, double value) {
    uint32_t word;
    memcpy(&word, &(float){(float)value}, sizeof word);
    return put_word(end, word);
}

/* There are no columns of frame information, and so no names. */
static char *put_header(qtrk_sink *self) {
    char *end = put_word(put_word(self->buffer, BINARY_VERSION), (uint32_t)self->beads);
    return put_word(put_word(end, 0), HEADER_BYTES);
}

static spx_status create_binary(const sink_spec *spec, void **sink) {
    TRY(blank_sink(spec, sink));
    qtrk_sink *self = *sink;
    TRY(record_file_begin(&self->traces, spec->notes));
    return record_file_complete(&self->traces, self->buffer, put_header(self));
}

static spx_status write_binary(void *sink, const spx_record *record) {
    qtrk_sink *self = sink;
    uint64_t time;
    memcpy(&time, &(double){time_of(self, record)}, sizeof time);
    char *end = put_word(self->buffer, (uint32_t)record->tag);
    end = mempcpy(end, &(uint64_t){htole64(time)}, sizeof time);
    for (size_t bead = 0; bead < self->beads; bead++)
        for (int column = SPX_BEAD_X; column <= SPX_BEAD_Z; column++)
            end = put_float(end, column_value(self->spec, record, column, bead));
    for (size_t bead = 0; bead < self->beads; bead++)
        end = put_word(end, ((const uint32_t *)record->columns[SPX_BEAD_FLAG])[bead]);
    for (size_t bead = 0; bead < self->beads; bead++)
        end = put_float(end, column_value(self->spec, record, SPX_BEAD_MEAN, bead));
    return record_file_complete(&self->traces, self->buffer, end);
}

static bool count_frames(qtrk_sink *self, FILE *stream, sink_contents *contents) {
    const off_t frame_bytes = (off_t)(BYTES_PER_FRAME + BYTES_PER_BEAD * self->beads);
    uint8_t header[HEADER_BYTES], index[4];
    put_header(self);
    if (!fread(header, sizeof header, 1, stream) ||
        memcmp(header, self->buffer, sizeof header) != 0 || fseeko(stream, 0, SEEK_END) != 0)
        return false;
    contents->records = (ftello(stream) - HEADER_BYTES) / frame_bytes;
    self->traces.whole_size = HEADER_BYTES + contents->records * frame_bytes;
    if (contents->records == 0)
        return true;
    if (fseeko(stream, self->traces.whole_size - frame_bytes, SEEK_SET) != 0 ||
        !fread(index, sizeof index, 1, stream))
        return false;
    contents->last_job = (int64_t)read_number(index, sizeof index, false);
    return true;
}

static spx_status scan_binary(const sink_spec *spec, sink_contents *contents, void **sink) {
    TRY(blank_sink(spec, sink));
    qtrk_sink *self = *sink;
    FILE *stream = fopen(spec->path, "rbe");
    if (!stream)
        return FAIL(SPX_ERROR_INPUT, "it cannot be read (%m)");
    const bool ours = count_frames(self, stream, contents);
    fclose(stream);
    return ours ? SPX_OK : FAIL(SPX_ERROR_INPUT, "its header is not as it was written");
}

const sink_format qtrk_text_format = {
    .extensions = "txt",
    .companion_endings = {NOTES_ENDING, INFO_ENDING},
    .read_notes = read_notes_beside,
    .update_notes = update_notes_beside,
    .create = create_text,
    .write = write_text,
    .close = close_sink,
    .scan = scan_text,
    .cut_back = cut_back,
};

const sink_format qtrk_binary_format = {
    .extensions = "bin",
    .companion_endings = {NOTES_ENDING},
    .read_notes = read_notes_beside,
    .update_notes = update_notes_beside,
    .create = create_binary,
    .write = write_binary,
    .close = close_sink,
    .scan = scan_binary,
    .cut_back = cut_back,
};
