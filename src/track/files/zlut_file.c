#include "track/files/zlut_file.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "base/option_table.h"
#include "formats/samples.h"
#include "sink/draft.h"
#include "sink/netcdf_file.h"
#include "sink/sink.h"

/* The radii come last, where they show a file that was cut short: libnetcdf would read zeros. */
enum { PROFILE, X, Y, HEIGHT, RADIUS, VARIABLES };
enum { BEADS, PLANES, STEPS, RANK };
enum { QTRK_RADIAL_COVERAGE = 3 };

static const char *const DIMENSIONS[] = {"bead", "z", "radius", NULL};

#define OPTIONS_OF spx_zlut

/* Each is a note. Planning checks their ranges. */
static const spx_option settings[] = {
    {"region_width", SPX_OPTION_INT, offsetof(spx_zlut, width), .max = SPX_MAX_SIDE},
    {"region_height", SPX_OPTION_INT, offsetof(spx_zlut, height), .max = SPX_MAX_SIDE},
    {"z_unit", SPX_OPTION_TEXT, offsetof(spx_zlut, unit), .capacity = sizeof((spx_zlut *)0)->unit},
    {WHOLE(downsample, "", 0, 16)},
    {REAL(zlut_minradius, "", 0, 1e9)},
    {REAL(zlut_radial_coverage, "", 0, 1e9)},
    {REAL(zlut_angular_coverage, "", 0, 1e9)},
    {REAL(zlut_roi_coverage, "", 0, 1e9)},
};

typedef struct saving {
    const spx_zlut *table;
    const notes *described;
} saving;

static spx_status define_variables(const netcdf_file *file, const spx_zlut *table, int *variables) {
    const char *const names[VARIABLES][3] = {
        {"profile", "mean of a ring, less the profile's mean and over its RMS", "1"},
        {"x", "where the bead was, to the right", "pixel"},
        {"y", "where the bead was, downwards", "pixel"},
        {"z", "height of a plane", *table->unit ? table->unit : "height"},
        {"radius", "of a ring", "pixel"},
    };
    const int lengths[RANK] = {table->beads, table->planes, table->steps};
    int dimensions[RANK];
    for (int i = 0; i < RANK; i++)
        TRY(netcdf_wrote(file,
                         nc_def_dim(file->id, DIMENSIONS[i], (size_t)lengths[i], &dimensions[i])));
    TRY(netcdf_define(file, names[PROFILE], NC_FLOAT, RANK, dimensions, &variables[PROFILE]));
    for (int i = X; i < VARIABLES; i++)
        TRY(netcdf_define(file, names[i], NC_DOUBLE, 1, &dimensions[MAX(i - Y, BEADS)],
                          &variables[i]));
    return SPX_OK;
}

static spx_status write_table(const netcdf_file *file, void *context) {
    const saving *self = context;
    const spx_zlut *table = self->table;
    int variables[VARIABLES];
    TRY(define_variables(file, table, variables));
    TRY(netcdf_put_notes(file, self->described));
    TRY(netcdf_wrote(file, nc_enddef(file->id)));
    TRY(netcdf_wrote(file, nc_put_var_float(file->id, variables[PROFILE], table->profiles)));
    TRY(netcdf_wrote(file, nc_put_var_double(file->id, variables[HEIGHT], table->heights)));
    for (size_t i = 0; i < 2 * (size_t)table->beads; i++)
        TRY(netcdf_wrote(
            file, nc_put_var1_double(file->id, variables[X + i % 2], &(size_t){i / 2},
                                     &(double){table->positions ? table->positions[i] : NAN})));
    for (size_t i = 0; i < (size_t)table->steps; i++)
        TRY(netcdf_wrote(file, nc_put_var1_double(file->id, variables[RADIUS], &i,
                                                  &(double){spx_zlut_radius(table, (int)i)})));
    return SPX_OK;
}

spx_status zlut_save(const spx_zlut *table, notes *described, const char *path) {
    if (!notes_find(described, "format_version"))
        TRY(notes_add(described, "format_version", FORMAT_VERSION, NOTE_BINDING));
    for (int i = 0; i < LENGTH(settings); i++) {
        char text[SPX_OPTION_TEXT_SIZE];
        spx_option_format(&settings[i], table, text);
        TRY(notes_add(described, settings[i].name, text, NOTE_BINDING));
    }
    draft file;
    TRY(draft_begin(&file, path));
    const spx_status status =
        netcdf_create(file.hidden, path, write_table, &(saving){table, described});
    return draft_conclude(&file, status);
}

spx_status spx_zlut_save(const spx_zlut *table, const char *path) {
    REQUIRE(table && table->heights && table->profiles && path);
    notes described = {0};
    const spx_status status = zlut_save(table, &described, path);
    notes_free(&described);
    return status;
}

typedef struct loading {
    notes stored;
    spx_zlut **table;
} loading;

static spx_status make_blank_table(const notes *stored, const size_t *lengths, spx_zlut **table) {
    spx_zlut made = {0};
    TRY(check_format_version(stored));
    for (int i = 0; i < LENGTH(settings); i++) {
        const char *text = notes_find(stored, settings[i].name);
        if (!text)
            return FAIL(SPX_ERROR_INPUT, "it does not record its %s", settings[i].name);
        TRY(spx_option_parse(&settings[i], text, &made));
    }
    spx_track_params params = spx_track_defaults();
    params.downsample = made.downsample;
    params.zlut_minradius = made.zlut_minradius;
    params.zlut_radial_coverage = made.zlut_radial_coverage;
    params.zlut_angular_coverage = made.zlut_angular_coverage;
    params.zlut_roi_coverage = made.zlut_roi_coverage;
    TRY(spx_zlut_create(made.width, made.height, &params, (int)MIN(lengths[BEADS], INT32_MAX),
                        (int)MIN(lengths[PLANES], INT32_MAX), table));
    memcpy((*table)->unit, made.unit, sizeof made.unit);
    if (lengths[STEPS] != (size_t)(*table)->steps)
        return FAIL(SPX_ERROR_INPUT, "it has %zu rings, where its settings give %d", lengths[STEPS],
                    (*table)->steps);
    return SPX_OK;
}

