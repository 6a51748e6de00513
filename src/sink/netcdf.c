/* Results as NetCDF. A record is appended with one write and only then counted in the header, so
 * the file is valid at every moment. libnetcdf would read each block before it wrote it, and would
 * count a record that it had failed to write. */
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sink/draft.h"
#include "sink/netcdf_file.h"
#include "sink/netcdf_header.h"

enum { RECORD_COUNT_PLACE = 4, WORD = sizeof(uint32_t), STAMP_WORDS = 4 };

typedef struct netcdf_sink {
    const sink_spec *spec;
    int file;
    off_t start; /* of the records */
    uint32_t records;
    size_t record_words;
    uint32_t words[]; /* one record, big-endian */
} netcdf_sink;

static size_t words_of_record(const sink_spec *spec) {
    return record_points(&spec->plan) * (size_t)column_count(spec->method) + 1 +
           (spec->is_stamped ? STAMP_WORDS : 0);
}

static spx_status blank_sink(const sink_spec *spec, void **sink) {
    const size_t words = words_of_record(spec);
    netcdf_sink *self = *sink = malloc(sizeof *self + words * WORD);
    if (!self)
        return OUT_OF_MEMORY();
    *self = (netcdf_sink){.spec = spec, .file = -1, .record_words = words};
    return SPX_OK;
}

static spx_status open_file(netcdf_sink *self, const char *path) {
    self->file = open(path, O_RDWR | O_CLOEXEC);
    return self->file < 0 ? cannot_write(self->spec->path, errno) : SPX_OK;
}

static off_t place_of(const netcdf_sink *self, uint32_t record) {
    return self->start + (off_t)(record * self->record_words * WORD);
}

static int write_at(const netcdf_sink *self, off_t place, const void *bytes, size_t count) {
    return lseek(self->file, place, SEEK_SET) < 0 ? errno : write_fully(self->file, bytes, count);
}

static int count_records(const netcdf_sink *self) {
    return write_at(self, RECORD_COUNT_PLACE, &(uint32_t){htobe32(self->records)}, WORD);
}

static spx_status begin_file(netcdf_sink *self, const char *path) {
    TRY(netcdf_write_header(self->spec, path));
    TRY(netcdf_find_records(self->spec, path, &self->start));
    return open_file(self, path);
}

static spx_status create(const sink_spec *spec, void **sink) {
    draft file;
    TRY(blank_sink(spec, sink));
    TRY(draft_begin(&file, spec->path));
    return draft_conclude(&file, begin_file(*sink, file.hidden));
}

static spx_status read_word(const netcdf_sink *self, off_t place, uint32_t *word) {
    if (pread(self->file, word, WORD, place) != WORD)
        return FAIL(SPX_ERROR_INPUT, "it is cut short before its first record");
    *word = be32toh(*word);
    return SPX_OK;
}

/* The first columns of a record are the components and the flag. */
static spx_status tally_stored(netcdf_sink *self, flow_tally *tally) {
    const size_t points = record_points(&self->spec->plan),
                 flags = (size_t)flag_column(self->spec->method) * points;
    const size_t bytes = (flags + points) * WORD;
    const double factor = self->spec->units.factors[SPX_DISPLACEMENT];
    for (uint32_t record = 0; record < self->records; record++) {
        if (pread(self->file, self->words, bytes, place_of(self, record)) != (ssize_t)bytes)
            return FAIL(SPX_ERROR_INPUT, "it cannot be read (%m)");
        for (size_t i = 0; i < points; i++) {
            float motion[2];
            memcpy(motion, (uint32_t[]){be32toh(self->words[i]), be32toh(self->words[points + i])},
                   sizeof motion);
            tally_vector(tally, motion[0] / factor, motion[1] / factor,
                         be32toh(self->words[flags + i]));
        }
    }
    return SPX_OK;
}

/* The file may hold part of a record that was not yet counted, or, if a copy was cut short, fewer
 * records than it counts. */
