#include "run/pipeline.h"

#include <stdlib.h>

#include "base/threads.h"

static const double TICK_SECONDS = 0.05;

typedef struct flight {
    frame_set set, partner;
    bool has_partner;
} flight;

typedef struct pipeline {
    const pipeline_spec *spec;
    flight *flights; /* a ring */
    int flight_count;
    int64_t released;
    double starved, blocked; /* seconds that the submitter waited for frames, and for room */
    double submitting;       /* which for a dense field on a GPU is all the measuring */
    double fetching, writing;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t for_submitter, for_caller;
    int64_t submitted, fetched, delivered;
    bool all_submitted, halted;
    spx_status failure;
    char reason[2048];
} pipeline;

static flight *flight_at(const pipeline *self, int64_t index) {
    return &self->flights[index % self->flight_count];
}

/* Ends the submitting, and keeps the first cause that is not a mere request to stop. */
static void halt(pipeline *self, spx_status status) {
    pthread_mutex_lock(&self->lock);
    if (self->failure == SPX_OK || self->failure == SPX_INTERRUPTED) {
        self->failure = status;
        snprintf(self->reason, sizeof self->reason, "%s", spx_last_error());
    }
    self->halted = true;
    pthread_cond_signal(&self->for_submitter);
    pthread_mutex_unlock(&self->lock);
    self->spec->frames->halt(self->spec->frames);
    if (self->spec->partners)
        self->spec->partners->halt(self->spec->partners);
}

/* Waits until no more than `count` sets are with the plan. Returns false after a halt. */
static bool await_plan(pipeline *self, int count) {
    const int64_t *done = self->spec->is_prompt ? &self->delivered : &self->fetched;
    const double start = seconds_now();
    pthread_mutex_lock(&self->lock);
    while (!self->halted && self->submitted - *done > count)
        pthread_cond_wait(&self->for_submitter, &self->lock);
    const bool goes_on = !self->halted;
    pthread_mutex_unlock(&self->lock);
    self->blocked += seconds_now() - start;
    return goes_on;
}

/* A second source that has ended leaves the set without a partner. */
static spx_status find_partner(feed *partners, flight *next) {
    spx_status status;
    while ((status = partners->next(partners, &next->partner)) == SPX_OK &&
           next->partner.number < next->set.number)
        partners->release(partners, &next->partner);
    next->has_partner = status == SPX_OK;
    return status == SPX_EMPTY ? SPX_OK : status;
}

static spx_status take_set(const pipeline_spec *spec, flight *next) {
    TRY(spec->frames->next(spec->frames, &next->set));
    while (next->set.is_lost && !spec->batch) {
        spec->frames->release(spec->frames, &next->set);
        TRY(spec->frames->next(spec->frames, &next->set));
    }
    return spec->partners ? find_partner(spec->partners, next) : SPX_OK;
}

static spx_status submit_next(pipeline *self) {
    const pipeline_spec *spec = self->spec;
    const int room = spec->is_prompt ? 0 : spec->depth - 1;
    flight *next = flight_at(self, self->submitted);
    if (!await_plan(self, room))
        return SPX_EMPTY;
    const double start = seconds_now();
    TRY(take_set(spec, next));
    const double taken_at = seconds_now();
    if (spec->partners && !await_plan(self, room)) /* a halt may have cost it its partner */
        return SPX_EMPTY;
    TRY(spec->submit(spec->user, &next->set, next->has_partner ? &next->partner : NULL));
    self->starved += taken_at - start;
    self->submitting += seconds_now() - taken_at;
    pthread_mutex_lock(&self->lock);
    self->submitted++;
    pthread_cond_signal(&self->for_caller);
    pthread_mutex_unlock(&self->lock);
    return SPX_OK;
}

static void *submit_sets(void *context) {
    pipeline *self = context;
    spx_status status;
    while ((status = submit_next(self)) == SPX_OK) {
    }
    if (status != SPX_EMPTY)
        halt(self, status);
    pthread_mutex_lock(&self->lock);
    self->all_submitted = true;
    pthread_cond_signal(&self->for_caller);
    pthread_mutex_unlock(&self->lock);
    await_plan(self, 0); /* only to count the wait */
    return NULL;
}

/* Returns false when no set is left. Meanwhile it shows progress, and heeds a request to stop. */
static bool await_submitted(pipeline *self) {
    while (true) {
        if (stop_wanted(&self->spec->stop))
            halt(self, FAIL(SPX_INTERRUPTED, "stopped"));
        const double deadline = deadline_after(TICK_SECONDS);
        pthread_mutex_lock(&self->lock);
        while (self->fetched == self->submitted && !self->all_submitted &&
               wait_until(&self->for_caller, &self->lock, deadline)) {
        }
        const bool has_set = self->fetched < self->submitted, is_over = self->all_submitted;
        pthread_mutex_unlock(&self->lock);
        self->spec->tick(self->spec->user);
        if (has_set || is_over)
            return has_set;
    }
}

static void advance(pipeline *self, int64_t *count) {
    pthread_mutex_lock(&self->lock);
    ++*count;
    pthread_cond_signal(&self->for_submitter);
    pthread_mutex_unlock(&self->lock);
}

static void release_delivered(pipeline *self) {
    const pipeline_spec *spec = self->spec;
    for (; self->released < self->fetched; self->released++) {
        const flight *done = flight_at(self, self->released);
        spec->frames->release(spec->frames, &done->set);
        if (done->has_partner)
            spec->partners->release(spec->partners, &done->partner);
    }
}

/* After one record fails no later one is delivered, or a resumed run would never fill the hole. */
static void deliver_records(pipeline *self) {
    const pipeline_spec *spec = self->spec;
    for (bool is_broken = false; await_submitted(self);) {
        const frame_set *set = &flight_at(self, self->fetched)->set;
        spx_record record = {(uint64_t)set->number};
        const double start = seconds_now();
        spx_status status = spec->fetch(spec->user, &record);
        const double fetched_at = seconds_now();
        if (status != SPX_OK)
            halt(self, status);
        advance(self, &self->fetched);
        if (status == SPX_OK && !is_broken &&
            (status = spec->deliver(spec->user, set, &record)) != SPX_OK)
            halt(self, status);
        is_broken = is_broken || status != SPX_OK;
        if (self->fetched - self->released >= spec->batch)
            release_delivered(self);
        advance(self, &self->delivered);
        self->fetching += fetched_at - start;
        self->writing += seconds_now() - fetched_at;
    }
}

spx_status run_pipeline(const pipeline_spec *spec, const char **limiter) {
    const int count = spec->depth + spec->batch + 2;
    pipeline self = {spec, calloc((size_t)count, sizeof(flight)), count,
                     .lock = PTHREAD_MUTEX_INITIALIZER, .for_submitter = PTHREAD_COND_INITIALIZER};
    condition_init(&self.for_caller);
    pthread_t submitter;
    spx_status status =
        self.flights ? start_thread(&submitter, submit_sets, &self) : OUT_OF_MEMORY();
    if (status == SPX_OK) {
        deliver_records(&self);
        pthread_join(submitter, NULL);
        status = self.failure == SPX_OK ? SPX_OK : FAIL(self.failure, "%s", self.reason);
    }
    *limiter = self.starved > self.blocked + self.submitting        ? "reading"
               : self.writing > MAX(self.fetching, self.submitting) ? "writing"
                                                                    : "measuring";
    free(self.flights);
    pthread_cond_destroy(&self.for_caller);
    return status;
}
