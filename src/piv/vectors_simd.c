/* Compiles the stages as vector code for the host, once for each instruction set. */
#include "device/stage.h"

#define STAGE_SET piv_vectors
#define STAGE_SOURCE piv_vectors_source
#define STAGE_QUICK_MATH true
#include "piv/vectors.cl"

#include "device/stage_simd.h"
