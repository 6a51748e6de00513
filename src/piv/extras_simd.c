#include "device/stage.h"

#define STAGE_SET piv_extras
#define STAGE_SOURCE piv_extras_source
#include "piv/extras.cl"

#include "device/stage_simd.h"
