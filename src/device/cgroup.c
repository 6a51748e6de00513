#include "device/cgroup.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/common.h"

/* A file that is missing, or that says "max", sets no limit. */
static uint64_t read_limit(const char *path) {
    char text[32], *end = text;
    FILE *file = fopen(path, "re");
    if (!file)
        return UINT64_MAX;
    const uint64_t limit = fgets(text, sizeof text, file) ? strtoull(text, &end, 10) : 0;
    fclose(file);
    return end > text ? limit : UINT64_MAX;
}

/* Reads the file `name` of the group and of each parent, and shortens `group` as it goes. Missing
 * folders are passed over, since a container may have its own group mounted as the root. */
static uint64_t lowest_limit(const char *mount, const char *hierarchy, char *group,
                             const char *name) {
    uint64_t lowest = UINT64_MAX;
    for (char *end = strchr(group, '\0'); end; end = strrchr(group, '/')) {
        char path[PATH_MAX];
        *end = '\0';
        snprintf(path, sizeof path, "%s/%s%s/%s", mount, hierarchy, group, name);
        const uint64_t limit = read_limit(path);
        lowest = MIN(lowest, limit);
    }
    return lowest;
}

/* Each line is ID:CONTROLLERS:GROUP. Version 2 of cgroups has one line, with no controllers. */
uint64_t cgroup_memory_limit(const char *membership, const char *mount) {
    uint64_t lowest = UINT64_MAX;
    FILE *file = fopen(membership, "re");
    if (!file)
        return lowest;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        line[strcspn(line, "\n")] = '\0';
        char *group = line;
        strsep(&group, ":");
        const char *controllers = strsep(&group, ":");
        if (!group || (*controllers && !strstr(controllers, "memory")))
            continue;
        const uint64_t limit = lowest_limit(mount, controllers, group,
                                            *controllers ? "memory.limit_in_bytes" : "memory.max");
        lowest = MIN(lowest, limit);
    }
    fclose(file);
    return lowest;
}
