/* Beads through a recording, as an entry in the table that the driver runs: a frame goes in, and a
 * record of all its beads comes out. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/option_table.h"
#include "track/follower.h"
#include "track/plan.h"
#include "track/references.h"
#include "track/unused_options.h"

enum { DEFAULT_ROI = 64, COLUMNS = 6, NOTES = 5, MOST_OPTIONS = 32 };
enum { LEAST_FRAMES_IN_FLIGHT = 4, MOST_FRAMES_IN_FLIGHT = 1024, BYTES_IN_FLIGHT = 32 << 20 };

/* Each is at another step: being read, cut, measured or written. */
enum { BATCHES_IN_FLIGHT = 4 };

typedef struct recording {
    spx_track *track;
    follower follower;
    references references;
    char *state; /* as exported: the follower's, then the references' */
    bool cuts_regions;
    int count, depth;
    atomic_uint_fast64_t submitted, fetched;

    const spx_track_result *unread; /* of the batch last fetched */
    int unread_count;
    spx_track_result *gathered; /* of the next frame */
    int gathered_count;
    float *profiles, *columns;

    char height_unit[sizeof((spx_zlut *)0)->unit];
    char note_texts[NOTES][32];
    const char *notes[2 * NOTES + 1];
} recording;

#define OPTIONS_OF spx_beads_params

static const spx_option own_options[] = {
    {RANGED(roi, SPX_OPTION_INT_LIST, "PX[,PX]", SPX_TRACK_MIN_SIDE, SPX_TRACK_MAX_SIDE),
     .capacity = 2, .traits = SPX_OPTION_OPTIONAL,
     .help = "width and height of a region; none is the table's, or 64"},
    {TEXT(reference, "BEAD,..."), .help = "stuck beads, whose drift is taken off all"},
    {SWITCH(follow), .help = "regions move with their beads, unless --no-follow"},
    {WHOLE(follow_lag, "N", 1, 64), .help = "to where they were this many frames before"},
};

static const spx_column columns[COLUMNS + 1] = {
    {"x", "position to the right", SPX_LENGTH},
    {"y", "position downwards", SPX_LENGTH},
    {"z", "height, as the z table counts it", SPX_HEIGHT},
    {"flag", "0 if measured and trusted", SPX_FLAGS},
    {"mean", "mean of the region's pixels", SPX_NUMBER},
    {"match", "correlation of the radial profile with the z table", SPX_NUMBER},
};

spx_beads_params spx_beads_defaults(void) {
    return (spx_beads_params){.track = spx_track_defaults(), .follow = 1, .follow_lag = 2};
}

void spx_beads_region(const spx_beads_params *params, int *width, int *height) {
    const spx_zlut *table = params->roi[0] ? NULL : params->track.zlut;
    *width = table ? table->width : params->roi[0] ? params->roi[0] : DEFAULT_ROI;
    *height = table ? table->height : params->roi[0] && params->roi[1] ? params->roi[1] : *width;
}

static void defaults(void *params) {
    *(spx_beads_params *)params = spx_beads_defaults();
}

static spx_status check(const void *params) {
    TRY(spx_options_check(spx_track_method()->options, params));
    return parse_references(((const spx_beads_params *)params)->reference, SPX_MAX_BEADS,
                            &(reference_list){0});
}

static spx_status choose_region(const spx_beads_params *params, queue_shape frame,
                                queue_shape *region) {
    *region = frame;
    if (params->positions || params->roi[0])
        spx_beads_region(params, &region->width, &region->height);
    const bool is_whole = region->width == frame.width && region->height == frame.height;
    if (!params->positions && (!is_whole || MAX(frame.width, frame.height) > SPX_TRACK_MAX_SIDE))
        return FAIL(
            SPX_ERROR_ARGUMENT,
            "a frame of %d x %d px is not one region%s; say where the beads are with --beads",
            frame.width, frame.height, is_whole ? ", of at most 256 px" : " of that roi");
    if (region->width > frame.width || region->height > frame.height)
        return FAIL(
            SPX_ERROR_ARGUMENT,
            "a roi of %d x %d px is larger than the frame of %d x %d px; give a smaller one",
            region->width, region->height, frame.width, frame.height);
    return SPX_OK;
}

