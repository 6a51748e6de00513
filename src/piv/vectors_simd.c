#include "device/stage.h"

#define STAGE_SET piv_vectors
#define STAGE_SOURCE piv_vectors_source
#include "piv/vectors.cl"

#include "device/stage_simd.h"
