/* The job that aligns one movie, chunk by chunk, and writes its sum and what was asked beside it.
 */
#ifndef SUBPIX_ALIGN_FILES_MOVIE_JOB_H
#define SUBPIX_ALIGN_FILES_MOVIE_JOB_H

#include "align/files/channels.h"
#include "align/files/movie_images.h"
#include "align/files/star.h"
#include "run/run.h"

/* Start from zeros, and set the fields above `run`. */
typedef struct movie_job {
    const spx_align_job *job;
    const spx_align_params *given;
    char paths[MOVIE_FILES][PATH_MAX]; /* empty for a file that is not wanted */
    planner *planner;
    calibration **calibrations;
    const char *series_fingerprint; /* or NULL */
    /* Is called when all frames are read, before the last of them are aligned. */
    void (*on_all_read)(void *user);
    void *user;

    run run;
    spx_run_report report;
    spx_method method;
    spx_align_params params;  /* as given, with the movie's pixel size */
    spx_align_params planned; /* and with its calibration */
    calibration *calibration;
    char fingerprints[2][CHECKSUM_TEXT_SIZE];
    const char *notes[5];
    spx_image *chunk;
    int chunk_count;
    channel_reader channels;
    movie_images images;
    star_movie star;
    float *local_values;
    float (*drift)[2];
    int64_t count, flagged;
    double busy_seconds; /* of aligning and writing */
    bool is_unaligned;   /* the finished sum has no trusted frame */
} movie_job;

/* As run_open() and run_close(), of the movie's run. */
spx_status movie_job_open(movie_job *self, const spx_run_params *params, run_resources *resources);
spx_status movie_job_close(movie_job *self, spx_status status);

/* Whether a movie that is measured needs the plan for nothing but movie_images_begin_sum(). */
bool can_close_later(const movie_job *self);

/* Whether the present plan can align the whole of an open movie as one chunk. */
bool is_one_chunk(const movie_job *self);

#endif
