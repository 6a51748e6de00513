/* A folder may hold a camera's own files beside images that were exported from them, previews or a
 * gain reference. Those are not further frames of the same recording. */
#ifndef SUBPIX_SOURCE_MIXED_FOLDER_H
#define SUBPIX_SOURCE_MIXED_FOLDER_H

#include "source/catalogue.h"

/* Of the parts from `first` on, which are the unread images of `folder`, keeps those of the family
 * that nearly all belong to. It refuses the folder if there is no such family. */
spx_status keep_main_family(catalogue *files, int first, const char *folder);

#endif
