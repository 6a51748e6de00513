#include "device/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/threads.h"
#include "subpix/cache.h"

/* An entry is a header, the key's four texts each with its zero byte, and the binary. Its name is
 * subpix-HASH.kernel; while it is written, subpix-HASH.part.XXXXXX. */
typedef struct entry_header {
    char magic[8];
    uint64_t checksum; /* of all that follows */
} entry_header;

static const char MAGIC[8] = {'S', 'P', 'X', 'K', 'E', 'R', 'N', '1'};
static const char PREFIX[] = "subpix-", ENTRY[] = ".kernel", PART[] = ".part.XXXXXX",
                  LOCK[] = ".lock";

enum {
    KEY_TEXTS = 4,
    HASH_DIGITS = 16,
    LARGEST_ENTRY = 1 << 28,
    DEFAULT_LIMIT_MB = 256,
    LOCK_PATIENCE = 120,      /* seconds to wait for a lock, whose holder may be suspended */
    LEFTOVER_AGE = 3600,      /* seconds after which a part or a lock is a killed process's */
    OLD_DRIVER_AGE = 1209600, /* two weeks, as other nodes may still use that driver */
};

typedef struct entry {
    char *contents; /* from malloc() */
    cache_key key;
    blob binary; /* inside the contents */
} entry;

typedef struct cache_file {
    char path[PATH_MAX];
    const char *name;
    bool is_entry;
    struct stat status;
} cache_file;

static bool switched_on(const char *variable) {
    static const char *const negatives[] = {"0", "false", "off", "no", "disabled"};
    const char *value = getenv(variable);
    for (int i = 0; value && i < LENGTH(negatives); i++)
        if (strcasecmp(value, negatives[i]) == 0)
            return false;
    return true;
}

static bool may_write(void) {
    return switched_on("SUBPIX_CACHE_ENABLE") && switched_on("SUBPIX_CACHE_WRITE");
}

spx_status spx_cache_folder(char *path, size_t capacity) {
    REQUIRE(path);
    const char *own = getenv("SUBPIX_CACHE_DIR"), *xdg = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    int length;
    if (own && *own)
        length = snprintf(path, capacity, "%s", own);
    else if (xdg && *xdg == '/')
        length = snprintf(path, capacity, "%s/subpix", xdg);
    else if (home && *home)
        length = snprintf(path, capacity, "%s/.cache/subpix", home);
    else
        return FAIL(SPX_ERROR_ARGUMENT, "the cache has no folder; set HOME or SUBPIX_CACHE_DIR");
    if ((size_t)length >= capacity)
        return FAIL(SPX_ERROR_ARGUMENT, "the path of the cache's folder is too long");
    return SPX_OK;
}

static void texts_of(const cache_key *key, const char *texts[KEY_TEXTS]) {
    texts[0] = key->device;
    texts[1] = key->driver;
    texts[2] = key->options;
    texts[3] = key->source;
}

static uint64_t hash_key(const cache_key *key) {
    const char *texts[KEY_TEXTS];
    texts_of(key, texts);
    uint64_t hash = HASH_START;
    for (int i = 0; i < KEY_TEXTS; i++)
        hash = hash_bytes(hash, texts[i], strlen(texts[i]) + 1);
    return hash;
}

static bool path_of(const cache_key *key, const char *ending, char path[PATH_MAX]) {
    if (spx_cache_folder(path, PATH_MAX - NAME_MAX) != SPX_OK)
        return false;
    snprintf(path + strlen(path), NAME_MAX, "/%s%016llx%s", PREFIX,
             (unsigned long long)hash_key(key), ending);
    return true;
}

