#include "sink/record_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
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
    return SPX_OK;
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

spx_status record_file_begin(record_file *self, const notes *described) {
    TRY(record_file_cut_back(self));
    return self->is_standard ? SPX_OK : save_notes_beside(self->name, described);
}
