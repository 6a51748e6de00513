/* The decoding workload: every core reads all the frames of the files in --folder, and does nothing
 * with them. It is the floor of a command on those files. */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "bench.h"
#include "subpix/io.h"

typedef struct reader {
    pthread_t thread;
    const char *folder;
    spx_source *source;
    int frames;
} reader;

typedef struct reader_team {
    reader *readers;
    int count;
} reader_team;

static void *read_frames(void *context) {
    reader *self = context;
    spx_image frame;
    for (int i = 0; i < self->frames; i++) {
        spx_status status = self->source ? spx_source_read(self->source, &frame) : SPX_EMPTY;
        if (status == SPX_EMPTY) {
            spx_source_close(&self->source);
            must(spx_source_open(&self->folder, 1, &self->source));
            status = spx_source_read(self->source, &frame);
        }
        must(status);
    }
    return NULL;
}

static void read_on_every_core(void *context, int frames) {
    const reader_team *team = context;
    for (reader *own = team->readers; own < team->readers + team->count; own++) {
        own->frames = frames;
        if (pthread_create(&own->thread, NULL, read_frames, own))
            must_have(NULL);
    }
    for (int i = 0; i < team->count; i++)
        pthread_join(team->readers[i].thread, NULL);
}

void decoding_workload(const bench_options *options) {
    cpu_set_t cores;
    sched_getaffinity(0, sizeof cores, &cores);
    reader_team team = {.count = options->threads ? options->threads : CPU_COUNT(&cores)};
    team.readers = must_have(calloc((size_t)team.count, sizeof *team.readers));
    for (int i = 0; i < team.count; i++)
        team.readers[i].folder = options->folder;
    const timing all = time_jobs(read_on_every_core, &team, options->rounds);

    spx_device *host;
    must(spx_device_open("cpu", &host));
    begin_report("decoding", host, options);
    report_timing("frame",
                  (timing){all.median / team.count, all.low / team.count, all.high / team.count});
    end_report();
    for (int i = 0; i < team.count; i++)
        spx_source_close(&team.readers[i].source);
    free(team.readers);
    spx_device_close(&host);
}
