/* Compiles the stages as vector code for the host, once for each instruction set. */
#include "device/stage.h"

#define STAGE_SET align_stages
#define STAGE_SOURCE align_stages_source
#include "align/stages.cl"

#include "device/stage_simd.h"
