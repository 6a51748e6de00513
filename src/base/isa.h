/* Which build of the vector code runs. The build compiles such a file once for each instruction
 * set, with ISA defined as its name. */
#ifndef SUBPIX_BASE_ISA_H
#define SUBPIX_BASE_ISA_H

#include "base/common.h"

typedef enum isa { ISA_BASELINE, ISA_AVX2, ISA_AVX512, ISA_COUNT } isa;

/* The best that this processor has, or the lower one that $SUBPIX_ISA names. */
spx_status isa_choose(isa *chosen);
const char *isa_name(isa set);

/* Inside such a file, ISA_NAME(table) is table_avx2, for example. Outside, ISA_DECLARE declares
 * every build of it and ISA_LIST gives their addresses, to be indexed by an isa. */
#define ISA_JOIN(name, suffix) name##_##suffix
#define ISA_EXPAND(name, suffix) ISA_JOIN(name, suffix)
#define ISA_NAME(name) ISA_EXPAND(name, ISA)
#define ISA_DECLARE(type, name) extern const type name##_baseline, name##_avx2, name##_avx512
#ifdef __x86_64__
#define ISA_LIST(name) &name##_baseline, &name##_avx2, &name##_avx512
#else
#define ISA_LIST(name) &name##_baseline
#endif

#endif
