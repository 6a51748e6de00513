/* HDF5 data sets that are stored in chunks. libhdf5 gives a filler, without a word, for a chunk
 * that was never written or has been cut off, so each is looked up before it is believed. */
#ifndef SUBPIX_FORMATS_HDF5_CHUNKS_H
#define SUBPIX_FORMATS_HDF5_CHUNKS_H

#include "formats/hdf5_axes.h"

typedef struct hdf5_chunks {
    hsize_t lengths[H5S_MAX_RANK];
    bool is_filtered;
    double bytes;                       /* of one chunk, unpacked */
    size_t cached_chunks, cached_bytes; /* what it takes to unpack each chunk only once */
} hdf5_chunks;

/* `creation` is the data set's list of properties. Refuses filters that are not installed. */
spx_status read_hdf5_chunks(hid_t creation, const hdf5_axes *axes, size_t sample_bytes,
                            hdf5_chunks *chunks);

/* False too if a chunk is plainly of the wrong size, as libhdf5 would read past its end. */
bool is_image_written(hid_t dataset, const hdf5_axes *axes, const hdf5_chunks *chunks, int image);

/* How many of the images there are before a recording that was stopped early ends. */
int count_written_images(hid_t dataset, const hdf5_axes *axes, const hdf5_chunks *chunks,
                         int images);

/* How many of the first images lie wholly within the `bytes` that follow a file's user block. */
int count_uncut_images(hid_t dataset, const hdf5_axes *axes, const hdf5_chunks *chunks, int images,
                       uint64_t bytes);

#endif
