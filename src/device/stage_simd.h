/* Makes row loops of the stages that the includer has listed in STAGES, and of those the stage_set
 * STAGE_SET, whose kernels are in STAGE_SOURCE. */
#ifndef SUBPIX_DEVICE_STAGE_SIMD_H
#define SUBPIX_DEVICE_STAGE_SIMD_H

#include "device/stage.h"

#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

/* Places whose sums are kept apart, so that adding is element by element too. */
enum { SUM_BLOCK = 256 };

#define ROWS_MAP(count, name, ...)                                                                 \
    for (int y = first_row; y < end_row; y++) {                                                    \
        INDEPENDENT for (int x = 0; x < extent.x; x++) name((place){x, y, z}, setup, __VA_ARGS__); \
    }

#define ROWS_FOLD(count, name, ...)                                                                \
    for (; z < extent.z; z++) {                                                                    \
        ROWS_MAP(count, name, __VA_ARGS__)                                                         \
    }

#define ROWS_SUM(count, name, ...)                                                                 \
    float kept[count][SUM_BLOCK] = {0};                                                            \
    for (int y = first_row; y < end_row; y++) {                                                    \
        for (int left = 0; left < extent.x; left += SUM_BLOCK) {                                   \
            const int length = MIN(SUM_BLOCK, extent.x - left);                                    \
            INDEPENDENT for (int i = 0; i < length; i++) {                                         \
                float sums[count];                                                                 \
                SPX_UNROLL                                                                         \
                for (int k = 0; k < (count); k++)                                                  \
                    sums[k] = kept[k][i];                                                          \
                name((place){left + i, y, z}, setup, __VA_ARGS__, sums);                           \
                SPX_UNROLL                                                                         \
                for (int k = 0; k < (count); k++)                                                  \
                    kept[k][i] = sums[k];                                                          \
            }                                                                                      \
        }                                                                                          \
    }                                                                                              \
    for (int k = 0; k < (count); k++)                                                              \
        job->totals[k] += block_total(kept[k]);

static inline float block_total(float *block) {
    SPX_UNROLL
    for (int half = SUM_BLOCK / 2; half > 0; half /= 2)
        for (int i = 0; i < half; i++)
            block[i] += block[i + half];
    return block[0];
}

/* As parameters, the pointers are known not to overlap, so what a row shares is found once. */
#define STAGE_ROWS(name, kind, setup_type, pointer_count, count)                                   \
    _Static_assert(_Alignof(setup_type) == 4, "a setup holds only numbers of 4 bytes");            \
    static __attribute__((noinline)) void name##_loop(const host_rows_job *job, EVERY_POINTER) {   \
        (void)p1, (void)p2, (void)p3, (void)p4, (void)p5, (void)p6, (void)p7;                      \
        const setup_type setup = *(const setup_type *)job->setup;                                  \
        const place extent = job->extent;                                                          \
        const int first_row = job->first_row, end_row = job->end_row;                              \
        int z = job->z;                                                                            \
        ROWS_##kind(count, name, FIRST_##pointer_count)                                            \
    }                                                                                              \
    static void name##_rows(const host_rows_job *job) {                                            \
        float *const *p = job->pointers;                                                           \
        name##_loop(job, p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7]);                          \
    }
STAGES(STAGE_ROWS) /* NOLINT(readability-non-const-parameter): all have one signature */

#define STAGE_ENTRY(name, kind, setup_type, pointer_count, count)                                  \
    {#name "_stage", STAGE_##kind, count, name##_rows},
static const stage listed_stages[] = {STAGES(STAGE_ENTRY)};

#ifndef STAGE_QUICK_MATH
#define STAGE_QUICK_MATH false
#endif

extern const char STAGE_SOURCE[];
const stage_set ISA_NAME(STAGE_SET) = {STAGE_SOURCE, listed_stages, LENGTH(listed_stages),
                                       STAGE_QUICK_MATH};

#endif
