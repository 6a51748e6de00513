#include "source/source.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

static spx_status open_camera(spx_source *self, const char *name, const source_options *options) {
    TRY(select_frames(name, &self->files.reading, false, &(file_layout){0}, &(selection){0}));
    self->camera_params = *options->camera;
    TRY(spx_options_check(spx_camera_options(), &self->camera_params));
    TRY(camera_open(name, &self->camera_params, options->scene, &self->camera));
    spx_log(SPX_LOG_INFO, "taking frames from %s", camera_description(self->camera));
    return catalogue_of_camera(&self->files, name, camera_shape(self->camera));
}

static spx_status open_files(spx_source *self, const char *const *inputs, int count,
                             const source_options *options) {
    TRY(catalogue_list(&self->files, inputs, count));
    if (options->screen)
        TRY(options->screen(options->context, &self->files));
    return catalogue_probe(&self->files, options->threads, &self->stop);
}

spx_status source_open(const char *const *inputs, int count, const source_options *options,
                       spx_source **source) {
    spx_source *self = *source = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY();
    self->stop = options->stop;
    self->files.reading = options->reading ? *options->reading : spx_reading_defaults();
    self->files.is_lenient = options->is_lenient;
    const spx_status status = options->camera && count == 1 && is_camera_name(inputs[0])
                                  ? open_camera(self, inputs[0], options)
                                  : open_files(self, inputs, count, options);
    if (status != SPX_OK)
        spx_source_close(source);
    return status;
}

void source_rewind(spx_source *self) {
    for (int i = 0; i < self->files.count; i++) {
        pipe_close(self->files.parts[i].pipe);
        self->files.parts[i].pipe = NULL;
    }
    self->part = 0;
    self->in_part = self->next = 0;
}

spx_status source_open_again(const spx_source *first, spx_source **source) {
    spx_source *self = *source = calloc(1, sizeof *self);
    part *parts = self ? calloc((size_t)first->files.count, sizeof *parts) : NULL;
    if (!parts)
        return OUT_OF_MEMORY();
    *self = (spx_source){first->files, first->stop, .borrows_files = true};
    self->files.parts = parts;
    for (int i = 0; i < first->files.count; i++) {
        parts[i] = first->files.parts[i];
        parts[i].pipe = NULL;
    }
    return SPX_OK;
}

static void return_files(catalogue *files) {
    for (int i = 0; i < files->count; i++)
        pipe_close(files->parts[i].pipe);
    free(files->parts);
}

spx_status spx_source_open(const char *const *inputs, int count, spx_source **source) {
    REQUIRE(inputs && source);
    return source_open(inputs, count, &(source_options){0}, source);
}

spx_status spx_source_open_with(const char *const *inputs, int count, const spx_reading *reading,
                                spx_source **source) {
    REQUIRE(inputs && reading && source);
    TRY(spx_options_check(spx_reading_options(), reading));
    return source_open(inputs, count, &(source_options){.reading = reading}, source);
}

void spx_source_close(spx_source **source) {
    if (!source || !*source)
        return;
    camera_close((*source)->camera);
    decoder_free(&(*source)->reader);
    ((*source)->borrows_files ? return_files : catalogue_free)(&(*source)->files);
    free((*source)->pixels);
    free(*source);
    *source = NULL;
}

int64_t spx_source_length(const spx_source *source) {
    return source ? catalogue_length(&source->files) : 0;
}

double spx_source_pixel_size(const spx_source *source) {
    return source ? catalogue_pixel_size(&source->files, &(const part *){NULL}) : NAN;
}

void name_in_part(const part *file, int64_t index, char *name, size_t capacity) {
    if (part_length(file) == 1)
        snprintf(name, capacity, "%s", part_name(file));
    else
        snprintf(name, capacity, "%s[%lld]", part_name(file), (long long)index);
}

void source_name_frame(const spx_source *self, int64_t number, char *name, size_t capacity) {
    const part *file = self->files.parts, *last = file + self->files.count - 1;
    for (; file < last && part_length(file) >= 0 && number >= part_length(file); file++)
        number -= part_length(file);
    name_in_part(file, number, name, capacity);
}

static spx_status blame(const frame_claim *claim, spx_status status) {
    if (status != SPX_ERROR_INPUT)
        return status;
    char name[PATH_MAX];
    name_in_part(claim->part, claim->in_part, name, sizeof name);
    return FAIL(status, "frame %lld, %s: %s", (long long)claim->number, name, spx_last_error());
}

