/* The stereo workload: an 8-bit pair from each of two cameras, on a tilted sheet. */
#include <math.h>
#include <stdlib.h>

#include "peers.h"
#include "rotation.h"

enum { FRAMES = 4, COMPONENTS = 3, TRUTH_PLANES = 3 + COMPONENTS, CAMERA_NUMBERS = 13 };

/* In px of the sheet, over the three components. */
static const double LARGEST_ERROR = 0.1, LEAST_TRUSTED = 0.8;

typedef struct stereo_stream {
    void *plan; /* of spx_stereo_method() */
    spx_plan_info info;
    rotation frames;
    int vectors;
    float *truth; /* planes of u, v and w, and then of x, y and z, in mm */
    double worst_error;
} stereo_stream;

static void find_truth(stereo_stream *self, const spx_synth_stereo_params *jet) {
    const spx_axis *axes = self->info.axes;
    self->vectors = axes[0].length * axes[1].length;
    self->truth = must_have(calloc((size_t)self->vectors, TRUTH_PLANES * sizeof(float)));
    for (int i = 0; i < self->vectors; i++) {
        const int column = i % axes[0].length, row = i / axes[0].length;
        const double x = self->info.scale * (axes[0].start + column * axes[0].step);
        const double y = self->info.scale * (axes[1].start + row * axes[1].step);
        double own[TRUTH_PLANES] = {
            [COMPONENTS] = x, y, jet->sheet[0] + jet->sheet[1] * x + jet->sheet[2] * y};
        spx_synth_stereo_truth(jet, x, y, own);
        for (int plane = 0; plane < TRUTH_PLANES; plane++)
            self->truth[plane * self->vectors + i] = (float)own[plane];
    }
}

/* A sample of the vectors, so that the check does not hold a GPU back. */
static void check_field(stereo_stream *self, const spx_record *field) {
    enum { STRIDE = 7 };
    const uint32_t *flags = field->columns[SPX_STEREO_FLAG];
    double squares = 0, trusted = 0;
    for (int i = 0; i < self->vectors; i += STRIDE) {
        trusted += !flags[i];
        for (int k = 0; k < COMPONENTS && !flags[i]; k++) {
            const double miss = ((const float *)field->columns[k])[i] -
                                self->truth[k * self->vectors + i] / self->info.scale;
            squares += miss * miss;
        }
    }
    within_limit(1 - trusted * STRIDE / self->vectors, 1 - LEAST_TRUSTED);
    self->worst_error =
        fmax(self->worst_error, within_limit(sqrt(squares / trusted), LARGEST_ERROR));
}

static void stream_pairs(void *stream, int count) {
    stereo_stream *self = stream;
    const spx_method *method = spx_stereo_method();
    for (int submitted = 0, fetched = 0; fetched < count; fetched++) {
        while (submitted < count && submitted - fetched < self->info.queue_depth) {
            spx_stereo_frames pairs = {0};
            for (int i = 0; i < FRAMES; i++)
                pairs.frames[i / 2][i % 2] = next_image(&self->frames);
            must(method->submit(self->plan, pairs.frames[0], (uint64_t)submitted++));
        }
        spx_record field;
        must(method->fetch(self->plan, SPX_FOREVER, &field));
        check_field(self, &field);
    }
}

static void upload_pairs(void *stream, int count) {
    upload_images(&((stereo_stream *)stream)->frames, FRAMES * count);
}

static void report_stereo_peers(const stereo_stream *self, const char *python,
                                const spx_camera_model models[2]) {
    double cameras[2][CAMERA_NUMBERS];
    for (int i = 0; i < 2 * CAMERA_NUMBERS; i++) {
        const spx_camera_model *model = &models[i / CAMERA_NUMBERS];
        const int k = i % CAMERA_NUMBERS;
        cameras[i / CAMERA_NUMBERS][k] =
            k < CAMERA_NUMBERS - 1 ? model->projection[k] : model->radial[0];
    }
    const spx_axis *axes = self->info.axes;
    report_peers(
        python, "stereo", self->info.device,
        (peer_array[]){
            peer_images(self->frames.shape, FRAMES),
            {self->truth, 'f', sizeof(float), {TRUTH_PLANES, axes[1].length, axes[0].length}},
            {cameras, 'f', sizeof(double), {2, CAMERA_NUMBERS}},
            {0}});
}

void stereo_workload(const bench_options *options) {
    spx_synth_stereo_params jet = spx_synth_stereo_defaults();
    jet.width = jet.height = options->size;
    const size_t bytes = (size_t)jet.width * (size_t)jet.height;
    char *pixels = must_have(calloc(FRAMES, bytes));
    for (int i = 0; i < FRAMES; i++)
        must(spx_synth_stereo(&jet, i / 2, i % 2, SPX_U8, pixels + (size_t)i * bytes));
    const spx_camera_model models[] = {spx_synth_stereo_camera(&jet, 0),
                                       spx_synth_stereo_camera(&jet, 1)};
    spx_stereo_params params = spx_stereo_defaults();
    params.piv = options->piv;
    for (int i = 0; i < 2; i++)
        params.cameras[i] = (spx_stereo_camera){&models[i], SPX_U8};
    for (int k = 0; k < 3; k++)
        params.sheet[k] = jet.sheet[k];

    spx_device *device = open_device(options);
    stereo_stream stream = {0};
    must(spx_stereo_method()->create(device, jet.width, jet.height, SPX_U8, &params, &stream.plan,
                                     &stream.info));
    find_truth(&stream, &jet);
    stream.frames = make_rotation(stream.info.device,
                                  (spx_image){pixels, jet.width, jet.height, 0, SPX_U8}, FRAMES);
    begin_report("stereo", stream.info.device, options);
    report_number("size", options->size);
    report_number("vectors", stream.vectors);
    report_timing("streamed", time_jobs(stream_pairs, &stream, options->rounds));
    if (needs_uploads(&stream.frames)) {
        stream.frames.resident = true;
        report_timing("resident", time_jobs(stream_pairs, &stream, options->rounds));
        report_timing("upload", time_jobs(upload_pairs, &stream, options->rounds));
    }
    report_number("error_mm", stream.worst_error * stream.info.scale);
    report_stereo_peers(&stream, options->peers, models);
    end_report();
    free_rotation(&stream.frames);
    spx_stereo_method()->destroy(stream.plan);
    free(stream.truth);
    free(pixels);
    spx_device_close(&device);
}
