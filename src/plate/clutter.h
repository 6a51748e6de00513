/* Takes off a lattice what lay near one of its sites by chance, as things beside a plate do. */
#ifndef SUBPIX_PLATE_CLUTTER_H
#define SUBPIX_PLATE_CLUTTER_H

#include "plate/blobs.h"

/* Whether a dot is one of three evenly spaced blobs in a row, on the lattice or not yet. */
bool is_in_even_row(const blob_list *list, const blob *own);

/* The dot at site (0, 0) stays. `scratch` has room for a pointer to each blob. */
void drop_clutter(const blob_list *list, blob **scratch);

#endif
