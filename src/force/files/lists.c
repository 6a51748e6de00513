#include "force/files/lists.h"

#include <stdlib.h>

#include "base/sorting.h"
#include "formats/table.h"

enum { FIRST, END, MAGNET, PLATEAU_VALUES, MOST_PLATEAUS = 100000 };

typedef struct bead_values {
    double *values;
    double factor;
    int beads, rows;
    bool counts_rows;
} bead_values;

static spx_status take_bead_value(void *context, const double *row) {
    bead_values *self = context;
    self->counts_rows = row[0] == ABSENT;
    const double bead = self->counts_rows ? self->rows : row[0];
    if (!(bead >= 0 && bead < self->beads && bead == floor(bead)))
        return FAIL(SPX_ERROR_INPUT, "the traces have no bead %g; theirs are 0 to %d", bead,
                    self->beads - 1);
    if (!isnan(self->values[(int)bead]))
        return FAIL(SPX_ERROR_INPUT, "bead %g is listed twice; keep one row", bead);
    self->values[(int)bead] = row[1] * self->factor;
    self->rows++;
    return SPX_OK;
}

spx_status load_bead_values(const char *path, const char *names, double factor, int beads,
                            double **values) {
    bead_values found = { *values = calloc((size_t)beads, sizeof(double)), factor, beads};
    if (!*values)
        return OUT_OF_MEMORY();
    for (int bead = 0; bead < beads; bead++)
        found.values[bead] = NAN;
    TRY(read_table(path, (const char *[]){"bead", names, NULL}, GAPS_ALLOWED | OPTIONAL_COLUMN(0),
                   take_bead_value, &found));
    if (found.rows == 0 || (found.counts_rows && found.rows != beads))
        return FAIL(SPX_ERROR_INPUT,
                    "%s has %d rows for %d beads; give a row for each, or a column bead", path,
                    found.rows, beads);
    return SPX_OK;
}

static bool is_frame(double value) {
    return value >= 0 && value <= INT32_MAX && value == floor(value);
}

static spx_status take_plateaus(const char *path, double *rows, int64_t count, plateau_list *self) {
    if (count > MOST_PLATEAUS)
        return FAIL(SPX_ERROR_INPUT, "%s has over %d plateaus", path, MOST_PLATEAUS);
    qsort(rows, (size_t)count, PLATEAU_VALUES * sizeof *rows, by_rising_value); /* of FIRST */
    const bool has_magnets = rows[MAGNET] != ABSENT;
    self->plateaus = calloc((size_t)count, sizeof *self->plateaus);
    self->magnets = has_magnets ? calloc((size_t)count, sizeof *self->magnets) : NULL;
    if (!self->plateaus || (has_magnets && !self->magnets))
        return OUT_OF_MEMORY();
    for (const double *row = rows; self->count < count; row += PLATEAU_VALUES) {
        if (!is_frame(row[FIRST]) || !is_frame(row[END]))
            return FAIL(SPX_ERROR_INPUT,
                        "%s has a plateau from %g to %g; give the numbers of frames, from 0", path,
                        row[FIRST], row[END]);
        if (has_magnets)
            self->magnets[self->count] = row[MAGNET];
        self->plateaus[self->count++] = (spx_plateau){(int64_t)row[FIRST], (int64_t)row[END]};
    }
    return SPX_OK;
}

spx_status load_plateaus(const char *path, plateau_list *self) {
    double *rows;
    int64_t count;
    TRY(load_table(path, (const char *[]){"first", "end", "magnet", NULL}, OPTIONAL_COLUMN(MAGNET),
                   &rows, &count));
    const spx_status status = take_plateaus(path, rows, count, self);
    free(rows);
    return status;
}
