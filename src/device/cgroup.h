/* The memory that Linux's control groups allow this process, as in a container or a Slurm job. */
#ifndef SUBPIX_DEVICE_CGROUP_H
#define SUBPIX_DEVICE_CGROUP_H

#include <stdint.h>

/* Returns the lowest limit in bytes on any of the process's groups or their parents, or UINT64_MAX
 * if there is none. `membership` is the path of /proc/self/cgroup, and `mount` of /sys/fs/cgroup.
 */
uint64_t cgroup_memory_limit(const char *membership, const char *mount);

#endif
