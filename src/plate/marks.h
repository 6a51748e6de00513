/* What tells a plate's kind: a square and a triangle among its dots, and a second level. */
#ifndef SUBPIX_PLATE_MARKS_H
#define SUBPIX_PLATE_MARKS_H

#include "plate/lattice.h"

/* The neighbours that a dot has at least, inside the lattice and at its edge or corner. */
enum { INSIDE = 6, AT_EDGE = 3 };

/* Finds a square and a triangle next to each other and to such a dot, or returns false. */
bool find_marks(const blob_list *list, int least_neighbours, blob **square, blob **triangle);

/* Whether the first level's lattice is really two levels that alternate. */
bool alternates(const blob_list *list);

#endif
