/* Compiled programs on disk. Whatever goes wrong here costs only time, so nothing fails. */
#ifndef SUBPIX_DEVICE_CACHE_H
#define SUBPIX_DEVICE_CACHE_H

#include "device/backend.h"

/* An entry stores its key whole, so two keys with one hash cannot be confused. */
typedef struct cache_key {
    const char *device, *driver, *options, *source;
} cache_key;

typedef struct cache_lock {
    int file;    /* -1 if nothing is held */
    bool waited; /* someone else held it first */
} cache_lock;

/* False for a miss, which a damaged entry is too. A zero byte follows the binary. */
bool cache_read(const cache_key *key, blob *binary);
void cache_write(const cache_key *key, blob binary);

/* Lets one process compile a program while others wait for it. Entries stay whole without it. */
cache_lock cache_acquire(const cache_key *key);
void cache_release(const cache_key *key, cache_lock lock);

#endif
