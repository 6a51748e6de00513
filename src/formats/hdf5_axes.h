/* What the axes of an HDF5 data set mean. Unless the file says more, they are time, y and x. */
#ifndef SUBPIX_FORMATS_HDF5_AXES_H
#define SUBPIX_FORMATS_HDF5_AXES_H

#include "formats/hdf5_open.h"

/* Images are numbered along the axes before `row_axis`, of which the last varies fastest. */
typedef struct hdf5_axes {
    int rank;
    hsize_t lengths[H5S_MAX_RANK];
    hsize_t limits[H5S_MAX_RANK]; /* to which the lengths may grow */
    int row_axis;       /* the next runs along a stored row, and any after that have length 1 */
    bool is_transposed; /* a stored row is a column of the image */
} hdf5_axes;

/* Also sets the layout's number of images, and its channels, planes and their steps. */
spx_status read_hdf5_axes(hid_t dataset, const char *name, bool is_from_matlab, hdf5_axes *axes,
                          file_layout *layout);

/* Gives the coordinates of an image's first pixel. */
void locate_hdf5_image(const hdf5_axes *axes, int image, hsize_t corner[H5S_MAX_RANK]);

#endif
