/* Result files of one layout, joined end to end into a file that appears only when it is whole. */
#ifndef SUBPIX_SINK_JOIN_H
#define SUBPIX_SINK_JOIN_H

#include "base/stop.h"
#include "sink/notes.h"

typedef struct joining {
    const char *const *parts;
    int count;
    const notes *described; /* the first part's, as the whole should have them */
    const char *path;
    stop_check stop;
} joining;

spx_status join_csv(const joining *job);
spx_status join_netcdf(const joining *job);

#endif
