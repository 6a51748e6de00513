/* The stages of a pass, as a table with one implementation for the host and one for GPUs. On a GPU
 * a stage launches its kernel and returns; on the host it returns when it is done. */
#ifndef SUBPIX_PIV_STAGES_H
#define SUBPIX_PIV_STAGES_H

#include "device/device.h"
#include "device/host_prelude.h"
#include "piv/field.h"
#include "subpix/image.h"

typedef struct piv_frames {
    device_image first, second;
    int width, height;
    spx_pixel type;
} piv_frames;

/* All that one pass reads and writes. The memory is a plane of 32-bit values for each that
 * field.h lists, on this pass's grid unless it says otherwise. */
typedef struct piv_pass {
    piv_grid grid, previous_grid;
    bool is_first;
    piv_limits limits;
    piv_frames frames;       /* as given */
    piv_frames warped;       /* floats; the first pass correlates `frames` instead */
    device_memory predictor; /* what the frames were warped by */
    device_memory raw;       /* the field as measured */
    device_memory verdicts;  /* one plane of flags */
    device_memory field;     /* the field as reported */
    device_memory carried;   /* a predictor on the previous grid, until settle() replaces it */
    device_stream *stream;   /* on a GPU, if not the device's own */
} piv_pass;

typedef spx_status piv_stage(void *engine, const piv_pass *pass);

typedef struct piv_stages {
    /* Makes the kernels or scratch memory for these grids, less the empty ones. The caller destroys
     * the engine even after a failure. */
    spx_status (*create)(spx_device *device, spx_pixel type, const piv_grid *grids, int count,
                         void **engine);
    void (*destroy)(void *engine);

    piv_stage *predict;   /* carried -> predictor */
    piv_stage *warp;      /* frames, predictor -> warped */
    piv_stage *correlate; /* frames, or warped and predictor -> raw */
    piv_stage *judge;     /* raw -> verdicts */
    piv_stage *settle;    /* raw, verdicts, predictor -> field, carried */
} piv_stages;

extern const piv_stages piv_host_stages, piv_gpu_stages;

static inline const piv_frames *correlated_frames(const piv_pass *pass) {
    return pass->is_first ? &pass->frames : &pass->warped;
}

#endif
