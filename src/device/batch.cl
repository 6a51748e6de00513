/* Lets one launch of a kernel serve several jobs (batch.h). The kernel's parameters end in
 * AND_BATCH. It first moves each memory to its job's copy, naming its place among the memories, and
 * it takes group_plane() for its group's z. CUDA has graphs instead, so there all this costs
 * nothing. */
#ifdef __CUDACC__

#define AND_BATCH
#define TO_OWN_JOB(memory, place)
#define group_plane() spx_group_id(2)

#else

#include "device/batch_layout.h"

#define AND_BATCH , batch_layout batch
#define OWN_JOB ((unsigned)spx_group_id(2) / (unsigned)batch.planes)
#define TO_OWN_JOB(memory, place)                                                                  \
    (memory) += OWN_JOB * (batch.strides[place] / (unsigned)sizeof *(memory))
#define group_plane() (spx_group_id(2) - (int)OWN_JOB * batch.planes)

#endif
