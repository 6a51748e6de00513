/* Reads frames from all over a recording, before it is measured. */
#ifndef SUBPIX_PIV_FILES_SURVEY_H
#define SUBPIX_PIV_FILES_SURVEY_H

#include "piv/files/still_map.h"
#include "source/schedule.h"

/* Start from zeros, and set the first two fields. */
typedef struct survey {
    const spx_source *source;
    schedule plan;
    spx_source *reader;
    spx_image samples[MOST_STILL_SAMPLES];
    int sample_count;
} survey;

/* Comes first, and gives the plan an end. A video is read for that, for at most `span` frames. */
spx_status survey_find_end(survey *self, int64_t span);

/* Goes back to the start, from where frames are read in rising order. */
spx_status survey_rewind(survey *self);

/* `side` is 0 for a pair's first frame and 1 for its second. The frame has no pixels if it cannot
 * be read, which the run itself will report. */
spx_status survey_read(survey *self, int64_t pair, int side, spx_image *frame);

/* Fills the samples with different frames from that side of pairs that lie far apart. */
spx_status survey_read_samples(survey *self, int side);

void survey_free(survey *self);

#endif
