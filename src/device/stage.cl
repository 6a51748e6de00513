/* Makes kernels of the stages that the includer has listed in STAGES. */
#include "device/batch.cl"

#define KERNEL_MAP(count, name, ...)                                                               \
    if (at.x < extent.x)                                                                           \
        for (; at.y < extent.y; at.y += spx_group_count(1) * STAGE_GROUP_HEIGHT)                   \
            name(at, setup, __VA_ARGS__);

#define KERNEL_FOLD(count, name, ...)                                                              \
    if (at.x < extent.x && at.y < extent.y)                                                        \
        for (; at.z < extent.z; at.z++)                                                            \
            name(at, setup, __VA_ARGS__);

/* Each thread strides over its plane, and each group leaves one set of sums. */
#define KERNEL_SUM(count, name, ...)                                                               \
    SPX_SHARED float exchange[count * (STAGE_GROUP + SUM_TEAM)];                                   \
    float sums[count] = {0};                                                                       \
    for (; at.y < extent.y; at.y += spx_group_count(1) * STAGE_GROUP_HEIGHT)                       \
        for (at.x = spx_global_id(0); at.x < extent.x;                                             \
             at.x += spx_group_count(0) * STAGE_GROUP_WIDTH)                                       \
            name(at, setup, __VA_ARGS__, sums);                                                    \
    SPX_UNROLL                                                                                     \
    for (int k = 0; k < count; k++)                                                                \
        exchange[k * STAGE_GROUP + thread_in_group()] = sums[k];                                   \
    add_over_group(exchange, count, partial_sums + count * group_in_grid(at.z));

#define STAGE_KERNEL(name, kind, setup_type, pointers, count)                                      \
    SPX_KERNEL void SPX_GROUP_SIZE(64, 4, 1) name##_stage(                                         \
        place extent, setup_type setup, OUTPUT partial_sums, EVERY_POINTER AND_BATCH) {            \
        TO_OWN_JOB(partial_sums, 0);                                                               \
        TO_OWN_JOB(p0, 1);                                                                         \
        TO_OWN_JOB(p1, 2);                                                                         \
        TO_OWN_JOB(p2, 3);                                                                         \
        TO_OWN_JOB(p3, 4);                                                                         \
        TO_OWN_JOB(p4, 5);                                                                         \
        TO_OWN_JOB(p5, 6);                                                                         \
        TO_OWN_JOB(p6, 7);                                                                         \
        TO_OWN_JOB(p7, 8);                                                                         \
        place at = {spx_global_id(0), spx_global_id(1), group_plane()};                            \
        KERNEL_##kind(count, name, FIRST_##pointers)                                               \
    }

/* Threads that share the adding of one sum. */
#define SUM_TEAM 16

SPX_INLINE int thread_in_group(void) {
    return spx_local_id(1) * STAGE_GROUP_WIDTH + spx_local_id(0);
}

SPX_INLINE int group_in_grid(int z) {
    return (z * spx_group_count(1) + spx_group_id(1)) * spx_group_count(0) + spx_group_id(0);
}

/* `exchange` starts with each thread's share of each sum. */
SPX_INLINE void add_over_group(SPX_LOCAL float *exchange, int count, OUTPUT totals) {
    const int thread = thread_in_group(), sum = thread / SUM_TEAM;
    SPX_LOCAL float *by_team = exchange + count * STAGE_GROUP;
    spx_barrier();
    if (sum < count) {
        float total = 0;
        SPX_UNROLL
        for (int i = 0; i < STAGE_GROUP / SUM_TEAM; i++)
            total += exchange[sum * STAGE_GROUP + i * SUM_TEAM + thread % SUM_TEAM];
        by_team[thread] = total;
    }
    spx_barrier();
    if (thread < count) {
        float total = 0;
        SPX_UNROLL
        for (int i = 0; i < SUM_TEAM; i++)
            total += by_team[thread * SUM_TEAM + i];
        totals[thread] = total;
    }
}

/* One group for each z. */
SPX_KERNEL void SPX_GROUP_SIZE(64, 4, 1)
    add_up(INPUT partial_sums, int groups, int count, OUTPUT totals, int first_total AND_BATCH) {
    SPX_SHARED float exchange[MOST_SUMS * (STAGE_GROUP + SUM_TEAM)];
    TO_OWN_JOB(partial_sums, 0);
    TO_OWN_JOB(totals, 1);
    const int z = group_plane();
    for (int k = 0; k < count; k++) {
        float total = 0;
        for (int group = thread_in_group(); group < groups; group += STAGE_GROUP)
            total += partial_sums[(z * groups + group) * count + k];
        exchange[k * STAGE_GROUP + thread_in_group()] = total;
    }
    add_over_group(exchange, count, totals + first_total + z * count);
}

STAGES(STAGE_KERNEL)
