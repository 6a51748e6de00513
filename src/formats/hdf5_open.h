/* Opening an HDF5 file and one of its data sets, without ever reading another file. */
#ifndef SUBPIX_FORMATS_HDF5_OPEN_H
#define SUBPIX_FORMATS_HDF5_OPEN_H

#include <hdf5.h>

#include "formats/format.h"

enum { HDF5_NAME_SIZE = 512, HDF5_SHAPE_SIZE = 80 };

/* Every use of libhdf5, and of the functions below, comes between these two. They let in one thread
 * at a time, as not every build of it is thread-safe, and keep it from printing. */
void enter_hdf5(void);
void leave_hdf5(void);

/* Fails with the cause that libhdf5 gives for its last call. */
spx_status hdf5_failure(void);

/* Closes an identifier of any kind, unless it is 0 or invalid. */
void hdf5_close(hid_t id);

/* Opens a file even if it is cut short. libhdf5 then reads zeros for all that is missing. */
spx_status hdf5_open_file(const char *path, hid_t *file, bool *is_cut);

/* Gives `wanted`, or if that is empty, the file's only stack or else its only image. */
spx_status hdf5_choose_dataset(hid_t file, const char *wanted, char name[HDF5_NAME_SIZE]);

/* The caller closes it even after a failure. The cache is for so many chunks and bytes. */
spx_status hdf5_open_dataset(hid_t file, const char *name, size_t cached_chunks,
                             size_t cached_bytes, hid_t *dataset);

/* Such as "100 x 512 x 640", for messages. */
const char *hdf5_shape_text(int rank, const hsize_t *lengths, char text[HDF5_SHAPE_SIZE]);

#endif
