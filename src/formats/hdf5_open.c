#include "formats/hdf5_open.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CAUSE_SIZE = 200, LIST_SIZE = 600 };

static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

/* The program that calls us may use libhdf5 too, and gets its own way of reporting back. */
static H5E_auto2_t callers_reporter;
static void *callers_context;

/* After it has met a damaged file, libhdf5 complains at exit of the memory that it has lost. */
static void silence(void) {
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
}

void enter_hdf5(void) {
    static bool is_silent_at_exit;
    pthread_mutex_lock(&library_lock);
    H5Eget_auto2(H5E_DEFAULT, &callers_reporter, &callers_context);
    silence();
    /* libhdf5 has registered its own handler by now, so ours will run before it. */
    if (!is_silent_at_exit)
        is_silent_at_exit = atexit(silence) == 0;
}

void leave_hdf5(void) {
    H5Eclear2(H5E_DEFAULT);
    H5Eset_auto2(H5E_DEFAULT, callers_reporter, callers_context);
    pthread_mutex_unlock(&library_lock);
}

static herr_t keep_deepest_cause(unsigned depth, const H5E_error2_t *error, void *cause) {
    if (depth == 0 && error->desc)
        snprintf(cause, CAUSE_SIZE, "%.*s", (int)strcspn(error->desc, "\n"), error->desc);
    return 0;
}

static const char *last_cause(char cause[CAUSE_SIZE]) {
    snprintf(cause, CAUSE_SIZE, "no cause is given");
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_deepest_cause, cause);
    return cause;
}

spx_status hdf5_failure(void) {
    char cause[CAUSE_SIZE];
    if (strstr(last_cause(cause), "version"))
        return FAIL(SPX_ERROR_INPUT,
                    "it is of a newer format than libhdf5 %d.%d reads, or damaged (%s); save it "
                    "in an older one, as h5py does without libver='latest'",
                    H5_VERS_MAJOR, H5_VERS_MINOR, cause);
    return FAIL(SPX_ERROR_INPUT, "it is damaged, or still being written (libhdf5: %s)", cause);
}

void hdf5_close(hid_t id) {
    if (id > 0)
        H5Idec_ref(id);
}

spx_status hdf5_open_file(const char *path, hid_t *file, bool *is_cut) {
    /* The property has no function of its own, but HDF5's tools for repair set it in this way. */
    static const char ALLOW_CUT[] = "skip_eof_check";
    const hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_sec2(access);
    *file = H5Fopen(path, H5F_ACC_RDONLY, access);
    const spx_status status = *file < 0 ? hdf5_failure() : SPX_OK;
    *is_cut = *file < 0 && strstr(spx_last_error(), "truncated file");
    if (*is_cut && H5Pset(access, ALLOW_CUT, &(hbool_t){true}) >= 0)
        *file = H5Fopen(path, H5F_ACC_RDONLY, access);
    hdf5_close(access);
    return *file < 0 ? status : SPX_OK;
}

static herr_t refuse_link(const char *parent, const char *group, const char *target,
                          const char *object,
                          unsigned *flags, // NOLINT(readability-non-const-parameter)
                          hid_t access, void *is_refused) {
    (void)parent, (void)group, (void)flags, (void)access;
    spx_set_error("its data set is a link to %.200s in another file, %.300s; name that file itself",
                  object, target);
    *(bool *)is_refused = true;
    return -1;
}

static spx_status check_storage(hid_t creation, const char *name) {
    char other[HDF5_NAME_SIZE] = "";
    if (H5Pget_layout(creation) == H5D_VIRTUAL) {
        H5Pget_virtual_filename(creation, 0, other, sizeof other - 1);
        return FAIL(SPX_ERROR_INPUT,
                    "its data set %.200s is virtual, and only refers to others (in '%.300s'); name "
                    "those themselves",
                    name, other);
    }
    if (H5Pget_external_count(creation) != 0) {
        H5Pget_external(creation, 0, sizeof other - 1, other, NULL, NULL);
        return FAIL(SPX_ERROR_INPUT,
                    "its data set %.200s is stored in another file, %.300s; bring it into one file "
                    "with h5repack -l CONTI",
                    name, other);
    }
    return SPX_OK;
}

spx_status hdf5_open_dataset(hid_t file, const char *name, size_t cached_chunks,
                             size_t cached_bytes, hid_t *dataset) {
    bool is_link = false;
    const hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    /* A chunk's slot comes from its coordinates, each padded to a power of two. */
    const bool is_ready = H5Pset_elink_cb(access, refuse_link, &is_link) >= 0 &&
                          H5Pset_chunk_cache(access, 4 * cached_chunks + 1, cached_bytes, 0) >= 0;
    *dataset = is_ready ? H5Dopen2(file, name, access) : H5I_INVALID_HID;
    const spx_status opened = *dataset >= 0 ? SPX_OK : is_link ? SPX_ERROR_INPUT : hdf5_failure();
    hdf5_close(access);
    TRY(opened);
    const hid_t creation = H5Dget_create_plist(*dataset);
    const spx_status status = creation < 0 ? hdf5_failure() : check_storage(creation, name);
    hdf5_close(creation);
    return status;
}

