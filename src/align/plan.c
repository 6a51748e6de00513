/* An alignment plan: its parts, and the order in which a run goes through them. */
#include <stdlib.h>
#include <string.h>

#include "align/options.h"
#include "align/patches.h"
#include "align/rigid.h"
#include "align/running_sum.h"
#include "base/image.h"
#include "queue/queue.h"

ISA_DECLARE(stage_set, align_stages);

struct spx_align {
    spx_align_params params;
    workspace work;
    movie movie;
    rigid_search rigid;
    patch_grid patches;
    running_sum running_sum;
    spx_array *image;
    float *dx, *dy, *scores;
    uint32_t *flags;

    int64_t frames_seen;
    bool is_local;
};

/* The host and some drivers grant memory that they lack, and the process is killed when it uses it.
 * Every plan holds at least this many images of floats besides its frames. */
enum { LEAST_OTHER_IMAGES = 14 };

static spx_status check_room(const movie *frames, const spx_device *device) {
    const double bytes = (double)frames->size[0] * frames->size[1] * sizeof(float) *
                         (frames->capacity + LEAST_OTHER_IMAGES);
    if (bytes > (double)device->info.memory)
        return FAIL(SPX_ERROR_MEMORY, "the plan needs over %.1f MB, and the device has %.1f MB",
                    bytes / 1e6, (double)device->info.memory / 1e6);
    return SPX_OK;
}

/* Uploads, transforms and draws one blank frame, so that a GPU that cannot is found out while the
 * plan can still move to another device. */
static spx_status rehearse(spx_align *self) {
    movie *frames = &self->movie;
    spx_image blank = {.width = frames->size[0], .height = frames->size[1], .type = frames->type};
    TRY(workspace_host(&self->work, (size_t)blank.height, image_row_bytes(&blank), &blank.data));
    TRY(movie_load(frames, &blank, 1, self->running_sum.grid.pixels));
    TRY(running_sum_render(&self->running_sum, frames->frames, false, frames->template));
    spx_align_reset(self);
    return spx_device_finish(self->work.device);
}

static spx_status allocate_resources(void *plan, spx_device *device) {
    spx_align *self = plan;
    workspace *work = &self->work;
    movie *frames = &self->movie;
    *frames = (movie){work,
                      {frames->size[0], frames->size[1]},
                      frames->type,
                      frames->capacity,
                      .params = &self->params};
    TRY(check_room(frames, device));
    TRY(workspace_open(work, device, (const stage_set *[]){ISA_LIST(align_stages)}));
    TRY(movie_create(frames));
    TRY(running_sum_create(&self->running_sum, frames));
    TRY(rigid_create(&self->rigid, frames, self->running_sum.grid));
    if (self->params.patches[0])
        TRY(patches_create(&self->patches, frames));
    void *const columns[] = {&self->dx, &self->dy, &self->scores, &self->flags};
    for (int i = 0; i < LENGTH(columns); i++)
        TRY(workspace_host(work, (size_t)frames->capacity, sizeof(float), columns[i]));
    const bin_ratio ratio = self->running_sum.ratio;
    const int pixels =
        binned_length(frames->size[0], ratio) * binned_length(frames->size[1], ratio);
    TRY(spx_array_create(device, (size_t)pixels * sizeof(float), &self->image));
    if (!self->params.leave_on_device)
        TRY(array_prepare(self->image, ON_HOST, SPX_OVERWRITE));
    TRY(spx_device_finish(device)); /* new memory is zeroed there, and uploads must come after */
    return is_host(device) ? SPX_OK : rehearse(self);
}

static void free_resources(void *plan) {
    spx_align *self = plan;
    spx_array_destroy(&self->image);
    intake_destroy(&self->movie.intake);
    workspace_close(&self->work);
}