static spx_status check_against_frame(const spx_beads_params *params, int count,
                                      queue_shape frame) {
    if (count < 1 || count > SPX_MAX_BEADS)
        return FAIL(SPX_ERROR_ARGUMENT, "there are %d beads; give 1 to %d", count, SPX_MAX_BEADS);
    for (int bead = 0; params->positions && bead < count; bead++)
        TRY(check_position(params->positions, bead, frame.width, frame.height));
    const spx_zlut *table = params->track.zlut;
    if (table && table->beads > 1 && table->beads != count)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "the z table is of %d beads, not %d; give the beads that it was made with",
                    table->beads, count);
    const spx_image *const images[] = {params->track.gain, params->track.offset};
    for (int i = 0; i < LENGTH(images); i++)
        if (images[i] && (images[i]->width != frame.width || images[i]->height != frame.height))
            return FAIL(SPX_ERROR_ARGUMENT,
                        "the %s is %d x %d px, but the frames are %d x %d; give one of their size",
                        i ? "offset" : "gain", images[i]->width, images[i]->height, frame.width,
                        frame.height);
    return SPX_OK;
}

/* Makes room for every frame in flight, though some batches start part full. While regions follow,
 * each frame is split among the devices; else a batch may hold many frames. */
static void size_batches(recording *self, queue_shape frame, queue_shape region, int devices,
                         spx_track_params *params) {
    const int frames = (int)(BYTES_IN_FLIGHT / ((int64_t)frame.width * frame.height * frame.type));
    const bool moves = self->follower.moves;
    self->depth = moves ? self->follower.lag
                        : MIN(MAX(frames, LEAST_FRAMES_IN_FLIGHT), MOST_FRAMES_IN_FLIGHT);
    const int regions = self->depth * self->count;
    int size = params->batch_size;
    if (!size)
        size = MIN(DEFAULT_BATCH_BYTES / (region.width * region.height * (int)region.type),
                   moves ? CEIL_DIV(self->count, devices)
                         : CEIL_DIV(regions, BATCHES_IN_FLIGHT * devices));
    size = MAX(size, CEIL_DIV(regions, QUEUE_MAX_DEPTH / 2));
    const int batches =
        moves ? self->depth * CEIL_DIV(self->count, size) : CEIL_DIV(regions, size) + 1;
    params->batch_size = size;
    params->queue_depth = MAX(params->queue_depth, CEIL_DIV(batches, devices));
}

static uint64_t hash_image(const spx_image *image) {
    uint64_t hash = HASH_START;
    for (int y = 0; y < image->height; y++)
        hash = hash_bytes(hash, image_row(image, y), image_row_bytes(image));
    return hash;
}

static uint64_t hash_table(const spx_zlut *table) {
    const size_t planes = (size_t)table->planes;
    return hash_bytes(hash_bytes(HASH_START, table->heights, planes * sizeof(double)),
                      table->profiles,
                      planes * (size_t)table->beads * (size_t)table->steps * sizeof(float));
}

static void take_notes(recording *self, const spx_beads_params *params, queue_shape region) {
    static const char *const names[NOTES] = {"region_size", "beads_fingerprint", "zlut_fingerprint",
                                             "gain_fingerprint", "offset_fingerprint"};
    const spx_track_params *track = &params->track;
    const size_t position_bytes = 2 * (size_t)self->count * sizeof(double);
    const uint64_t hashes[NOTES] = {
        0,
        params->positions ? hash_bytes(HASH_START, params->positions, position_bytes) : 0,
        track->zlut ? hash_table(track->zlut) : 0,
        track->gain ? hash_image(track->gain) : 0,
        track->offset ? hash_image(track->offset) : 0,
    };
    for (int i = 0; i < NOTES; i++) {
        snprintf(self->note_texts[i], sizeof *self->note_texts, hashes[i] ? "%016llx" : "none",
                 (unsigned long long)hashes[i]);
        self->notes[2 * i] = names[i];
        self->notes[2 * i + 1] = self->note_texts[i];
    }
    snprintf(self->note_texts[0], sizeof *self->note_texts, "%d x %d", region.width, region.height);
    snprintf(self->height_unit, sizeof self->height_unit, "%.31s",
             track->zlut && *track->zlut->unit ? track->zlut->unit : "height");
}

