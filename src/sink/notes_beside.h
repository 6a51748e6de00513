/* Notes that are kept in a file beside their result, for formats that have no room for them. Either
 * file can be replaced without the other, so the notes hold a checksum of the result's start. */
#ifndef SUBPIX_SINK_NOTES_BESIDE_H
#define SUBPIX_SINK_NOTES_BESIDE_H

#include <limits.h>

#include "sink/notes.h"

#define NOTES_ENDING ".meta.yaml"

typedef enum notes_fit {
    NOTES_FIT,        /* or they have no checksum */
    NOTES_CUT_SHORT,  /* the result starts as it did, but is smaller */
    NOTES_UNPROVEN,   /* the result is too short to tell */
    NOTES_OF_ANOTHER, /* the result has been replaced or edited */
} notes_fit;

const char *name_notes(const char *path, char name[PATH_MAX]);
bool has_notes_beside(const char *path);

/* Saves them with the checksum of the result as it is now. */
spx_status save_notes_beside(const char *path, const notes *described);

/* These two are as a sink_format has them. */
spx_status read_notes_beside(const char *path, notes *stored);
spx_status update_notes_beside(const char *path, const notes *current);

notes_fit fit_of_notes(const char *path, const notes *stored);

#endif
