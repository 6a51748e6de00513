#include "run/checkpoint.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sink/draft.h"

/* The state follows. */
typedef struct heading {
    uint64_t job, hash;
} heading;

static void name_checkpoint(const sink_spec *spec, char name[PATH_MAX]) {
    snprintf(name, PATH_MAX, "%s%s", spec->path, CHECKPOINT_ENDING);
}

/* It covers the notes, since the state of another run or release is of no use. */
static uint64_t hash_of(const sink_spec *spec, uint64_t job, const void *state) {
    uint64_t hash = hash_bytes(HASH_START, &job, sizeof job);
    for (const note *next = spec->notes->entries; next < spec->notes->entries + spec->notes->count;
         next++)
        if (next->weight >= NOTE_BINDING)
            hash = hash_bytes(hash, next->text, strlen(next->text) + 1);
    hash = hash_bytes(hash, spx_version(), strlen(spx_version()));
    return hash_bytes(hash, state, spec->plan.state_size);
}

spx_status checkpoint_save(const sink_spec *spec, const spx_record *record) {
    char name[PATH_MAX];
    draft file;
    name_checkpoint(spec, name);
    FILE *stream;
    TRY(draft_open(&file, name, &stream));
    const heading start = {record->tag, hash_of(spec, record->tag, record->state)};
    fwrite(&start, sizeof start, 1, stream);
    fwrite(record->state, spec->plan.state_size, 1, stream);
    return draft_close_and_publish(&file, stream);
}

int64_t checkpoint_restore(const sink_spec *spec, int64_t last_job, void *plan) {
    char name[PATH_MAX];
    name_checkpoint(spec, name);
    FILE *stream = fopen(name, "rbe");
    if (!stream)
        return -1;
    heading start = {0};
    void *state = malloc(spec->plan.state_size);
    const bool sound = state && fread(&start, sizeof start, 1, stream) &&
                       fread(state, spec->plan.state_size, 1, stream) &&
                       start.hash == hash_of(spec, start.job, state) &&
                       start.job <= (uint64_t)last_job;
    if (sound)
        spec->method->restore(plan, state);
    free(state);
    fclose(stream);
    return sound ? (int64_t)start.job : -1;
}

void checkpoint_remove(const sink_spec *spec) {
    char name[PATH_MAX];
    name_checkpoint(spec, name);
    unlink(name);
}
