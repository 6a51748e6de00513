/* Which device runs: the list, selectors, and the order that "auto" falls back along. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "device/device.h"

/* In the order that "auto" prefers. */
static const backend *const backends[] = {&cuda_backend, &opencl_backend, &host_backend};

enum { TEXT_SIZE = 2048 };

/* A device selector, split into its parts. An empty field matches any device. */
typedef struct selector {
    const backend *backend; /* NULL for any */
    const char *platform, *type, *name;
    int index; /* among the matches, or -1 for the best of them */
} selector;

static void append(char text[TEXT_SIZE], const char *separator, const char *more) {
    const size_t used = strlen(text);
    snprintf(text + used, TEXT_SIZE - used, "%s%s", used ? separator : "", more);
}

static const backend *backend_named(const char *name) {
    for (int i = 0; i < LENGTH(backends); i++)
        if (strcasecmp(name, backends[i]->name) == 0)
            return backends[i];
    return NULL;
}

static bool is_gpu(const spx_device_info *info) {
    return strcmp(info->type, "gpu") == 0;
}

/* "auto" passes over OpenCL on a CPU, because our vector code is faster on the same processor. */
static bool suits_auto(const backend *table, const spx_device_info *info) {
    return table == &host_backend || is_gpu(info);
}

int spx_device_list(spx_device_info *list, int capacity) {
    int total = 0;
    bool chosen = false;
    for (int i = 0; i < LENGTH(backends); i++) {
        spx_device_info found[MAX_DEVICES];
        int count;
        if (backends[i]->list(found, &count) != SPX_OK)
            continue;
        for (int index = 0; index < count; index++, total++) {
            found[index].is_auto = !chosen && suits_auto(backends[i], &found[index]);
            chosen = chosen || found[index].is_auto;
            if (list && total < capacity)
                list[total] = found[index];
        }
    }
    return total;
}

const char *spx_backend_problem(const char *name) {
    const backend *table = name ? backend_named(name) : NULL;
    spx_device_info found[MAX_DEVICES];
    int count;
    if (!table)
        return "there is no such back end";
    return table->list(found, &count) == SPX_OK ? NULL : spx_last_error();
}

/* Opens the first device that works after `previous`, or from the start if that is NULL. Adds to
 * `reasons` why others were passed over; `fault` is set if one of them is broken. */
static spx_status open_next(const spx_device *previous, char reasons[TEXT_SIZE], bool *fault,
                            spx_device **device) {
    spx_status status = SPX_ERROR_NO_DEVICE;
    bool reached = !previous;
    for (int i = 0; i < LENGTH(backends); i++) {
        const bool resumes = previous && previous->backend == backends[i];
        reached = reached || resumes;
        if (!reached)
            continue;
        spx_device_info found[MAX_DEVICES];
        int count = 0, suitable = 0;
        status = backends[i]->list(found, &count);
        if (status != SPX_OK) {
            append(reasons, "; ", spx_last_error());
            *fault = *fault || status != SPX_ERROR_NO_DEVICE;
            continue;
        }
        for (int index = resumes ? previous->index + 1 : 0; index < count; index++) {
            if (!suits_auto(backends[i], &found[index]))
                continue;
            suitable++;
            status = device_create(backends[i], &found[index], index, device);
            if (status == SPX_OK) {
                (*device)->automatic = true;
                return SPX_OK;
            }
            append(reasons, "; ", spx_last_error());
            *fault = true;
        }
        if (!suitable && !resumes)
            append(reasons, "; ", "OpenCL has no GPU");
    }
    return status;
}

static spx_status open_automatic(spx_device **device) {
    char reasons[TEXT_SIZE] = "";
    bool fault = false;
    TRY(open_next(NULL, reasons, &fault, device));
    if (*reasons)
        spx_log(fault ? SPX_LOG_WARNING : SPX_LOG_INFO, "falling back to %s: %s",
                (*device)->info.selector, reasons);
    return SPX_OK;
}

/* Finds the device that "auto" tries after this one. It stays open as long as this one does. */
static spx_status fallback_of(spx_device *device, char reasons[TEXT_SIZE], spx_device **next) {
    spx_status status = SPX_OK;
    bool fault = false;
    pthread_mutex_lock(&device->lock);
    if (!device->fallback) {
        status = open_next(device, reasons, &fault, &device->fallback);
        if (device->fallback)
            device->fallback->threads = device->threads;
    }
    *next = device->fallback;
    pthread_mutex_unlock(&device->lock);
    return status;
}

/* Cuts a compiler's log, which follows a message's first line, to the line of its first error. */
static void give_reason(const spx_device *device, const char *message, char reason[TEXT_SIZE]) {
    const char *log = strchrnul(message, '\n'), *line = strcasestr(log, "error");
    while (line && line[-1] != '\n')
        line--;
    snprintf(reason, TEXT_SIZE, "%s cannot run this plan (%.*s%s%.*s)", device->info.selector,
             (int)(log - message), message, line ? ": " : "", line ? (int)strcspn(line, "\n") : 0,
             line ? line : "");
}

