/* Compiles the stages of a camera's view for the host, once for each instruction set. */
#include "device/stage.h"

#define STAGE_SET piv_view_stages
#define STAGE_SOURCE piv_view_source
#include "piv/view.cl"

#include "device/stage_simd.h"
