/* A fixed set of threads that run posted tasks, and help with the loops that those tasks start. */
#ifndef SUBPIX_BASE_POOL_H
#define SUBPIX_BASE_POOL_H

#include "base/common.h"

typedef struct pool pool;

/* The poster owns the task, and keeps it until it has run. */
typedef struct pool_task {
    void (*run)(void *context);
    void *context;
    struct pool_task *next;
} pool_task;

/* `worker` is below pool_threads(), and no two bodies run with the same one at once. */
typedef void pool_body(const void *context, int index, int worker);

spx_status pool_create(int threads, pool **created);
void pool_destroy(pool *self);
int pool_threads(const pool *self);

/* Tasks start in the order posted. */
void pool_post(pool *self, pool_task *task);

/* Calls `body` for each index below `count`, and returns when all have run. */
void pool_for(pool *self, int count, pool_body *body, const void *context);

/* As pool_for(), but the calling thread takes part, as worker -1 if it is not the pool's. That
 * suits a loop so short that the workers' waking counts. */
void pool_join_in(pool *self, int count, pool_body *body, const void *context);

#endif
