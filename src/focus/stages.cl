/* All the stages of autofocus, as one program. */
#include "dsp/elementary.h"
#include "focus/stages.h"

#include "focus/spectrum.cl"

#include "focus/levelling.cl"

#include "focus/repeats.cl"

#include "focus/peak.cl"

#define STAGES FOCUS_STAGES
#ifndef STAGE_SET
#include "device/stage.cl"
#endif
