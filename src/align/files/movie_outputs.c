#include "align/files/movie_outputs.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/format.h"
#include "run/outputs.h"
#include "run/provenance.h"
#include "sink/record_file.h"
#include "sink/stack.h"

static const char *const NOTE_NAMES[MOVIE_FILES] = {NULL, "drift_file", "local_file",
                                                    "aligned_file", "plot_file"};

static const char TRUSTED_NOTE[] = "trusted_frames";

void name_movie_files(const spx_align_job *job, const spx_run_params *run, const char *input,
                      char paths[MOVIE_FILES][PATH_MAX]) {
    static const char *const tables[] = {".csv", ".nc", ".star"};
    const char *const given[MOVIE_FILES] = {run->output, job->drift, job->local, job->aligned,
                                            job->plot ? job->plot : ""};
    const bool as_mrc = job->image_format == SPX_IMAGES_MRC ||
                        (job->image_format == SPX_IMAGES_AUTO && has_extension(input, "mrc mrcs"));
    const char *const endings[MOVIE_FILES] = {
        [SUM_FILE] = as_mrc ? ".mrc" : ".tif",
        [DRIFT_FILE] = tables[job->drift_format],
        [LOCAL_FILE] = job->drift_format == SPX_DRIFT_NC ? "_local.nc" : "_local.csv",
        [ALIGNED_FILE] = as_mrc ? "_aligned.mrcs" : "_aligned.tif",
        [PLOT_FILE] = ".png",
    };
    const char *name = basename(input), *dot = strrchr(name, '.');
    const int stem = (int)(dot && dot > name ? (size_t)(dot - name) : strlen(name));
    for (int i = 0; i < MOVIE_FILES; i++)
        if (job->each && *given[i])
            snprintf(paths[i], PATH_MAX, "%s/%.*s%s", given[i], stem, name, endings[i]);
        else
            snprintf(paths[i], PATH_MAX, "%s", given[i]);
}

void name_notes(const char *path, char notes_path[PATH_MAX]) {
    snprintf(notes_path, PATH_MAX, "%s%s", path, NOTES_ENDING);
}

static bool is_file(const char *path) {
    return *path && strcmp(path, "-") != 0;
}

static bool exists(const char *path) {
    return is_file(path) && access(path, F_OK) == 0;
}

/* One spelling for a file, which need not exist yet. */
static void resolve(const char *path, char resolved[PATH_MAX]) {
    const char *name = basename(path);
    char folder[PATH_MAX], real_folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(name - path), path);
    if (!realpath(path, resolved) &&
        (!realpath(folder, real_folder) ||
         snprintf(resolved, PATH_MAX, "%s/%s", real_folder, name) >= PATH_MAX))
        snprintf(resolved, PATH_MAX, "%s", path);
}

typedef struct written_file {
    char *path;
    const char *movie;
} written_file;

static int by_path(const void *a, const void *b) {
    return strcmp(((const written_file *)a)->path, ((const written_file *)b)->path);
}

/* The sum is listed without its ending too, so that two movies of one name clash in any format. */
static spx_status list_outputs(const spx_align_job *job, const spx_run_params *run,
                               const char *movie, written_file *files, size_t *count) {
    char paths[MOVIE_FILES + 1][PATH_MAX], resolved[PATH_MAX];
    name_movie_files(job, run, movie, paths);
    snprintf(paths[MOVIE_FILES], PATH_MAX, "%.*s",
             job->each ? (int)(strrchr(paths[SUM_FILE], '.') + 1 - paths[SUM_FILE]) : 0,
             paths[SUM_FILE]);
    for (int i = 0; i <= MOVIE_FILES; i++) {
        if (!is_file(paths[i]))
            continue;
        resolve(paths[i], resolved);
        files[*count] = (written_file){strdup(resolved), movie};
        if (!files[(*count)++].path)
            return OUT_OF_MEMORY();
    }
    return SPX_OK;
}

static spx_status find_clash(const spx_settings *noted, written_file *files, size_t count) {
    qsort(files, count, sizeof *files, by_path);
    for (size_t i = 1; i < count; i++)
        if (by_path(&files[i - 1], &files[i]) == 0)
            return FAIL(SPX_ERROR_ARGUMENT,
                        "outputs of %s and %s would share the file %s; give each output its own "
                        "folder, or run them apart",
                        files[i - 1].movie, files[i].movie, files[i].path);
    for (const spx_settings *table = noted; table && table->options; table++) {
        for (const spx_option *option = table->options; option->name; option++) {
            const char *path = (const char *)table->values + option->offset;
            char resolved[PATH_MAX];
            if (option->traits & SPX_OPTION_INPUT && realpath(path, resolved) &&
                bsearch(&(written_file){resolved}, files, count, sizeof *files, by_path))
                return FAIL(SPX_ERROR_ARGUMENT, "an output is also the %s file %s; write elsewhere",
                            option->name, path);
        }
    }
    return SPX_OK;
}

