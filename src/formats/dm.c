/* Gatan DigitalMicrograph's DM3 and DM4 images and stacks. Rows are taken in stored order, and the
 * calibration of brightness is not applied. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "formats/dm_tags.h"

enum { MOST_IMAGES = 8, MOST_AXES = 5, COLOUR_TYPE = 23 };

typedef struct dm_axis {
    double length, scale;
    char unit[DM_TEXT_SIZE];
} dm_axis;

typedef struct dm_image {
    bool has_data, big_endian, is_thumbnail, is_spectrum;
    uint64_t start, bytes, rank;
    double type;
    dm_axis axes[MOST_AXES]; /* x, y, and then that of the stack */
} dm_image;

typedef struct dm_contents {
    dm_image images[MOST_IMAGES];
    bool has_more_images;
} dm_contents;

/* `path` starts below the image's own group, and `positions` at the root. */
static void note_image_tag(dm_image *image, const char *path, const dm_tag *tag) {
    if (strcmp(path, "ImageData/Data") == 0) {
        image->has_data = true;
        image->start = tag->start;
        image->bytes = tag->bytes;
        image->big_endian = tag->big_endian;
    } else if (strcmp(path, "ImageData/DataType") == 0) {
        image->type = tag->number;
    } else if (strcmp(path, "ImageData/Dimensions/#") == 0) {
        image->rank = tag->positions[4] + 1;
        if (image->rank <= MOST_AXES)
            image->axes[image->rank - 1].length = tag->number;
    } else if (strcmp(path, "ImageData/Calibrations/Dimension/#/Scale") == 0) {
        if (tag->positions[5] < MOST_AXES)
            image->axes[tag->positions[5]].scale = tag->number;
    } else if (strcmp(path, "ImageData/Calibrations/Dimension/#/Units") == 0) {
        if (tag->positions[5] < MOST_AXES)
            memcpy(image->axes[tag->positions[5]].unit, tag->text, DM_TEXT_SIZE);
        image->is_spectrum |= strstr(tag->text, "eV") != NULL;
    } else if (strcmp(path, "ImageTags/Meta Data/Format") == 0) {
        image->is_spectrum |= strcasestr(tag->text, "spectrum") != NULL;
    }
}

static void note_tag(void *user, const dm_tag *tag) {
    static const char IMAGE[] = "ImageList/#/";
    dm_contents *contents = user;
    if (strncmp(tag->path, IMAGE, strlen(IMAGE)) == 0) {
        if (tag->positions[1] < MOST_IMAGES)
            note_image_tag(&contents->images[tag->positions[1]], tag->path + strlen(IMAGE), tag);
        else
            contents->has_more_images = true;
    } else if (strcmp(tag->path, "Thumbnails/#/ImageIndex") == 0) {
        if (tag->number >= 0 && tag->number < MOST_IMAGES)
            contents->images[(int)tag->number].is_thumbnail = true;
    }
}

/* The list of thumbnails comes last, so a cut file's is known by being first and in colour. */
static spx_status choose_image(const dm_contents *contents, const char *damage,
                               const dm_image **chosen) {
    int count = 0;
    for (int i = 0; i < MOST_IMAGES; i++) {
        const dm_image *image = &contents->images[i];
        if (image->has_data && !image->is_thumbnail &&
            !(damage && i == 0 && image->type == COLOUR_TYPE)) {
            *chosen = image;
            count++;
        }
    }
    if (count > 1 || contents->has_more_images)
        return FAIL(SPX_ERROR_INPUT, "it holds several separate images, which need not be frames "
                                     "in time; save each in a file of its own");
    if (count == 0)
        return FAIL(SPX_ERROR_INPUT, "%s", damage ? damage : "it holds no image");
    return SPX_OK;
}

static spx_status read_samples(const dm_image *image, sample_format *samples) {
    static const struct {
        int type, bits;
        sample_kind kind;
    } types[] = {{1, 16, SIGNED_SAMPLES},    {2, 32, FLOAT_SAMPLES},  {6, 8, UNSIGNED_SAMPLES},
                 {7, 32, SIGNED_SAMPLES},    {9, 8, SIGNED_SAMPLES},  {10, 16, UNSIGNED_SAMPLES},
                 {11, 32, UNSIGNED_SAMPLES}, {12, 64, FLOAT_SAMPLES}, {14, 8, UNSIGNED_SAMPLES}};
    const double type = image->type;
    for (int i = 0; i < LENGTH(types); i++) {
        if (types[i].type == type) {
            *samples = (sample_format){types[i].kind, types[i].bits, image->big_endian, 1};
            return SPX_OK;
        }
    }
    const bool is_complex = type == 3 || type == 5 || type == 13 || type == 27 || type == 28;
    return FAIL(SPX_ERROR_INPUT, "its pixels are %s (DM data type %g); save it as real numbers",
                is_complex                         ? "complex, as a Fourier transform's are"
                : type == COLOUR_TYPE || type == 8 ? "colours"
                                                   : "of an unknown kind",
                type);
}

