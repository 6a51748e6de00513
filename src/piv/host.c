/* The stages on the host: each is cut into pieces for the thread pool. */
#include "piv/host.h"

#include <stdlib.h>

#include "piv/predict.h"

typedef struct host_engine {
    pool *pool;
    const piv_flattener *flattener;
    const piv_correlator *correlator;
    const piv_warper *warper;
    size_t scratch_bytes; /* for each worker */
    char *scratch;
} host_engine;

typedef struct piece_context {
    const host_engine *engine;
    const void *job;
} piece_context;

static spx_status create(spx_device *device, piv_needs needs, void **engine) {
    static const piv_flattener *const flatteners[] = {ISA_LIST(piv_flattener)};
    static const piv_correlator *const correlators[] = {ISA_LIST(piv_correlator)};
    static const piv_warper *const warpers[] = {ISA_LIST(piv_warper)};
    (void)needs;
    host_engine *self = *engine = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY();
    TRY(device_pool(device, &self->pool));
    self->flattener = flatteners[device->isa];
    self->correlator = correlators[device->isa];
    self->warper = warpers[device->isa];
    return SPX_OK;
}

/* Each thread has room for the largest windows. */
static spx_status prepare(void *engine, const piv_correlation *job, size_t *workspace_floats) {
    host_engine *self = engine;
    const window_shape shape = shape_of(job);
    const size_t bytes = ROUND_UP(self->correlator->scratch_bytes(shape.plane), ALIGNMENT);
    *workspace_floats = 0;
    if (bytes <= self->scratch_bytes)
        return SPX_OK;
    free(self->scratch);
    self->scratch_bytes = bytes;
    self->scratch = aligned_alloc(ALIGNMENT, bytes * (size_t)pool_threads(self->pool));
    return self->scratch ? SPX_OK : OUT_OF_MEMORY();
}

static void destroy(void *engine) {
    host_engine *self = engine;
    free(self->scratch);
    free(self);
}

static spx_status spread(const host_engine *self, const void *job, int pieces, pool_body *body) {
    pool_for(self->pool, pieces, body, &(piece_context){self, job});
    return SPX_OK;
}

static void flatten_piece(const void *context, int piece, int worker) {
    const piece_context *shared = context;
    const piv_flattening *job = shared->job;
    const int across = CEIL_DIV(job->frames.width, FLAT_TILE_WIDTH), tile = piece / 2;
    (void)worker;
    shared->engine->flattener->flatten_tile(job, piece % 2, tile % across * FLAT_TILE_WIDTH,
                                            tile / across * FLAT_TILE_HEIGHT);
}

static spx_status flatten(void *engine, const piv_flattening *job) {
    const int tiles = CEIL_DIV(job->frames.width, FLAT_TILE_WIDTH) *
                      CEIL_DIV(job->frames.height, FLAT_TILE_HEIGHT);
    return spread(engine, job, 2 * tiles, flatten_piece);
}

static void predict_piece(const void *context, int piece, int worker) {
    const piv_pass *pass = ((const piece_context *)context)->job;
    const int end = MIN((piece + 1) * VECTORS_PER_PIECE, vector_count(pass->grid));
    (void)worker;
    for (int index = piece * VECTORS_PER_PIECE; index < end; index++)
        predict_vector(pass->carried.handle, pass->previous_grid, pass->grid, index,
                       pass->predictor.handle);
}

static spx_status predict(void *engine, const piv_pass *pass) {
    return spread(engine, pass, CEIL_DIV(vector_count(pass->grid), VECTORS_PER_PIECE),
                  predict_piece);
}

static void warp_piece(const void *context, int piece, int worker) {
    const piece_context *shared = context;
    const piv_pass *pass = shared->job;
    const int across = CEIL_DIV(pass->frames.width, WARP_TILE_WIDTH);
    (void)worker;
    shared->engine->warper->warp_tile(pass, piece % across * WARP_TILE_WIDTH,
                                      piece / across * WARP_TILE_HEIGHT);
}

static spx_status warp(void *engine, const piv_pass *pass) {
    const int tiles = CEIL_DIV(pass->frames.width, WARP_TILE_WIDTH) *
                      CEIL_DIV(pass->frames.height, WARP_TILE_HEIGHT);
    return spread(engine, pass, tiles, warp_piece);
}

static void correlate_piece(const void *context, int piece, int worker) {
    const host_engine *self = ((const piece_context *)context)->engine;
    self->correlator->correlate(((const piece_context *)context)->job, piece,
                                self->scratch + (size_t)worker * self->scratch_bytes);
}

static spx_status correlate(void *engine, const piv_correlation *job) {
    const host_engine *self = engine;
    return spread(self, job, self->correlator->count_pieces(job), correlate_piece);
}

const piv_stages piv_host_stages = {create, prepare, destroy, flatten, predict, warp, correlate};
