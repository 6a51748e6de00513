/* The back end of our own vector code, whose device memory is the host's. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/threads.h"
#include "device/cgroup.h"
#include "device/device.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

enum { HUGE_PAGE = 2 << 20 };

static void name_processor(char *name, size_t capacity) {
    snprintf(name, capacity, "CPU");
#ifdef __x86_64__
    unsigned words[13] = {0};
    for (unsigned part = 0, *word = words; part < 3; part++, word += 4)
        __get_cpuid(0x80000002 + part, word, word + 1, word + 2, word + 3);
    const char *brand = (const char *)words + strspn((const char *)words, " ");
    int length = (int)strlen(brand);
    while (length > 0 && brand[length - 1] == ' ')
        length--;
    if (length > 0)
        snprintf(name, capacity, "%.*s", length, brand);
#endif
}

static spx_status host_list(spx_device_info list[MAX_DEVICES], int *count) {
    isa set;
    TRY(isa_choose(&set));
    const uint64_t installed = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    const uint64_t allowed = cgroup_memory_limit("/proc/self/cgroup", "/sys/fs/cgroup");
    *list = (spx_device_info){
        .selector = "cpu",
        .backend = "cpu",
        .type = "cpu",
        .platform = "subpix",
        .memory = MIN(installed, allowed),
        .compute_units = usable_cores(),
        .abilities = SPX_CAN_SHARE_MEMORY,
    };
    name_processor(list->name, sizeof list->name);
    snprintf(list->driver, sizeof list->driver, "%s", isa_name(set));
    *count = 1;
    return SPX_OK;
}

static spx_status host_open(spx_device *device, int index) {
    (void)index;
    return isa_choose(&device->isa);
}

static void host_close(spx_device *device) {
    (void)device;
}

static spx_status host_pinned_alloc(spx_device *device, size_t bytes, void **memory) {
    (void)device;
    const size_t alignment = bytes < 2 * HUGE_PAGE ? ALIGNMENT : HUGE_PAGE;
    *memory = aligned_alloc(alignment, ROUND_UP(bytes, alignment));
    if (!*memory)
        return FAIL(SPX_ERROR_MEMORY, "the host has no room for %.0f MB", (double)bytes / 1e6);
    if (alignment == HUGE_PAGE) /* going down a column otherwise crosses a page with every row */
        madvise(*memory, bytes, MADV_HUGEPAGE);
    return SPX_OK;
}

static void host_pinned_free(spx_device *device, void *memory) {
    (void)device;
    free(memory);
}

static spx_status host_alloc(spx_device *device, size_t bytes, device_memory *memory) {
    memory->shared = true;
    return host_pinned_alloc(device, bytes, &memory->handle);
}

static void host_free(spx_device *device, device_memory memory) {
    host_pinned_free(device, memory.handle);
}

const backend host_backend = {
    .name = "cpu",
    .list = host_list,
    .open = host_open,
    .close = host_close,
    .alloc = host_alloc,
    .free = host_free,
    .pinned_alloc = host_pinned_alloc,
    .pinned_free = host_pinned_free,
};
