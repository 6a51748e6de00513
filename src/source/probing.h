/* Reads the headers of a catalogue's files. */
#ifndef SUBPIX_SOURCE_PROBING_H
#define SUBPIX_SOURCE_PROBING_H

#include "source/catalogue.h"

/* A file that cannot be read stays listed, with its damage. `threads` is 0 for one a core. */
spx_status probe_parts(catalogue *files, int threads, const stop_check *stop);

#endif