static spx_status read_in_order(spx_source *self, part *file, void *pixels) {
    if (self->in_part == 0 && !file->pipe) {
        const spx_status status = pipe_open(file->path, &file->video, &self->stop, &file->pipe);
        if (status != SPX_OK) {
            pipe_close(file->pipe);
            file->pipe = NULL;
            return status;
        }
    }
    if (!file->pipe)
        return SPX_EMPTY;
    return (self->peeking ? pipe_peek : pipe_read)(file->pipe, self->files.shape, pixels);
}

spx_status source_claim(spx_source *self, void *pixels, frame_claim *claim) {
    for (; self->part < self->files.count; self->part++, self->in_part = 0) {
        part *file = &self->files.parts[self->part];
        *claim = (frame_claim){file, self->in_part, self->next, file->kind != PART_IMAGES};
        const spx_status status = claim->decoded ? read_in_order(self, file, pixels)
                                  : self->in_part < part_length(file) ? SPX_OK
                                                                      : SPX_EMPTY;
        if (status != SPX_EMPTY) {
            self->in_part++;
            self->next++;
            return blame(claim, status);
        }
        pipe_close(file->pipe);
        file->pipe = NULL;
    }
    return FAIL(SPX_EMPTY, "there are no more frames");
}

spx_status source_decode(const spx_source *self, decoder *reader, const frame_claim *claim,
                         void *pixels) {
    const file_layout *layout = &claim->part->layout;
    if (claim->decoded)
        return SPX_OK;
    if (claim->in_part >= claim->part->selection.frames)
        return blame(claim, FAIL(SPX_ERROR_INPUT, "%s", layout->damage));
    spx_status status = decoder_open(reader, claim->part->path);
    if (status == SPX_OK)
        status = decode_selected(reader, layout, &claim->part->selection, claim->in_part,
                                 self->files.shape, pixels);
    if (status != SPX_OK)
        decoder_close(reader); /* a library's state is not trusted after an error */
    return blame(claim, status);
}

spx_status source_seek(spx_source *self, int64_t number) {
    while (self->next < number) {
        frame_claim claim;
        const spx_status status = source_claim(self, NULL, &claim);
        if (status != SPX_OK && status != SPX_ERROR_INPUT)
            return status == SPX_EMPTY ? SPX_OK : status;
    }
    return SPX_OK;
}

spx_status spx_source_read(spx_source *source, spx_image *frame) {
    REQUIRE(source && frame);
    const frame_shape shape = source->files.shape;
    if (!source->pixels)
        source->pixels = malloc(frame_bytes(shape));
    if (!source->pixels)
        return OUT_OF_MEMORY();
    frame_claim claim;
    TRY(source_claim(source, source->pixels, &claim));
    TRY(source_decode(source, &source->reader, &claim, source->pixels));
    *frame = (spx_image){source->pixels, shape.width, shape.height, 0, shape.type};
    return SPX_OK;
}

/* A pipe cannot be read past a fault and then wound back. */
spx_status source_peek(spx_source *self, int64_t end, spx_image *frame) {
    const spx_source before = *self;
    spx_status status;
    self->peeking = true;
    do {
        status = spx_source_read(self, frame);
    } while (status == SPX_ERROR_INPUT && self->next < end &&
             self->files.parts[self->part].kind == PART_IMAGES);
    self->peeking = false;
    self->part = before.part;
    self->in_part = before.in_part;
    self->next = before.next;
    return status;
}

static spx_status read_only_frame(spx_source *source, const char *path, spx_image *image) {
    const file_layout *layout = &source->files.parts->layout;
    if (source->files.count != 1 || layout->frames != 1)
        return FAIL(SPX_ERROR_INPUT, "%s is not a single image; give one that is", path);
    if (layout->damage)
        spx_log(SPX_LOG_WARNING, "taking the one image in %s, though %s", path, layout->damage);
    TRY(spx_source_read(source, image));
    source->pixels = NULL;
    return SPX_OK;
}

spx_status spx_image_load(const char *path, spx_image *image) {
    REQUIRE(path && image);
    *image = (spx_image){0};
    spx_source *source;
    TRY(spx_source_open(&path, 1, &source));
    const spx_status status = read_only_frame(source, path, image);
    spx_source_close(&source);
    return status;
}