spx_status create_with_fallback(spx_device *device, plan_resources resources, void *plan) {
    TRY(device_check(device));
    char reasons[TEXT_SIZE] = "";
    spx_status status;
    while ((status = resources.allocate(plan, device)) != SPX_OK) {
        resources.release(plan);
        if (!device->automatic || is_host(device))
            return status;
        char reason[TEXT_SIZE];
        give_reason(device, spx_last_error(), reason);
        spx_log(SPX_LOG_DEBUG, "%s", spx_last_error());
        append(reasons, "; ", reason);
        TRY(fallback_of(device, reasons, &device));
    }
    if (*reasons)
        spx_log(SPX_LOG_WARNING, "falling back to %s: %s", device->info.selector, reasons);
    return SPX_OK;
}

/* Splits `text` in place. Three digits or more are a name, as in cuda:4090. */
static bool parse_selector(char *text, selector *parsed) {
    *parsed = (selector){.platform = "", .type = "", .name = "", .index = -1};
    const char *head = strsep(&text, ":");
    parsed->backend = backend_named(head);
    if (!parsed->backend && strcasecmp(head, "auto") != 0)
        return false;
    if (!text)
        return true;
    if (parsed->backend == &opencl_backend && strchr(text, ':')) {
        parsed->platform = strsep(&text, ":");
        parsed->type = strsep(&text, ":");
    }
    const size_t length = text ? strlen(text) : 0;
    if (length > 0 && length < 3 && strspn(text, "0123456789") == length)
        parsed->index = (int)strtol(text, NULL, 10);
    else if (text)
        parsed->name = text;
    return true;
}

static bool matches(const selector *wanted, const spx_device_info *info) {
    return strcasestr(info->platform, wanted->platform) && strcasestr(info->name, wanted->name) &&
           (!*wanted->type || strcasecmp(info->type, wanted->type) == 0);
}

/* Returns the chosen device's index in `found`, or -1. `skip` is the number of matches still to be
 * passed over, and carries on from one back end to the next. */
static int pick(const selector *wanted, const spx_device_info *found, int count, int *skip) {
    int best = -1;
    for (int index = 0; index < count; index++) {
        if (!matches(wanted, &found[index]))
            continue;
        if (wanted->index >= 0 && (*skip)-- == 0)
            return index;
        if (wanted->index < 0 && (best < 0 || (is_gpu(&found[index]) && !is_gpu(&found[best]))))
            best = index;
    }
    return best;
}

static void describe_all(char text[TEXT_SIZE]) {
    spx_device_info list[MAX_DEVICES];
    const int total = spx_device_list(list, MAX_DEVICES);
    for (int i = 0; i < MIN(total, MAX_DEVICES); i++) {
        char entry[sizeof list[i]];
        snprintf(entry, sizeof entry, "%.31s (%.127s)", list[i].selector, list[i].name);
        append(text, ", ", entry);
    }
}

static spx_status open_selected(const char *text, const selector *wanted, spx_device **device) {
    char cause[TEXT_SIZE] = "nothing matches it";
    spx_status failure = SPX_ERROR_NO_DEVICE;
    int skip = wanted->index;
    for (int i = 0; i < LENGTH(backends); i++) {
        if (wanted->backend && wanted->backend != backends[i])
            continue;
        spx_device_info found[MAX_DEVICES];
        int count;
        const spx_status status = backends[i]->list(found, &count);
        if (status == SPX_OK) {
            const int index = pick(wanted, found, count, &skip);
            if (index >= 0)
                return device_create(backends[i], &found[index], index, device);
        } else if (status == SPX_ERROR_ARGUMENT) {
            return status;
        } else if (wanted->backend) {
            snprintf(cause, sizeof cause, "%s", spx_last_error());
            failure = status;
        }
    }
    char choices[TEXT_SIZE] = "";
    describe_all(choices);
    return FAIL(failure, "cannot use device '%s': %s. Choose from %s", text, cause, choices);
}

spx_status spx_device_open(const char *text, spx_device **device) {
    REQUIRE(device);
    *device = NULL;
    if (!text)
        text = getenv("SUBPIX_DEVICE");
    if (!text || !*text || strcasecmp(text, "auto") == 0)
        return open_automatic(device);

    char copy[512];
    selector wanted;
    snprintf(copy, sizeof copy, "%s", text);
    if (!parse_selector(copy, &wanted))
        return FAIL(SPX_ERROR_ARGUMENT,
                    "'%s' is not a device; give auto, cpu, cuda or opencl, alone or followed by "
                    ":INDEX or :NAME",
                    text);
    return open_selected(text, &wanted, device);
}

spx_status create_plan(spx_device *device, const void *blank, size_t size, plan_resources resources,
                       void *address) {
    void *plan = malloc(size);
    if (!plan)
        return OUT_OF_MEMORY();
    const spx_status status = create_with_fallback(device, resources, memcpy(plan, blank, size));
    if (status == SPX_OK)
        memcpy(address, &plan, sizeof plan);
    else
        free(plan);
    return status;
}
