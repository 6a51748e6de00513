/* What a result file says of itself: how it was made, and from what. */
#ifndef SUBPIX_SINK_NOTES_H
#define SUBPIX_SINK_NOTES_H

#include "base/common.h"

enum { MOST_NOTES = 128 };

/* How much it matters if a resumed run would write another value. A file may lack a note that is
 * dependent, which otherwise binds. */
typedef enum note_weight { NOTE_IGNORED, NOTE_WARNED, NOTE_BINDING, NOTE_DEPENDENT } note_weight;

/* Running notes say how far a run has come, and so change after the file is begun. Their texts are
 * never longer than this, so that a file's header can keep room for them. */
enum { RUNNING_NOTE_LENGTH = 20 };
#define UNKNOWN_NOTE "unknown"
bool is_running_note(const char *name);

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

/* A negative number is noted as unknown. */
spx_status notes_set_number(notes *self, const char *name, int64_t number);

/* A note that holds a whole number from 0, or -1 if it is missing or holds anything else. */
int64_t notes_number(const notes *self, const char *name);

/* NULL if there is no such note. */
const char *notes_find(const notes *self, const char *name);
void notes_free(notes *self);

/* As a YAML file, for a format that has no room for them. */
spx_status notes_save(const notes *self, const char *path);
spx_status notes_load(notes *self, const char *path);

#endif