static spx_status scan(const sink_spec *spec, sink_contents *contents, void **sink) {
    TRY(blank_sink(spec, sink));
    netcdf_sink *self = *sink;
    TRY(open_file(self, spec->path));
    TRY(netcdf_find_records(spec, spec->path, &self->start));
    TRY(read_word(self, RECORD_COUNT_PLACE, &self->records));
    const off_t held = lseek(self->file, 0, SEEK_END) - self->start;
    self->records = (uint32_t)MIN(self->records, (size_t)MAX(held, 0) / WORD / self->record_words);
    uint32_t last_job;
    TRY(read_word(self, place_of(self, self->records) - WORD, &last_job));
    *contents = (sink_contents){self->records, last_job, contents->tally};
    return contents->tally ? tally_stored(self, contents->tally) : SPX_OK;
}

static spx_status cut_back(void *sink) {
    const netcdf_sink *self = sink;
    int error = count_records(self);
    if (!error && ftruncate(self->file, place_of(self, self->records)) != 0)
        error = errno;
    return error ? cannot_write(self->spec->path, error) : SPX_OK;
}

static void put_column(const void *column, size_t points, double factor, uint32_t *words) {
    memcpy(words, column, points * WORD);
    for (size_t i = 0; i < points && factor != 1; i++) {
        const float scaled = (float)(((const float *)column)[i] * factor);
        memcpy(&words[i], &scaled, WORD);
    }
    for (size_t i = 0; i < points; i++)
        words[i] = htobe32(words[i]);
}

static void put_double(double value, uint32_t *words) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    words[0] = htobe32((uint32_t)(bits >> 32));
    words[1] = htobe32((uint32_t)bits);
}

static size_t text_size(const sink_spec *spec) {
    return WORD * words_of_record(spec);
}

static char *encode(const void *sink, const spx_record *record, char *text) {
    const sink_spec *spec = ((const netcdf_sink *)sink)->spec;
    const size_t points = record_points(&spec->plan);
    uint32_t *words = (uint32_t *)text;
    for (int i = 0; spec->method->columns[i].name; i++, words += points)
        put_column(column_of(record, i), points,
                   spec->units.factors[spec->method->columns[i].quantity], words);
    *words = htobe32((uint32_t)MIN(record->tag, UINT32_MAX));
    if (spec->is_stamped) {
        put_double((double)record->stamp->frame, words + 1);
        put_double(1e-9 * (double)record->stamp->nanoseconds, words + 3);
    }
    return text + text_size(spec);
}

static spx_status append(void *sink, const char *text, const char *end) {
    netcdf_sink *self = sink;
    const sink_spec *spec = self->spec;
    const uint32_t *job = (const uint32_t *)end - 1 - (spec->is_stamped ? STAMP_WORDS : 0);
    if (be32toh(*job) > INT32_MAX)
        return FAIL(SPX_ERROR_OUTPUT, "%s can number no more records; start another file",
                    spec->path);
    int error = write_at(self, place_of(self, self->records), text, (size_t)(end - text));
    if (!error) {
        self->records++;
        error = count_records(self);
    }
    return error ? cannot_write(spec->path, error) : SPX_OK;
}

static spx_status write_record(void *sink, const spx_record *record) {
    char *text = (char *)((netcdf_sink *)sink)->words;
    return append(sink, text, encode(sink, record, text));
}

static spx_status close_sink(void *sink) {
    netcdf_sink *self = sink;
    const bool failed = self->file >= 0 && close(self->file) != 0;
    const spx_status status = failed ? cannot_write(self->spec->path, errno) : SPX_OK;
    free(self);
    return status;
}

const sink_format netcdf_format = {
    .extensions = "nc",
    .read_notes = netcdf_read_notes,
    .update_notes = netcdf_update_notes,
    .create = create,
    .write = write_record,
    .close = close_sink,
    .scan = scan,
    .cut_back = cut_back,
    .text_size = text_size,
    .encode = encode,
    .append = append,
};
