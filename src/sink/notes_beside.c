#include "sink/notes_beside.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* It holds the result's size, and how many digits the hash is of, before the hash itself. */
static const char CHECKSUM_NOTE[] = "file_checksum";

/* That many digits are some 30 rows of a table. */
enum { MOST_DIGITS = 1000, MOST_BYTES = 1 << 20 };

typedef struct file_start {
    long long bytes, digits;
    unsigned long long hash;
} file_start;

/* Only the digits from 1 to 9 count, each with its place in its run of digits, which shows where
 * the decimal point is. So a table keeps its checksum when a spreadsheet saves it with other
 * separators, quotes, trailing zeros or line endings. The size is -1 for a pipe. */
static file_start read_start(const char *path, long long most_digits) {
    struct stat file;
    FILE *stream = stat(path, &file) == 0 && S_ISREG(file.st_mode) ? fopen(path, "rbe") : NULL;
    if (!stream)
        return (file_start){-1};
    file_start start = {file.st_size, 0, HASH_START};
    for (int i = 0, place = 0, letter;
         i < MOST_BYTES && start.digits < most_digits && (letter = getc_unlocked(stream)) != EOF;
         i++) {
        place = letter >= '0' && letter <= '9' ? place + 1 : 0;
        if (place && letter != '0') {
            start.hash = hash_bytes(start.hash, (uint8_t[]){(uint8_t)letter, (uint8_t)place}, 2);
            start.digits++;
        }
    }
    fclose(stream);
    return start;
}

const char *name_notes(const char *path, char name[PATH_MAX]) {
    snprintf(name, PATH_MAX, "%s%s", path, NOTES_ENDING);
    return name;
}

bool has_notes_beside(const char *path) {
    return access(name_notes(path, (char[PATH_MAX]){0}), F_OK) == 0;
}

spx_status save_notes_beside(const char *path, const notes *described) {
    const file_start start = read_start(path, MOST_DIGITS);
    char text[64];
    snprintf(text, sizeof text, "%lld %lld %016llx", start.bytes, start.digits, start.hash);
    notes saved = {0}; /* it borrows its texts */
    for (int i = 0; i < described->count; i++)
        if (strcmp(described->entries[i].name, CHECKSUM_NOTE) != 0)
            saved.entries[saved.count++] = described->entries[i];
    if (start.bytes >= 0 && saved.count < MOST_NOTES)
        saved.entries[saved.count++] = (note){(char *)CHECKSUM_NOTE, text};
    return notes_save(&saved, name_notes(path, (char[PATH_MAX]){0}));
}

spx_status read_notes_beside(const char *path, notes *stored) {
    char name[PATH_MAX];
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size == 0)
        return SPX_EMPTY;
    if (access(name_notes(path, name), F_OK) != 0)
        return FAIL(SPX_ERROR_INPUT, "%s, which says how it was made, is missing", name);
    return notes_load(stored, name);
}

spx_status update_notes_beside(const char *path, const notes *current) {
    notes stored = {0};
    spx_status status = notes_load(&stored, name_notes(path, (char[PATH_MAX]){0}));
    for (int i = 0; i < current->count && status == SPX_OK; i++)
        if (is_running_note(current->entries[i].name))
            status = notes_set(&stored, current->entries[i].name, current->entries[i].text);
    if (status == SPX_OK)
        status = save_notes_beside(path, &stored);
    notes_free(&stored);
    return status;
}

notes_fit fit_of_notes(const char *path, const notes *stored) {
    char *text = (char *)notes_find(stored, CHECKSUM_NOTE);
    if (!text)
        return NOTES_FIT;
    file_start then;
    then.bytes = strtoll(text, &text, 10);
    then.digits = strtoll(text, &text, 10);
    then.hash = strtoull(text, NULL, 16);
    const file_start now = read_start(path, then.digits);
    return now.digits < then.digits ? NOTES_UNPROVEN
           : now.hash != then.hash  ? NOTES_OF_ANOTHER
           : now.bytes < then.bytes ? NOTES_CUT_SHORT
                                    : NOTES_FIT;
}
