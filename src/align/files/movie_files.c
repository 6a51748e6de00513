#include "align/files/movie_files.h"

#include <string.h>

#include "formats/format.h"

const char *const MOVIE_FILE_ROLES[MOVIE_FILES] = {"output", "drift", "local", "aligned",
                                                   "plot",   "even",  "odd"};

/* RELION compares names as text, so a folder's own slash is not doubled. */
static void join_path(const char *folder, const char *name, int length, const char *ending,
                      char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s%s%.*s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/",
             length, name, ending);
}

static int stem_length(const char *path) {
    const char *name = basename(path), *dot = strrchr(name, '.');
    return (int)(dot && dot > name ? (size_t)(dot - path) : strlen(path));
}

void name_movie_files(const spx_align_job *job, const char *output, const char *movie,
                      char paths[MOVIE_FILES][PATH_MAX]) {
    static const char *const tables[] = {".csv", ".nc", ".star"};
    const char *const given[] = {output,
                                 lists_micrographs(job) && !*job->drift ? output : job->drift,
                                 job->local, job->aligned, job->plot ? job->plot : ""};
    const bool as_mrc = job->image_format == SPX_IMAGES_AUTO
                            ? lists_micrographs(job) || has_extension(movie, "mrc mrcs eer")
                            : job->image_format == SPX_IMAGES_MRC;
    const char *const endings[] = {
        [SUM_FILE] = as_mrc ? ".mrc" : ".tif",
        [DRIFT_FILE] = tables[job->drift_format],
        [LOCAL_FILE] = job->drift_format == SPX_DRIFT_NC ? "_local.nc" : "_local.csv",
        [ALIGNED_FILE] = as_mrc ? "_aligned.mrcs" : "_aligned.tif",
        [PLOT_FILE] = ".png",
    };
    const char *name = basename(movie);
    for (int i = 0; i < LENGTH(given); i++)
        if (job->each && *given[i])
            join_path(given[i], name, stem_length(name), endings[i], paths[i]);
        else
            snprintf(paths[i], PATH_MAX, "%s", given[i]);
    char sum[PATH_MAX];
    memcpy(sum, paths[SUM_FILE], sizeof sum);
    const int stem = stem_length(sum);
    for (int i = EVEN_FILE; i <= ODD_FILE; i++)
        if (job->odd_even)
            snprintf(paths[i], PATH_MAX, "%.*s_%s%s", stem, sum, i == ODD_FILE ? "ODD" : "EVN",
                     sum + stem);
        else
            paths[i][0] = '\0';
}

void name_micrograph_list(const char *output, char path[PATH_MAX]) {
    join_path(output, "", 0, "corrected_micrographs.star", path);
}
