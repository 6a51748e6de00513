/* Three dots in a row of a plate are evenly spaced, but for a little perspective. The lattice takes
 * blobs that lie several times further from their places than that. */
#include "plate/clutter.h"

#include "dsp/median.h"
#include "plate/lattice.h"
#include "plate/model.h"

enum { MOST_SAMPLED_DOTS = 512 };

/* In steps of the lattice, and over the median of the plate's dots. */
static const double LEAST_LIMIT = 0.05, LIMIT_OVER_MEDIAN = 4;

/* Perspective bends the rows of a coarse plate close to the camera by less than this many steps. */
static const double MOST_PERSPECTIVE = 0.08;

/* Finds by how many steps the two most even of a dot's rows of three are uneven. */
static void measure_rows(const blob_list *list, const blob *own, bool takes_any_blob,
                         double least[2]) {
    least[0] = least[1] = INFINITY;
    for (int axis = 0; axis < 2; axis++) {
        const blob *row[5];
        for (int i = 0; i < LENGTH(row); i++) {
            const blob *found = i == 2 ? own : blob_along(list, own, axis, i - 2);
            row[i] = found && (takes_any_blob || found->level == own->level) ? found : NULL;
        }
        for (int i = 0; i + 2 < LENGTH(row); i++) {
            if (!row[i] || !row[i + 1] || !row[i + 2])
                continue;
            double bend[2];
            for (int k = 0; k < 2; k++)
                bend[k] = row[i]->at[k] - 2 * row[i + 1]->at[k] + row[i + 2]->at[k];
            in_basis(own->steps[0], own->steps[1], bend, bend);
            const double uneven = hypot(bend[0], bend[1]);
            least[1] = MIN(least[1], MAX(least[0], uneven));
            least[0] = MIN(least[0], uneven);
        }
    }
}

bool is_in_even_row(const blob_list *list, const blob *own) {
    double least[2];
    measure_rows(list, own, true, least);
    return least[0] < MOST_PERSPECTIVE;
}

/* One row alone can be even by chance, so this is the second, if there is one. */
static double unevenness_of(const blob_list *list, const blob *own) {
    double least[2];
    measure_rows(list, own, false, least);
    return isinf(least[1]) ? least[0] : least[1];
}

static double usual_unevenness(const blob_list *list, blob *const *dots, int count) {
    float samples[MOST_SAMPLED_DOTS];
    int sampled = 0;
    for (int i = 0; i < count; i += CEIL_DIV(count, MOST_SAMPLED_DOTS))
        samples[sampled++] = (float)MIN(unevenness_of(list, dots[i]), 1);
    return sampled ? sorted_median(samples, sampled) : 0;
}

/* A blob between four sound dots is a dot that dirt has spoilt. The fit shows it as left out. */
static void restore_if_surrounded(const blob_list *list, blob *own) {
    own->level = own->site[0] != floor(own->site[0]);
    if (!miss_of_middle(list, own, (double[2]){0}))
        own->level = OFF_LATTICE;
}

void drop_clutter(const blob_list *list, blob **scratch) {
    int count = 0, dropped = 0;
    for (blob *own = list->blobs; own != list->blobs + list->count; own++)
        if (own->level != OFF_LATTICE && (own->site[0] != 0 || own->site[1] != 0))
            scratch[count++] = own;
    const double limit =
        MAX(LEAST_LIMIT, LIMIT_OVER_MEDIAN * usual_unevenness(list, scratch, count));
    for (int i = 0; i < count; i++)
        if (unevenness_of(list, scratch[i]) > limit)
            scratch[dropped++] = scratch[i];
    for (int i = 0; i < dropped; i++)
        scratch[i]->level = OFF_LATTICE;
    for (int i = 0; i < dropped; i++)
        restore_if_surrounded(list, scratch[i]);
}
