#include "device/stage.h"

#include <stdlib.h>

#include "device/batch.h"
#include "device/graph.h"

enum { MOST_ROWS_PER_THREAD = 8 };
enum { PLACES_PER_PIECE = 16384, MOST_PIECES = 256, MOST_GROUPS_ACROSS = 8, ENOUGH_GROUPS = 2048 };

struct stages {
    spx_device *device;
    const stage_set *set;
    pool *pool;
    device_memory partial_sums;
    device_kernel add_up, kernels[];
};

spx_status stages_open(spx_device *device, const stage_set *const *sets, stages **opened) {
    const stage_set *set = sets[is_host(device) ? device->isa : ISA_BASELINE];
    stages *self = *opened = calloc(1, sizeof *self + (size_t)set->count * sizeof(device_kernel));
    if (!self)
        return OUT_OF_MEMORY();
    self->device = device;
    self->set = set;
    if (is_host(device))
        return device_pool(device, &self->pool);
    const char *options = set->has_quick_math ? quick_math_option(device) : "";
    for (int i = 0; i < set->count; i++)
        TRY(kernel_open(device, set->source, options, set->stages[i].kernel_name,
                        &self->kernels[i]));
    TRY(kernel_open(device, set->source, options, "add_up", &self->add_up));
    return device->backend->alloc(device, PARTIAL_SUMS_BYTES, &self->partial_sums);
}

void stages_close(stages *self) {
    if (!self)
        return;
    for (int i = 0; i < self->set->count; i++)
        kernel_close(self->device, &self->kernels[i]);
    kernel_close(self->device, &self->add_up);
    device_free(self->device, &self->partial_sums);
    free(self);
}

/* The pieces depend on the extent alone, so sums do not change with the number of threads. */
typedef struct host_pieces {
    const stage *stage;
    host_rows_job job;
    int per_plane;
    double (*totals)[MOST_SUMS];
} host_pieces;

static void run_piece(const void *context, int index, int worker) {
    const host_pieces *self = context;
    const int piece = index % self->per_plane;
    host_rows_job job = self->job;
    (void)worker;
    job.z += index / self->per_plane;
    job.first_row = (int)((int64_t)job.extent.y * piece / self->per_plane);
    job.end_row = (int)((int64_t)job.extent.y * (piece + 1) / self->per_plane);
    job.totals = self->totals[index];
    for (int k = 0; k < self->stage->sums; k++)
        job.totals[k] = 0;
    self->stage->on_host(&job);
}

static void store_totals(const host_pieces *done, int planes, float *totals) {
    for (int i = 0; i < planes * done->stage->sums; i++) {
        const int plane = i / done->stage->sums, k = i % done->stage->sums;
        double total = 0;
        for (int piece = 0; piece < done->per_plane; piece++)
            total += done->totals[plane * done->per_plane + piece][k];
        totals[i] = (float)total;
    }
}

static void run_on_host(const stages *self, const stage *own, const stage_call *call) {
    const place extent = call->extent;
    const bool folds = own->kind == STAGE_FOLD;
    const int planes = folds ? 1 : extent.z;
    const int64_t places = (int64_t)extent.x * extent.y * (folds ? extent.z : 1);
    double totals[MOST_PIECES][MOST_SUMS];
    host_pieces pieces = {own, {extent, call->setup}, .totals = totals};
    const int piece_places = call->piece_places ? call->piece_places : PLACES_PER_PIECE;
    pieces.per_plane = (int)MIN(CEIL_DIV(places, piece_places), MIN(extent.y, MOST_PIECES));
    for (int i = 0; i < STAGE_POINTERS; i++)
        pieces.job.pointers[i] = call->memory[i].handle;
    while (pieces.job.z < planes) {
        const int now = MIN(planes - pieces.job.z, MOST_PIECES / pieces.per_plane);
        if (now * pieces.per_plane == 1)
            run_piece(&pieces, 0, 0);
        else
            pool_for(self->pool, now * pieces.per_plane, run_piece, &pieces);
        if (own->kind == STAGE_SUM)
            store_totals(&pieces, now,
                         (float *)call->totals.handle + call->first_total +
                             pieces.job.z * own->sums);
        pieces.job.z += now;
    }
}

/* Jobs that run at once cannot share them. */
static device_memory partial_sums_of(const stages *self) {
    const launch_graph *graph = gathering_graph();
    const launch_batch *batch = running_batch();
    return graph                            ? graph_scratch(graph)
           : batch && batch->scratch.handle ? batch->scratch
                                            : self->partial_sums;
}

static spx_status launch(const stages *self, const stage *own, const stage_call *call) {
    const place extent = call->extent;
    int across = CEIL_DIV(extent.x, STAGE_GROUP_WIDTH);
    int down = CEIL_DIV(extent.y, STAGE_GROUP_HEIGHT);
    if (own->kind == STAGE_SUM) {
        const int share = MAX(ENOUGH_GROUPS / extent.z, 1);
        across = MIN(across, MIN(share, MOST_GROUPS_ACROSS));
        down = MIN(down, share / across);
    } else if (own->kind ==
               STAGE_MAP) { /* groups that do little take longer to start than to run */
        down =
            CEIL_DIV(down, MIN(across * down * extent.z / ENOUGH_GROUPS + 1, MOST_ROWS_PER_THREAD));
    }
    const unsigned planes = own->kind == STAGE_FOLD ? 1 : (unsigned)extent.z;
    spx_grid grid = {{(unsigned)across, (unsigned)down, planes},
                     {STAGE_GROUP_WIDTH, STAGE_GROUP_HEIGHT}};
    const device_memory partial_sums = partial_sums_of(self);
    kernel_argument arguments[3 + STAGE_POINTERS] = {
        VALUE(extent), {.value = call->setup, .size = call->setup_size}, MEMORY(partial_sums)};
    for (int i = 0; i < STAGE_POINTERS; i++)
        arguments[3 + i] = MEMORY(call->memory[call->memory[i].handle ? i : 0]);
    TRY(batch_launch(self->device, &self->kernels[call->number], grid, arguments,
                     LENGTH(arguments)));
    if (own->kind != STAGE_SUM)
        return SPX_OK;
    const int groups = across * down;
    grid.groups[0] = grid.groups[1] = 1;
    return LAUNCH_BATCH(self->device, &self->add_up, grid, MEMORY(partial_sums), VALUE(groups),
                        VALUE(own->sums), MEMORY(call->totals), VALUE(call->first_total));
}

spx_status stage_run(const stages *self, const stage_call *call) {
    const stage *own = &self->set->stages[call->number];
    if (!self->pool)
        return launch(self, own, call);
    run_on_host(self, own, call);
    return SPX_OK;
}
