#include "source/mixed_folder.h"

#include <stdlib.h>

#include "formats/format_table.h"

/* The general formats are one family, given as NULL, and every other format is its own. */
static const image_format *family_of(const part *file) {
    const image_format *format = format_of_name(file->path);
    return format->traits & IS_GENERAL ? NULL : format;
}

/* The majority vote of Boyer and Moore (1991). */
static const part *find_leader(const part *files, int count) {
    const part *leader = files;
    for (int i = 0, lead = 0; i < count; i++) {
        leader = lead ? leader : &files[i];
        lead += family_of(&files[i]) == family_of(leader) ? 1 : -1;
    }
    return leader;
}

spx_status keep_main_family(catalogue *files, int first, const char *folder) {
    part *own = files->parts + first;
    const int count = files->count - first;
    const part *leader = find_leader(own, count), *stranger = NULL;
    const image_format *family = family_of(leader);
    int strangers = 0;
    for (int i = count - 1; i >= 0; i--) {
        if (family_of(&own[i]) != family) {
            stranger = &own[i];
            strangers++;
        }
    }
    if (!stranger)
        return SPX_OK;
    /* Previews come one or more for each file, whereas references and results are few. */
    if (2 * strangers >= count || strangers > MAX(1, count / 10))
        return FAIL(SPX_ERROR_INPUT,
                    "the folder %s holds files of different formats, such as %s and %s; name the "
                    "frames with a wildcard instead",
                    folder, leader->path, stranger->path);
    spx_log(SPX_LOG_INFO, "passing over %s%s, since the frames are of another format",
            stranger->path, strangers > 1 ? " and the like" : "");
    files->count = first;
    for (int i = 0; i < count; i++) {
        if (family_of(&own[i]) == family)
            files->parts[files->count++] = own[i];
        else
            free(own[i].path);
    }
    return SPX_OK;
}