spx_status check_files_apart(const spx_align_job *job, const spx_run_params *run,
                             const catalogue *movies) {
    const int movie_count = movies ? movies->count : 1;
    written_file *files = calloc((size_t)movie_count, (MOVIE_FILES + 1) * sizeof *files);
    if (!files)
        return OUT_OF_MEMORY();
    size_t count = 0;
    spx_status status = SPX_OK;
    for (int i = 0; i < movie_count && status == SPX_OK; i++)
        status =
            list_outputs(job, run, movies ? movies->parts[i].path : run->inputs[0], files, &count);
    if (status == SPX_OK)
        status = find_clash(run->noted, files, count);
    for (size_t i = 0; i < count; i++)
        free(files[i].path);
    free(files);
    return status;
}

spx_status note_movie_files(movie_files *self) {
    for (int i = SUM_FILE + 1; i < MOVIE_FILES; i++) {
        char resolved[PATH_MAX] = "none";
        if (is_file(self->paths[i]))
            resolve(self->paths[i], resolved);
        TRY(notes_set(&self->notes, NOTE_NAMES[i], resolved));
    }
    char trusted[32];
    snprintf(trusted, sizeof trusted, "%lld", (long long)(self->count - self->flagged));
    TRY(notes_set(&self->notes, TRUSTED_NOTE, trusted));
    return notes_set(&self->notes, "sum_of",
                     self->is_unaligned ? "the frames as they came, since nothing could be aligned"
                                        : "the trusted frames, aligned");
}

/* The sum is saved last, so a table that is newer is that of a later run, which did not end. */
static bool is_newer(const char *path, const char *other) {
    struct stat a, b;
    return stat(path, &a) == 0 && stat(other, &b) == 0 &&
           (a.st_mtim.tv_sec != b.st_mtim.tv_sec ? a.st_mtim.tv_sec > b.st_mtim.tv_sec
                                                 : a.st_mtim.tv_nsec > b.st_mtim.tv_nsec);
}

/* Folders may have been moved since, and older notes name no files. */
static bool is_finished(const movie_files *self, const notes *of_sum) {
    for (int i = 0; i < MOVIE_FILES; i++) {
        const char *noted = NOTE_NAMES[i] ? notes_find(of_sum, NOTE_NAMES[i]) : NULL;
        char resolved[PATH_MAX];
        if (*self->paths[i] && (!realpath(self->paths[i], resolved) ||
                                (noted && strcmp(basename(noted), basename(resolved)) != 0)))
            return false;
    }
    return !is_newer(self->paths[DRIFT_FILE], self->paths[SUM_FILE]) &&
           !is_newer(self->paths[LOCAL_FILE], self->paths[SUM_FILE]);
}

/* A table has notes of its own, and the sum's notes vouch for the other files. */
static bool is_own(const movie_files *self, int file, const notes *of_sum) {
    const sink_format *format = file == DRIFT_FILE   ? self->drift_table.format
                                : file == LOCAL_FILE ? self->local_table.format
                                                     : NULL;
    if (format) {
        notes stored = {0};
        const bool matches = format->read_notes(self->paths[file], &stored) == SPX_OK &&
                             check_resumable(&self->notes, &stored) == SPX_OK;
        notes_free(&stored);
        return matches;
    }
    const char *noted = notes_find(of_sum, NOTE_NAMES[file]);
    char resolved[PATH_MAX];
    resolve(self->paths[file], resolved);
    return noted && strcmp(noted, resolved) == 0;
}

static spx_status check_resumed(const movie_files *self, notes *of_sum, bool *finished) {
    char path[PATH_MAX];
    name_notes(self->paths[SUM_FILE], path);
    if (notes_load(of_sum, path) != SPX_OK || check_resumable(&self->notes, of_sum) != SPX_OK) {
        if (exists(self->paths[SUM_FILE]))
            return cannot_resume(SPX_ERROR_ARGUMENT, self->paths[SUM_FILE]);
        notes_free(of_sum);
    }
    *finished = is_finished(self, of_sum);
    for (int i = SUM_FILE + 1; i < MOVIE_FILES && !*finished && !self->run.force; i++)
        if (exists(self->paths[i]) && !is_own(self, i, of_sum))
            return FAIL(SPX_ERROR_ARGUMENT,
                        "%s exists, and is not from an earlier run on this movie; replace it with "
                        "--force, or choose another name",
                        self->paths[i]);
    return SPX_OK;
}

spx_status check_movie_files(movie_files *self, const catalogue *all_inputs, bool *finished) {
    for (int i = 0; i < MOVIE_FILES; i++) {
        const char *path = self->paths[i];
        if (*path && (i == SUM_FILE || i == ALIGNED_FILE))
            TRY(check_stack_name(path));
        if (*path)
            TRY(check_output(path, all_inputs, self->run.force || self->run.resume));
    }
    *finished = false;
    notes of_sum = {0};
    const spx_status status = self->run.resume ? check_resumed(self, &of_sum, finished) : SPX_OK;
    const char *trusted = notes_find(&of_sum, TRUSTED_NOTE);
    self->is_unaligned = *finished && trusted && strcmp(trusted, "0") == 0;
    notes_free(&of_sum);
    return status;
}
