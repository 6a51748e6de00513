#include "device/stage.h"

#define STAGE_SET focus_stages
#define STAGE_SOURCE focus_stages_source
#include "focus/stages.cl"

#include "device/stage_simd.h"
