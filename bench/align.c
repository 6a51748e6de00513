/* The align workload: movies of 24 8-bit frames at 1 count a pixel, with their sums. They are
 * rigid unless there are patches. */
#include <math.h>
#include <stdlib.h>

#include "peers.h"
#include "rotation.h"

enum { FRAMES = 24 };
static const double LARGEST_ERROR = 0.5; /* px; frames of 256 px leave about 0.3 */
static const double SWELL = 3;           /* px, at the corners */

typedef struct movie_stream {
    spx_synth_movie_params movie;
    spx_align *plan;
    rotation frames;
    double worst_error;
} movie_stream;

/* The mean square distance from the true motion at a place, about its mean. */
static double squared_error_at(const movie_stream *self, double x, double y) {
    double sums[2] = {0}, squares = 0;
    for (int frame = 0; frame < FRAMES; frame++) {
        double found[2], wanted[2];
        must(spx_align_motion(self->plan, frame, x, y, &found[0], &found[1]));
        spx_synth_movie_truth(&self->movie, frame, x, y, &wanted[0], &wanted[1]);
        for (int axis = 0; axis < 2; axis++) {
            sums[axis] += found[axis] - wanted[axis];
            squares += pow(found[axis] - wanted[axis], 2);
        }
    }
    return squares / FRAMES - pow(hypot(sums[0], sums[1]) / FRAMES, 2);
}

/* The RMS over the middles of the frame's quarters. */
static double motion_error(const movie_stream *self) {
    double squares = 0;
    for (int quarter = 0; quarter < 4; quarter++)
        squares += squared_error_at(self, self->movie.width * (quarter & 1 ? 0.75 : 0.25),
                                    self->movie.height * (quarter & 2 ? 0.75 : 0.25));
    return sqrt(squares / 4);
}

static void align_movies(void *stream, int count) {
    movie_stream *self = stream;
    for (int i = 0; i < count; i++) {
        spx_image frames[FRAMES], sum;
        spx_align_result found;
        for (int frame = 0; frame < FRAMES; frame++)
            frames[frame] = next_image(&self->frames);
        spx_align_reset(self->plan);
        must(spx_align_run(self->plan, frames, FRAMES, &found));
        must(spx_align_sum(self->plan, &sum));
        self->worst_error =
            fmax(self->worst_error, within_limit(motion_error(self), LARGEST_ERROR));
    }
}

static void upload_movies(void *frames, int count) {
    upload_images(frames, FRAMES * count);
}

void align_workload(const bench_options *options) {
    spx_device *device = open_device(options);
    movie_stream self = {spx_synth_movie_defaults()};
    const int width = self.movie.width = options->width ? options->width : 3838;
    const int height = self.movie.height = options->height ? options->height : 3710;
    self.movie.counts = 1;
    self.movie.swell = options->patches[0] ? SWELL : 0;
    spx_align_params params = spx_align_defaults();
    params.patches[0] = options->patches[0];
    params.patches[1] = options->patches[1];
    void *pixels = must_have(calloc((size_t)width * (size_t)height, FRAMES));
    must(spx_synth_movie(&self.movie, 0, FRAMES, SPX_U8, pixels));
    must(spx_align_create(device, width, height, SPX_U8, FRAMES, &params, &self.plan));
    self.frames = make_rotation(spx_align_device(self.plan),
                                (spx_image){pixels, width, height, 0, SPX_U8}, FRAMES);

    const char *name = params.patches[0] ? "patches" : "align";
    begin_report(name, spx_align_device(self.plan), options);
    report_size(width, height);
    report_timing("streamed", time_jobs(align_movies, &self, options->rounds));
    if (needs_uploads(&self.frames)) {
        self.frames.resident = true;
        report_timing("resident", time_jobs(align_movies, &self, options->rounds));
        report_timing("upload", time_jobs(upload_movies, &self.frames, options->rounds));
    }
    report_number("error_px", self.worst_error);
    double truths[FRAMES][2];
    for (int i = 0; i < FRAMES; i++)
        spx_synth_movie_truth(&self.movie, i, (width - 1) / 2.0, (height - 1) / 2.0, &truths[i][0],
                              &truths[i][1]);
    report_peers(options->peers, name, self.frames.device,
                 (peer_array[]){peer_images(self.frames.shape, FRAMES),
                                {truths, 'f', sizeof(double), {FRAMES, 2}},
                                {params.patches, 'i', sizeof(int), {2}},
                                {0}});
    end_report();
    free(pixels);
    free_rotation(&self.frames);
    spx_align_destroy(&self.plan);
    spx_device_close(&device);
}
