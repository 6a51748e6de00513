/* Compiles the reconstruction for the host, once for each instruction set. */
#include "device/stage.h"

#define STAGE_SET stereo_stages
#define STAGE_SOURCE stereo_stages_source
#include "stereo/stages.cl"

#include "device/stage_simd.h"
