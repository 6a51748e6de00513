/* All the stages of optional_stages.h, as one program. */
#include "dsp/elementary.h"
#include "piv/flatten.h"
#include "piv/neighbours.h"
#include "piv/optional_stages.h"
#include "piv/predict.h"

#include "piv/prepare.cl"

#include "piv/screen.cl"
#include "piv/uncertainty.cl"

#include "piv/dense.cl"
#include "piv/windows.cl"

#define STAGES PIV_STAGES
#ifndef STAGE_SET
#include "device/stage.cl"
#endif