/* The lengths are small and whole once they have passed this. */
static bool fills_its_data(const dm_image *image, int bits) {
    double bytes = bits / 8.0;
    for (uint64_t i = 0; i < image->rank; i++) {
        const double length = image->axes[i].length;
        if (!(length >= 1 && length <= UINT32_MAX && length == floor(length)))
            return false;
        bytes *= length;
    }
    return bytes == (double)image->bytes;
}

static spx_status check_kind(const dm_image *image) {
    if (image->is_spectrum)
        return FAIL(SPX_ERROR_INPUT, "it holds a spectrum or a spectrum image, not frames in time");
    if (image->rank == 1)
        return FAIL(SPX_ERROR_INPUT, "it holds a spectrum or a line profile, not an image");
    if (image->rank > 3)
        return FAIL(SPX_ERROR_INPUT,
                    "it has %llu dimensions, as a 4D-STEM scan has, and not frames in time",
                    (unsigned long long)image->rank);
    return SPX_OK;
}

typedef struct dm_unit {
    const char *name;
    double size;
} dm_unit;

static const dm_unit ANGSTROMS[] = {{"pm", 0.01},    {"A", 1},    {"nm", 10},  {"um", 1e4},
                                    {"micron", 1e4}, {"mm", 1e7}, {"m", 1e10}, {0}};
static const dm_unit SECONDS[] = {{"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1},
                                  {"sec", 1},   {"min", 60},  {"h", 3600},  {0}};

/* 0 if the axis is not in one of these units. */
static double step_in(const dm_unit *units, const dm_axis *axis) {
    for (; units->name; units++)
        if (strcmp(units->name, axis->unit) == 0 && isnormal(axis->scale))
            return fabs(axis->scale) * units->size;
    return 0;
}

static spx_status read_calibration(const decoder *input, const dm_image *image,
                                   file_layout *layout) {
    const double across = step_in(ANGSTROMS, &image->axes[0]);
    const bool is_square = fabs(step_in(ANGSTROMS, &image->axes[1]) - across) <= 1e-5 * across;
    layout->pixel_size = is_square ? across : 0;
    if (layout->frames == 1)
        return SPX_OK;
    const dm_axis *stack = &image->axes[2];
    layout->interval = step_in(SECONDS, stack);
    if (layout->interval > 0 || !*stack->unit || strncasecmp(stack->unit, "frame", 5) == 0)
        return SPX_OK;
    if (step_in(ANGSTROMS, stack) == 0)
        return FAIL(SPX_ERROR_INPUT,
                    "its images are steps in '%s', not frames in time; if they are, clear the "
                    "calibration of its third axis",
                    stack->unit);
    if (is_square)
        layout->planes = layout->frames;
    else
        spx_log(SPX_LOG_WARNING,
                "%s gives x, y and its third axis lengths that fit no camera, so they are ignored "
                "and its images are taken as frames in time",
                input->path);
    return SPX_OK;
}

static spx_status describe(const decoder *input, const dm_image *image, file_layout *layout) {
    /* The tags are in the order of the alphabet, so the pixels come before their dimensions. */
    if (layout->damage && !image->rank)
        return FAIL(SPX_ERROR_INPUT, "it is cut short or damaged before the size of its frames, "
                                     "which DM files keep after the pixels; copy it again");
    raster stored = {.start = image->start};
    TRY(read_samples(image, &stored.samples));
    if (image->rank <= MOST_AXES && !fills_its_data(image, stored.samples.bits))
        return FAIL(SPX_ERROR_INPUT,
                    "its dimensions do not match its %llu bytes of pixels, so it is cut short or "
                    "damaged; copy it again",
                    (unsigned long long)image->bytes);
    TRY(check_kind(image));
    TRY(make_shape((int64_t)image->axes[0].length, (int64_t)image->axes[1].length, &stored.samples,
                   &layout->shape));
    stored.stride = stored_row_bytes(&stored.samples, (size_t)layout->shape.width);
    TRY(count_stored_frames(input, stored.start, stored.stride * (size_t)layout->shape.height,
                            image->rank == 3 ? (int64_t)image->axes[2].length : 1, layout));
    if (!(layout->details = malloc(sizeof stored)))
        return OUT_OF_MEMORY();
    memcpy(layout->details, &stored, sizeof stored);
    return read_calibration(input, image, layout);
}

static spx_status probe(decoder *input, file_layout *layout) {
    dm_contents contents = {0};
    const dm_image *image = NULL;
    if (walk_dm_tags(input, note_tag, &contents) != SPX_OK)
        TRY(note_damage(layout));
    TRY(choose_image(&contents, layout->damage, &image));
    return describe(input, image, layout);
}

static spx_status decode(decoder *input, const file_layout *layout, int frame, frame_shape wanted,
                         void *pixels) {
    TRY(check_shape(layout->shape, wanted));
    raster stored = *(const raster *)layout->details;
    stored.start += (uint64_t)frame * stored.stride * (uint64_t)wanted.height;
    return read_raster(input, &stored, wanted, pixels);
}

const image_format dm_format = {"Gatan DM", "dm3 dm4", has_dm_header, probe, decode};
