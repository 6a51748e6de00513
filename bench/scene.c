#include "scene.h"

#include <math.h>
#include <stdlib.h>

#include "peers.h"

static const double LARGEST_ERROR = 0.25;   /* px; the smallest vortex leaves about 0.15 */
static const double MOST_UNMEASURED = 1e-3; /* a few small windows hold no particle */

static void find_truth(scene *self) {
    const spx_method *method = spx_piv_method();
    spx_device *host;
    void *plan;
    spx_plan_info grid;
    must(spx_device_open("cpu", &host));
    must(method->create(host, self->flow.width, self->flow.height, SPX_U8, &self->params, &plan,
                        &grid));
    method->destroy(plan);
    spx_device_close(&host);
    self->columns = grid.axes[0].length;
    self->rows = grid.axes[1].length;
    self->vectors = self->columns * self->rows;
    self->true_u = must_have(calloc((size_t)self->vectors, 3 * sizeof(float)));
    self->true_v = self->true_u + self->vectors;
    self->true_x = self->true_v + self->vectors;
    for (int i = 0; i < self->vectors; i++) {
        const int column = i % self->columns, row = i / self->columns;
        const double x = grid.axes[0].start + column * grid.axes[0].step;
        double u, v;
        spx_synth_piv_truth(&self->flow, x, grid.axes[1].start + row * grid.axes[1].step, &u, &v);
        self->true_u[i] = (float)u;
        self->true_v[i] = (float)v;
        self->true_x[i] = (float)x;
    }
}

/* The pixels follow their image in one piece of memory. */
static spx_image *make_masked_disc(int size) {
    spx_image *mask = must_have(malloc(sizeof *mask + (size_t)size * (size_t)size));
    char *pixels = (char *)(mask + 1);
    for (int y = 0; y < size; y++)
        for (int x = 0; x < size; x++)
            *pixels++ = (char)(hypot(x - 0.25 * size, y - 0.25 * size) < 0.15 * size);
    *mask = (spx_image){mask + 1, size, size, 0, SPX_U8};
    return mask;
}

scene make_scene(const bench_options *options) {
    const int size = options->size;
    scene self = {.flow = spx_synth_piv_defaults(),
                  .params = options->piv,
                  .frame_bytes = (size_t)size * (size_t)size};
    self.flow.width = self.flow.height = size;
    self.frames = must_have(calloc((size_t)2 * SCENE_SEEDS, self.frame_bytes));
    for (self.flow.seed = 0; self.flow.seed < SCENE_SEEDS; self.flow.seed++) {
        char *first = (char *)scene_frame(&self, 2 * self.flow.seed);
        must(spx_synth_piv(&self.flow, SPX_U8, first, first + self.frame_bytes));
    }
    if (options->mask)
        self.params.mask = self.mask = make_masked_disc(size);
    find_truth(&self);
    return self;
}

void free_scene(scene *self) {
    free(self->frames);
    free(self->mask);
    free(self->true_u);
}

const char *scene_frame(const scene *self, int index) {
    return self->frames + (size_t)(index % (2 * SCENE_SEEDS)) * self->frame_bytes;
}

static double field_error(const scene *self, const float *u, const float *v, const uint32_t *flag) {
    double sum = 0;
    int count = 0, unmeasured = 0;
    for (int i = 0; i < self->vectors; i++) {
        unmeasured += flag[i] == SPX_FLAG_NO_SIGNAL;
        if (flag[i] & SPX_FLAG_MASKED || flag[i] == SPX_FLAG_NO_SIGNAL)
            continue;
        const float du = u[i] - self->true_u[i], dv = v[i] - self->true_v[i];
        sum += du * du + dv * dv;
        count++;
    }
    return unmeasured > MOST_UNMEASURED * count ? NAN : sqrt(sum / count);
}

void check_field(scene *self, const spx_record *field) {
    const void *const *columns = field->columns;
    const double error =
        field_error(self, columns[SPX_PIV_U], columns[SPX_PIV_V], columns[SPX_PIV_FLAG]);
    self->worst_error = fmax(self->worst_error, within_limit(error, LARGEST_ERROR));
}

void report_flow_peers(const scene *self, const char *python, const char *workload,
                       const spx_device *device, const double *seconds) {
    const int size = self->flow.width;
    report_peers(python, workload, device,
                 (peer_array[]){{self->frames, 'u', 1, {2, size, size}},
                                {self->true_u, 'f', sizeof(float), {3, self->rows, self->columns}},
                                {seconds, 'f', sizeof(double), {1}},
                                {0}});
}
