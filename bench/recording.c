/* The recording workload: the piv workload from files in the page cache to NetCDF, beside each of
 * its three stages alone. A stage is left out by a stand-in method that measures nothing. */
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "scratch.h"
#include "stream.h"

enum { FILES = 64, MOST_PAIRS = 4000, SMALL_SIDE = 8 };

typedef struct stand_in {
    spx_device *device;
    float *zeros;
    uint64_t fetched;
} stand_in;

typedef struct recording {
    const bench_options *options;
    scene *scene;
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
        check_field(self->scene, record);
    self->last_at = seconds_now();
    if (record->tag == 0)
        self->first_at = self->last_at;
}

/* From the first record to the last, which leaves out opening the files and the device. */
static timing time_run(recording *self, const spx_method *method, const void *method_params,
                       const scratch *files) {
    const char *input;
    spx_run_params params = scratch_run(self->options, files, &input);
    params.on_record = note_record;
    params.user = self;
    double seconds[MOST_ROUNDS];
    for (int round = 0; round < self->options->rounds; round++) {
        spx_run_report report;
        must(spx_run(method, method_params, &params, &report));
        seconds[round] = (self->last_at - self->first_at) / (self->pairs - 1);
        unlink(files->output);
    }
    return summarise(seconds, self->options->rounds);
}

void recording_workload(const bench_options *options) {
    spx_device *device = open_device(options);
    scene pairs = make_scene(options);
    pair_stream stream = open_stream(device, &pairs, false);
    const timing measuring = time_jobs(stream_pairs, &stream, options->rounds);

    recording self = {.options = options};
    self.pairs = (int)fmin(fmax(0.4 / measuring.median, FILES), MOST_PAIRS);
    const scratch real = write_scratch(options, &pairs, options->size, FILES, 2 * self.pairs);
    const scratch tiny = write_scratch(options, &pairs, SMALL_SIDE, 2, 2 * self.pairs);
    static const spx_option no_options[] = {{0}};
    spx_method idle = *spx_piv_method();
    idle.options = no_options;
    idle.check = check_nothing;
    idle.create = create_stand_in;
    idle.submit = submit_nothing;
    idle.fetch = fetch_zeros;
    idle.destroy = destroy_stand_in;
    const timing reading = time_run(&self, &idle, &(int){1}, &real);
    const timing writing = time_run(&self, &idle, &pairs.columns, &tiny);
    self.scene = &pairs;
    const timing whole = time_run(&self, spx_piv_method(), &pairs.params, &real);
    remove_scratch(&real);
    remove_scratch(&tiny);

    begin_report("recording", stream.info.device, options);
    report_number("size", options->size);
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
