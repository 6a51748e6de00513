#include "run/inputs.h"

#include <ctype.h>
#include <stdlib.h>

#include "formats/checksum.h"
#include "sink/notes_beside.h"

static int by_inode(const void *first, const void *second) {
    const input_file *a = first, *b = second;
    return a->inode != b->inode ? (a->inode > b->inode) - (a->inode < b->inode)
                                : (a->device > b->device) - (a->device < b->device);
}

static void sort(input_list *self) {
    if (self->files)
        qsort(self->files, self->count, sizeof *self->files, by_inode);
}

const input_file *inputs_find(const input_list *self, dev_t device, ino_t inode) {
    return self->files ? bsearch(&(input_file){device, inode}, self->files, self->count,
                                 sizeof *self->files, by_inode)
                       : NULL;
}

static spx_status add_file(input_list *self, const char *role, const char *path, dev_t device,
                           ino_t inode) {
    if (self->count == self->capacity) {
        input_file *grown = reallocarray(self->files, 2 * self->capacity + 16, sizeof *grown);
        if (!grown)
            return OUT_OF_MEMORY();
        self->files = grown;
        self->capacity = 2 * self->capacity + 16;
    }
    self->files[self->count] = (input_file){device, inode, role, strdup(path)};
    return self->files[self->count++].path ? SPX_OK : OUT_OF_MEMORY();
}

static spx_status add_parts(input_list *self, const char *role, const catalogue *files) {
    for (const part *file = files->parts; file < files->parts + files->count; file++)
        TRY(add_file(self, role, part_name(file), file->device, file->inode));
    return SPX_OK;
}

/* A file that cannot be read is left to its reader, which names the cause. */
static spx_status note_checksum(input_list *self, const char *name, const catalogue *files) {
    uint64_t hash = HASH_START;
    for (int i = 0; i < files->count; i++) {
        uint32_t checksum = 0;
        checksum_of_file(files->parts[i].path, 0, INT64_MAX, &checksum);
        hash = hash_number(hash, checksum);
    }
    return notes_add(&self->checksums, name, checksum_text(hash, (char[CHECKSUM_TEXT_SIZE]){0}),
                     NOTE_DEPENDENT);
}

/* The option may hold a word such as "auto", or name a pipe, which can be read only once. */
static spx_status declare_option(input_list *self, const char *role, const char *path) {
    char name[128];
    struct stat file;
    snprintf(name, sizeof name, "%s%s", role, CHECKSUM_ENDING);
    if (stat(path, &file) != 0 || !(S_ISREG(file.st_mode) || S_ISDIR(file.st_mode)) ||
        notes_find(&self->checksums, name))
        return SPX_OK;
    if (S_ISDIR(file.st_mode))
        TRY(add_file(self, role, path, file.st_dev, file.st_ino));
    catalogue files = {0};
    spx_status status = SPX_OK;
    if (catalogue_list(&files, &path, 1) == SPX_OK)
        status = add_parts(self, role, &files);
    if (status == SPX_OK)
        status = note_checksum(self, name, &files);
    catalogue_free(&files);
    return status;
}

static spx_status declare_options(input_list *self, const spx_settings *table) {
    for (; table && table->options; table++)
        for (const spx_option *option = table->options; option->name; option++)
            if (option->traits & SPX_OPTION_INPUT)
                TRY(declare_option(self, option->name,
                                   (const char *)table->values + option->offset));
    return SPX_OK;
}

/* The settings file needs no checksum, since the notes hold its values. */
spx_status inputs_declare(input_list *self, const spx_run_params *params,
                          const spx_settings *settings) {
    struct stat file;
    if (params->settings_file && stat(params->settings_file, &file) == 0)
        TRY(add_file(self, "settings", params->settings_file, file.st_dev, file.st_ino));
    TRY(declare_options(self, params->noted));
    TRY(declare_options(self, settings));
    sort(self);
    return SPX_OK;
}