static void make_parents(char path[PATH_MAX]) {
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

/* An entry is code that we will run, so nobody else may have been able to write it. */
static bool is_trusted(const struct stat *status) {
    return S_ISREG(status->st_mode) && status->st_uid == geteuid() &&
           !(status->st_mode & (S_IWGRP | S_IWOTH));
}

static bool parse_entry(entry *self, size_t size) {
    entry_header header;
    memcpy(&header, self->contents, sizeof header);
    char *next = self->contents + sizeof header, *end = self->contents + size;
    if (memcmp(header.magic, MAGIC, sizeof MAGIC) != 0 ||
        header.checksum != hash_bytes(HASH_START, next, (size_t)(end - next)))
        return false;
    const char *texts[KEY_TEXTS];
    for (int i = 0; i < KEY_TEXTS; i++) {
        texts[i] = next;
        next += strlen(next) + 1;
        if (next >= end)
            return false;
    }
    self->key = (cache_key){texts[0], texts[1], texts[2], texts[3]};
    self->binary = (blob){next, (size_t)(end - next)};
    return true;
}

/* The caller frees the entry's contents, whether or not it could be loaded. */
static bool load_entry(const char *path, entry *self) {
    *self = (entry){0};
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (file < 0)
        return false;
    struct stat status;
    bool whole = fstat(file, &status) == 0 && is_trusted(&status) &&
                 status.st_size > (off_t)sizeof(entry_header) && status.st_size < LARGEST_ENTRY;
    if (whole) {
        const size_t size = (size_t)status.st_size;
        self->contents = calloc(1, size + 1);
        whole = self->contents && read(file, self->contents, size) == status.st_size &&
                parse_entry(self, size);
    }
    close(file);
    return whole;
}

static bool same_key(const cache_key *a, const cache_key *b) {
    return strcmp(a->device, b->device) == 0 && strcmp(a->driver, b->driver) == 0 &&
           strcmp(a->options, b->options) == 0 && strcmp(a->source, b->source) == 0;
}

bool cache_read(const cache_key *key, blob *binary) {
    char path[PATH_MAX];
    if (!switched_on("SUBPIX_CACHE_ENABLE") || !path_of(key, ENTRY, path))
        return false;
    entry found;
    if (!load_entry(path, &found) || !same_key(key, &found.key)) {
        free(found.contents);
        return false;
    }
    if (may_write())
        utimensat(AT_FDCWD, path, NULL, 0);
    memmove(found.contents, found.binary.data, found.binary.size + 1);
    *binary = (blob){found.contents, found.binary.size};
    return true;
}

/* The part of one of our names that follows its hash, or NULL. */
static const char *ending_of(const char *name) {
    if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
        return NULL;
    name += strlen(PREFIX);
    if (strspn(name, "0123456789abcdef") != HASH_DIGITS)
        return NULL;
    name += HASH_DIGITS;
    const bool is_part =
        strlen(name) == strlen(PART) && strncmp(name, PART, strcspn(PART, "X")) == 0;
    return is_part || strcmp(name, ENTRY) == 0 || strcmp(name, LOCK) == 0 ? name : NULL;
}

/* Visits the user's own regular files that have one of our names, and nothing else. */
static spx_status each_file(void (*visit)(void *context, const cache_file *file), void *context) {
    cache_file file;
    TRY(spx_cache_folder(file.path, PATH_MAX - NAME_MAX - 2));
    DIR *folder = opendir(file.path);
    if (!folder)
        return errno == ENOENT ? SPX_OK
                               : FAIL(SPX_ERROR_INPUT, "cannot read the cache %s: %s", file.path,
                                      strerror(errno));
    char *slash = file.path + strlen(file.path);
    file.name = slash + 1;
    for (const struct dirent *next; (next = readdir(folder));) {
        const char *ending = ending_of(next->d_name);
        snprintf(slash, NAME_MAX + 2, "/%s", next->d_name);
        if (!ending || lstat(file.path, &file.status) != 0 || !S_ISREG(file.status.st_mode) ||
            file.status.st_uid != geteuid())
            continue;
        file.is_entry = strcmp(ending, ENTRY) == 0;
        visit(context, &file);
    }
    closedir(folder);
    return SPX_OK;
}

typedef struct sweep {
    const cache_key *newest;
    double bytes;
    cache_file oldest;
} sweep;

static bool is_for_old_driver(const cache_file *file, const cache_key *current) {
    entry found;
    const bool old = load_entry(file->path, &found) &&
                     strcmp(found.key.device, current->device) == 0 &&
                     strcmp(found.key.driver, current->driver) != 0;
    free(found.contents);
    return old;
}

static double last_use(const cache_file *file) {
    return (double)file->status.st_mtim.tv_sec + 1e-9 * (double)file->status.st_mtim.tv_nsec;
}

static void sweep_file(void *context, const cache_file *file) {
    sweep *self = context;
    const double age = (double)time(NULL) - last_use(file);
    if (file->is_entry ? age > OLD_DRIVER_AGE && is_for_old_driver(file, self->newest)
                       : age > LEFTOVER_AGE) {
        unlink(file->path);
    } else if (file->is_entry) {
        if (self->bytes == 0 || last_use(file) < last_use(&self->oldest))
            self->oldest = *file;
        self->bytes += (double)file->status.st_size;
    }
}

static void clean_up(const cache_key *newest) {
    const char *text = getenv("SUBPIX_CACHE_LIMIT_MB");
    const long wanted = text ? strtol(text, NULL, 10) : 0;
    const double limit = 1e6 * (double)(wanted > 0 ? wanted : DEFAULT_LIMIT_MB);
    sweep found;
    do {
        found = (sweep){.newest = newest};
        each_file(sweep_file, &found);
    } while (found.bytes > limit && unlink(found.oldest.path) == 0);
}

static bool write_all(int file, const void *bytes, size_t count) {
    return write(file, bytes, count) == (ssize_t)count;
}

static bool write_entry(int file, const cache_key *key, blob binary) {
    entry_header header = {.checksum = hash_bytes(hash_key(key), binary.data, binary.size)};
    memcpy(header.magic, MAGIC, sizeof MAGIC);
    const char *texts[KEY_TEXTS];
    texts_of(key, texts);
    bool written = write_all(file, &header, sizeof header);
    for (int i = 0; i < KEY_TEXTS; i++)
        written = written && write_all(file, texts[i], strlen(texts[i]) + 1);
    written = written && write_all(file, binary.data, binary.size);
    return close(file) == 0 && written;
}

void cache_write(const cache_key *key, blob binary) {
    char part[PATH_MAX], path[PATH_MAX];
    if (!may_write() || !path_of(key, PART, part) || !path_of(key, ENTRY, path))
        return;
    make_parents(part);
    const int file = mkostemp(part, O_CLOEXEC);
    if (file < 0 || !write_entry(file, key, binary) || rename(part, path) != 0) {
        spx_log(SPX_LOG_DEBUG, "cannot write %s: %s", path, strerror(errno));
        if (file >= 0)
            unlink(part);
    }
    if (switched_on("SUBPIX_CACHE_CLEANUP"))
        clean_up(key);
}

cache_lock cache_acquire(const cache_key *key) {
    char path[PATH_MAX];
    cache_lock lock = {.file = -1};
    if (!may_write() || !switched_on("SUBPIX_CACHE_LOCK_ENABLE") || !path_of(key, LOCK, path))
        return lock;
    make_parents(path);
    lock.file = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR);
    const double deadline = deadline_after(LOCK_PATIENCE);
    while (lock.file >= 0 && flock(lock.file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           seconds_now() < deadline) {
        lock.waited = true;
        sleep_seconds(0.01);
    }
    return lock;
}

void cache_release(const cache_key *key, cache_lock lock) {
    char path[PATH_MAX];
    if (lock.file < 0)
        return;
    if (path_of(key, LOCK, path))
        unlink(path);
    flock(lock.file, LOCK_UN); /* a forked child may hold the file open */
    close(lock.file);
}

typedef struct listing {
    void (*visit)(void *user, const spx_cache_entry *entry);
    void *user;
} listing;

static void list_file(void *context, const cache_file *file) {
    const listing *self = context;
    if (!file->is_entry)
        return;
    entry found;
    const bool whole = load_entry(file->path, &found);
    const cache_key key = whole ? found.key : (cache_key){"", "", "", ""};
    self->visit(self->user, &(spx_cache_entry){.file = file->name,
                                               .device = key.device,
                                               .driver = key.driver,
                                               .options = key.options,
                                               .bytes = (uint64_t)file->status.st_size,
                                               .last_used = file->status.st_mtime,
                                               .damaged = !whole});
    free(found.contents);
}

spx_status spx_cache_list(void (*visit)(void *user, const spx_cache_entry *entry), void *user) {
    REQUIRE(visit);
    return each_file(list_file, &(listing){visit, user});
}

typedef struct clearing {
    int removed;
    spx_status status;
} clearing;

static void clear_file(void *context, const cache_file *file) {
    clearing *self = context;
    if (unlink(file->path) == 0)
        self->removed += file->is_entry;
    else if (errno != ENOENT)
        self->status = FAIL(SPX_ERROR_OUTPUT, "cannot remove %s: %s", file->path, strerror(errno));
}

spx_status spx_cache_clear(int *removed) {
    clearing result = {0};
    TRY(each_file(clear_file, &result));
    if (removed)
        *removed = result.removed;
    return result.status;
}
