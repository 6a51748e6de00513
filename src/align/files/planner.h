/* Makes the plans for a movie, and chooses how many of its frames are aligned at once. */
#ifndef SUBPIX_ALIGN_FILES_PLANNER_H
#define SUBPIX_ALIGN_FILES_PLANNER_H

#include "formats/format.h"
#include "sink/stack_writer.h"
#include "subpix/align.h"

/* What a plan depends on. */
typedef struct movie_needs {
    frame_shape shape;
    int64_t length; /* in frames; beyond any real one if it is not known */
    const spx_align_params *params;
    int channels;
} movie_needs;

/* Start from zeros, and set the first two fields. */
typedef struct planner {
    int given_chunk; /* the user's, or 0 */
    bool has_several_movies;

    spx_align *plan;
    stack_writer writer;   /* of the plan's last image, which lasts until it draws another */
    spx_align **followers; /* for the channels that are not measured */
    int follower_count;
    const spx_image *dark, *gain;
    frame_shape shape;
    int capacity;
    int longest_chunk; /* that frames of this shape may have on the plan's device */
    double pixel_size;
    double host_memory;
} planner;

bool planner_suits(const planner *self, const movie_needs *movie);

/* Replaces the plan with one that suits the movie. */
spx_status planner_make(planner *self, spx_device *device, const movie_needs *movie);

void planner_free(planner *self);

/* The frames in a chunk of a movie that the plan suits. One of known length is cut evenly. */
int planner_chunk(const planner *self, const movie_needs *movie);

#endif
