/* What a viewer needs of a source: its frames in any order, their count and their times. */
#include <stdlib.h>

#include "source/timing.h"

static spx_status refuse_pipes(const catalogue *files) {
    for (const part *file = files->parts; file < files->parts + files->count; file++)
        if (file->kind == PART_PIPE)
            return FAIL(SPX_ERROR_ARGUMENT, "%s can be read only once, in order; save it first",
                        part_name(file));
    return SPX_OK;
}

/* It is -1 for a video whose frames are not yet counted. */
static int64_t counted_length(const part *file) {
    return file->kind == PART_VIDEO && file->video.frames ? file->video.frames : part_length(file);
}

spx_status spx_source_seek(spx_source *source, int64_t number) {
    REQUIRE(source && number >= 0);
    catalogue *files = &source->files;
    TRY(refuse_pipes(files));
    if (number < source->next)
        source_rewind(source);
    for (; source->part < files->count; source->part++, source->in_part = 0) {
        part *file = &files->parts[source->part];
        const int64_t left = counted_length(file) - source->in_part;
        if (left < 0 || number < source->next + left)
            break;
        source->next += left;
        pipe_close(file->pipe);
        file->pipe = NULL;
    }
    if (source->part < files->count && files->parts[source->part].kind == PART_IMAGES) {
        source->in_part += number - source->next;
        source->next = number;
    }
    return source_seek(source, number);
}

spx_status spx_source_times(spx_source *source, double **times, int64_t *count) {
    REQUIRE(source && times && count);
    const catalogue *files = &source->files;
    TRY(refuse_pipes(files));
    TRY(read_video_times(source, &(schedule){.end = SPX_MAX_FRAMES}));
    *count = 0;
    for (int i = 0; i < files->count; i++)
        *count += MAX(counted_length(&files->parts[i]), 0);
    double *next = *times = calloc((size_t)*count + 1, sizeof **times);
    if (!next)
        return OUT_OF_MEMORY();
    for (const part *file = files->parts; file < files->parts + files->count; file++)
        for (int64_t i = 0; i < counted_length(file); i++)
            *next++ = time_of_frame(file, i);
    return SPX_OK;
}
