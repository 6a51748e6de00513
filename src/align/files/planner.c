#include "align/files/planner.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { USUAL_CHUNK = 100, PLAN_BYTES_PER_PIXEL = 6, MEMORY_SHARES = 3 };

/* A frame takes memory in the plan and in two chunks, of which one is being read. Each further
 * channel takes a plan and one chunk. Unless the user says otherwise, the frames get a share of the
 * device's memory, or of the host's if that is less. */
static int longest_chunk_on(const planner *self, const spx_device *device,
                            const movie_needs *movie) {
    const frame_shape shape = movie->shape;
    const uint64_t room =
        MIN(spx_device_describe(device)->memory, (uint64_t)self->host_memory) / MEMORY_SHARES;
    const uint64_t bytes =
        frame_bytes(shape) / shape.type *
        ((uint64_t)movie->channels * (PLAN_BYTES_PER_PIXEL + shape.type) + shape.type);
    return self->given_chunk ? self->given_chunk : (int)MIN(MAX(room / bytes, 2), USUAL_CHUNK);
}

int planner_chunk(const planner *self, const movie_needs *movie) {
    return (int)CEIL_DIV(movie->length, CEIL_DIV(movie->length, self->longest_chunk));
}

/* Only weighting by dose makes a plan depend on the size of a pixel. */
static double planned_pixel_size(const movie_needs *movie) {
    return isnan(movie->params->dose) ? 0 : movie->params->pixel_size;
}

bool planner_suits(const planner *self, const movie_needs *movie) {
    return self->plan && same_size(self->shape, movie->shape) &&
           self->shape.type == movie->shape.type && self->capacity >= planner_chunk(self, movie) &&
           self->pixel_size == planned_pixel_size(movie) &&
           self->follower_count == movie->channels - 1 && self->dark == movie->params->dark &&
           self->gain == movie->params->gain;
}

/* A plan checks its own device's memory, but the frames that are read take the host's as well. */
static spx_status check_host_room(const planner *self, const movie_needs *movie) {
    const frame_shape shape = self->shape;
    const int chunks = self->has_several_movies || movie->length > self->capacity ? 2 : 1;
    const bool shares_memory =
        strcmp(spx_device_describe(spx_align_device(self->plan))->type, "cpu") == 0;
    const double bytes = (double)shape.width * shape.height * self->capacity *
                         ((chunks + movie->channels - 1) * (int)shape.type +
                          (shares_memory ? movie->channels * PLAN_BYTES_PER_PIXEL : 0));
    return bytes <= self->host_memory
               ? SPX_OK
               : FAIL(SPX_ERROR_MEMORY,
                      "they need %.1f MB on the host, where this process may use %.1f MB",
                      bytes / 1e6, self->host_memory / 1e6);
}

void planner_free(planner *self) {
    stack_writer_wait(&self->writer);
    spx_align_destroy(&self->plan);
    while (self->follower_count)
        spx_align_destroy(&self->followers[--self->follower_count]);
    free((void *)self->followers);
    self->followers = NULL;
}

static spx_status make_followers(planner *self, const movie_needs *movie) {
    spx_align_params params = *movie->params;
    params.patches[0] = params.patches[1] = params.fixed_pattern = 0;
    self->followers = (spx_align **)calloc((size_t)movie->channels, sizeof(spx_align *));
    if (!self->followers)
        return OUT_OF_MEMORY();
    while (self->follower_count < movie->channels - 1)
        TRY(spx_align_create(spx_align_device(self->plan), self->shape.width, self->shape.height,
                             self->shape.type, self->capacity, &params,
                             &self->followers[self->follower_count++]));
    return SPX_OK;
}

static spx_status try_plan(planner *self, spx_device *device, const movie_needs *movie) {
    planner_free(self);
    self->dark = movie->params->dark;
    self->gain = movie->params->gain;
    self->shape = movie->shape;
    self->capacity = planner_chunk(self, movie);
    self->pixel_size = planned_pixel_size(movie);
    TRY(spx_align_create(device, self->shape.width, self->shape.height, self->shape.type,
                         self->capacity, movie->params, &self->plan));
    TRY(check_host_room(self, movie));
    return make_followers(self, movie);
}

/* Follows a lack of memory. A chunk that the user chose is kept, since it affects the results. */
static spx_status shorten_chunks(planner *self) {
    const int count = self->capacity;
    if (self->given_chunk || count <= 2)
        return FAIL(SPX_ERROR_MEMORY, "there is no room for %d frames at once (%s); %s", count,
                    spx_last_error(),
                    count > 2 ? "give a smaller --chunk, or leave it out"
                              : "give a --device with more memory");
    spx_log(SPX_LOG_WARNING, "there is no room for %d frames at once (%s); trying half as many",
            count, spx_last_error());
    self->longest_chunk = CEIL_DIV(count, 2);
    return SPX_OK;
}

static spx_status find_host_memory(planner *self) {
    spx_device *host;
    TRY(spx_device_open("cpu", &host));
    self->host_memory = (double)spx_device_describe(host)->memory;
    spx_device_close(&host);
    return SPX_OK;
}

/* Under "auto" the plan may end up on another device, and the chunks are then sized for that. */
spx_status planner_make(planner *self, spx_device *device, const movie_needs *movie) {
    TRY(find_host_memory(self));
    self->longest_chunk = longest_chunk_on(self, device, movie);
    do {
        const spx_status status = try_plan(self, device, movie);
        if (status == SPX_ERROR_MEMORY) {
            planner_free(self);
            TRY(shorten_chunks(self));
        } else if (status != SPX_OK) {
            planner_free(self);
            return status;
        } else if (spx_align_device(self->plan) != device) {
            device = spx_align_device(self->plan);
            self->longest_chunk = longest_chunk_on(self, device, movie);
        }
    } while (!planner_suits(self, movie));
    return SPX_OK;
}