static spx_status get_value(const netcdf_file *file, const char *name, int dimension, size_t index,
                            double *value) {
    int variable;
    TRY(netcdf_find(file, name, (const char *[]){DIMENSIONS[dimension], NULL}, &(size_t){0},
                    &variable));
    return netcdf_was_read(nc_get_var1_double(file->id, variable, &index, value));
}

static spx_status read_table(const netcdf_file *file, void *context) {
    loading *self = context;
    size_t lengths[RANK];
    int profiles;
    TRY(netcdf_find(file, "profile", DIMENSIONS, lengths, &profiles));
    TRY(netcdf_get_notes(file, &self->stored));
    TRY(make_blank_table(&self->stored, lengths, self->table));
    spx_zlut *table = *self->table;
    TRY(netcdf_was_read(nc_get_var_float(file->id, profiles, table->profiles)));
    for (size_t i = 0; i < lengths[PLANES]; i++)
        TRY(get_value(file, "z", PLANES, i, &table->heights[i]));
    for (size_t i = 0; i < 2 * lengths[BEADS]; i++)
        TRY(get_value(file, i % 2 ? "y" : "x", BEADS, i / 2, &table->positions[i]));
    double outermost;
    TRY(get_value(file, "radius", STEPS, lengths[STEPS] - 1, &outermost));
    if (!(fabs(outermost - spx_zlut_radius(table, table->steps - 1)) < 1e-9))
        return FAIL(SPX_ERROR_INPUT, "it is cut short, or its radii do not fit its settings");
    spx_zlut_sort(table);
    return SPX_OK;
}

static spx_status blame_table(spx_status status, const char *path, spx_zlut **table) {
    if (status == SPX_OK)
        return SPX_OK;
    spx_zlut_destroy(table);
    return FAIL(status == SPX_ERROR_MEMORY ? status : SPX_ERROR_INPUT,
                "cannot use %s as a z table: %s", path, spx_last_error());
}

spx_status spx_zlut_load(const char *path, spx_zlut **table) {
    REQUIRE(path && table);
    *table = NULL;
    loading self = {.table = table};
    const spx_status status = netcdf_read(path, read_table, &self);
    notes_free(&self.stored);
    return blame_table(status, path, table);
}

static spx_status read_qtrk_sizes(FILE *stream, int *sizes) {
    struct stat status;
    uint8_t words[RANK][4];
    double values = 1;
    if (fstat(fileno(stream), &status) != 0 || !fread(words, sizeof words, 1, stream))
        return FAIL(SPX_ERROR_INPUT, "it has no header");
    for (int i = 0; i < RANK; i++) {
        sizes[i] = (int)MIN(read_number(words[i], 4, false), INT32_MAX);
        values *= sizes[i];
    }
    if (values == 0 || sizeof words + sizeof(float) * values != (double)status.st_size)
        return FAIL(SPX_ERROR_INPUT, "its size does not fit %d beads, %d planes and %d rings",
                    sizes[BEADS], sizes[PLANES], sizes[STEPS]);
    return SPX_OK;
}

static spx_status read_qtrk(FILE *stream, int width, int height, spx_track_params params,
                            spx_zlut **table) {
    int sizes[RANK];
    TRY(read_qtrk_sizes(stream, sizes));
    TRY(spx_zlut_create(width, height, &params, sizes[BEADS], sizes[PLANES], table));
    const int given_steps = (*table)->steps;
    const double given_coverage = params.zlut_radial_coverage;
    if (given_steps != sizes[STEPS]) {
        spx_zlut_destroy(table);
        params.zlut_radial_coverage = QTRK_RADIAL_COVERAGE;
        TRY(spx_zlut_create(width, height, &params, sizes[BEADS], sizes[PLANES], table));
    }
    if ((*table)->steps != sizes[STEPS])
        return FAIL(SPX_ERROR_INPUT,
                    "it has %d rings, but a roi of %d px has %d with zlut_radial_coverage %g, and "
                    "%d with %d; give the roi, zlut_minradius, zlut_radial_coverage and "
                    "zlut_roi_coverage that QTrk had",
                    sizes[STEPS], MIN(width, height), given_steps, given_coverage, (*table)->steps,
                    QTRK_RADIAL_COVERAGE);
    const size_t count = (size_t)sizes[BEADS] * (size_t)sizes[PLANES] * (size_t)sizes[STEPS];
    if (fread((*table)->profiles, sizeof(float), count, stream) != count)
        return FAIL(SPX_ERROR_INPUT, "it cannot be read (%m)");
    for (float *value = (*table)->profiles; value < (*table)->profiles + count; value++)
        memcpy(value, &(uint32_t){(uint32_t)read_number((uint8_t *)value, 4, false)},
               sizeof *value);
    return SPX_OK;
}

spx_status spx_zlut_load_qtrk(const char *path, int width, int height,
                              const spx_track_params *params, spx_zlut **table) {
    REQUIRE(path && params && table);
    *table = NULL;
    FILE *stream = fopen(path, "rbe");
    const spx_status status =
        stream ? read_qtrk(stream, width, height, *params, table) : FAIL(SPX_ERROR_INPUT, "%m");
    if (stream)
        fclose(stream);
    return blame_table(status, path, table);
}
