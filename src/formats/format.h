/* What the reader of one file format provides, and what it may use. Its messages give the cause
 * alone, starting "it" or "its"; the caller adds the file's name. */
#ifndef SUBPIX_FORMATS_FORMAT_H
#define SUBPIX_FORMATS_FORMAT_H

#include "formats/samples.h"
#include "subpix/io.h"

enum { HEAD_BYTES = 1024 };

typedef struct frame_shape {
    int width, height;
    spx_pixel type;
} frame_shape;

/* What a look at a file's headers found. It counts the images as they are stored, whatever their
 * channel or plane. What a format does not know it leaves 0. */
typedef struct file_layout {
    const struct image_format *format;
    const spx_reading *reading; /* is set before probe(), like the format */
    frame_shape shape;
    int frames;        /* images that are there whole */
    uint64_t *places;  /* from malloc(): where each image's header is */
    char *damage;      /* from malloc(): why nothing after those images can be read */
    void *details;     /* from malloc(): whatever else decode() needs */
    double pixel_size; /* angstrom */
    double interval;   /* seconds from one time to the next, as the header says */
    double *times;     /* from malloc(): seconds, for each image, on the camera's own clock */

    uint64_t header_hash; /* of what a header in another file says */
    bool is_double_frame; /* its two times are a pair, and the next file starts another */

    /* The image of channel c and plane z at time t is number c * channel_step + z * plane_step +
     * t * time_step, for t below time_count. Without steps, channels vary fastest and times
     * slowest, and without a count there are as many times as the images give. */
    int channels, planes;
    int channel_step, plane_step, time_step, time_count;
} file_layout;

/* One thread's open file and working memory. Start from zeros. */
typedef struct decoder {
    const char *path; /* NULL while nothing is open */
    int file;
    uint64_t size;
    uint8_t head[HEAD_BYTES]; /* the file's start, padded with zeros */
    void *scratch;
    size_t scratch_size;
    void *stored; /* compressed bytes, while the scratch takes what they become */
    size_t stored_size;
    float *summand; /* for one frame of a group */
    void *state;    /* a format's own, with the function that frees it */
    void (*free_state)(void *state);
} decoder;

/* The options of spx_reading that a format heeds itself. Any other group is summed for it. */
enum { TAKES_DATASET = 1, TAKES_UPSAMPLE = 2, SUMS_GROUPS = 4 };
/* Any program may save frames so, and a folder may mix such formats. */
enum { IS_GENERAL = 8 };

typedef struct image_format {
    const char *name;
    const char *extensions; /* between spaces; a folder gives the files that end in one */
    bool (*recognises)(const decoder *input);
    spx_status (*probe)(decoder *input, file_layout *layout);
    /* Checks the frame against `wanted`, and fills rows without gaps. */
    spx_status (*decode)(decoder *input, const file_layout *layout, int frame, frame_shape wanted,
                         void *pixels);
    unsigned traits;
} image_format;

/* Does nothing if that very string is open already. */
spx_status decoder_open(decoder *self, const char *path);
void decoder_close(decoder *self);
void decoder_free(decoder *self);
void decoder_drop_state(decoder *self);

void layout_free(file_layout *layout);

/* Whether the name ends in a dot and one of the words, in any case. */
bool has_extension(const char *path, const char *words);

static inline size_t frame_bytes(frame_shape shape) {
    return (size_t)shape.width * (size_t)shape.height * shape.type;
}

static inline bool same_size(frame_shape a, frame_shape b) {
    return a.width == b.width && a.height == b.height;
}

/* Finds the size that most frames have (Boyer and Moore 1991), or the first after a tie. */
typedef struct size_vote {
    frame_shape leader;
    int64_t lead;
} size_vote;
void cast_votes(size_vote *vote, frame_shape shape, int64_t count);

/* Checks a header against our limits. */
spx_status make_shape(int64_t width, int64_t height, const sample_format *samples,
                      frame_shape *shape);
spx_status check_shape(frame_shape found, frame_shape wanted);

/* Refuses a header that claims more bytes than the file could hold at the best compression. */
spx_status check_claim(const decoder *input, uint64_t bytes, uint64_t best_ratio);

/* Sets how many of the `claimed` frames, stored end to end from `start`, are there. */
spx_status count_stored_frames(const decoder *input, uint64_t start, uint64_t bytes,
                               int64_t claimed, file_layout *layout);

/* Adds a frame whose header is at `place`. */
spx_status add_place(file_layout *layout, uint64_t place);

/* Keeps the last error as the reason why the file ends here. */
spx_status note_damage(file_layout *layout);

/* Each makes that buffer at least this large. Its contents are lost. */
spx_status reserve_scratch(decoder *self, size_t bytes);
spx_status reserve_stored(decoder *self, size_t bytes);
spx_status read_at(const decoder *input, uint64_t place, size_t bytes, void *target);

/* Uncompressed rows. */
typedef struct raster {
    sample_format samples;
    uint64_t start;
    size_t stride;
    bool bottom_up;
} raster;
spx_status read_raster(decoder *input, const raster *stored, frame_shape wanted, void *pixels);

#endif
