/* The track workload: x, y and z in 16-bit regions of 64 x 64 px, with tables of 49 planes. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "peers.h"
#include "rotation.h"

enum { SIDE = 64, PLANES = 49, FRAMES_PER_PLANE = 16, REGIONS = 1024, BEADS = 256 };
enum { STACK_FRAMES = PLANES * FRAMES_PER_PLANE };

static const double Z_STEP = 0.05;       /* um, which is half a pixel */
static const double LARGEST_ERROR = 0.2; /* px, of any one result */

typedef struct bead_stream {
    spx_synth_beads_params optics;
    spx_track_params params;
    spx_track *track;
    rotation batches;
    spx_track_job jobs[REGIONS];
    double places[REGIONS][3]; /* um */
    uint16_t pixels[REGIONS][SIDE * SIDE], stack[STACK_FRAMES][SIDE * SIDE];
    double squares[3], checked;
} bead_stream;

static spx_image draw_region(const bead_stream *self, void *pixels, const double *place, int seed) {
    const spx_image region = {pixels, SIDE, SIDE, 0, SPX_U16};
    must(spx_synth_beads(&self->optics, place, 1, seed, &region));
    return region;
}

/* Each bead has its own copy of the table, as it would have its own table. */
static spx_zlut *make_tables(bead_stream *self, spx_device *device) {
    spx_track_params params = self->params;
    spx_zlut_builder *builder;
    spx_track *track;
    spx_zlut *table;
    params.keep_profiles = 1;
    must(spx_track_create(device, SIDE, SIDE, SPX_U16, &params, &track));
    must(spx_zlut_begin(SIDE, SIDE, &params, BEADS, &builder));
    for (int frame = 0; frame < STACK_FRAMES; frame++) {
        const double middle = self->optics.scale * SIDE / 2, z = Z_STEP * (frame % PLANES);
        const spx_image region =
            draw_region(self, self->stack[frame], (double[]){middle, middle, z}, -1 - frame);
        spx_track_result result;
        must(spx_track_run(track, &region, &(spx_track_job){0}, &result));
        for (result.job.bead = 0; result.job.bead < BEADS; result.job.bead++)
            must(spx_zlut_add(builder, z, &result));
    }
    must(spx_zlut_finish(&builder, &table));
    spx_track_destroy(&track);
    return table;
}

static void draw_regions(bead_stream *self) {
    unsigned short seed[3] = {1, 2, 3};
    for (int i = 0; i < REGIONS; i++) {
        for (int axis = 0; axis < 2; axis++)
            self->places[i][axis] = self->optics.scale * (0.5 * SIDE - 2.5 + 4 * erand48(seed));
        self->places[i][2] = Z_STEP * (8 + (PLANES - 17) * erand48(seed));
        self->jobs[i] = (spx_track_job){.frame = i, .bead = i % BEADS};
        draw_region(self, self->pixels[i], self->places[i], i);
    }
}

static void check_batch(bead_stream *self) {
    const spx_track_result *results;
    int count;
    must(spx_track_fetch(self->track, SPX_FOREVER, &results, &count));
    const double pixels = 1 / self->optics.scale;
    for (const spx_track_result *found = results; found < results + count; found++) {
        const double *place = self->places[found->job.frame];
        const double errors[3] = {found->x - place[0] * pixels, found->y - place[1] * pixels,
                                  (found->z - place[2]) * pixels};
        for (int axis = 0; axis < 3; axis++) {
            self->squares[axis] += errors[axis] * errors[axis];
            if (found->flag || !(fabs(errors[axis]) < LARGEST_ERROR)) {
                spx_set_error("a bead is flagged %u, and off by %g px", found->flag, errors[axis]);
                must(SPX_ERROR_DEVICE);
            }
        }
    }
    self->checked += count;
}

static void submit_whole(bead_stream *self, const spx_image *batch) {
    must(spx_track_submit_stack(self->track, batch, self->jobs, REGIONS));
}