spx_status spx_align_create(spx_device *device, int width, int height, spx_pixel type, int frames,
                            const spx_align_params *params, spx_align **align) {
    REQUIRE(align);
    *align = NULL;
    REQUIRE(device && is_pixel_type(type) && frames > 0 && frames <= SPX_ALIGN_MAX_FRAMES);
    const spx_align blank = {params ? *params : spx_align_defaults(),
                             .movie = {NULL, {width, height}, type, frames}};
    TRY(align_check_params(&blank.params, width, height));
    return create_plan(device, &blank, sizeof blank,
                       (plan_resources){allocate_resources, free_resources}, align);
}

void spx_align_destroy(spx_align **align) {
    if (!align || !*align)
        return;
    if (!is_inherited((*align)->work.device)) {
        free_resources(*align);
        free(*align);
    }
    *align = NULL;
}

spx_device *spx_align_device(const spx_align *align) {
    return align ? align->work.device : NULL;
}

void spx_align_reset(spx_align *align) {
    if (!align)
        return;
    align->frames_seen = align->running_sum.frames = align->movie.count = 0;
    align->rigid.start[0] = align->rigid.start[1] = 0;
}

/* The arguments of a call, for work that is done on another thread. */
typedef struct request {
    spx_align *plan;
    const spx_image *images;
    int count;
    const spx_align *leader;
    const movie_frame *frame; /* to render; NULL for the sum */
    bool is_local;
} request;

/* Returns how many frames are trusted. */
static int publish(spx_align *self) {
    int trusted = 0;
    for (int i = 0; i < self->movie.count; i++) {
        const movie_frame *frame = &self->movie.frames[i];
        self->dx[i] = frame->flag ? NAN : (float)frame->drift[0];
        self->dy[i] = frame->flag ? NAN : (float)frame->drift[1];
        self->scores[i] = frame->is_lost ? NAN : (float)self->rigid.search.fits[i].score;
        self->flags[i] = frame->flag;
        trusted += !frame->flag;
    }
    return trusted;
}

static spx_status align_frames(void *context) {
    const request *call = context;
    spx_align *self = call->plan;
    movie *frames = &self->movie;
    frames->frames_before = self->frames_seen;
    frames->template_frames = self->running_sum.frames;
    if (frames->template_frames)
        TRY(running_sum_template(&self->running_sum));
    TRY(movie_load(frames, call->images, call->count, self->running_sum.grid.pixels));
    self->frames_seen += call->count;
    TRY(find_rigid_drift(&self->rigid));
    self->is_local = false;
    if (publish(self) == 0)
        return SPX_OK;
    if (self->params.patches[0]) {
        TRY(find_local_motion(&self->patches, frames, &self->is_local));
        TRY(registration_remember(&self->patches.search));
    }
    TRY(registration_remember(&self->rigid.search));
    return running_sum_add(&self->running_sum, self->is_local);
}

static spx_status follow_leader(void *context) {
    const request *call = context;
    spx_align *self = call->plan;
    movie *frames = &self->movie;
    frames->frames_before = self->frames_seen;
    frames->template_frames = 0;
    TRY(movie_load(frames, call->images, call->count, self->running_sum.grid.pixels));
    self->frames_seen += call->count;
    self->is_local = call->leader->is_local;
    for (int i = 0; i < frames->count; i++) {
        movie_frame *own = &frames->frames[i];
        const movie_frame *led = &call->leader->movie.frames[i];
        memcpy(own->drift, led->drift, sizeof own->drift);
        memcpy(own->local, led->local, sizeof own->local);
        own->flag = own->is_lost ? SPX_FLAG_NO_SIGNAL : led->flag;
    }
    return running_sum_add(&self->running_sum, self->is_local);
}

/* Checks the request's frames, and does the work on them. */
static spx_status take_frames(request *call, spx_status (*work)(void *context)) {
    const spx_image *frames = call->images;
    const int count = call->count;
    movie *own = &call->plan->movie;
    if (count > own->capacity)
        return FAIL(SPX_ERROR_ARGUMENT, "there are %d frames, but the plan is for %d at once",
                    count, own->capacity);
    for (const spx_image *frame = frames; frame < frames + count; frame++)
        if (frame->data || frame->array)
            TRY(queue_check_frame((queue_shape){own->size[0], own->size[1], own->type}, 1, frame));
    const spx_status status = workspace_within(&call->plan->work, work, call);
    if (status != SPX_OK)
        own->count = 0;
    return status;
}

