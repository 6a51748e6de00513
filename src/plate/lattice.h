/* Finds the square lattice of a plate's dots in one image. */
#ifndef SUBPIX_PLATE_LATTICE_H
#define SUBPIX_PLATE_LATTICE_H

#include "plate/blobs.h"

enum { LEAST_DOTS = 9 };

/* The sites have an arbitrary origin and either order of axes. Without a lattice, no blob has a
 * level. The caller frees the blobs even after a failure. */
spx_status find_lattice(const spx_image *image, bool has_two_levels, blob_list *list);

int count_on_level(const blob_list *list, int level);

/* The dot of that level that is nearest to a pixel, or NULL. */
blob *nearest_on_level(const blob_list *list, int level, const double pixel[2]);

/* The dot at a site, or NULL. */
blob *dot_at_site(const blob_list *list, double x, double y);

/* The blob so many steps along an axis from a dot, or NULL. It may be a much larger dot. */
blob *blob_along(const blob_list *list, const blob *from, int axis, int steps);

/* Lists those of the eight sites around a dot that have one, and returns their count. */
int list_surrounding(const blob_list *list, const blob *own, const blob *around[8]);

/* Where a pixel lies on the lattice, going by a dot near it. */
void site_of_pixel(const blob *near, const double pixel[2], double site[2]);

/* A blob's least and greatest variance in any direction, in the steps of the dot `by`. */
typedef struct lattice_shape {
    double narrow, wide;
} lattice_shape;
lattice_shape shape_on_lattice(const blob *own, const blob *by);

/* Whether a dot of the lattice is about as wide as it is long, on the plate. */
bool is_round(const blob *own);

/* The px from the mean of a dot's four neighbours to the dot. Returns false if one is missing. */
bool miss_of_middle(const blob_list *list, const blob *own, double miss[2]);

#endif
