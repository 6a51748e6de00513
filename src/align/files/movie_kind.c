#include "align/files/movie_kind.h"

#include <string.h>

static container container_of_files(const catalogue *files) {
    static const char *const names[] = {
        [TIFF_CONTAINER] = "TIFF", [MRC_CONTAINER] = "MRC", [EER_CONTAINER] = "EER"};
    const part *file = files->parts;
    while (!file->layout.format && file + 1 < files->parts + files->count)
        file++;
    for (int i = TIFF_CONTAINER; file->layout.format && i < LENGTH(names); i++)
        if (strcmp(file->layout.format->name, names[i]) == 0)
            return (container)i;
    return OTHER_CONTAINER;
}

movie_kind kind_of_movie(const catalogue *files, bool has_star) {
    const container found = container_of_files(files);
    return (movie_kind){files->shape.width,
                        files->shape.height,
                        MAX(files->reading.upsample, 1),
                        found,
                        has_star,
                        has_star && files->count == 1 && found != OTHER_CONTAINER};
}

container container_of_name(const char *path) {
    return has_extension(path, "tif tiff")   ? TIFF_CONTAINER
           : has_extension(path, "mrc mrcs") ? MRC_CONTAINER
                                             : OTHER_CONTAINER;
}

spx_status check_for_relion(const catalogue *files, movie_kind kind) {
    const file_layout *layout = &files->parts->layout;
    if (!kind.is_for_relion)
        return SPX_OK;
    if (layout->channels > 1 || layout->planes > 1)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "RELION would take the %s of %s for frames, so a STAR file cannot describe it; "
                    "write the drift as .csv, or take one out with subpix convert",
                    layout->channels > 1 ? "channels" : "planes", files->parts->path);
    if (kind.upsample > 2)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "RELION polishes EER movies on a grid that is at most twice as fine; give "
                    "--upsample 1 or 2, or write the drift as .csv");
    return SPX_OK;
}
