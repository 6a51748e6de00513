/* DPIVSoft's settings files, as our options. */
#ifndef SUBPIX_PIV_FILES_DPIVSOFT_H
#define SUBPIX_PIV_FILES_DPIVSOFT_H

#include "base/common.h"
#include "subpix/option.h"

/* SPX_EMPTY if the file is not one, as it has no box_size key. */
spx_status dpivsoft_load(const spx_settings *settings, const char *path);

#endif
