#include "device/stage.h"

#define STAGE_SET shift_stages
#define STAGE_SOURCE shift_stages_source
#include "shift/stages.cl"

#include "device/stage_simd.h"
