/* What the names of a recording's files say about its pairs. */
#ifndef SUBPIX_SOURCE_FILE_NAMES_H
#define SUBPIX_SOURCE_FILE_NAMES_H

#include "source/catalogue.h"

/* How the two files of a double-frame camera are told apart. */
typedef struct naming {
    size_t from_end;   /* of the one character that differs; 0 if they are not named so */
    int first, second; /* that character, in lower case */
} naming;

naming find_naming(const catalogue *files);

/* These two put an unreadable frame where one is lost, so that later pairs stay together: for a
 * file without its partner, and in a damaged file among those that hold whole pairs. */
spx_status stand_in_for_lost_partners(catalogue *files, naming style);
spx_status fill_up_damaged_pairs(catalogue *files);

/* For files that are not A/B-style: where their names suggest other pairs than their order. */
void warn_of_names(const catalogue *files, int gap);

#endif
