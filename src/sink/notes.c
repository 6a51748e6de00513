#include "sink/notes.h"

#include <stdlib.h>
#include <string.h>

#include "formats/yaml_text.h"
#include "sink/draft.h"

bool is_running_note(const char *name) {
    static const char *const names[] = {"last_job",       "frames_checksum",
                                        "jobs",           "lost_jobs",
                                        "skipped_frames", "vectors",
                                        "masked_vectors", "trusted_vectors",
                                        "trusted_share",  "largest_displacement_px"};
    for (int i = 0; i < LENGTH(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

spx_status notes_add(notes *self, const char *name, const char *text, note_weight weight) {
    if (self->count == MOST_NOTES)
        return FAIL(SPX_ERROR_INPUT, "there are over %d settings", MOST_NOTES);
    const note added = {strdup(name), strdup(text), weight};
    self->entries[self->count++] = added;
    if (!added.name || !added.text)
        return OUT_OF_MEMORY();
    make_printable(added.text);
    return SPX_OK;
}

spx_status notes_set(notes *self, const char *name, const char *text) {
    for (note *own = self->entries; own < self->entries + self->count; own++) {
        if (strcmp(own->name, name) == 0) {
            free(own->text);
            own->text = strdup(text);
            return own->text ? SPX_OK : OUT_OF_MEMORY();
        }
    }
    return notes_add(self, name, text, NOTE_IGNORED);
}

spx_status notes_set_number(notes *self, const char *name, int64_t number) {
    char text[32];
    snprintf(text, sizeof text, "%lld", (long long)number);
    return notes_set(self, name, number < 0 ? UNKNOWN_NOTE : text);
}

/* No count of ours comes near the limit, and so sums of many cannot overflow. */
int64_t notes_number(const notes *self, const char *name) {
    const char *text = notes_find(self, name);
    char *end;
    const long long number = text ? strtoll(text, &end, 10) : -1;
    return number >= 0 && number < 1LL << 46 && end > text && !*end ? number : -1;
}

const char *notes_find(const notes *self, const char *name) {
    for (int i = 0; i < self->count; i++)
        if (strcmp(self->entries[i].name, name) == 0)
            return self->entries[i].text;
    return NULL;
}

void notes_free(notes *self) {
    for (int i = 0; i < self->count; i++) {
        free(self->entries[i].name);
        free(self->entries[i].text);
    }
    self->count = 0;
}

spx_status notes_save(const notes *self, const char *path) {
    draft file;
    FILE *stream;
    TRY(draft_open(&file, path, &stream));
    for (int i = 0; i < self->count; i++) {
        fprintf(stream, "%s: ", self->entries[i].name);
        yaml_write_text(stream, self->entries[i].text);
        fputc('\n', stream);
    }
    return draft_close_and_publish(&file, stream);
}

static spx_status load_note(void *context, const char *name, const char *value) {
    return notes_add(context, name, value ? value : "", NOTE_IGNORED);
}

spx_status notes_load(notes *self, const char *path) {
    return yaml_read_flat(path, load_note, self);
}
