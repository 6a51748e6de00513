/* What tells a plate's kind: a square and a triangle among its dots, and a second level. */
#ifndef SUBPIX_PLATE_MARKS_H
#define SUBPIX_PLATE_MARKS_H

#include "plate/lattice.h"

/* Finds a square and a triangle next to each other, or returns false. */
bool find_marks(const blob_list *list, blob **square, blob **triangle);

/* Whether the first level's lattice is really two levels that alternate. */
bool alternates(const blob_list *list);

#endif
