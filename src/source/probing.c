#include "source/probing.h"

#include <stdatomic.h>

#include "base/threads.h"
#include "formats/format_table.h"

enum { SAMPLE_BYTES = 2048, SAMPLE_PLACES = 4 };
enum { MOST_PROBERS = 16, FILES_FOR_A_PROBER = 16 };

static spx_status sample_file(const decoder *input, uint64_t *hash) {
    const size_t bytes = MIN(input->size, SAMPLE_BYTES);
    *hash = hash_bytes(HASH_START, &input->size, sizeof input->size);
    for (uint64_t i = 0; i < SAMPLE_PLACES; i++) {
        uint8_t sample[SAMPLE_BYTES];
        TRY(read_at(input, (input->size - bytes) * i / (SAMPLE_PLACES - 1), bytes, sample));
        *hash = hash_bytes(*hash, sample, bytes);
    }
    return SPX_OK;
}

static spx_status probe_part(part *self, const spx_reading *reading, decoder *input,
                             const stop_check *stop) {
    if (self->kind != PART_PIPE) {
        TRY(decoder_open(input, self->path));
        TRY(sample_file(input, &self->sample));
    }
    if (self->kind == PART_IMAGES) {
        TRY(probe_file(input, reading, &self->layout));
        self->sample ^= self->layout.header_hash;
        return SPX_OK;
    }
    if (self->kind == PART_VIDEO)
        TRY(video_probe(input, stop, &self->video));
    TRY(pipe_open(self->path, self->kind == PART_VIDEO ? &self->video : NULL, stop, &self->pipe));
    self->layout.interval = self->video.interval;
    self->layout.shape = pipe_first_shape(self->pipe);
    if (self->kind == PART_PIPE) {
        self->sample = pipe_first_hash(self->pipe);
    } else { /* a video is started again when its turn comes */
        pipe_close(self->pipe);
        self->pipe = NULL;
    }
    return SPX_OK;
}

static spx_status probe_or_mark(const catalogue *files, part *self, decoder *input,
                                const stop_check *stop) {
    if (stop_wanted(stop))
        return FAIL(SPX_INTERRUPTED, "stopped");
    const spx_status status =
        self->is_probed ? SPX_OK : probe_part(self, &files->reading, input, stop);
    if (status == SPX_OK)
        return select_frames(part_name(self), &files->reading, files->is_lenient, &self->layout,
                             &self->selection);
    if (status == SPX_ERROR_ARGUMENT)
        return FAIL(status, "%s: %s", part_name(self), spx_last_error());
    if (status != SPX_ERROR_INPUT)
        return status;
    pipe_close(self->pipe);
    self->pipe = NULL;
    self->kind = PART_IMAGES;
    self->video = (video_format){0};
    layout_free(&self->layout);
    return note_damage(&self->layout);
}

typedef struct probing_team {
    catalogue *files;
    atomic_int next;
} probing_team;

/* Returns false when no file is left. One that fails is left as it was, and fails again in its
 * turn, so that the first fault in the list is the one reported. */
static bool probe_next_image(probing_team *team, decoder *input) {
    const int index = team->next++;
    if (index >= team->files->count)
        return false;
    part *own = &team->files->parts[index];
    if (own->kind != PART_IMAGES)
        return true;
    own->is_probed = probe_part(own, &team->files->reading, input, NULL) == SPX_OK;
    if (!own->is_probed) {
        layout_free(&own->layout);
        decoder_close(input);
    }
    return true;
}

static void *probe_images(void *team) {
    decoder input = {0};
    while (probe_next_image(team, &input)) {
    }
    decoder_free(&input);
    return NULL;
}

/* Only the calling thread may ask whether to stop. */
static spx_status probe_together(catalogue *files, int probers, const stop_check *stop,
                                 decoder *input) {
    probing_team team = {files};
    pthread_t helpers[MOST_PROBERS];
    int count = 0;
    while (count < probers - 1 && start_thread(&helpers[count], probe_images, &team) == SPX_OK)
        count++;
    bool is_stopped = false;
    while (!is_stopped && probe_next_image(&team, input))
        is_stopped = stop_wanted(stop);
    team.next = files->count;
    while (count)
        pthread_join(helpers[--count], NULL);
    return is_stopped ? FAIL(SPX_INTERRUPTED, "stopped") : SPX_OK;
}

spx_status probe_parts(catalogue *files, int threads, const stop_check *stop) {
    const int most = threads ? threads : usable_cores();
    const int probers = MIN(MIN(most, MOST_PROBERS), files->count / FILES_FOR_A_PROBER);
    decoder input = {0};
    spx_status status = probers > 1 ? probe_together(files, probers, stop, &input) : SPX_OK;
    for (int i = 0; i < files->count && status == SPX_OK; i++)
        status = probe_or_mark(files, &files->parts[i], &input, stop);
    decoder_free(&input);
    return status;
}
