/* A movie's motion as RELION's motion correction writes it. */
#ifndef SUBPIX_ALIGN_FILES_STAR_H
#define SUBPIX_ALIGN_FILES_STAR_H

#include "align/files/calibration.h"
#include "align/files/local_model.h"

/* Start from zeros, set the fields up to `first`, and call star_begin(). */
typedef struct star_movie {
    const char *name;
    const catalogue *files;
    const calibration *calibration;
    const spx_align_params *params;
    int64_t first; /* of the frames that are aligned */

    int64_t count;
    const float (*drift)[2];
    local_model local;
    int *hot_pixels; /* x and y of each */
    int hot_count;
} star_movie;

void star_begin(star_movie *self);

/* Takes in the plan's last run. `drift` has all the frames so far, and must stay valid until the
 * next call or the end. */
spx_status star_add(star_movie *self, const spx_align *plan, const spx_align_result *result,
                    const float (*drift)[2]);

spx_status star_save(const star_movie *self, const char *path);
void star_free(star_movie *self);

/* Writes RELION's accumulated motion as three numbers: in all, early and late. */
enum { MOTION_TEXT_SIZE = 96 };
const char *star_describe_motion(const star_movie *self, char text[MOTION_TEXT_SIZE]);

/* Prints a file's name as one value. */
void star_print_name(FILE *stream, const char *name);

/* Starts a block that is a table. The labels end with NULL. */
void star_print_loop(FILE *stream, const char *block, const char *const *labels);

int kilovolts_of(const spx_align_params *params);

#endif
