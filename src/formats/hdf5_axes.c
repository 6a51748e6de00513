#include "formats/hdf5_axes.h"

#include <stdio.h>
#include <string.h>

/* Colour with alpha has 4 samples, and nothing can be measured in an image that narrow. */
enum { MOST_COLOURS = 4, UNKNOWN = '?' };

/* Reads an attribute of `count` texts, each of which is then NULL or for H5free_memory(). */
static bool read_texts(hid_t dataset, const char *name, int count, char **texts) {
    if (H5Aexists(dataset, name) <= 0)
        return false;
    const hid_t attribute = H5Aopen(dataset, name, H5P_DEFAULT);
    const hid_t type = H5Aget_type(attribute), space = H5Aget_space(attribute);
    const bool is_read = H5Tget_class(type) == H5T_STRING && H5Tis_variable_str(type) > 0 &&
                         H5Sget_simple_extent_npoints(space) == count &&
                         H5Aread(attribute, type, (void *)texts) >= 0;
    hdf5_close(space);
    hdf5_close(type);
    hdf5_close(attribute);
    return is_read;
}

static char role_of(const char *label) {
    static const struct {
        char role;
        const char *words;
    } roles[] = {{'t', " t time frame frames "},
                 {'c', " c channel channels "},
                 {'z', " z depth plane planes slice slices "},
                 {'y', " y row rows height "},
                 {'x', " x column columns col width "}};
    char word[16];
    snprintf(word, sizeof word, " %s ", label ? label : "");
    for (int i = 0; i < LENGTH(roles); i++)
        if (strcasestr(roles[i].words, word))
            return roles[i].role;
    return UNKNOWN;
}

/* HDF5 has labels of its own, and ilastik writes JSON with a "key" for each axis. */
static void read_labels(hid_t dataset, int rank, char *roles) {
    char *texts[H5S_MAX_RANK] = {0};
    memset(roles, UNKNOWN, (size_t)rank);
    if (read_texts(dataset, "DIMENSION_LABELS", rank, texts)) {
        for (int i = 0; i < rank; i++)
            roles[i] = role_of(texts[i]);
    } else if (read_texts(dataset, "axistags", 1, texts)) {
        const char *next = texts[0];
        for (int i = 0; i < rank && next && (next = strstr(next, "\"key\"")); i++) {
            next += strlen("\"key\"");
            next += strspn(next, "\": ");
            roles[i] = role_of((char[]){*next, '\0'});
        }
    }
    for (int i = 0; i < rank; i++)
        H5free_memory(texts[i]);
}

/* Finds y and x, which are the last two axes apart from any of length 1 after them. */
static bool find_image_axes(hdf5_axes *axes, const char *roles, bool is_from_matlab) {
    int last = axes->rank - 1;
    while (last > 1 && axes->lengths[last] == 1 && !strchr("xy", roles[last]))
        last--;
    axes->row_axis = last - 1;
    const char *pair = roles + axes->row_axis;
    axes->is_transposed = pair[0] == 'x' || pair[1] == 'y' ||
                          (is_from_matlab && pair[0] == UNKNOWN && pair[1] == UNKNOWN);
    const char *expected = axes->is_transposed ? "xy" : "yx";
    for (int i = 0; i < 2; i++)
        if (pair[i] != UNKNOWN && pair[i] != expected[i])
            return false;
    return (int)strcspn(roles, "xy") >= axes->row_axis;
}

/* One axis without a label is time. Returns false if two axes have the same meaning. */
static bool number_images(const hdf5_axes *axes, const char *roles, file_layout *layout) {
    int step = 1;
    for (int i = axes->row_axis - 1; i >= 0; i--) {
        const int length = (int)axes->lengths[i];
        int *count = roles[i] == 'c'   ? &layout->channels
                     : roles[i] == 'z' ? &layout->planes
                                       : &layout->time_count;
        int *own_step = roles[i] == 'c'   ? &layout->channel_step
                        : roles[i] == 'z' ? &layout->plane_step
                                          : &layout->time_step;
        if (length == 1)
            continue;
        if (*count)
            return false;
        *count = length;
        *own_step = step;
        step *= length;
    }
    layout->frames = step;
    if (!layout->time_count) {
        layout->time_count = 1;
        layout->time_step = step;
    }
    return true;
}

/* MATLAB keeps an RGB picture just as it would three frames. */
static bool is_colour(hid_t dataset, const hdf5_axes *axes, const char *roles,
                      bool is_from_matlab) {
    const int last = axes->row_axis + 1;
    if (axes->row_axis == 0)
        return false;
    return (axes->lengths[last] <= MOST_COLOURS && roles[last] == UNKNOWN) ||
           (is_from_matlab && axes->lengths[axes->row_axis - 1] == 3) ||
           H5Aexists(dataset, "INTERLACE_MODE") > 0;
}

static spx_status read_lengths(hid_t dataset, hdf5_axes *axes) {
    const hid_t space = H5Dget_space(dataset);
    axes->rank = H5Sget_simple_extent_dims(space, axes->lengths, axes->limits);
    const spx_status status = axes->rank < 0 ? hdf5_failure() : SPX_OK;
    hdf5_close(space);
    return status;
}

spx_status read_hdf5_axes(hid_t dataset, const char *name, bool is_from_matlab, hdf5_axes *axes,
                          file_layout *layout) {
    char roles[H5S_MAX_RANK + 1] = "", shape[HDF5_SHAPE_SIZE] = "";
    TRY(read_lengths(dataset, axes));
    if (axes->rank < 2)
        return FAIL(SPX_ERROR_INPUT, "its data set %s has fewer axes than an image", name);
    hdf5_shape_text(axes->rank, axes->lengths, shape);
    read_labels(dataset, axes->rank, roles);
    is_from_matlab |= H5Aexists(dataset, "MATLAB_class") > 0;
    if (!find_image_axes(axes, roles, is_from_matlab))
        return FAIL(SPX_ERROR_INPUT,
                    "its data set %s (%s) has its axes in the order %s; save it with y and x last",
                    name, shape, roles);
    if (is_colour(dataset, axes, roles, is_from_matlab))
        return FAIL(SPX_ERROR_INPUT,
                    "its data set %s (%s) seems to have an axis of colours; save grey frames", name,
                    shape);
    double images = 1;
    for (int i = 0; i < axes->row_axis; i++)
        images *= (double)axes->lengths[i];
    if (!(images >= 1 && images <= SPX_MAX_FRAMES))
        return FAIL(SPX_ERROR_INPUT, "its data set %s (%s) is outside the limits of 1 to %d frames",
                    name, shape, SPX_MAX_FRAMES);
    if (!number_images(axes, roles, layout))
        return FAIL(SPX_ERROR_INPUT,
                    "its data set %s (%s) does not say which axis is time; label its dimensions t, "
                    "c, z, y and x, or save one with three axes",
                    name, shape);
    return SPX_OK;
}

void locate_hdf5_image(const hdf5_axes *axes, int image, hsize_t corner[H5S_MAX_RANK]) {
    memset(corner, 0, H5S_MAX_RANK * sizeof *corner);
    hsize_t rest = (hsize_t)image;
    for (int i = axes->row_axis - 1; i >= 0; i--) {
        corner[i] = rest % axes->lengths[i];
        rest /= axes->lengths[i];
    }
}
