#include "run/outputs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "formats/format_table.h"
#include "run/checkpoint.h"
#include "run/shard.h"
#include "sink/draft.h"
#include "sink/notes_beside.h"

enum { NUMBER_DIGITS = 6 }; /* at least, in the name of a record's file */

static bool is_standard(const char *path) {
    return strcmp(path, "-") == 0;
}

static const char *folder_of(const char *path, char folder[PATH_MAX]) {
    const int length = (int)(basename(path) - path);
    snprintf(folder, PATH_MAX, "%.*s", length > 1 ? length - 1 : 1, length ? path : ".");
    return folder;
}

/* One spelling for a file, which need not exist yet. */
static char *resolve(const char *path) {
    char folder[PATH_MAX], *resolved = is_standard(path) ? strdup(path) : realpath(path, NULL);
    if (resolved)
        return resolved;
    if (!realpath(folder_of(path, (char[PATH_MAX]){0}), folder))
        return strdup(path);
    return asprintf(&resolved, "%s/%s", folder[1] ? folder : "", basename(path)) < 0 ? NULL
                                                                                     : resolved;
}

spx_status outputs_declare(output_list *self, const char *role, const char *path,
                           const sink_format *format) {
    if (self->count == self->capacity) {
        output_file *grown = reallocarray(self->files, 2 * self->capacity + 8, sizeof *grown);
        if (!grown)
            return OUT_OF_MEMORY();
        self->files = grown;
        self->capacity = 2 * self->capacity + 8;
    }
    output_file *added = &self->files[self->count++];
    *added = (output_file){role, strdup(path), resolve(path), format, .lock = -1};
    return added->path && added->resolved ? SPX_OK : OUT_OF_MEMORY();
}

static bool is_record_of(const char *name, const char *output) {
    const char *ending = strrchr(output, '.');
    const size_t stem = (size_t)(ending - output);
    if (strncmp(name, output, stem) != 0 || name[stem] != '_')
        return false;
    const size_t digits = strspn(name + stem + 1, "0123456789");
    return (digits == NUMBER_DIGITS || (digits > NUMBER_DIGITS && name[stem + 1] != '0')) &&
           strcmp(name + stem + 1 + digits, ending) == 0;
}

spx_status outputs_declare_numbered(output_list *self) {
    const char *output = self->files->path, *name = basename(output);
    struct dirent **entries = NULL;
    /* If the folder cannot be read, outputs_check() says why. */
    const int count = scandir(folder_of(output, (char[PATH_MAX]){0}), &entries, NULL, versionsort);
    spx_status status = SPX_OK;
    for (int i = 0; i < count; i++) {
        if (status == SPX_OK && is_record_of(entries[i]->d_name, name)) {
            char path[PATH_MAX];
            snprintf(path, sizeof path, "%.*s%s", (int)(name - output), output, entries[i]->d_name);
            status = outputs_declare(self, self->files->role, path, NULL);
            self->files[self->count - 1].is_numbered = status == SPX_OK;
        }
        free(entries[i]);
    }
    free(entries);
    return status;
}

static spx_status check_folder(const char *path, const input_list *inputs) {
    char folder[PATH_MAX];
    struct stat status;
    if (access(folder_of(path, folder), W_OK | X_OK) != 0 || stat(folder, &status) != 0)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "cannot write %s into the folder %s: %m; make that folder, or choose another",
                    path, folder);
    const input_file *input = inputs_find(inputs, status.st_dev, status.st_ino);
    if (input && is_image_name(path))
        return FAIL(SPX_ERROR_ARGUMENT,
                    "%s would lie in the input folder %s, where the next run would read it as an "
                    "image; write elsewhere",
                    path, input->path);
    return SPX_OK;
}

static spx_status check_path(const char *path, const input_list *inputs) {
    struct stat status;
    if ((is_standard(path) ? fstat(STDOUT_FILENO, &status) : stat(path, &status)) != 0)
        return errno == ENOENT
                   ? check_folder(path, inputs)
                   : FAIL(SPX_ERROR_ARGUMENT, "cannot write %s: %m; check the path", path);
    const input_file *input =
        S_ISREG(status.st_mode) ? inputs_find(inputs, status.st_dev, status.st_ino) : NULL;
    if (input)
        return FAIL(SPX_ERROR_ARGUMENT, "the output %s is also the %s%s %s; write elsewhere", path,
                    input->role ? input->role : "input", input->role ? " file" : "", input->path);
    if (S_ISDIR(status.st_mode) && !is_standard(path))
        return FAIL(SPX_ERROR_ARGUMENT, "the output %s is a folder; name a file", path);
    if (!is_standard(path) && access(path, W_OK) != 0)
        return FAIL(SPX_ERROR_ARGUMENT, "cannot write %s: %m; choose another name", path);
    return SPX_OK;
}

enum { SIDE_FILES = 5 };

/* A file that this or an earlier run may keep beside the output, or NULL. */
static const char *name_side_file(const output_file *file, int index, char path[PATH_MAX]) {
    const char *const *own = file->format ? file->format->companion_endings : NULL;
    const char *const endings[SIDE_FILES] = {NOTES_ENDING, CHECKPOINT_ENDING, RECEIPT_ENDING,
                                             own ? own[0] : NULL, own ? own[1] : NULL};
    if (!endings[index] || is_standard(file->path) || file->is_numbered)
        return NULL;
    snprintf(path, PATH_MAX, "%s%s", file->path, endings[index]);
    return path;
}

