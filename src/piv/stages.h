/* The stages that take most of the time, as a table with one implementation for the host and one
 * for GPUs. On a GPU a stage launches its kernel and returns; on the host it returns when it is
 * done. */
#ifndef SUBPIX_PIV_STAGES_H
#define SUBPIX_PIV_STAGES_H

#include "device/device.h"
#include "device/host_prelude.h"
#include "piv/correlate_layout.h"
#include "piv/measurement.h"
#include "subpix/image.h"

/* The fewest vectors that are worth handing to another thread of the host. */
enum { VECTORS_PER_PIECE = 512 };

typedef struct piv_frames {
    device_image first, second;
    int width, height;
    spx_pixel type;
} piv_frames;

/* A job that makes the frames which the passes correlate: floats, less the background and the local
 * level of light. */
typedef struct piv_flattening {
    piv_frames frames, flat;  /* flat rows start on, and are padded to, a multiple of 4 px */
    const device_image *mask; /* or NULL */
    const device_memory *backgrounds; /* or NULL: floats, one frame's after the other's */
    device_memory binned;             /* gets the means of 4 x 4 px, unless its pitch is 0 */
    int binned_pitch, binned_rows;    /* the second frame's lie so many rows below the first's */
} piv_flattening;

/* Correlates windows of a shape that is_fused() (shape.h). measurement.h explains the kinds and the
 * memory. */
typedef struct piv_correlation {
    piv_grid grid;
    int kind;
    piv_frames frames;          /* floats whose level is about 0 */
    device_memory guide, peaks; /* an ensemble has the sums of its planes in place of peaks */
    device_memory workspaces;   /* of the size that prepare() asked for */
    const window_shape *shape;  /* NULL for plain windows, which need none of the rest */
    device_memory tables, energy_sums;
} piv_correlation;

/* All that one pass reads and writes. Each memory holds planes of 32-bit values, as field.h and
 * measurement.h list them, on this pass's grid unless stated otherwise. */
typedef struct piv_pass {
    piv_grid grid, previous_grid;
    bool is_first;
    piv_limits limits;
    int margin;               /* px along the frames' borders that the warp leaves out */
    piv_frames frames;        /* floats */
    piv_frames warped;        /* floats; the first pass correlates `frames` instead */
    device_memory predictor;  /* what the frames were warped by */
    device_memory peaks;      /* as the correlator found them */
    device_memory raw;        /* the peak that was chosen for each window */
    device_memory test_flags; /* one plane: the flags that validation gives each vector */
    device_memory field;      /* the field as reported */
    device_memory carried;    /* the previous pass's field without gaps, and then this pass's */
    device_memory workspaces; /* the correlator's */
} piv_pass;

/* What a plan will ask of the stages. */
typedef struct piv_needs {
    spx_pixel type;                 /* of the frames to flatten */
    bool has_mask, has_backgrounds; /* likewise */
} piv_needs;

typedef struct piv_stages {
    /* Makes the kernels or scratch memory. The caller destroys the engine even after a failure. */
    spx_status (*create)(spx_device *device, piv_needs needs, void **engine);
    /* Gets ready for jobs of this grid, kind and shape. */
    spx_status (*prepare)(void *engine, const piv_correlation *job, size_t *workspace_floats);
    void (*destroy)(void *engine);

    spx_status (*flatten)(void *engine, const piv_flattening *job);
    spx_status (*predict)(void *engine, const piv_pass *pass); /* carried -> predictor */
    spx_status (*warp)(void *engine, const piv_pass *pass);    /* frames, predictor -> warped */
    spx_status (*correlate)(void *engine, const piv_correlation *job);
} piv_stages;

extern const piv_stages piv_host_stages, piv_gpu_stages;

static inline window_shape shape_of(const piv_correlation *job) {
    return job->shape ? *job->shape : plain_shape(job->grid.window[0], job->grid.window[1]);
}

static inline int kind_of_windows(const piv_pass *pass) {
    return !pass->is_first ? WINDOWS_WARPED : pass->limits.is_last ? WINDOWS_ONLY : WINDOWS_FIRST;
}

static inline const piv_frames *correlated_frames(const piv_pass *pass) {
    return pass->is_first ? &pass->frames : &pass->warped;
}

#endif
