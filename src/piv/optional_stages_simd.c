/* Compiles the stages as vector code for the host, once for each instruction set. */
#include "device/stage.h"

#define STAGE_SET piv_optional_stages
#define STAGE_SOURCE piv_optional_stages_source
#define STAGE_QUICK_MATH true
#include "piv/optional_stages.cl"

#include "device/stage_simd.h"
