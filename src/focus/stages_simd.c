/* Compiles the stages as vector code for the host, once for each instruction set. */
#include "device/stage.h"

#define STAGE_SET focus_stages
#define STAGE_SOURCE focus_stages_source
#include "focus/stages.cl"

#include "device/stage_simd.h"
