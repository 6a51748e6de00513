#include "align/files/micrograph_list.h"

#include <stdlib.h>
#include <string.h>

#include "align/files/movie_files.h"
#include "align/files/shared_output.h"
#include "align/files/star.h"
#include "align/geometry.h"
#include "base/c_locale.h"
#include "run/provenance.h"
#include "sink/draft.h"
#include "sink/notes_beside.h"

static const char ROLE[] = "list of micrographs";
static const char FIRST_LINE[] = "# Written by subpix align\n";

/* As RELION's import has them. */
static const double USUAL_CS = 2.7, USUAL_AMPLITUDE_CONTRAST = 0.1;

static uint64_t hash_options(uint64_t hash, const spx_option *option, const void *values) {
    for (; option->name; option++) {
        char text[SPX_OPTION_TEXT_SIZE];
        spx_option_format(option, values, text);
        if (!(option->traits & (SPX_OPTION_INCIDENTAL | SPX_OPTION_UNSAVED)))
            hash = hash_bytes(hash, text, strlen(text) + 1);
    }
    return hash;
}

static void take_fingerprint(micrograph_list *self, const input_list *inputs) {
    uint64_t hash = hash_options(HASH_START, spx_align_options(), self->params);
    hash = hash_options(hash, spx_run_options(), self->run);
    hash = hash_options(hash, spx_reading_options(), &self->run->reading);
    for (int i = 0; i < inputs->checksums.count; i++)
        hash = hash_bytes(hash, inputs->checksums.entries[i].text,
                          strlen(inputs->checksums.entries[i].text));
    checksum_text(hash, self->fingerprint);
}

/* The list that is there may be of an earlier try, or of a shard that was quicker. */
static spx_status check_replaceable(const micrograph_list *self) {
    FILE *stream = self->run->force ? NULL : fopen(self->path, "re");
    if (!stream)
        return SPX_OK;
    char line[sizeof FIRST_LINE];
    const bool is_ours = fgets(line, sizeof line, stream) && strcmp(line, FIRST_LINE) == 0;
    fclose(stream);
    return is_ours && (self->run->resume || self->run->shard_count)
               ? SPX_OK
               : FAIL(SPX_ERROR_ARGUMENT,
                      "%s exists%s; replace it with --force, or choose another folder", self->path,
                      is_ours ? "" : ", and is not from subpix");
}

spx_status micrograph_list_declare(micrograph_list *self, const input_list *inputs) {
    name_micrograph_list(self->run->output, self->path);
    take_fingerprint(self, inputs);
    TRY(check_shared_output(ROLE, self->path, inputs));
    TRY(check_replaceable(self));
    self->outcomes = calloc((size_t)self->movies->count, sizeof *self->outcomes);
    return self->outcomes ? SPX_OK : OUT_OF_MEMORY();
}

typedef struct micrograph {
    int movie, optics_group;
    double pixel_size; /* of the movie, or 0 */
    char motion[MOTION_TEXT_SIZE];
} micrograph;

/* A sum is listed if it is finished, made with this run's settings, and of aligned frames. */
static bool read_micrograph(const micrograph_list *self, int movie, micrograph *found) {
    char paths[MOVIE_FILES][PATH_MAX];
    name_movie_files(self->job, self->run->output, self->movies->parts[movie].path, paths);
    notes stored = {0};
    const bool has_notes = self->outcomes[movie] != MOVIE_FAILED &&
                           read_notes_beside(paths[SUM_FILE], &stored) == SPX_OK;
    const char *motion = notes_find(&stored, MOTION_NOTE),
               *size = notes_find(&stored, "pixel_size");
    const char *series = notes_find(&stored, SERIES_NOTE);
    const bool is_listed =
        has_notes && motion && size && notes_number(&stored, JOBS_NOTE) >= 0 &&
        notes_number(&stored, TRUSTED_NOTE) > 0 &&
        (self->outcomes[movie] == MOVIE_DONE || (series && strcmp(series, self->fingerprint) == 0));
    if (is_listed) {
        *found = (micrograph){movie, .pixel_size = strtod(size, NULL)};
        snprintf(found->motion, sizeof found->motion, "%s", motion);
    }
    notes_free(&stored);
    return is_listed;
}

