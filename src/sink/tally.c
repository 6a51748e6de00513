#include "sink/tally.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/c_locale.h"

enum { VECTORS, MASKED, TRUSTED, SHARE, LARGEST, TALLY_NOTES };
static const char *const NAMES[TALLY_NOTES] = {"vectors", "masked_vectors", "trusted_vectors",
                                               "trusted_share", "largest_displacement_px"};

void tally_vector(flow_tally *self, double u, double v, uint32_t flag) {
    self->vectors++;
    self->masked += (flag & SPX_FLAG_MASKED) != 0;
    self->trusted += flag == 0;
    if (flag == 0 && u * u + v * v > self->largest * self->largest)
        self->largest = hypot(u, v);
}

flow_tally tally_record(const spx_record *record, int flag_column, size_t points) {
    const float *u = record->columns[0], *v = record->columns[1];
    const uint32_t *flags = record->columns[flag_column];
    flow_tally own = {0};
    for (size_t i = 0; i < points; i++)
        tally_vector(&own, u[i], v[i], flags[i]);
    return own;
}

void add_tally(flow_tally *self, flow_tally other) {
    self->vectors += other.vectors;
    self->masked += other.masked;
    self->trusted += other.trusted;
    self->largest = MAX(self->largest, other.largest);
}

spx_status note_tally(const flow_tally *self, notes *target) {
    char texts[TALLY_NOTES][RUNNING_NOTE_LENGTH + 1];
    if (self) {
        const locale_t previous = enter_c_locale();
        snprintf(texts[VECTORS], sizeof *texts, "%lld", (long long)self->vectors);
        snprintf(texts[MASKED], sizeof *texts, "%lld", (long long)self->masked);
        snprintf(texts[TRUSTED], sizeof *texts, "%lld", (long long)self->trusted);
        snprintf(texts[SHARE], sizeof *texts, "%.4f",
                 (double)self->trusted / (double)MAX(self->vectors - self->masked, 1));
        snprintf(texts[LARGEST], sizeof *texts, self->trusted ? "%.2f" : "none", self->largest);
        leave_c_locale(previous);
    }
    for (int i = 0; i < TALLY_NOTES; i++)
        TRY(notes_set(target, NAMES[i], self ? texts[i] : UNKNOWN_NOTE));
    return SPX_OK;
}

bool add_noted_tally(flow_tally *self, const notes *stored) {
    double values[TALLY_NOTES] = {0};
    const locale_t previous = enter_c_locale();
    for (int i = 0; i < TALLY_NOTES; i++) {
        const char *text = notes_find(stored, NAMES[i]);
        const double value = text ? strtod(text, NULL) : 0;
        values[i] = value > 0 && value < 1e12 ? value : 0;
    }
    leave_c_locale(previous);
    add_tally(self, (flow_tally){(int64_t)values[VECTORS], (int64_t)values[MASKED],
                                 (int64_t)values[TRUSTED], values[LARGEST]});
    return values[VECTORS] > 0;
}
