#include "base/isa.h"

#include <stdlib.h>
#include <strings.h>

const char *isa_name(isa set) {
    static const char *const names[ISA_COUNT] = {"baseline", "avx2", "avx512"};
    return names[set];
}

static isa best_isa(void) {
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return ISA_BASELINE;
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        return ISA_AVX512;
    return ISA_AVX2;
#else
    return ISA_BASELINE;
#endif
}

spx_status isa_choose(isa *chosen) {
    const char *limit = getenv("SUBPIX_ISA");
    *chosen = best_isa();
    if (!limit || !*limit)
        return SPX_OK;
    for (isa set = ISA_BASELINE; set < ISA_COUNT; set++) {
        if (strcasecmp(limit, isa_name(set)) == 0) {
            *chosen = MIN(*chosen, set);
            return SPX_OK;
        }
    }
    return FAIL(SPX_ERROR_ARGUMENT, "SUBPIX_ISA is '%s'; set it to baseline, avx2 or avx512",
                limit);
}
