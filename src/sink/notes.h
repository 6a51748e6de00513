/* What a result file says of itself: how it was made, and from what. */
#ifndef SUBPIX_SINK_NOTES_H
#define SUBPIX_SINK_NOTES_H

#include "base/common.h"

enum { MOST_NOTES = 128 };

/* How much it matters if a resumed run would write another value. A file may lack a note that is
 * dependent, which otherwise binds. */
typedef enum note_weight { NOTE_IGNORED, NOTE_WARNED, NOTE_BINDING, NOTE_DEPENDENT } note_weight;

typedef struct note {
    char *name, *text;
    note_weight weight;
} note;

/* Start from zeros. */
typedef struct notes {
    note entries[MOST_NOTES];
    int count;
} notes;

/* Copies both strings, as printable UTF-8. */
spx_status notes_add(notes *self, const char *name, const char *text, note_weight weight);

/* Replaces a note's text, or adds the note. */
spx_status notes_set(notes *self, const char *name, const char *text);

/* NULL if there is no such note. */
const char *notes_find(const notes *self, const char *name);
void notes_free(notes *self);

/* As a YAML file, for a format that has no room for them. */
spx_status notes_save(const notes *self, const char *path);
spx_status notes_load(notes *self, const char *path);

#endif
