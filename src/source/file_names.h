/* What the names of a recording's files say about its pairs. */
#ifndef SUBPIX_SOURCE_FILE_NAMES_H
#define SUBPIX_SOURCE_FILE_NAMES_H

#include "source/catalogue.h"
#include "subpix/run.h"

/* How the two files of a double-frame camera are told apart. */
typedef struct naming {
    size_t from_end;   /* of the one character that differs; 0 if they are not named so */
    int first, second; /* that character, in lower case */
    int from_start;    /* of the file's own name if it stands before the number; else -1 */
} naming;

naming find_naming(const catalogue *files);

/* That character of a path, or NULL. */
const char *find_mark(const char *path, naming style);

/* Whether A/B-style names show a file to be missing between file `index` and the one before. */
bool lacks_a_partner_before(const catalogue *files, int index, naming style);

/* Names such as A_1, A_2, B_1, B_2 may be pairs or two recordings. With alternate pairs they are
 * put in the order A_1, B_1, A_2, B_2, and if the user has not chosen they are refused. */
spx_status join_parted_partners(catalogue *files, const spx_run_params *params);

/* These two put an unreadable frame where one is lost, so that later pairs stay together: for a
 * file without its partner, and in a damaged file among those that hold whole pairs. */
spx_status stand_in_for_lost_partners(catalogue *files, naming style);
spx_status fill_up_damaged_pairs(catalogue *files);

/* For files that are not A/B-style only because of a few among them. It refuses them unless the
 * user's choice of pairs is safe. */
spx_status check_spoilt_naming(const catalogue *files, const spx_run_params *params);

#endif