static void submit_singly(bead_stream *self, const spx_image *batch) {
    for (ptrdiff_t i = 0; i < REGIONS; i++) {
        const spx_image region = {(const uint16_t *)batch->data + i * SIDE * SIDE, SIDE, SIDE, 0,
                                  SPX_U16};
        must(spx_track_submit(self->track, &region, &self->jobs[i]));
    }
}

static void keep_busy(bead_stream *self, int count,
                      void (*submit)(bead_stream *, const spx_image *)) {
    for (int submitted = 0, fetched = 0; fetched < count; fetched++) {
        for (; submitted < count && submitted - fetched < self->params.queue_depth; submitted++) {
            const spx_image batch = next_image(&self->batches);
            submit(self, &batch);
        }
        check_batch(self);
    }
}

static void stream_batches(void *stream, int count) {
    keep_busy(stream, count, submit_whole);
}

static void stream_copies(void *stream, int count) {
    keep_busy(stream, count, submit_singly);
}

static void report_rate(const char *name, const char *rate_name, timing batch) {
    report_timing(name, batch);
    report_number(rate_name, REGIONS / batch.median);
}

static void report_bead_peers(const bead_stream *self, const char *python) {
    double places[REGIONS][3], heights[STACK_FRAMES]; /* px */
    for (int i = 0; i < 3 * REGIONS; i++)
        places[i / 3][i % 3] = self->places[i / 3][i % 3] / self->optics.scale;
    for (int frame = 0; frame < STACK_FRAMES; frame++)
        heights[frame] = Z_STEP * (frame % PLANES) / self->optics.scale;
    report_peers(python, "track", self->batches.device,
                 (peer_array[]){{self->pixels, 'u', 2, {REGIONS, SIDE, SIDE}},
                                {places, 'f', sizeof(double), {REGIONS, 3}},
                                {self->stack, 'u', 2, {STACK_FRAMES, SIDE, SIDE}},
                                {heights, 'f', sizeof(double), {STACK_FRAMES}},
                                {0}});
}

void track_workload(const bench_options *options) {
    spx_device *device = open_device(options);
    bead_stream *self = must_have(calloc(1, sizeof *self));
    self->optics = spx_synth_beads_defaults();
    self->params = spx_track_defaults();
    spx_zlut *table = make_tables(self, device);
    self->params.zlut = table;
    draw_regions(self);
    must(spx_track_create(device, SIDE, SIDE, SPX_U16, &self->params, &self->track));
    spx_device *used = spx_track_device(self->track, 0);
    self->batches =
        make_rotation(used, (spx_image){self->pixels, SIDE, SIDE * REGIONS, 0, SPX_U16}, 1);
    if (options->pageable)
        add_pageable_copies(&self->batches);

    const timing streamed = time_jobs(stream_batches, self, options->rounds);
    const timing copied = time_jobs(stream_copies, self, options->rounds);
    self->batches.resident = true;
    const timing resident = time_jobs(stream_batches, self, options->rounds);
    const timing upload = needs_uploads(&self->batches)
                              ? time_jobs(upload_images, &self->batches, options->rounds)
                              : (timing){0};

    begin_report("track", used, options);
    report_number("regions_per_batch", REGIONS);
    report_rate("resident", "resident_regions_per_s", resident);
    report_rate("streamed", "streamed_regions_per_s", streamed);
    report_rate("copied", "copied_regions_per_s", copied);
    if (needs_uploads(&self->batches))
        report_rate("upload", "upload_regions_per_s", upload);
    report_number("error_xy_px", sqrt((self->squares[0] + self->squares[1]) / 2 / self->checked));
    report_number("error_z_px", sqrt(self->squares[2] / self->checked));
    report_bead_peers(self, options->peers);
    end_report();
    free_rotation(&self->batches);
    spx_track_destroy(&self->track);
    spx_zlut_destroy(&table);
    spx_device_close(&device);
    free(self);
}
