#include "device/runtime.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static int forks;

static void count_fork(void) {
    forks++;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, count_fork);
}

int fork_generation(void) {
    return forks;
}

static spx_status open_library(const runtime *self, void **library) {
    const int mode = RTLD_NOW | RTLD_LOCAL;
    const char *path = self->variable ? getenv(self->variable) : NULL;
    if (path && strcasecmp(path, "disabled") == 0)
        return FAIL(SPX_ERROR_NO_DEVICE, "%s is disabled by %s", self->title, self->variable);
    if (path && *path) {
        *library = dlopen(path, mode);
        return *library ? SPX_OK
                        : FAIL(SPX_ERROR_DEVICE, "%s does not load from %s (%s)", self->title,
                               self->variable, dlerror());
    }
    for (const char *const *name = self->libraries; *name; name++) {
        *library = dlopen(*name, mode);
        if (*library)
            return SPX_OK;
        const char *cause = dlerror();
        if (strncmp(cause, *name, strlen(*name)) != 0 || !strstr(cause, "cannot open shared"))
            return FAIL(SPX_ERROR_DEVICE, "%s does not load (%s)", self->title, cause);
    }
    return FAIL(SPX_ERROR_NO_DEVICE, "%s is not installed (no %s)", self->title,
                self->libraries[0]);
}

/* The library is never closed: drivers start threads that outlive any call. */
static spx_status load_once(const runtime *self) {
    void *library = NULL;
    TRY(open_library(self, &library));
    for (const runtime_symbol *symbol = self->symbols; symbol->name; symbol++) {
        void *address = dlsym(library, symbol->name);
        if (!address && !symbol->optional)
            return FAIL(SPX_ERROR_DEVICE, "%s is too old or damaged (it lacks %s)", self->title,
                        symbol->name);
        memcpy(symbol->pointer, &address, sizeof address);
    }
    return self->start ? self->start() : SPX_OK;
}

spx_status runtime_load(runtime *self) {
    /* Checked before the lock, which a thread of the parent may have held at the fork. */
    int loader = 0;
    if (!atomic_compare_exchange_strong(&self->generation, &loader, 1 + forks) &&
        loader != 1 + forks)
        return FAIL(SPX_ERROR_NO_DEVICE,
                    "%s was looked for before fork() and cannot serve the child; fork first, or "
                    "start a new program",
                    self->title);

    pthread_mutex_lock(&self->lock);
    if (!self->tried) {
        self->tried = true;
        self->status = load_once(self);
        snprintf(self->problem, sizeof self->problem, "%s", spx_last_error());
    }
    pthread_mutex_unlock(&self->lock);
    return self->status == SPX_OK ? SPX_OK : FAIL(self->status, "%s", self->problem);
}
