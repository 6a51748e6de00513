/* What a plot needs of a series of any length, in memory that does not grow. */
#ifndef SUBPIX_CLI_VIEW_SERIES_H
#define SUBPIX_CLI_VIEW_SERIES_H

#include <stdint.h>

enum { SERIES_POINTS = 1024, OCTAVES = 32 };

/* Means of neighbouring blocks of frames. */
typedef struct octave {
    double waiting, previous; /* the first half of the next octave's block; the last block here */
    double squares, differences;
} octave;

/* Start from zeros. */
typedef struct series {
    int64_t length;
    int halvings; /* each point is a block of 2 to this power */
    double sums[SERIES_POINTS], counts[SERIES_POINTS];
    octave octaves[OCTAVES];
} series;

/* Takes NaN for a frame without a value. */
void series_add(series *self, double value);

/* The mean of each block, and the frame at its middle. Returns how many there are. */
int series_points(const series *self, double *frames, double *values);

/* The Allan deviation over 1, 2, 4... frames, while there are a few whole blocks. */
int series_allan_deviations(const series *self, double *frames, double *deviations);

#endif
