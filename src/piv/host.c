/* The stages on the host: each is cut into pieces for the thread pool. */
#include "piv/host.h"

#include <stdlib.h>

#include "piv/predict.h"
#include "piv/validate.h"

enum { VECTORS_PER_PIECE = 512 };

typedef struct host_engine {
    pool *pool;
    const piv_correlator *correlator;
    const piv_warper *warper;
    size_t scratch_bytes; /* for each worker */
    char *scratch;
} host_engine;

typedef struct piece_context {
    const host_engine *engine;
    const piv_pass *pass;
} piece_context;

static spx_status create(spx_device *device, spx_pixel type, const piv_grid *grids, int count,
                         void **engine) {
    static const piv_correlator *const correlators[] = {ISA_LIST(piv_correlator)};
    static const piv_warper *const warpers[] = {ISA_LIST(piv_warper)};
    (void)type;
    host_engine *self = *engine = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY();
    TRY(device_pool(device, &self->pool));
    self->correlator = correlators[device->isa];
    self->warper = warpers[device->isa];
    int largest = 0;
    for (int i = 0; i < count; i++)
        largest = MAX(largest, grids[i].window[0]);
    self->scratch_bytes = ROUND_UP(self->correlator->scratch_bytes(largest), ALIGNMENT);
    self->scratch =
        aligned_alloc(ALIGNMENT, self->scratch_bytes * (size_t)pool_threads(self->pool));
    return self->scratch ? SPX_OK : OUT_OF_MEMORY();
}

static void destroy(void *engine) {
    host_engine *self = engine;
    free(self->scratch);
    free(self);
}

static spx_status spread(const host_engine *self, const piv_pass *pass, int pieces,
                         pool_body *body) {
    pool_for(self->pool, pieces, body, &(piece_context){self, pass});
    return SPX_OK;
}

static int vector_pieces(const piv_pass *pass) {
    return CEIL_DIV(vector_count(pass->grid), VECTORS_PER_PIECE);
}

static int piece_end(const piv_pass *pass, int piece) {
    return MIN((piece + 1) * VECTORS_PER_PIECE, vector_count(pass->grid));
}

static void predict_piece(const void *context, int piece, int worker) {
    const piv_pass *pass = ((const piece_context *)context)->pass;
    (void)worker;
    for (int index = piece * VECTORS_PER_PIECE; index < piece_end(pass, piece); index++)
        predict_vector(pass->carried.handle, pass->previous_grid, pass->grid, index,
                       pass->predictor.handle);
}

static void judge_piece(const void *context, int piece, int worker) {
    const piv_pass *pass = ((const piece_context *)context)->pass;
    unsigned *verdicts = pass->verdicts.handle;
    (void)worker;
    for (int index = piece * VECTORS_PER_PIECE; index < piece_end(pass, piece); index++)
        verdicts[index] = judge_vector(pass->raw.handle, pass->grid, index, pass->limits);
}

static void settle_piece(const void *context, int piece, int worker) {
    const piv_pass *pass = ((const piece_context *)context)->pass;
    (void)worker;
    for (int index = piece * VECTORS_PER_PIECE; index < piece_end(pass, piece); index++)
        settle_vector(pass->raw.handle, pass->verdicts.handle, pass->predictor.handle,
                      pass->is_first, pass->grid, index, pass->field.handle, pass->carried.handle);
}

static void warp_piece(const void *context, int piece, int worker) {
    const piece_context *job = context;
    const int across = CEIL_DIV(job->pass->frames.width, WARP_TILE_WIDTH);
    (void)worker;
    job->engine->warper->warp_tile(job->pass, piece % across * WARP_TILE_WIDTH,
                                   piece / across * WARP_TILE_HEIGHT);
}

static void correlate_piece(const void *context, int piece, int worker) {
    const piece_context *job = context;
    const host_engine *self = job->engine;
    self->correlator->correlate(job->pass, piece * self->correlator->lanes,
                                self->scratch + (size_t)worker * self->scratch_bytes);
}

static spx_status predict(void *engine, const piv_pass *pass) {
    return spread(engine, pass, vector_pieces(pass), predict_piece);
}

static spx_status warp(void *engine, const piv_pass *pass) {
    const int tiles = CEIL_DIV(pass->frames.width, WARP_TILE_WIDTH) *
                      CEIL_DIV(pass->frames.height, WARP_TILE_HEIGHT);
    return spread(engine, pass, tiles, warp_piece);
}

static spx_status correlate(void *engine, const piv_pass *pass) {
    const host_engine *self = engine;
    return spread(self, pass, CEIL_DIV(vector_count(pass->grid), self->correlator->lanes),
                  correlate_piece);
}

static spx_status judge(void *engine, const piv_pass *pass) {
    return spread(engine, pass, vector_pieces(pass), judge_piece);
}

static spx_status settle(void *engine, const piv_pass *pass) {
    return spread(engine, pass, vector_pieces(pass), settle_piece);
}

const piv_stages piv_host_stages = {create, destroy, predict, warp, correlate, judge, settle};
