#include "sink/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

spx_status cannot_write(const char *path, int error) {
    const char *remedy = error == ENOSPC || error == EDQUOT || error == EFBIG
                             ? "; make room, as what was written is kept"
                         : error == EPIPE ? "; the program reading it has ended"
                                          : "";
    return FAIL(SPX_ERROR_OUTPUT, "cannot write %s: %s%s", path, strerror(error), remedy);
}

spx_status claim_output(int file, const char *path) {
    if (flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return FAIL(SPX_ERROR_ARGUMENT, "another run is writing %s; wait for it, or stop it", path);
    return SPX_OK;
}

static spx_status clear_earlier_draft(const draft *self, const char *path) {
    const int file = open(self->hidden, O_RDWR | O_CLOEXEC);
    const spx_status status = file < 0 ? SPX_OK : claim_output(file, path);
    if (status == SPX_OK)
        draft_discard(self);
    if (file >= 0)
        close(file);
    return status;
}

spx_status draft_begin(draft *self, const char *path) {
    char copy[PATH_MAX], folder[PATH_MAX];
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return FAIL(SPX_ERROR_OUTPUT, "cannot write %s: it is not an ordinary file", path);
    if (!realpath(path, copy))
        snprintf(copy, sizeof copy, "%s", path);
    const char *slash = strrchr(copy, '/');
    char name[NAME_MAX + 1];
    snprintf(name, sizeof name, "%s", slash ? slash + 1 : copy);
    if (!realpath(dirname(copy), folder))
        return cannot_write(path, errno);
    if (snprintf(self->path, PATH_MAX, "%s/%s", folder, name) >= PATH_MAX ||
        snprintf(self->hidden, PATH_MAX, "%s/.subpix-draft-%016llx", folder,
                 (unsigned long long)hash_bytes(HASH_START, name, strlen(name))) >= PATH_MAX)
        return cannot_write(path, ENAMETOOLONG);
    return clear_earlier_draft(self, path);
}

spx_status draft_create(draft *self, const char *path, int *file) {
    TRY(draft_begin(self, path));
    *file = open(self->hidden, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (*file < 0)
        return cannot_write(path, errno);
    flock(*file, LOCK_EX);
    return SPX_OK;
}

spx_status draft_open(draft *self, const char *path, FILE **stream) {
    int file;
    TRY(draft_create(self, path, &file));
    *stream = fdopen(file, "w");
    if (*stream)
        return SPX_OK;
    close(file);
    return draft_conclude(self, OUT_OF_MEMORY());
}

spx_status draft_publish(const draft *self) {
    if (rename(self->hidden, self->path) == 0)
        return SPX_OK;
    const int error = errno;
    draft_discard(self);
    return cannot_write(self->path, error);
}

void draft_discard(const draft *self) {
    unlink(self->hidden);
}

spx_status draft_conclude(const draft *self, spx_status written) {
    if (written == SPX_OK)
        return draft_publish(self);
    draft_discard(self);
    return written;
}

spx_status draft_close_and_publish(const draft *self, FILE *stream) {
    const bool failed = ferror(stream);
    if (fclose(stream) == 0 && !failed)
        return draft_publish(self);
    const int error = errno;
    draft_discard(self);
    return cannot_write(self->path, error);
}

int write_fully(int file, const void *bytes, size_t count) {
    for (size_t done = 0; done < count;) {
        const ssize_t written = write(file, (const char *)bytes + done, count - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = file, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}
