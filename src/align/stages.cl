/* All the stages of alignment, as one program. */
#include "align/stages.h"
#include "shift/ramp.h"

#include "align/correct.cl"
#include "align/search.cl"
#include "align/sum.cl"

#include "align/layers.cl"
#include "align/views.cl"
#include "align/windows.cl"

#define STAGES ALIGN_STAGES
#ifndef STAGE_SET
#include "device/stage.cl"
#endif
