#include "view/plot_forces.h"

#include <math.h>
#include <stdlib.h>

#include "view/chart.h"

enum {
    PAGE_WIDTH = 900,
    PAGE_HEIGHT = 520,
    LEGEND_WIDTH = 480,
    LINE_HEIGHT = 22,
    MOST_SPECTRA = 12
};

static const box LEFT_PANEL = {100, 50, 320, 400}, RIGHT_PANEL = {550, 50, 320, 400};

typedef struct kept_force {
    spx_force_result result; /* its pointers are no longer valid */
    spx_force_spectrum spectrum;
} kept_force;

struct bead_forces {
    int bead;
    spx_chain chain;
    bool has_chain;
    kept_force rows[];
};

void force_history_add(force_history *self, const spx_plan_info *plan, const spx_units *units,
                       const spx_record *record) {
    const spx_force_result *results = record->details;
    self->has_plateaus = plan->axis_count > 0;
    self->plateaus = self->has_plateaus ? plan->axes[0].length : 1;
    snprintf(self->unit, sizeof self->unit, "%s", units->names[SPX_LENGTH]);
    if (!self->beads)
        self->beads = (bead_forces **)calloc(SPX_MAX_BEADS, sizeof(bead_forces *));
    bead_forces *own =
        self->beads ? calloc(1, sizeof *own + (size_t)self->plateaus * sizeof *own->rows) : NULL;
    self->lacks_memory |= !own;
    if (!own)
        return;
    self->beads[self->count++] = own;
    own->bead = (int)record->tag;
    own->has_chain = results->chain && !isnan(results->chain->contour_length);
    if (own->has_chain)
        own->chain = *results->chain;
    for (int i = 0; i < self->plateaus; i++)
        own->rows[i] = (kept_force){results[i], *results[i].spectrum};
}

void force_history_free(force_history *self) {
    for (int i = 0; i < self->count; i++)
        free(self->beads[i]);
    free((void *)self->beads);
}

static const kept_force *row_of(const force_history *self, int index) {
    return &self->beads[index / self->plateaus]->rows[index % self->plateaus];
}

/* A stuck bead's spectrum would only stretch the axes, so rows without a force come last. */
static int choose_spectra(const force_history *self, int chosen[MOST_SPECTRA]) {
    int count = 0;
    for (int pass = 0; pass < 2 && count == 0; pass++)
        for (int i = 0; i < self->count * self->plateaus && count < MOST_SPECTRA; i++)
            if (row_of(self, i)->spectrum.count && (pass || !isnan(row_of(self, i)->result.force)))
                chosen[count++] = i;
    return count;
}

static void draw_spectra(cairo_t *page, const force_history *self) {
    int chosen[MOST_SPECTRA];
    const int count = choose_spectra(self, chosen);
    chart graph = new_chart(LEFT_PANEL);
    graph.x.is_logarithmic = graph.y.is_logarithmic = true;
    for (int i = 0; i < count; i++) {
        const spx_force_spectrum *own = &row_of(self, chosen[i])->spectrum;
        for (int point = 0; point < own->count; point++) {
            chart_include(&graph, own->frequency[point], own->measured[point]);
            chart_include(&graph, own->frequency[point], own->fitted[point]);
        }
    }
    char label[128];
    snprintf(label, sizeof label, "power along the field (%s^2/Hz)", self->unit);
    draw_chart_axes(page, &graph, "frequency (Hz)", label);
    for (int i = 0; i < count; i++) {
        const kept_force *row = row_of(self, chosen[i]);
        double frequencies[SPX_FORCE_POINTS], fitted[SPX_FORCE_POINTS];
        use_colour(page, row->result.flag ? ALARM : series_colour(chosen[i] / self->plateaus));
        for (int point = 0; point < row->spectrum.count; point++) {
            frequencies[point] = row->spectrum.frequency[point];
            fitted[point] = row->spectrum.fitted[point];
            draw_dot(page, &graph, frequencies[point], row->spectrum.measured[point]);
        }
        draw_series(page, &graph, frequencies, fitted, row->spectrum.count);
    }
    snprintf(label, sizeof label, "Fits of %d spectra; flagged ones are red", count);
    draw_text(page, LEFT_PANEL.left, LEFT_PANEL.top / 2, 0, label);
}

/* A force stands over its bead, or else over its extension if that changes, or over its plateau. */
typedef enum abscissa { BY_BEAD, BY_EXTENSION, BY_PLATEAU } abscissa;