static size_t state_size(const recording *self) {
    return follower_state_size(&self->follower) + self->references.state_size;
}

static spx_status start(recording *self, spx_device *const *devices, int device_count,
                        queue_shape frame, const spx_beads_params *params) {
    queue_shape region;
    spx_track_params track = params->track;
    track.per_bead = 0;
    self->cuts_regions = params->positions != NULL;
    self->count = params->positions ? params->count : 1;
    TRY(check(params));
    TRY(refuse_unused_options(params));
    TRY(choose_region(params, frame, &region));
    TRY(check_against_frame(params, self->count, frame));
    TRY(follower_start(&self->follower, params, self->count, frame.width, frame.height));
    size_batches(self, frame, region, device_count, &track);
    TRY(spx_track_create_shared(devices, device_count, region.width, region.height, region.type,
                                &track, &self->track));
    TRY(references_start(&self->references, params, self->count));
    const size_t count = (size_t)self->count;
    self->state = malloc(MAX(state_size(self), 1));
    self->gathered = calloc(count, sizeof *self->gathered);
    self->columns = calloc(count * COLUMNS, sizeof(float));
    self->profiles = calloc(count * (size_t)self->track->config.setup.rings.count, sizeof(float));
    if (!self->state || !self->gathered || !self->columns || !self->profiles)
        return OUT_OF_MEMORY();
    take_notes(self, params, region);
    return SPX_OK;
}

static void destroy(void *plan) {
    recording *self = plan;
    spx_track_destroy(&self->track);
    follower_free(&self->follower);
    free(self->references.state);
    free(self->state);
    free(self->gathered);
    free(self->columns);
    free(self->profiles);
    free(self);
}

static spx_status create_shared(spx_device *const *devices, int count, int width, int height,
                                spx_pixel type, const void *params, void **plan,
                                spx_plan_info *info) {
    REQUIRE(count > 0 && is_pixel_type(type));
    TRY(check_image_size(width, height));
    recording *self = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY();
    const spx_status status =
        start(self, devices, count, (queue_shape){width, height, type}, params);
    if (status != SPX_OK) {
        destroy(self);
        return status;
    }
    *plan = self;
    *info = (spx_plan_info){
        .device = spx_track_device(self->track, 0),
        .queue_depth = self->depth,
        .axis_count = 1,
        .axes = {{{"bead", "counted from 0", SPX_INDEX}, self->count, 0, 1}},
        .height_unit = self->height_unit,
        .notes = self->notes,
        .state_size = state_size(self),
    };
    return SPX_OK;
}

static spx_status create(spx_device *device, int width, int height, spx_pixel type,
                         const void *params, void **plan, spx_plan_info *info) {
    return create_shared(&device, 1, width, height, type, params, plan, info);
}

static void restore(void *plan, const void *state) {
    recording *self = plan;
    follower_restore(&self->follower, state);
    if (self->references.state)
        memcpy(self->references.state, (const char *)state + follower_state_size(&self->follower),
               self->references.state_size);
}

static const void *export_state(recording *self) {
    follower_export(&self->follower, self->fetched + 1, self->state);
    if (self->references.state)
        memcpy(self->state + follower_state_size(&self->follower), self->references.state,
               self->references.state_size);
    return self->state;
}

