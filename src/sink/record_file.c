#include "sink/record_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sink/draft.h"

spx_status record_file_open(record_file *self, const char *path, const char *ending) {
    self->is_standard = strcmp(path, "-") == 0;
    snprintf(self->name, sizeof self->name, "%s%s", self->is_standard ? "standard output" : path,
             ending);
    self->descriptor =
        self->is_standard ? STDOUT_FILENO : open(self->name, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (self->descriptor < 0)
        return cannot_write(self->name, errno);
    self->is_open = !self->is_standard;
    return self->is_standard ? SPX_OK : claim_output(self->descriptor, self->name);
}

spx_status record_file_close(record_file *self) {
    return self->is_open && close(self->descriptor) != 0 ? cannot_write(self->name, errno) : SPX_OK;
}

/* A pipe or a device cannot be cut, and need not. */
spx_status record_file_cut_back(record_file *self) {
    self->size = self->whole_size;
    if (self->is_standard ||
        (ftruncate(self->descriptor, self->size) == 0 &&
         lseek(self->descriptor, self->size, SEEK_SET) >= 0) ||
        errno == EINVAL)
        return SPX_OK;
    return cannot_write(self->name, errno);
}

spx_status record_file_add(record_file *self, const void *start, const void *end) {
    const ptrdiff_t bytes = (const char *)end - (const char *)start;
    const int error = write_fully(self->descriptor, start, (size_t)bytes);
    self->size += bytes;
    if (!error)
        return SPX_OK;
    record_file_cut_back(self);
    return cannot_write(self->name, error);
}

spx_status record_file_complete(record_file *self, const void *start, const void *end) {
    TRY(record_file_add(self, start, end));
    self->whole_size = self->size;
    return SPX_OK;
}

static void name_notes(const char *path, char name[PATH_MAX]) {
    snprintf(name, PATH_MAX, "%s%s", path, NOTES_ENDING);
}

spx_status record_file_begin(record_file *self, const notes *described) {
    char name[PATH_MAX];
    name_notes(self->name, name);
    TRY(record_file_cut_back(self));
    return self->is_standard ? SPX_OK : notes_save(described, name);
}

spx_status note_tally_beside(const char *path, const flow_tally *tally) {
    char name[PATH_MAX];
    name_notes(path, name);
    notes stored = {0};
    spx_status status = notes_load(&stored, name);
    if (status == SPX_OK)
        status = note_tally(tally, &stored);
    if (status == SPX_OK)
        status = notes_save(&stored, name);
    notes_free(&stored);
    return status;
}

spx_status read_notes_beside(const char *path, notes *stored) {
    char name[PATH_MAX];
    struct stat status;
    name_notes(path, name);
    if (stat(path, &status) == 0 && status.st_size == 0)
        return SPX_EMPTY;
    if (access(name, F_OK) != 0)
        return FAIL(SPX_ERROR_INPUT, "%s, which says how it was made, is missing", name);
    return notes_load(stored, name);
}