static abscissa abscissa_of(const force_history *self) {
    for (int i = 0; i < self->count * self->plateaus; i++)
        if (fabs(row_of(self, i)->result.extension -
                 row_of(self, i - i % self->plateaus)->result.extension) > 0)
            return BY_EXTENSION;
    return self->has_plateaus ? BY_PLATEAU : BY_BEAD;
}

static double place_of(const force_history *self, abscissa kind, int index) {
    const int bead = self->beads[index / self->plateaus]->bead;
    return kind == BY_BEAD        ? bead
           : kind == BY_EXTENSION ? row_of(self, index)->result.extension
                                  : index % self->plateaus;
}

static chart frame_forces(cairo_t *page, const force_history *self, abscissa kind) {
    chart graph = new_chart(RIGHT_PANEL);
    graph.x.is_whole = kind != BY_EXTENSION;
    graph.y.is_logarithmic = kind != BY_BEAD;
    for (int i = 0; i < self->count * self->plateaus; i++) {
        const spx_force_result *result = &row_of(self, i)->result;
        const double place = place_of(self, kind, i), room = graph.x.is_whole ? 0.5 : 0.05 * place;
        chart_include(&graph, place - room, 0);
        chart_include(&graph, place + room, 0);
        if (!result->flag) {
            chart_include(&graph, graph.x.is_whole ? -0.5 : 0, result->force - result->uncertainty);
            chart_include(&graph, place + room, result->force + result->uncertainty);
        }
    }
    char label[128];
    snprintf(label, sizeof label, "extension (%s)", self->unit);
    draw_chart_axes(page, &graph, (const char *[]){"bead", label, "plateau"}[kind], "force (pN)");
    return graph;
}

static void draw_chains(cairo_t *page, const force_history *self, const chart *graph) {
    for (int i = 0, line = 0; i < self->count; i++) {
        const spx_chain *chain = &self->beads[i]->chain;
        if (!self->beads[i]->has_chain)
            continue;
        use_colour(page, series_colour(i));
        cairo_save(page);
        cairo_rectangle(page, RIGHT_PANEL.left, RIGHT_PANEL.top, RIGHT_PANEL.width,
                        RIGHT_PANEL.height);
        cairo_clip(page);
        draw_series(page, graph, chain->extension, chain->force, SPX_FORCE_POINTS);
        cairo_restore(page);
        const double y = RIGHT_PANEL.top + LINE_HEIGHT * (line++ + 0.5);
        if (y > PAGE_HEIGHT - LINE_HEIGHT)
            continue;
        cairo_arc(page, PAGE_WIDTH, y, 5, 0, 2 * M_PI);
        cairo_fill(page);
        char text[256];
        snprintf(text, sizeof text, "bead %d: Lc %.4g ± %.2g, Lp %.3g ± %.2g %s",
                 self->beads[i]->bead, chain->contour_length, chain->contour_uncertainty,
                 chain->persistence_length, chain->persistence_uncertainty, self->unit);
        draw_text(page, PAGE_WIDTH + 14, y, 0, text);
    }
}

static void draw_forces(cairo_t *page, const force_history *self) {
    const abscissa kind = abscissa_of(self);
    const chart graph = frame_forces(page, self, kind);
    int flagged = 0;
    for (int i = 0; i < self->count * self->plateaus; i++) {
        const spx_force_result *own = &row_of(self, i)->result;
        const double place = place_of(self, kind, i);
        use_colour(page, own->flag ? ALARM : series_colour(i / self->plateaus));
        if (!own->flag)
            draw_series(page, &graph, (double[]){place, place},
                        (double[]){own->force - own->uncertainty, own->force + own->uncertainty},
                        2);
        /* On a logarithmic axis, 0 is not drawn. */
        draw_dot(page, &graph, place, own->flag ? 0 : own->force);
        flagged += own->flag != 0;
    }
    draw_chains(page, self, &graph);
    char title[128];
    snprintf(title, sizeof title, "Forces; %d of %d are flagged", flagged,
             self->count * self->plateaus);
    draw_text(page, RIGHT_PANEL.left, RIGHT_PANEL.top / 2, 0, title);
}

spx_status plot_forces(const force_history *self, const char *path) {
    if (self->lacks_memory)
        return out_of_memory();
    bool has_chains = false;
    for (int i = 0; i < self->count; i++)
        has_chains |= self->beads[i]->has_chain;
    cairo_t *page = new_page(PAGE_WIDTH + (has_chains ? LEGEND_WIDTH : 0), PAGE_HEIGHT);
    draw_spectra(page, self);
    draw_forces(page, self);
    return save_page(page, path);
}