static spx_status submit_frame(recording *self, const spx_image *frame, bool is_lent,
                               uint64_t tag) {
    const spx_track_job job = {(int64_t)tag, NAN};
    REQUIRE(frame);
    if (self->submitted - self->fetched == (uint64_t)self->depth)
        return FAIL(SPX_FULL, "%d frames are in flight; fetch one first", self->depth);
    if (self->cuts_regions)
        TRY(track_submit_frame(self->track, frame, is_lent,
                               follower_positions(&self->follower, self->submitted), self->count,
                               job));
    else
        TRY(spx_track_submit(self->track, frame, &job));
    self->submitted++;
    return self->follower.moves ? spx_track_flush(self->track) : SPX_OK;
}

static spx_status submit(void *plan, const spx_image *frames, uint64_t tag) {
    return submit_frame(plan, frames, false, tag);
}

static spx_status submit_lent(void *plan, const spx_image *frames, uint64_t tag) {
    return submit_frame(plan, frames, true, tag);
}

static spx_status gather_frame(recording *self, double timeout) {
    const size_t steps = (size_t)self->track->config.setup.rings.count;
    for (; self->gathered_count < self->count; self->gathered_count++, self->unread_count--) {
        if (self->unread_count == 0)
            TRY(spx_track_fetch(self->track, timeout, &self->unread, &self->unread_count));
        spx_track_result *result = &self->gathered[self->gathered_count];
        *result = *self->unread++;
        if (result->profile)
            result->profile = memcpy(self->profiles + (size_t)self->gathered_count * steps,
                                     result->profile, steps * sizeof(float));
    }
    self->gathered_count = 0;
    return SPX_OK;
}

static void fill_columns(recording *self, spx_record *record) {
    double drift[3];
    const bool referenced = references_drift(&self->references, self->gathered, drift);
    float *column[COLUMNS];
    for (int i = 0; i < COLUMNS; i++)
        record->columns[i] = column[i] = self->columns + i * self->count;
    for (int bead = 0; bead < self->count; bead++) {
        const spx_track_result *result = &self->gathered[bead];
        const double place[3] = {result->x, result->y, result->z};
        const uint32_t flag = result->flag | (referenced ? 0U : SPX_FLAG_NO_REFERENCE);
        for (int axis = 0; axis < 3; axis++)
            column[SPX_BEAD_X + axis][bead] = referenced ? (float)(place[axis] - drift[axis]) : NAN;
        memcpy(&column[SPX_BEAD_FLAG][bead], &flag, sizeof flag);
        column[SPX_BEAD_MEAN][bead] = result->mean;
        column[SPX_BEAD_MATCH][bead] = result->match;
    }
}

static spx_status fetch(void *plan, double timeout, spx_record *record) {
    recording *self = plan;
    TRY(gather_frame(self, timeout));
    follower_update(&self->follower, self->fetched, self->gathered);
    *record = (spx_record){(uint64_t)self->gathered->job.frame, .details = self->gathered};
    fill_columns(self, record);
    record->state = export_state(self);
    self->fetched++;
    return SPX_OK;
}

/* The plan's options apply as they are, since its params come first in ours. */
static spx_option options[MOST_OPTIONS];

static void list_options(void) {
    spx_option *end = mempcpy(options, own_options, sizeof own_options);
    for (const spx_option *next = spx_track_options();
         next->name && end < options + MOST_OPTIONS - 1; next++)
        *end++ = *next;
}

const spx_method *spx_track_method(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static const spx_method method = {
        .name = "track",
        .summary = "positions of beads in three dimensions",
        .convention = "x runs right and y down; (0, 0) is the centre of the frame's first stored "
                      "pixel; z is the z table's height times z_factor",
        .job_name = "frame",
        .frames_per_job = 1,
        .options = options,
        .columns = columns,
        .params_size = sizeof(spx_beads_params),
        .defaults = defaults,
        .check = check,
        .create = create,
        .submit = submit,
        .fetch = fetch,
        .destroy = destroy,
        .create_shared = create_shared,
        .restore = restore,
        .submit_lent = submit_lent,
    };
    pthread_once(&once, list_options);
    return &method;
}
