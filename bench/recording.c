/* The recording workload: the piv workload from files in the page cache to NetCDF, beside each of
 * its three stages alone. A stage is left out by a stand-in method that measures nothing. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <subpix/run.h>

#include "stream.h"

enum { PATH_SIZE = SPX_OPTION_TEXT_SIZE + 64, FILES = 64, MOST_PAIRS = 4000, SMALL_SIDE = 8 };

typedef struct stand_in {
    spx_device *device;
    float *zeros;
    uint64_t fetched;
} stand_in;

typedef struct recording {
    const bench_options *options;
    scene *scene;
    char folder[PATH_SIZE];
    char paths[FILES + 1][PATH_SIZE]; /* the last is a tiny frame */
    int pairs;
    double first_at, last_at; /* when the first and last record were written */
} recording;

/* `params` is the side of the records that it hands back. */
static spx_status create_stand_in(spx_device *device, int width, int height, spx_pixel type,
                                  const void *params, void **plan, spx_plan_info *info) {
    (void)width, (void)height, (void)type;
    const int side = *(const int *)params;
    stand_in *self = *plan = must_have(malloc(sizeof *self));
    *self = (stand_in){device, must_have(calloc((size_t)side * (size_t)side, sizeof(float))), 0};
    *info =
        (spx_plan_info){device,
                        spx_piv_defaults().queue_depth,
                        2,
                        {{{"x", "", SPX_LENGTH}, side, 0, 1}, {{"y", "", SPX_LENGTH}, side, 0, 1}}};
    return SPX_OK;
}

static spx_status check_nothing(const void *params) {
    (void)params;
    return SPX_OK;
}

static spx_status submit_nothing(void *plan, const spx_image *frames, uint64_t tag) {
    (void)plan, (void)frames, (void)tag;
    return SPX_OK;
}

static spx_status fetch_zeros(void *plan, double timeout, spx_record *record) {
    stand_in *self = plan;
    (void)timeout;
    record->tag = self->fetched++;
    for (int i = 0; i < SPX_MAX_COLUMNS; i++)
        record->columns[i] = self->zeros;
    return SPX_OK;
}

static void destroy_stand_in(void *plan) {
    free(((stand_in *)plan)->zeros);
    free(plan);
}

static void note_record(void *user, const spx_plan_info *plan, const spx_units *units,
                        const spx_record *record) {
    recording *self = user;
    (void)plan, (void)units;
    if (self->scene)
        check_field(self->scene, record->columns[SPX_PIV_U], record->columns[SPX_PIV_V]);
    self->last_at = seconds_now();
    if (record->tag == 0)
        self->first_at = self->last_at;
}

/* From the first record to the last, which leaves out opening the files and the device. */
static timing time_run(recording *self, const spx_method *method, const void *method_params,
                       bool tiny_frames) {
    static const char *inputs[2 * MOST_PAIRS];
    for (int i = 0; i < 2 * self->pairs; i++)
        inputs[i] = self->paths[tiny_frames ? FILES : i % FILES];
    char output[PATH_SIZE];
    snprintf(output, sizeof output, "%s/fields.nc", self->folder);
    spx_run_params params = spx_run_defaults();
    params.inputs = inputs;
    params.input_count = 2 * self->pairs;
    params.output = output;
    params.pairs = SPX_PAIRS_ALTERNATE;
    params.threads = self->options->threads;
    params.on_record = note_record;
    params.user = self;
    memcpy(params.device, self->options->device, sizeof params.device);
    double seconds[MOST_ROUNDS];
    for (int round = 0; round < self->options->rounds; round++) {
        spx_run_report report;
        must(spx_run(method, method_params, &params, &report));
        seconds[round] = (self->last_at - self->first_at) / (self->pairs - 1);
        unlink(output);
    }
    return summarise(seconds, self->options->rounds);
}

static void write_files(recording *self, const scene *pairs) {
    snprintf(self->folder, PATH_SIZE, "%s/subpix-bench-XXXXXX", self->options->folder);
    bool written = mkdtemp(self->folder);
    for (int i = 0; i <= FILES && written; i++) {
        const size_t side = (size_t)(i < FILES ? pairs->flow.width : SMALL_SIDE);
        snprintf(self->paths[i], PATH_SIZE, "%s/%d.pgm", self->folder, i);
        FILE *stream = fopen(self->paths[i], "wb");
        written = stream && fprintf(stream, "P5 %zu %zu 255\n", side, side) > 0 &&
                  fwrite(scene_frame(pairs, i), side, side, stream) == side;
        written = stream && fclose(stream) == 0 && written;
    }
    if (!written) {
        spx_set_error("cannot write frames under %s: %m", self->options->folder);
        must(SPX_ERROR_OUTPUT);
    }
}

void recording_workload(const bench_options *options) {
    spx_device *device = open_device(options);
    scene pairs = make_scene(options->size);
    pair_stream stream = open_stream(device, &pairs);
    const timing measuring = time_jobs(stream_pairs, &stream, options->rounds);

    static recording self;
    self.options = options;
    self.pairs = (int)fmin(fmax(0.4 / measuring.median, FILES), MOST_PAIRS);
    write_files(&self, &pairs);
    static const spx_option no_options[] = {{0}};
    spx_method idle = *spx_piv_method();
    idle.options = no_options;
    idle.check = check_nothing;
    idle.create = create_stand_in;
    idle.submit = submit_nothing;
    idle.fetch = fetch_zeros;
    idle.destroy = destroy_stand_in;
    const timing reading = time_run(&self, &idle, &(int){1}, false);
    const timing writing = time_run(&self, &idle, &(int){(int)lround(sqrt(pairs.vectors))}, true);
    self.scene = &pairs;
    const timing whole = time_run(&self, spx_piv_method(), &pairs.params, false);
    for (int i = 0; i <= FILES; i++)
        unlink(self.paths[i]);
    rmdir(self.folder);

    begin_report("recording", spx_piv_device(stream.piv), options);
    report_number("pairs", self.pairs);
    report_timing("reading", reading);
    report_timing("measuring", measuring);
    report_timing("writing", writing);
    report_timing("whole", whole);
    report_number("pairs_per_s", 1 / whole.median);
    report_number("whole_over_slowest_stage",
                  whole.median / fmax(measuring.median, fmax(reading.median, writing.median)));
    report_number("error_px", pairs.worst_error);
    end_report();
    close_stream(&stream);
    free_scene(&pairs);
    spx_device_close(&device);
}