typedef struct candidates {
    int count, listed;
    char first[HDF5_NAME_SIZE], list[LIST_SIZE];
} candidates;

/* What lies in other files might be a stack, so it counts as one. */
typedef struct survey {
    candidates stacks, images;
} survey;

static void add_candidate(candidates *self, const char *name, const char *remark) {
    const size_t used = strlen(self->list);
    if (self->count++ == 0)
        snprintf(self->first, sizeof self->first, "/%s", name);
    if (used + strlen(name) + strlen(remark) + sizeof ", / ()" <= LIST_SIZE)
        snprintf(self->list + used, LIST_SIZE - used, "%s/%s (%s)", self->listed++ ? ", " : "",
                 name, remark);
}

static void consider_dataset(survey *found, hid_t dataset, const char *name) {
    hsize_t lengths[H5S_MAX_RANK];
    const hid_t type = H5Dget_type(dataset), space = H5Dget_space(dataset);
    const H5T_class_t kind = H5Tget_class(type);
    const int rank = H5Sget_simple_extent_dims(space, lengths, NULL);
    hdf5_close(type);
    hdf5_close(space);
    int long_axes = 0;
    for (int i = 0; i < rank; i++)
        long_axes += lengths[i] != 1;
    if (long_axes >= 2 && (kind == H5T_INTEGER || kind == H5T_FLOAT))
        add_candidate(rank > 2 ? &found->stacks : &found->images, name,
                      hdf5_shape_text(rank, lengths, (char[HDF5_SHAPE_SIZE]){0}));
}

static herr_t see_object(hid_t file, const char *name, const H5O_info_t *info, void *user) {
    survey *found = user;
    hid_t dataset = H5I_INVALID_HID;
    if (info->type != H5O_TYPE_DATASET)
        return 0;
    if (hdf5_open_dataset(file, name, 0, 0, &dataset) == SPX_OK)
        consider_dataset(found, dataset, name);
    else
        add_candidate(&found->stacks, name, dataset < 0 ? "unreadable" : "stored elsewhere");
    hdf5_close(dataset);
    return 0;
}

static herr_t see_link(hid_t file, const char *name, const H5L_info_t *info, void *user) {
    (void)file;
    if (info->type == H5L_TYPE_EXTERNAL)
        add_candidate(&((survey *)user)->stacks, name, "a link to another file");
    return 0;
}

/* A data set that has several names, as is usual in NeXus, is met only once. */
static bool survey_file(hid_t file, survey *found) {
#if H5_VERSION_GE(1, 12, 0)
    const herr_t visited =
        H5Ovisit(file, H5_INDEX_NAME, H5_ITER_INC, see_object, found, H5O_INFO_BASIC);
#else
    const herr_t visited =
        H5Ovisit2(file, H5_INDEX_NAME, H5_ITER_INC, see_object, found, H5O_INFO_BASIC);
#endif
    return visited >= 0 && H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, see_link, found) >= 0;
}

/* A name that leads into another file, or to what cannot be read, counts as there. Opening it then
 * tells the cause. */
static bool has_dataset(hid_t file, const char *name) {
    bool is_link = false;
    const hid_t access = H5Pcreate(H5P_LINK_ACCESS);
    const hid_t object = H5Pset_elink_cb(access, refuse_link, &is_link) >= 0
                             ? H5Oopen(file, name, access)
                             : H5I_INVALID_HID;
    const bool is_there = is_link || (object < 0 ? H5Lexists(file, name, access) > 0
                                                 : H5Iget_type(object) == H5I_DATASET);
    hdf5_close(object);
    hdf5_close(access);
    return is_there;
}

spx_status hdf5_choose_dataset(hid_t file, const char *wanted, char name[HDF5_NAME_SIZE]) {
    snprintf(name, HDF5_NAME_SIZE, "%s", wanted);
    if (*wanted && has_dataset(file, wanted))
        return SPX_OK;
    survey found = {0};
    if (!survey_file(file, &found))
        return hdf5_failure();
    const candidates *best = found.stacks.count ? &found.stacks : &found.images;
    const char *more = best->listed < best->count ? " and more" : "";
    if (best->count == 0)
        return FAIL(SPX_ERROR_INPUT, "it has no data set of numbers with two or more axes");
    if (*wanted)
        return FAIL(SPX_ERROR_ARGUMENT, "it has no data set '%s'; it has %s%s", wanted, best->list,
                    more);
    if (best->count > 1)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "it has %d data sets that could be the frames; choose with --dataset from %s%s",
                    best->count, best->list, more);
    memcpy(name, best->first, HDF5_NAME_SIZE);
    return SPX_OK;
}

const char *hdf5_shape_text(int rank, const hsize_t *lengths, char text[HDF5_SHAPE_SIZE]) {
    for (int i = 0, used = 0; i < rank && used < HDF5_SHAPE_SIZE; i++)
        used += snprintf(text + used, (size_t)(HDF5_SHAPE_SIZE - used), "%s%llu", i ? " x " : "",
                         (unsigned long long)lengths[i]);
    return text;
}