/* Each pixel size has an optics group. Without the size of every pixel, none is stated. */
static void print_optics(FILE *stream, const micrograph_list *self, micrograph *rows, int count) {
    bool has_sizes = true;
    for (int i = 0; i < count; i++)
        has_sizes &= rows[i].pixel_size > 0;
    if (!has_sizes)
        spx_log(SPX_LOG_WARNING,
                "RELION will refuse %s, which has no pixel size; give --pixel-size", self->path);
    fputs("\n# version 30001\n\n", stream);
    star_print_loop(stream, "optics",
                    (const char *[]){"OpticsGroupName", "OpticsGroup", "Voltage",
                                     "SphericalAberration", "AmplitudeContrast",
                                     has_sizes ? "MicrographOriginalPixelSize" : NULL,
                                     "MicrographPixelSize", NULL});
    const spx_align_job *job = self->job;
    for (int i = 0, groups = 0; i < count; i++) {
        int first = 0;
        while (rows[first].pixel_size != rows[i].pixel_size)
            first++;
        rows[i].optics_group = first < i ? rows[first].optics_group : ++groups;
        if (first < i)
            continue;
        fprintf(stream, "opticsGroup%d %d %d %f %f", groups, groups, kilovolts_of(self->params),
                job->cs > 0 ? job->cs : USUAL_CS,
                job->amplitude_contrast > 0 ? job->amplitude_contrast : USUAL_AMPLITUDE_CONTRAST);
        if (has_sizes)
            fprintf(stream, " %f %f", rows[i].pixel_size,
                    rows[i].pixel_size * bin_factor(bin_ratio_of(self->params)));
        fputc('\n', stream);
    }
}

static void print_micrographs(FILE *stream, const micrograph_list *self, const micrograph *rows,
                              int count) {
    const bool has_halves = self->job->odd_even;
    fputs("\n# version 30001\n\n", stream);
    star_print_loop(stream, "micrographs",
                    (const char *[]){"MicrographName", "MicrographMetadata", "OpticsGroup",
                                     "AccumMotionTotal", "AccumMotionEarly", "AccumMotionLate",
                                     has_halves ? "MicrographNameEven" : NULL, "MicrographNameOdd",
                                     NULL});
    for (const micrograph *row = rows; row < rows + count; row++) {
        char paths[MOVIE_FILES][PATH_MAX];
        name_movie_files(self->job, self->run->output, self->movies->parts[row->movie].path, paths);
        star_print_name(stream, paths[SUM_FILE]);
        fputc(' ', stream);
        star_print_name(stream, paths[DRIFT_FILE]);
        fprintf(stream, " %d %s", row->optics_group, row->motion);
        for (int file = EVEN_FILE; has_halves && file <= ODD_FILE; file++) {
            fputc(' ', stream);
            star_print_name(stream, paths[file]);
        }
        fputc('\n', stream);
    }
    fputc('\n', stream);
}

static spx_status write_list(const micrograph_list *self, micrograph *rows) {
    draft file;
    FILE *stream;
    TRY(draft_open(&file, self->path, &stream));
    const locale_t previous = enter_c_locale();
    int count = 0;
    for (int movie = 0; movie < self->movies->count; movie++)
        count += read_micrograph(self, movie, &rows[count]);
    fputs(FIRST_LINE, stream);
    print_optics(stream, self, rows, count);
    print_micrographs(stream, self, rows, count);
    leave_c_locale(previous);
    return draft_close_and_publish(&file, stream);
}

/* The notes are read under the claim, so the shard that ends last sees those of all. */
static spx_status save_claimed(const void *context, const char *path) {
    const micrograph_list *self = context;
    (void)path;
    micrograph *rows = calloc((size_t)self->movies->count, sizeof *rows);
    const spx_status status = rows ? write_list(self, rows) : OUT_OF_MEMORY();
    free(rows);
    return status;
}

spx_status micrograph_list_save(const micrograph_list *self) {
    return save_shared_output(ROLE, self->path, save_claimed, self);
}
