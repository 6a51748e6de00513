/* subpix measures motion smaller than a pixel. This is all of libsubpix; <subpix/io.h> and
 * <subpix/run.h> add files and whole recordings, from libsubpix-io. */
#ifndef SUBPIX_SUBPIX_H
#define SUBPIX_SUBPIX_H

#include "align.h"
#include "array.h"
#include "beads.h"
#include "cache.h"
#include "device.h"
#include "focus.h"
#include "force.h"
#include "image.h"
#include "method.h"
#include "option.h"
#include "piv.h"
#include "plate.h"
#include "program.h"
#include "shift.h"
#include "status.h"
#include "stereo.h"
#include "synth.h"
#include "track.h"
#include "zlut.h"

#endif
