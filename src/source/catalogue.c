#include "source/catalogue.h"

#include <dirent.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/format_table.h"
#include "formats/photron_header.h"
#include "source/camera.h"
#include "source/ffmpeg.h"
#include "source/mixed_folder.h"
#include "source/name_order.h"
#include "source/probing.h"
#include "subpix/io.h"

/* Takes over `path`, which may be NULL after a failed allocation. */
static spx_status add_part(catalogue *self, char *path, int input, const struct stat *file) {
    if (path && self->count == self->capacity) {
        const int capacity = MAX(16, 2 * self->capacity);
        part *grown = reallocarray(self->parts, (size_t)capacity, sizeof *grown);
        if (grown) {
            self->parts = grown;
            self->capacity = capacity;
        }
    }
    if (!path || self->count == self->capacity) {
        free(path);
        return OUT_OF_MEMORY();
    }
    self->parts[self->count++] = (part){.path = path,
                                        .input = input,
                                        .device = file->st_dev,
                                        .inode = file->st_ino,
                                        .bytes = file->st_size,
                                        .modified = file->st_mtim};
    return SPX_OK;
}

static spx_status add_folder_entry(catalogue *self, const char *folder, const char *name, int input,
                                   part_kind kind) {
    if (name[0] == '.' || !(kind == PART_VIDEO ? is_video_name : is_image_name)(name))
        return SPX_OK;
    char *path;
    struct stat status = {0};
    if (asprintf(&path, "%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name) < 0)
        return OUT_OF_MEMORY();
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) { /* a broken link keeps its place */
        free(path);
        return SPX_OK;
    }
    TRY(add_part(self, path, input, &status));
    self->parts[self->count - 1].kind = kind;
    return SPX_OK;
}

/* Videos beside images are taken to be previews of them. */
static spx_status add_folder(catalogue *self, const char *path, int input) {
    DIR *folder = opendir(path);
    if (!folder)
        return FAIL(SPX_ERROR_INPUT, "cannot read the folder %s: %m", path);
    const int first = self->count;
    spx_status status = SPX_OK;
    for (part_kind kind = PART_IMAGES; kind <= PART_VIDEO && self->count == first; kind++) {
        rewinddir(folder);
        for (const struct dirent *entry; status == SPX_OK && (entry = readdir(folder));)
            status = add_folder_entry(self, path, entry->d_name, input, kind);
    }
    closedir(folder);
    TRY(status);
    if (self->count == first)
        return FAIL(SPX_ERROR_INPUT,
                    "the folder %s holds no %s file, and no video; name the folder that does", path,
                    name_formats((char[FORMAT_NAMES_SIZE]){0}));
    if (self->parts[first].kind == PART_IMAGES)
        TRY(keep_main_family(self, first, path));
    return sort_by_name(self->parts + first, self->count - first);
}

static spx_status add_input(catalogue *self, const char *path, int input) {
    struct stat status = {0};
    const bool standard = strcmp(path, "-") == 0;
    for (int i = 0; standard && i < self->count; i++)
        if (strcmp(self->parts[i].path, path) == 0)
            return FAIL(SPX_ERROR_ARGUMENT, "standard input can be read only once");
    if (standard && isatty(STDIN_FILENO))
        return FAIL(SPX_ERROR_INPUT, "standard input is a terminal; pipe PGM frames into it");
    if (is_camera_name(path))
        return FAIL(SPX_ERROR_ARGUMENT, "%s must be the only input, of piv, track or focus", path);
    if ((standard ? fstat(STDIN_FILENO, &status) : stat(path, &status)) != 0)
        return FAIL(SPX_ERROR_INPUT, "cannot read %s: %m; check the path", path);
    if (!standard && S_ISDIR(status.st_mode))
        return add_folder(self, path, input);
    TRY(add_part(self, strdup(path), input, &status));
    self->parts[self->count - 1].kind = standard || !S_ISREG(status.st_mode) ? PART_PIPE
                                        : is_video_name(path)                ? PART_VIDEO
                                                                             : PART_IMAGES;
    return SPX_OK;
}

static spx_status choose_shape(catalogue *self) {
    size_vote vote = {0};
    for (int i = 0; i < self->count; i++) {
        const part *next = &self->parts[i];
        cast_votes(&vote, next->layout.shape,
                   next->kind == PART_IMAGES ? next->selection.frames : 2);
    }
    if (!vote.leader.width)
        return FAIL(SPX_ERROR_INPUT, "cannot read %s: %s", part_name(self->parts),
                    self->parts->layout.damage);
    self->shape = vote.leader;
    for (int i = 0; i < self->count; i++)
        if (same_size(self->parts[i].layout.shape, self->shape))
            self->shape.type = self->parts[i].selection.group > 1
                                   ? SPX_F32
                                   : MAX(self->shape.type, self->parts[i].layout.shape.type);
    return SPX_OK;
}

/* A wildcard gives both a Photron recording and its header, which together count once. */
static bool is_listed_by_other_name(const catalogue *self, const char *const *inputs, int input,
                                    const char *path) {
    for (int i = 0; has_extension(path, "mraw") && i < self->count; i++)
        if (strcmp(self->parts[i].path, path) == 0 &&
            strcmp(inputs[self->parts[i].input], inputs[input]) != 0)
            return true;
    return false;
}

spx_status catalogue_list(catalogue *self, const char *const *inputs, int count) {
    for (int i = 0; i < count; i++) {
        char name[PATH_MAX];
        const char *path = photron_frames_name(inputs[i], name);
        if (!is_listed_by_other_name(self, inputs, i, path))
            TRY(add_input(self, path, i));
    }
    return self->parts
               ? SPX_OK
               : FAIL(SPX_ERROR_ARGUMENT, "there is no input; name images, a folder or a video");
}

void catalogue_remove(catalogue *self, int index) {
    free(self->parts[index].path);
    memmove(self->parts + index, self->parts + index + 1,
            (size_t)(--self->count - index) * sizeof *self->parts);
}

spx_status catalogue_probe(catalogue *self, int threads, const stop_check *stop) {
    TRY(probe_parts(self, threads, stop));
    if (catalogue_length(self) > SPX_MAX_FRAMES)
        return FAIL(SPX_ERROR_INPUT, "the inputs hold over %d frames; run them in parts",
                    SPX_MAX_FRAMES);
    return choose_shape(self);
}

spx_status catalogue_of_camera(catalogue *self, const char *name, frame_shape shape) {
    TRY(add_part(self, strdup(name), 0, &(struct stat){0}));
    self->parts->kind = PART_CAMERA;
    self->shape = shape;
    return SPX_OK;
}

void catalogue_free(catalogue *self) {
    for (int i = 0; i < self->count; i++) {
        pipe_close(self->parts[i].pipe);
        layout_free(&self->parts[i].layout);
        free(self->parts[i].late_frames);
        free(self->parts[i].path);
    }
    free(self->parts);
    *self = (catalogue){0};
}

static spx_status add_gap(catalogue *self, loss what, const part *before, const part *after) {
    char *name;
    const char *role = what == LOST_FILE   ? "the file before"
                       : what == LOST_REST ? "the rest of"
                                           : "the partner of";
    if (asprintf(&name, "%s %s", role, (what <= LOST_FIRST ? after : before)->path) < 0)
        return OUT_OF_MEMORY();
    TRY(add_part(self, name, after->input, &(struct stat){0}));
    spx_set_error("%s", what == LOST_REST ? "it is lost too" : "there is no such file");
    return note_damage(&self->parts[self->count - 1].layout);
}

/* The gaps are added at the end, and then moved to their places in one pass from the back. */
spx_status catalogue_insert_gaps(catalogue *self, unsigned lost_at_end) {
    const int files = self->count;
    for (int i = 0; i <= files; i++) {
        const part before = self->parts[MAX(i - 1, 0)], after = self->parts[MIN(i, files - 1)];
        for (unsigned what = LOST_REST; what; what /= 2)
            if (what & (i < files ? after.lost_before : lost_at_end))
                TRY(add_gap(self, what, &before, &after));
    }
    int gaps = self->count - files;
    if (!gaps)
        return SPX_OK;
    part *added = calloc((size_t)gaps, sizeof *added);
    if (!added)
        return OUT_OF_MEMORY();
    memcpy(added, self->parts + files, (size_t)gaps * sizeof *added);
    for (int i = files; i >= 0 && gaps > 0; i--) {
        unsigned lost = lost_at_end;
        if (i < files) {
            lost = self->parts[i].lost_before;
            self->parts[i].lost_before = LOST_NOTHING;
            self->parts[i + gaps] = self->parts[i];
        }
        for (; lost; lost &= lost - 1, gaps--)
            self->parts[i + gaps - 1] = added[gaps - 1];
    }
    free(added);
    return SPX_OK;
}

/* Headers round a size in their own ways, but not by one part in 10,000. */
double catalogue_pixel_size(const catalogue *self, const part **other) {
    double agreed = NAN;
    *other = NULL;
    for (const part *file = self->parts; file < self->parts + self->count; file++) {
        const double own = file->layout.pixel_size > 0 ? file->layout.pixel_size : 0;
        if (!file->layout.shape.width)
            continue;
        if (fabs(own - agreed) > 1e-4 * own) {
            *other = file;
            return NAN;
        }
        agreed = isnan(agreed) ? own : agreed;
    }
    return agreed > 0 ? agreed : NAN;
}

int64_t part_length(const part *self) {
    return self->kind == PART_IMAGES ? self->selection.frames + (self->layout.damage != NULL) : -1;
}

int64_t catalogue_length(const catalogue *self) {
    int64_t total = 0;
    for (int i = 0; i < self->count; i++) {
        if (part_length(&self->parts[i]) < 0)
            return -1;
        total += part_length(&self->parts[i]);
    }
    return total;
}

const char *part_name(const part *self) {
    return strcmp(self->path, "-") == 0 ? "standard input" : self->path;
}
