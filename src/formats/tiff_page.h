/* The pixels of one TIFF page, through libtiff. */
#ifndef SUBPIX_FORMATS_TIFF_PAGE_H
#define SUBPIX_FORMATS_TIFF_PAGE_H

#include "formats/format.h"
#include "formats/tiff_open.h"

/* What a file's description adds to the tags of each page. */
typedef struct page_style {
    bool keeps_indices;  /* a palette only says how to display the values */
    bool keeps_polarity; /* and so does min-is-white */
    bool splits_colour;  /* samples that are tagged as RGB are separate images */
    bool has_half_bytes; /* a byte holds two pixels */
} page_style;

/* A page is stored in blocks, which are tiles or strips. It holds `channels` times `depth` images,
 * its layers, which are numbered as they are stored. */
typedef struct tiff_page {
    frame_shape shape;
    sample_format samples;
    float palette[PALETTE_SIZE];
    uint32_t channels, depth;
    uint32_t block_width, block_height, block_depth;
    size_t block_bytes; /* of one sample, if they are separate */
    bool compressed, separate;
} tiff_page;

/* Moves to the page whose directory is at `place`, or 0 for the first. The decoder owns the file.
 */
spx_status open_page(decoder *input, uint64_t place, tiff_file **file);

spx_status read_page(const decoder *input, const tiff_file *file, page_style style,
                     tiff_page *self);

spx_status decode_layer(decoder *input, const tiff_file *file, const tiff_page *self,
                        uint32_t layer, frame_shape wanted, void *pixels);

/* Whether the page is plain rows without gaps, and if so where. */
bool page_as_raster(const tiff_file *file, const tiff_page *self, raster *stored);

/* Fails with libtiff's complaint. */
spx_status tiff_damaged(const tiff_file *file);

#endif