spx_status inputs_declare_tables(input_list *self, const spx_run_params *params) {
    for (int i = 0; i < params->input_count; i++) {
        struct stat file;
        if (stat(params->inputs[i], &file) != 0)
            return FAIL(SPX_ERROR_INPUT, "cannot read %s: %m; check the name", params->inputs[i]);
        TRY(add_file(self, NULL, params->inputs[i], file.st_dev, file.st_ino));
    }
    sort(self);
    return SPX_OK;
}

/* Whether the names differ only in their numbers, as those of one sequence do. */
static bool are_named_alike(const char *a, const char *b) {
    while (*a && (*a == *b || (isdigit((unsigned char)*a) && isdigit((unsigned char)*b)))) {
        const size_t digits = strspn(a, "0123456789");
        b += digits ? strspn(b, "0123456789") : 1;
        a += digits ? digits : 1;
    }
    return *a == *b;
}

/* Leaving out a file of the sequence itself would pair the wrong frames. */
static bool is_in_sequence(const catalogue *files, int index) {
    for (int i = 0; i < files->count; i++)
        if (i != index && are_named_alike(files->parts[index].path, files->parts[i].path))
            return true;
    return files->count == 1;
}

static spx_status leave_out_other_inputs(const input_list *self, catalogue *files) {
    for (int i = files->count - 1; i >= 0; i--) {
        const part *file = &files->parts[i];
        const input_file *other = inputs_find(self, file->device, file->inode);
        if (!other || !other->role)
            continue;
        if (is_in_sequence(files, i))
            return FAIL(SPX_ERROR_ARGUMENT,
                        "%s is the %s file and also among the frames; keep it, or a copy of it, "
                        "apart from them",
                        file->path, other->role);
        spx_log(SPX_LOG_INFO, "%s is the %s file, and so is not a frame", file->path, other->role);
        catalogue_remove(files, i);
    }
    return SPX_OK;
}

/* A result has notes beside it. Results alone are a recording like any other, and so may be a pair
 * that the user names; but among other frames, one has come in with its folder or a wildcard. */
static spx_status refuse_results(const spx_run_params *params, const catalogue *files) {
    const part *result = NULL;
    int count = 0;
    for (const part *file = files->parts; file < files->parts + files->count; file++) {
        if (has_notes_beside(file->path)) {
            result = file;
            count++;
        }
    }
    if (!result || count == files->count || (files->count == 2 && params->input_count == 2))
        return SPX_OK;
    notes stored = {0};
    const bool is_ours =
        read_notes_beside(result->path, &stored) == SPX_OK && notes_find(&stored, "subpix_version");
    notes_free(&stored);
    return is_ours ? FAIL(SPX_ERROR_INPUT,
                          "%s is a result of subpix, among frames that are not; move it away, or "
                          "if it is meant as a frame, delete %s%s",
                          result->path, result->path, NOTES_ENDING)
                   : SPX_OK;
}

typedef struct screening {
    input_list *inputs;
    const spx_run_params *params;
} screening;

static spx_status screen(void *context, catalogue *files) {
    const screening *self = context;
    TRY(leave_out_other_inputs(self->inputs, files));
    TRY(refuse_results(self->params, files));
    if (files->count == 1 && inputs_find(self->inputs, files->parts->device, files->parts->inode))
        return SPX_OK; /* one of a series, which has listed them all */
    for (int i = 0; i < self->params->input_count; i++) {
        const char *path = self->params->inputs[i];
        struct stat folder;
        if (stat(path, &folder) == 0 && S_ISDIR(folder.st_mode))
            TRY(add_file(self->inputs, NULL, path, folder.st_dev, folder.st_ino));
    }
    TRY(add_parts(self->inputs, NULL, files));
    sort(self->inputs);
    return SPX_OK;
}

spx_status inputs_open_frames(input_list *self, const spx_run_params *params,
                              source_options options, spx_source **source) {
    options.stop = (stop_check){params->should_stop, params->user};
    options.reading = &params->reading;
    options.threads = params->threads;
    options.screen = screen;
    options.context = &(screening){self, params};
    return source_open(params->inputs, params->input_count, &options, source);
}

void inputs_free(input_list *self) {
    for (size_t i = 0; i < self->count; i++)
        free(self->files[i].path);
    free(self->files);
    notes_free(&self->checksums);
}
