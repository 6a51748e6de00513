#include "formats/hdf5_chunks.h"

#include <math.h>
#include <string.h>

enum { MOST_CACHED_BYTES = 1 << 30, MOST_CACHED_CHUNKS = 1 << 18 };

static spx_status check_filters(hid_t creation, hdf5_chunks *chunks) {
    static const struct {
        H5Z_filter_t id;
        const char *name;
    } usual[] = {{307, "bzip2"}, {32000, "LZF"},        {32001, "Blosc"},
                 {32004, "LZ4"}, {32008, "bitshuffle"}, {32015, "Zstandard"}};
    const int count = H5Pget_nfilters(creation);
    chunks->is_filtered = count > 0;
    for (int i = 0; i < count; i++) {
        char stored_name[48] = "";
        const H5Z_filter_t id = H5Pget_filter2(creation, (unsigned)i, NULL, NULL, NULL,
                                               sizeof stored_name - 1, stored_name, NULL);
        if (id < 0)
            return hdf5_failure();
        if (H5Zfilter_avail(id) > 0)
            continue;
        const char *name = *stored_name ? stored_name : "an unnamed filter";
        for (int k = 0; k < LENGTH(usual); k++)
            name = usual[k].id == id ? usual[k].name : name;
        return FAIL(SPX_ERROR_INPUT,
                    "it is compressed with %s (HDF5 filter %d), whose plug-in is missing; install "
                    "it, and name its folder in HDF5_PLUGIN_PATH",
                    name, id);
    }
    return SPX_OK;
}

spx_status read_hdf5_chunks(hid_t creation, const hdf5_axes *axes, size_t sample_bytes,
                            hdf5_chunks *chunks) {
    bool fits = H5Pget_chunk(creation, H5S_MAX_RANK, chunks->lengths) == axes->rank;
    for (int i = 0; i < axes->rank; i++)
        fits &=
            chunks->lengths[i] > 0 && (i < axes->row_axis || chunks->lengths[i] <= axes->limits[i]);
    if (!fits)
        return FAIL(SPX_ERROR_INPUT, "its chunks do not fit its data set, so it is damaged");
    TRY(check_filters(creation, chunks));

    /* A layer is the chunks that one image touches. */
    double count = 1, depth = 1;
    chunks->bytes = (double)sample_bytes;
    for (int i = 0; i < axes->rank; i++) {
        const double length = (double)chunks->lengths[i];
        const double across = i < axes->row_axis ? 1 : ceil((double)axes->lengths[i] / length);
        depth *= i < axes->row_axis ? length : 1;
        count *= across;
        chunks->bytes *= length;
    }
    const double bytes = count * chunks->bytes;
    if (!(count <= MOST_CACHED_CHUNKS) || (chunks->is_filtered && bytes > MOST_CACHED_BYTES))
        return FAIL(SPX_ERROR_INPUT,
                    "its chunks are such that one frame takes %.0f of them, with %.0f MB; give it "
                    "a chunk for each frame with h5repack",
                    count, bytes / 1e6);
    const int last = axes->row_axis + 1;
    const bool is_read_in_place =
        !chunks->is_filtered &&
        (chunks->lengths[last] == axes->lengths[last] || bytes > MOST_CACHED_BYTES);
    /* Readers overtake each other, so for a while they are in two layers. */
    const double layers = depth > 1 && 2 * bytes <= MOST_CACHED_BYTES ? 2 : 1;
    chunks->cached_chunks = is_read_in_place ? 0 : (size_t)(layers * count);
    chunks->cached_bytes = is_read_in_place ? 0 : (size_t)(layers * bytes);
    return SPX_OK;
}

static void find_first_chunk(const hdf5_axes *axes, const hdf5_chunks *chunks, int image,
                             hsize_t corner[H5S_MAX_RANK]) {
    locate_hdf5_image(axes, image, corner);
    for (int i = 0; i < axes->row_axis; i++)
        corner[i] -= corner[i] % chunks->lengths[i];
}

/* Moves to the image's next chunk, if it has one. */
static bool find_next_chunk(const hdf5_axes *axes, const hdf5_chunks *chunks, hsize_t *corner) {
    for (int i = axes->row_axis + 1; i >= axes->row_axis; i--) {
        corner[i] += chunks->lengths[i];
        if (corner[i] < axes->lengths[i])
            return true;
        corner[i] = 0;
    }
    return false;
}

bool is_image_written(hid_t dataset, const hdf5_axes *axes, const hdf5_chunks *chunks, int image) {
    hsize_t corner[H5S_MAX_RANK];
    find_first_chunk(axes, chunks, image, corner);
    do {
        hsize_t bytes = 0;
        if (H5Dget_chunk_storage_size(dataset, corner, &bytes) < 0 || bytes == 0 ||
            (!chunks->is_filtered && (double)bytes != chunks->bytes))
            return false;
    } while (find_next_chunk(axes, chunks, corner));
    return true;
}

int count_written_images(hid_t dataset, const hdf5_axes *axes, const hdf5_chunks *chunks,
                         int images) {
    if (is_image_written(dataset, axes, chunks, images - 1))
        return images;
    int written = -1, missing = images - 1;
    while (missing - written > 1) {
        const int middle = written + (missing - written) / 2;
        *(is_image_written(dataset, axes, chunks, middle) ? &written : &missing) = middle;
    }
    return missing;
}

/* Gives the lowest address of a layer's chunks, or 0 unless they all end within `bytes`. */
static haddr_t find_layer(hid_t dataset, const hdf5_axes *axes, const hdf5_chunks *chunks,
                          hsize_t *corner, uint64_t bytes) {
    haddr_t lowest = HADDR_UNDEF;
    do {
        haddr_t address;
        hsize_t size;
        unsigned skipped_filters;
        if (H5Dget_chunk_info_by_coord(dataset, corner, &skipped_filters, &address, &size) < 0 ||
            size == 0 || address > bytes || size > bytes - address)
            return 0;
        lowest = MIN(lowest, address);
    } while (find_next_chunk(axes, chunks, corner));
    return lowest;
}

int count_uncut_images(hid_t dataset, const hdf5_axes *axes, const hdf5_chunks *chunks, int images,
                       uint64_t bytes) {
    /* Some releases of libhdf5 give the address of the wrong chunk if a later axis can grow. */
    for (int i = 1; i < axes->rank; i++)
        if (axes->limits[i] == H5S_UNLIMITED)
            return 0;
    hsize_t corner[H5S_MAX_RANK], checked[H5S_MAX_RANK];
    haddr_t previous = 0;
    for (int image = 0; image < images; image++) {
        find_first_chunk(axes, chunks, image, corner);
        if (image > 0 && memcmp(corner, checked, sizeof corner) == 0)
            continue;
        memcpy(checked, corner, sizeof corner);
        /* A cut through the index itself leaves an address that is too low. */
        const haddr_t address = find_layer(dataset, axes, chunks, corner, bytes);
        if (address <= previous)
            return image;
        previous = address;
    }
    return images;
}