spx_status spx_align_follow(spx_align *align, const spx_align *leader, const spx_image *frames,
                            int count) {
    REQUIRE(align && leader && leader != align && frames);
    REQUIRE(count > 0 && count == leader->movie.count);
    REQUIRE(align->movie.size[0] == leader->movie.size[0] &&
            align->movie.size[1] == leader->movie.size[1]);
    return take_frames(&(request){align, frames, count, leader}, follow_leader);
}

spx_status spx_align_run(spx_align *align, const spx_image *frames, int count,
                         spx_align_result *result) {
    REQUIRE(align && frames && count > 0 && result);
    TRY(take_frames(&(request){align, frames, count}, align_frames));
    *result = (spx_align_result){count,
                                 align->dx,
                                 align->dy,
                                 align->scores,
                                 align->flags,
                                 align->is_local,
                                 align->movie.repaired_pixels};
    return SPX_OK;
}

static spx_status draw(void *context) {
    const request *call = context;
    const spx_align *self = call->plan;
    void *handle;
    TRY(spx_array_device(self->image, SPX_OVERWRITE, &handle));
    return call->frame ? running_sum_render(&self->running_sum, call->frame, call->is_local,
                                            self->image->memory)
                       : running_sum_sum(&self->running_sum, self->image->memory);
}

static spx_status expose(spx_align *self, const movie_frame *frame, bool is_local,
                         spx_image *image) {
    TRY(workspace_within(&self->work, draw,
                         &(request){self, .frame = frame, .is_local = is_local}));
    const spx_image whole = {.width = binned_length(self->movie.size[0], self->running_sum.ratio),
                             .height = binned_length(self->movie.size[1], self->running_sum.ratio),
                             .type = SPX_F32,
                             .array = self->image};
    *image = whole;
    return self->params.leave_on_device ? SPX_OK : image_on_host(&whole, image);
}

spx_status spx_align_sum(spx_align *align, spx_image *sum) {
    REQUIRE(align && sum);
    if (align->running_sum.frames == 0)
        return FAIL(SPX_EMPTY, "no frame could be aligned");
    return expose(align, NULL, false, sum);
}

spx_status spx_align_unaligned_sum(spx_align *align, spx_image *sum) {
    REQUIRE(align && sum);
    if (align->frames_seen == 0)
        return FAIL(SPX_EMPTY, "the plan has had no frames");
    const movie_frame all = {align->movie.unshifted, .level = (float)align->movie.unshifted_level};
    return expose(align, &all, false, sum);
}

spx_status spx_align_frame(spx_align *align, int index, spx_image *frame) {
    REQUIRE(align && frame && index >= 0 && index < align->movie.count);
    const movie_frame *own = &align->movie.frames[index];
    if (own->is_lost)
        return FAIL(SPX_EMPTY, "that frame was lost");
    return expose(align, own, align->is_local && !own->flag, frame);
}

spx_status spx_align_motion(const spx_align *align, int index, double x, double y, double *dx,
                            double *dy) {
    REQUIRE(align && dx && dy && index >= 0 && index < align->movie.count);
    const movie_frame *frame = &align->movie.frames[index];
    const float position[2] = {(float)(2 * x / (align->movie.size[0] - 1) - 1),
                               (float)(2 * y / (align->movie.size[1] - 1) - 1)};
    *dx = frame->flag ? NAN : frame->drift[0] + local_motion(frame->local[0], position);
    *dy = frame->flag ? NAN : frame->drift[1] + local_motion(frame->local[1], position);
    return SPX_OK;
}

spx_status spx_align_repaired(const spx_align *align, int *positions, int count) {
    REQUIRE(align && align->movie.count > 0 && count == align->movie.repaired_pixels);
    if (count == 0)
        return SPX_OK;
    REQUIRE(positions);
    TRY(device_check(align->work.device));
    return movie_list_defects(&align->movie, positions);
}
