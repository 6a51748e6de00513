/* Compiles the stages as vector code for the host, once for each instruction set. */
#include "device/stage.h"

#define STAGE_SET shift_stages
#define STAGE_SOURCE shift_stages_source
#include "shift/stages.cl"

#include "device/stage_simd.h"
