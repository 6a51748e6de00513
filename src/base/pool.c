#include "base/pool.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

typedef struct loop {
    pool_body *body;
    const void *context;
    int count;
    atomic_int taken;
    int helpers; /* workers inside it, apart from its owner */
    struct loop *next;
} loop;

typedef struct worker {
    pool *pool;
    pthread_t thread;
} worker;

struct pool {
    pthread_mutex_t lock;
    pthread_cond_t work_added, helper_left;
    loop *loops; /* oldest first */
    pool_task *tasks;
    bool stopping;
    int threads;
    worker workers[];
};

static _Thread_local const worker *this_worker;

static bool is_worker_of(const pool *self) {
    return this_worker && this_worker->pool == self;
}

static bool has_work(loop *candidate) {
    return atomic_load(&candidate->taken) < candidate->count;
}

/* Neighbouring indices share their data, so a worker takes a run of them. Runs get shorter towards
 * the end, so that all workers end together (Polychronopoulos and Kuck 1987). */
static void drain(const pool *self, loop *current) {
    const int number = is_worker_of(self) ? (int)(this_worker - self->workers) : -1;
    int index = atomic_load(&current->taken);
    while (index < current->count) {
        const int end = index + CEIL_DIV(current->count - index, 2 * self->threads);
        if (atomic_compare_exchange_weak(&current->taken, &index, end))
            for (; index < end; index++)
                current->body(current->context, index, number);
    }
}

/* Loops come before new tasks, so that the oldest task ends soonest. */
static void *work(void *argument) {
    this_worker = argument;
    pool *self = this_worker->pool;
    pthread_mutex_lock(&self->lock);
    while (!self->stopping) {
        loop *open = self->loops;
        while (open && !has_work(open))
            open = open->next;
        if (open) {
            open->helpers++;
            pthread_mutex_unlock(&self->lock);
            drain(self, open);
            pthread_mutex_lock(&self->lock);
            if (--open->helpers == 0)
                pthread_cond_broadcast(&self->helper_left);
        } else if (self->tasks) {
            const pool_task task = *self->tasks;
            self->tasks = task.next;
            pthread_mutex_unlock(&self->lock);
            task.run(task.context);
            pthread_mutex_lock(&self->lock);
        } else {
            pthread_cond_wait(&self->work_added, &self->lock);
        }
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

spx_status pool_create(int threads, pool **created) {
    pool *self = calloc(1, sizeof *self + (size_t)threads * sizeof(worker));
    if (!self)
        return OUT_OF_MEMORY();
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->work_added, NULL);
    pthread_cond_init(&self->helper_left, NULL);
    for (; self->threads < threads; self->threads++) {
        worker *next = &self->workers[self->threads];
        next->pool = self;
        const int error = pthread_create(&next->thread, NULL, work, next);
        if (error) {
            pool_destroy(self);
            return FAIL(SPX_ERROR_MEMORY, "cannot start %d threads (%s); ask for fewer", threads,
                        strerror(error));
        }
    }
    *created = self;
    return SPX_OK;
}

void pool_destroy(pool *self) {
    if (!self)
        return;
    pthread_mutex_lock(&self->lock);
    self->stopping = true;
    pthread_cond_broadcast(&self->work_added);
    pthread_mutex_unlock(&self->lock);
    for (int i = 0; i < self->threads; i++)
        pthread_join(self->workers[i].thread, NULL);
    pthread_cond_destroy(&self->helper_left);
    pthread_cond_destroy(&self->work_added);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

int pool_threads(const pool *self) {
    return self->threads;
}

void pool_post(pool *self, pool_task *task) {
    task->next = NULL;
    pthread_mutex_lock(&self->lock);
    pool_task **end = &self->tasks;
    while (*end)
        end = &(*end)->next;
    *end = task;
    pthread_cond_signal(&self->work_added);
    pthread_mutex_unlock(&self->lock);
}

static loop **link_to(pool *self, const loop *wanted) {
    loop **link = &self->loops;
    while (*link != wanted)
        link = &(*link)->next;
    return link;
}

static void run_loop(pool *self, bool takes_part, int count, pool_body *body, const void *context) {
    loop own = {.body = body, .context = context, .count = count};
    pthread_mutex_lock(&self->lock);
    *link_to(self, NULL) = &own;
    pthread_cond_broadcast(&self->work_added);
    pthread_mutex_unlock(&self->lock);

    if (takes_part)
        drain(self, &own);

    pthread_mutex_lock(&self->lock);
    while (has_work(&own) || own.helpers > 0)
        pthread_cond_wait(&self->helper_left, &self->lock);
    *link_to(self, &own) = own.next;
    pthread_mutex_unlock(&self->lock);
}

void pool_for(pool *self, int count, pool_body *body, const void *context) {
    run_loop(self, is_worker_of(self), count, body, context);
}

void pool_join_in(pool *self, int count, pool_body *body, const void *context) {
    run_loop(self, true, count, body, context);
}
