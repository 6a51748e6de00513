/* What the host tells the code that locates a bead, and what it gets back. Kernels and the host
 * both compile this, so it holds only 32-bit values. Lengths are in downsampled pixels. */
#ifndef SUBPIX_TRACK_SETUP_H
#define SUBPIX_TRACK_SETUP_H

enum { BY_QI, BY_COM, BY_XCOR1D, BY_GAUSS2D };

enum {
    BEAD_NO_SIGNAL = 4,
    BEAD_AT_EDGE = 8,
    BEAD_OUT_OF_RANGE = 16,
    BEAD_NOT_CONVERGED = 32,
    BEAD_OUTLIER = 64,
};

enum {
    BLOCK = 16,  /* arrays are padded to this, a multiple of every vector's lanes */
    LINES = 7,   /* scratch arrays, each of a track_setup's `line_length` and a block either side */
    SUPPORT = 5, /* planes that the table is interpolated through */
};

/* Ring i, below `count`, has the radius first + i * spacing. */
typedef struct ring_grid {
    float first, spacing;
    int count, padded_count;
} ring_grid;

typedef struct track_setup {
    int width, height;
    int binning; /* stored pixels along one side of a downsampled one */
    int method, iterations;
    float mass_cut;      /* com_bgcorrection */
    ring_grid fit_rings; /* for xcor1d, distances along an axis */
    int band_rows;       /* that xcor1d averages on either side of the centre */
    float sigma;
    ring_grid rings; /* of the profile */
    int line_length;
    int planes, padded_planes; /* 0 without a table */
    int correction_pitch;      /* 0 without gain or offset */
    int result_words;          /* a region_result, and its profile if that is kept */
} track_setup;

typedef struct region_job {
    int table;
    int correction_start; /* the region's first pixel in the images of gain and offset */
    float x, y;           /* where the bead is expected */
} region_job;

/* z counts from the table's first height. */
typedef struct region_result {
    float x, y, z;
    float guess_x, guess_y;
    float mean, match;
    float precision;
    unsigned flag;
} region_result;

enum { RESULT_WORDS = 9 };

/* A bead's table has a row for each ring: its value in each plane, and then a block whose first
 * value is 1 if the ring may be used and 0 if not. A last row has, for each plane, the share of a
 * profile's variance that a match there may leave unexplained. */
SPX_INLINE int table_row_length(track_setup setup) {
    return setup.padded_planes + BLOCK;
}

SPX_INLINE int table_length(track_setup setup) {
    return (setup.rings.count + 1) * table_row_length(setup);
}

#endif
