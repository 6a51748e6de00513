#include "scene.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "peers.h"

enum { WINDOW = 32, STEP = 16, PEER_ROUNDS = 3 };
static const double LARGEST_ERROR = 0.25; /* px; the smallest vortex leaves about 0.15 */

extern const char bench_openpiv_peer_source[];

static scene scene_on_grid(int size, int window, int step) {
    const int side = (size - window) / step + 1;
    scene self = {.flow = spx_synth_piv_defaults(),
                  .params = spx_piv_defaults(),
                  .frame_bytes = (size_t)size * (size_t)size,
                  .vectors = side * side};
    self.params.passes[2] = 0;
    self.flow.width = self.flow.height = size;
    self.frames = must_have(calloc((size_t)2 * SCENE_SEEDS, self.frame_bytes));
    for (self.flow.seed = 0; self.flow.seed < SCENE_SEEDS; self.flow.seed++) {
        char *first = (char *)scene_frame(&self, 2 * self.flow.seed);
        must(spx_synth_piv(&self.flow, SPX_U8, first, first + self.frame_bytes));
    }
    self.true_u = must_have(calloc((size_t)self.vectors, sizeof(float)));
    self.true_v = must_have(calloc((size_t)self.vectors, sizeof(float)));
    for (int i = 0; i < self.vectors; i++) {
        const int left = i % side * step, top = i / side * step;
        double u, v;
        spx_synth_piv_truth(&self.flow, left + (window - 1) / 2.0, top + (window - 1) / 2.0, &u,
                            &v);
        self.true_u[i] = (float)u;
        self.true_v[i] = (float)v;
    }
    return self;
}

scene make_scene(int size) {
    return scene_on_grid(size, WINDOW, STEP);
}

scene make_dense_scene(int size) {
    const int step = spx_piv_defaults().step;
    scene self = scene_on_grid(size, step, step);
    self.params = spx_piv_defaults();
    self.params.dense = 1;
    return self;
}

void free_scene(scene *self) {
    free(self->frames);
    free(self->true_u);
    free(self->true_v);
}

const char *scene_frame(const scene *self, int index) {
    return self->frames + (size_t)(index % (2 * SCENE_SEEDS)) * self->frame_bytes;
}

static double field_error(const scene *self, const float *u, const float *v) {
    double sum = 0;
    for (int i = 0; i < self->vectors; i++) {
        const float du = u[i] - self->true_u[i], dv = v[i] - self->true_v[i];
        sum += du * du + dv * dv;
    }
    return sqrt(sum / self->vectors);
}

void check_field(scene *self, const float *u, const float *v) {
    self->worst_error =
        fmax(self->worst_error, within_limit(field_error(self, u, v), LARGEST_ERROR));
}

/* The peer writes its times and its field to a file in memory. */
timing time_openpiv(const scene *self, const char *python, double *error) {
    const int output = memfd_create("field", 0);
    const size_t field_bytes = 2 * sizeof(float) * (size_t)self->vectors;
    char size[16], rounds[16];
    snprintf(size, sizeof size, "%d", self->flow.width);
    snprintf(rounds, sizeof rounds, "%d", PEER_ROUNDS);
    const char *const arguments[] = {python, "-c", bench_openpiv_peer_source, size, rounds, NULL};
    double seconds[PEER_ROUNDS] = {0};
    float *field = must_have(calloc(1, field_bytes));
    if (!run_python(arguments, self->frames, 2 * self->frame_bytes, output) ||
        pread(output, seconds, sizeof seconds, 0) != (ssize_t)sizeof seconds ||
        pread(output, field, field_bytes, sizeof seconds) != (ssize_t)field_bytes) {
        spx_set_error("cannot time OpenPIV with %s; give a Python that has openpiv", python);
        must(SPX_ERROR_ARGUMENT);
    }
    *error = field_error(self, field, field + self->vectors);
    free(field);
    close(output);
    return summarise(seconds, PEER_ROUNDS);
}
