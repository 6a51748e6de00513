/* The file is a row of parts, each followed by its checksum, in the byte order of the processor. */
#include "run/summary_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "formats/checksum.h"
#include "run/checkpoint.h"
#include "sink/draft.h"

/* The number is raised when the file would be read differently. */
static const char SIGNATURE[16] = "subpix sums 1";

typedef struct heading {
    char signature[sizeof SIGNATURE];
    int64_t jobs, last_job, note_count;
    stored_spec spec;
} heading;

const char *name_summary_file(const char *table_path, char name[PATH_MAX]) {
    snprintf(name, PATH_MAX, "%s%s", table_path, CHECKPOINT_ENDING);
    return name;
}

/* A write that failed is found when the stream is closed. */
static spx_status write_part(void *stream, void *bytes, size_t count) {
    fwrite(bytes, 1, count, stream);
    fwrite(&(uint32_t){checksum_of_bytes(bytes, count)}, sizeof(uint32_t), 1, stream);
    return SPX_OK;
}

static spx_status read_part(void *stream, void *bytes, size_t count) {
    uint32_t checksum;
    return fread(bytes, 1, count, stream) == count &&
                   fread(&checksum, sizeof checksum, 1, stream) &&
                   checksum == checksum_of_bytes(bytes, count)
               ? SPX_OK
               : FAIL(SPX_ERROR_INPUT, "it is damaged or cut short");
}

static void write_text(FILE *stream, char *text) {
    write_part(stream, &(uint32_t){(uint32_t)strlen(text)}, sizeof(uint32_t));
    write_part(stream, text, strlen(text));
}

static spx_status read_text(FILE *stream, char **text) {
    uint32_t length;
    TRY(read_part(stream, &length, sizeof length));
    *text = calloc((size_t)length + 1, 1);
    return *text ? read_part(stream, *text, length) : OUT_OF_MEMORY();
}

static void store_spec(const sink_spec *spec, stored_spec *stored) {
    stored->units = spec->units;
    stored->frame_height = spec->frame_height;
    stored->axis_count = spec->plan.axis_count;
    for (int i = 0; i < spec->plan.axis_count; i++) {
        const spx_axis *axis = &spec->plan.axes[i];
        snprintf(stored->axes[i].name, sizeof stored->axes[i].name, "%s", axis->column.name);
        snprintf(stored->axes[i].meaning, sizeof stored->axes[i].meaning, "%s",
                 axis->column.meaning);
        stored->axes[i].quantity = (int32_t)axis->column.quantity;
        stored->axes[i].length = axis->length;
        stored->axes[i].start = axis->start;
        stored->axes[i].step = axis->step;
    }
}

sink_spec spec_from_stored(const stored_spec *stored) {
    sink_spec spec = {.plan.axis_count = stored->axis_count,
                      .units = stored->units,
                      .frame_height = stored->frame_height};
    for (int i = 0; i < SPX_MAX_AXES; i++)
        spec.plan.axes[i] = (spx_axis){
            {stored->axes[i].name, stored->axes[i].meaning, (spx_quantity)stored->axes[i].quantity},
            stored->axes[i].length,
            stored->axes[i].start,
            stored->axes[i].step};
    return spec;
}

spx_status save_summary_file(const summary *own, const sink_spec *records) {
    const notes *described = records->notes;
    heading start = {"", own->jobs, own->last_job, described->count};
    memcpy(start.signature, SIGNATURE, sizeof SIGNATURE);
    store_spec(records, &start.spec);
    char name[PATH_MAX];
    draft file;
    FILE *stream;
    TRY(draft_open(&file, name_summary_file(own->path, name), &stream));
    write_part(stream, &start, sizeof start);
    for (int i = 0; i < described->count; i++) {
        write_text(stream, described->entries[i].name);
        write_text(stream, described->entries[i].text);
    }
    own->kind->save(own->sums, write_part, stream);
    return draft_close_and_publish(&file, stream);
}

static spx_status read_note(FILE *stream, notes *stored) {
    char *name = NULL, *text = NULL;
    spx_status status = read_text(stream, &name);
    if (status == SPX_OK)
        status = read_text(stream, &text);
    if (status == SPX_OK)
        status = notes_add(stored, name, text, NOTE_IGNORED);
    free(name);
    free(text);
    return status;
}

static spx_status read_parts(FILE *stream, summary *own, stored_spec *spec, notes *stored) {
    heading start;
    TRY(read_part(stream, &start, sizeof start));
    if (memcmp(start.signature, SIGNATURE, sizeof SIGNATURE) != 0)
        return FAIL(SPX_ERROR_INPUT, "it needs a later subpix");
    own->jobs = start.jobs;
    own->last_job = start.last_job;
    *spec = start.spec;
    for (int64_t i = 0; i < start.note_count; i++)
        TRY(read_note(stream, stored));
    return own->kind->load(read_part, stream, &own->sums);
}

spx_status load_summary_file(summary *own, stored_spec *spec, notes *stored) {
    char name[PATH_MAX];
    FILE *stream = fopen(name_summary_file(own->path, name), "rbe");
    if (!stream)
        return errno == ENOENT ? FAIL(SPX_EMPTY, "%s is missing", name)
                               : FAIL(SPX_ERROR_INPUT, "cannot read %s: %m", name);
    const spx_status status = read_parts(stream, own, spec, stored);
    fclose(stream);
    return status == SPX_OK ? SPX_OK : FAIL(status, "cannot use %s: %s", name, spx_last_error());
}