typedef struct output_key {
    ino_t inode; /* 0 for a file that does not exist yet */
    dev_t device;
    const output_file *file;
} output_key;

static int by_identity(const void *first, const void *second) {
    const output_key *a = first, *b = second;
    return a->inode != b->inode     ? (a->inode > b->inode) - (a->inode < b->inode)
           : a->device != b->device ? (a->device > b->device) - (a->device < b->device)
           : a->inode               ? 0
                                    : strcmp(a->file->resolved, b->file->resolved);
}

static spx_status check_apart(const output_list *self, output_key *keys) {
    for (size_t i = 0; i < self->count; i++) {
        struct stat status = {0};
        const char *path = self->files[i].path;
        if (is_standard(path) ? fstat(STDOUT_FILENO, &status) : stat(path, &status))
            status = (struct stat){0};
        keys[i] = (output_key){status.st_ino, status.st_dev, &self->files[i]};
    }
    qsort(keys, self->count, sizeof *keys, by_identity);
    for (size_t i = 1; i < self->count; i++)
        if (by_identity(&keys[i - 1], &keys[i]) == 0)
            return FAIL(SPX_ERROR_ARGUMENT,
                        "the %s file %s is also the %s file %s, and outputs cannot share one; "
                        "write elsewhere",
                        keys[i - 1].file->role, keys[i - 1].file->path, keys[i].file->role,
                        keys[i].file->path);
    return SPX_OK;
}

spx_status outputs_check(const output_list *self, const input_list *inputs) {
    for (const output_file *file = self->files; file < self->files + self->count; file++) {
        TRY(check_path(file->path, inputs));
        for (int i = 0; i < SIDE_FILES; i++) {
            char path[PATH_MAX];
            if (name_side_file(file, i, path) && access(path, F_OK) == 0)
                TRY(check_path(path, inputs));
        }
    }
    output_key *keys = calloc(self->count + 1, sizeof *keys);
    const spx_status status = keys ? check_apart(self, keys) : OUT_OF_MEMORY();
    free(keys);
    return status;
}

/* An output may not exist yet, or be replaced by renaming, so a hidden file bears its lock. */
static const char *name_lock(const output_file *file, char path[PATH_MAX]) {
    const char *name = basename(file->resolved);
    snprintf(path, PATH_MAX, "%.*s.subpix-lock-%016llx", (int)(name - file->resolved),
             file->resolved, (unsigned long long)hash_bytes(HASH_START, name, strlen(name)));
    return path;
}

/* The last holder deletes the lock's file, perhaps just after we have opened it. */
static spx_status lock_output(output_file *file) {
    char path[PATH_MAX];
    name_lock(file, path);
    while (file->lock < 0) {
        const int opened = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
        if (opened < 0)
            return cannot_write(file->path, errno);
        const spx_status status = claim_output(opened, file->path);
        struct stat held, named;
        if (status == SPX_OK && fstat(opened, &held) == 0 && stat(path, &named) == 0 &&
            held.st_ino == named.st_ino)
            file->lock = opened;
        else
            close(opened);
        TRY(status);
    }
    return SPX_OK;
}

static bool is_ordinary_or_missing(const char *path) {
    struct stat status;
    return !is_standard(path) && (stat(path, &status) != 0 || S_ISREG(status.st_mode));
}

spx_status outputs_claim(output_list *self) {
    for (output_file *file = self->files; file < self->files + self->count; file++)
        if (!file->is_numbered && is_ordinary_or_missing(file->path))
            TRY(lock_output(file));
    return SPX_OK;
}

bool output_exists(const output_file *file) {
    return !is_standard(file->path) && access(file->path, F_OK) == 0;
}

spx_status outputs_refuse_existing(const output_list *self) {
    for (const output_file *file = self->files; file < self->files + self->count; file++)
        if (output_exists(file))
            return FAIL(SPX_ERROR_ARGUMENT,
                        "%s exists; replace it with --force, or choose another name", file->path);
    return SPX_OK;
}

/* Without the notes of a run, numbered files may be the user's own. */
void outputs_remove_earlier(const output_list *self, bool keeps_first) {
    const bool has_earlier_run = has_notes_beside(self->files->path);
    for (const output_file *file = self->files; file < self->files + self->count; file++) {
        const bool stays =
            file->is_numbered ? !has_earlier_run : file == self->files && keeps_first;
        if (!stays && is_ordinary_or_missing(file->path))
            unlink(file->resolved);
        for (int i = 0; i < SIDE_FILES; i++) {
            char path[PATH_MAX];
            if (name_side_file(file, i, path))
                unlink(path);
        }
    }
}

const char *output_relative_path(const output_list *self, const output_file *file,
                                 char path[PATH_MAX]) {
    const char *from = self->files->resolved, *to = file->resolved;
    size_t shared = 0;
    for (size_t i = 0; from[i] && from[i] == to[i]; i++)
        shared = from[i] == '/' ? i + 1 : shared;
    size_t length = 0;
    for (const char *letter = from + shared; *letter && shared && length + 4 < PATH_MAX; letter++)
        length += *letter == '/' ? (size_t)sprintf(path + length, "../") : 0;
    snprintf(path + length, PATH_MAX - length, "%s", to + shared);
    return path;
}

void outputs_free(output_list *self) {
    for (output_file *file = self->files; file && file < self->files + self->count; file++) {
        if (file->lock >= 0) {
            unlink(name_lock(file, (char[PATH_MAX]){0}));
            close(file->lock);
        }
        free(file->path);
        free(file->resolved);
    }
    free(self->files);
    *self = (output_list){0};
}
