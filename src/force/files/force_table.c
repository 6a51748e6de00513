#include "force/files/force_table.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    FORCE,
    FLAG,
    UNCERTAINTY,
    EXTENSION,
    VARIANCE,
    BLUR,
    FRAMES,
    MISFIT,
    DRAG,
    FIRST,
    END,
    MAGNET,
    CONTOUR,
    PERSISTENCE,
    CONTOUR_UNCERTAINTY,
    PERSISTENCE_UNCERTAINTY,
    KINDS
};

_Static_assert(KINDS <= SPX_MAX_COLUMNS, "a record holds every column");

static bool has_column(const force_table *self, int kind) {
    return kind >= CONTOUR  ? self->forces->results->chain != NULL
           : kind == MAGNET ? self->magnets != NULL
                            : kind < FIRST || self->has_plateaus;
}

void describe_force_table(force_table *self, const char *unit, sink_spec *spec) {
    snprintf(self->squared_unit, sizeof self->squared_unit, "%s^2", unit);
    const spx_column columns[KINDS] = {
        {"force_pN", "on the tether", SPX_NUMBER, "pN"},
        {"flag", "0 if measured and trusted", SPX_FLAGS},
        {"uncertainty_pN", "one standard deviation", SPX_NUMBER, "pN"},
        {"extension", "of the tether", SPX_NUMBER, unit},
        {"variance", "along the field, as measured", SPX_NUMBER, self->squared_unit},
        {"blur", "share of the true variance that the exposure leaves", SPX_NUMBER},
        {"frames", "that were used", SPX_INDEX},
        {"misfit", "of the spectrum: chi squared for each degree of freedom", SPX_NUMBER},
        {"drag", "as fitted, over that of a sphere at this height", SPX_NUMBER},
        {"first", "frame of the plateau", SPX_INDEX},
        {"end", "the frame after the plateau's last", SPX_INDEX},
        {"magnet", "as the file of plateaus has it", SPX_NUMBER},
        {"contour_length", "of the worm-like chain", SPX_NUMBER, unit},
        {"persistence_length", "of the worm-like chain", SPX_NUMBER, unit},
        {"contour_uncertainty", "one standard deviation", SPX_NUMBER, unit},
        {"persistence_uncertainty", "one standard deviation", SPX_NUMBER, unit},
    };
    for (int kind = 0, count = 0; kind < KINDS; kind++) {
        if (has_column(self, kind)) {
            self->columns[count] = columns[kind];
            self->kinds[count++] = kind;
        }
    }
    spec->plan.axis_count = self->has_plateaus;
    spec->plan.axes[0] = (spx_axis){
        {"plateau", "counted from 0, in time order", SPX_INDEX}, self->forces->plateau_count, 0, 1};
    for (int quantity = 0; quantity < LENGTH(spec->units.factors); quantity++) {
        spec->units.factors[quantity] = 1;
        snprintf(spec->units.names[quantity], sizeof *spec->units.names, "%s",
                 quantity == SPX_LENGTH ? unit : "1");
    }
}

static double value_of(const force_table *self, const spx_force_result *result, int plateau,
                       int kind) {
    const spx_chain *chain = result->chain;
    const double values[KINDS] = {
        result->force,
        result->flag,
        result->uncertainty,
        result->extension,
        result->variance,
        result->blur,
        (double)result->frames,
        result->misfit,
        result->drag,
        (double)self->forces->plateaus[plateau].first,
        fmin((double)self->forces->plateaus[plateau].end, UINT32_MAX),
        self->magnets ? self->magnets[plateau] : NAN,
        chain ? chain->contour_length : NAN,
        chain ? chain->persistence_length : NAN,
        chain ? chain->contour_uncertainty : NAN,
        chain ? chain->persistence_uncertainty : NAN,
    };
    return values[kind];
}

spx_status write_bead_forces(const force_table *self, run *owner, int bead) {
    const int count = self->forces->plateau_count;
    const spx_force_result *results = self->forces->results + bead * count;
    union {
        float real;
        uint32_t whole;
    } *cells = calloc((size_t)count, KINDS * sizeof *cells);
    if (!cells)
        return OUT_OF_MEMORY();
    spx_record record = {(uint64_t)bead, .details = results};
    for (int column = 0; self->columns[column].name; column++) {
        record.columns[column] = cells + column * count;
        for (int plateau = 0; plateau < count; plateau++) {
            const double value = value_of(self, &results[plateau], plateau, self->kinds[column]);
            if (is_whole(self->columns[column].quantity))
                cells[column * count + plateau].whole = (uint32_t)value;
            else
                cells[column * count + plateau].real = (float)value;
        }
    }
    const spx_status status = run_write(owner, MAIN_TABLE, &record);
    free(cells);
    return status;
}
