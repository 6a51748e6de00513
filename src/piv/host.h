/* The host's vector code, which is built once for each instruction set. */
#ifndef SUBPIX_PIV_HOST_H
#define SUBPIX_PIV_HOST_H

#include "piv/stages.h"

enum { WARP_TILE_WIDTH = 1024, WARP_TILE_HEIGHT = 32 };
enum { FLAT_TILE_WIDTH = 512, FLAT_TILE_HEIGHT = 128 };

typedef struct piv_flattener {
    void (*flatten_tile)(const piv_flattening *job, int side, int left, int top);
} piv_flattener;

typedef struct piv_correlator {
    size_t (*scratch_bytes)(const int plane[2]);
    int (*count_pieces)(const piv_correlation *job);
    void (*correlate)(const piv_correlation *job, int piece, void *scratch);
} piv_correlator;

typedef struct piv_warper {
    void (*warp_tile)(const piv_pass *pass, int left, int top);
} piv_warper;

ISA_DECLARE(piv_flattener, piv_flattener);
ISA_DECLARE(piv_correlator, piv_correlator);
ISA_DECLARE(piv_warper, piv_warper);

/* `type` should be a constant. */
SPX_INLINE const char *pixel_address(const device_image *image, spx_pixel type, int x, int y) {
    return (const char *)image->memory.handle +
           ((ptrdiff_t)image->offset + (ptrdiff_t)y * image->pitch + x) * (ptrdiff_t)type;
}

#endif
