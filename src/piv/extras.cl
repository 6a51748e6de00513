/* All the stages of extras.h, as one program. */
#include "dsp/elementary.h"
#include "piv/extras.h"
#include "piv/neighbours.h"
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
