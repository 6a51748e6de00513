#include "plate/marks.h"

#include "dsp/median.h"
#include "plate/linear_fit.h"
#include "plate/model.h"

/* How far a mark may lie from its place, as a share of the distance between the marks. */
static const double TOLERANCE = 0.12;

/* Whether the dots around a site reach to it from every side. Things beside the plate have all of
 * them on one side. */
static bool is_among_dots(const blob_list *list, const double site[2]) {
    const double reach = 1.6, slack = 0.2; /* steps */
    unsigned sides = 0;
    for (const blob *own = list->blobs; own != list->blobs + list->count; own++) {
        const double x = own->site[0] - site[0], y = own->site[1] - site[1];
        if (own->level == 0 && MAX(fabs(x), fabs(y)) < reach)
            sides |= (x > -slack ? 1U : 0) | (x < slack ? 2U : 0) | (y > -slack ? 4U : 0) |
                     (y < slack ? 8U : 0);
    }
    return sides == 0xf;
}

/* A mark is about as large and as clear as a dot, and lies among the dots. */
static const blob *dot_beside_mark(const blob_list *list, const blob *own, double shape,
                                   double other_shape, int least_neighbours) {
    const blob *near =
        shape > 0.1 && shape > other_shape ? nearest_on_level(list, 0, own->at) : NULL;
    double site[2];
    if (!near || own->area < near->usual_area / 3 || own->area > 6 * near->usual_area ||
        own->contrast < near->contrast / 2)
        return NULL;
    site_of_pixel(near, own->at, site);
    return hypot(site[0] - near->site[0], site[1] - near->site[1]) < 1.2 &&
                   is_among_dots(list, site) &&
                   list_surrounding(list, near, (const blob *[8]){0}) >= least_neighbours
               ? near
               : NULL;
}

/* Whether a dot of either level stands at a right angle between two marks, so many steps `apart`.
 */
static bool has_corner_dot(const blob_list *list, const blob *square, const blob *near,
                           const double apart[2]) {
    for (const blob *own = list->blobs; own != list->blobs + list->count; own++) {
        double offset[2] = {own->at[0] - square->at[0], own->at[1] - square->at[1]};
        in_basis(near->steps[0], near->steps[1], offset, offset);
        for (int side = -1; side <= 1; side += 2)
            if (hypot(offset[0] - (apart[0] - side * apart[1]) / 2,
                      offset[1] - (apart[1] + side * apart[0]) / 2) <
                    TOLERANCE * hypot(apart[0], apart[1]) &&
                fabs(log(own->area / near->usual_area)) < 0.4 &&
                MAX(own->triangularity, own->squareness) < 0.15)
                return true;
    }
    return false;
}

/* How clearly two blobs are the marks. These lie half a step or a whole one from the origin, along
 * its two axes, and the lattice may be that of two levels together. Marks between the dots cannot
 * be spoilt dots, and so count double. */
static double clarity_of(const blob_list *list, const blob *square, const blob *near,
                         const blob *triangle) {
    double apart[2] = {triangle->at[0] - square->at[0], triangle->at[1] - square->at[1]};
    in_basis(near->steps[0], near->steps[1], apart, apart);
    const double low = MIN(fabs(apart[0]), fabs(apart[1])),
                 high = MAX(fabs(apart[0]), fabs(apart[1]));
    const double miss =
        MIN(hypot(low, high - 1), MIN(hypot(low - 0.5, high - 0.5), hypot(low - 1, high - 1)));
    if (miss > TOLERANCE * hypot(low, high) || !has_corner_dot(list, square, near, apart) ||
        !dot_beside_mark(list, triangle, triangle->triangularity, triangle->squareness, 0))
        return 0;
    const bool are_between = square->level == OFF_LATTICE && triangle->level == OFF_LATTICE;
    return (are_between ? 2 : 1) * sqrt(square->squareness * triangle->triangularity);
}

bool find_marks(const blob_list *list, int least_neighbours, blob **square, blob **triangle) {
    double best = 0, next = 0;
    for (blob *first = list->blobs; first != list->blobs + list->count; first++) {
        const blob *near =
            dot_beside_mark(list, first, first->squareness, first->triangularity, least_neighbours);
        for (blob *second = list->blobs; near && second != list->blobs + list->count; second++) {
            const double clarity = clarity_of(list, first, near, second);
            next = MAX(next, MIN(clarity, best));
            if (clarity > best) {
                best = clarity;
                *square = first;
                *triangle = second;
            }
        }
    }
    return best > 0.3 && best > 1.5 * next;
}

/* Dots that dirt or the plate's edge has spoilt lie further than this from the middle of their
 * neighbours. */
static double largest_usual_miss(const blob_list *list) {
    enum { MOST_SAMPLES = 512 };
    float misses[MOST_SAMPLES];
    int count = 0;
    for (int i = 0; i < list->count; i += CEIL_DIV(list->count, MOST_SAMPLES)) {
        double miss[2];
        if (list->blobs[i].level == 0 && miss_of_middle(list, &list->blobs[i], miss))
            misses[count++] = (float)hypot(miss[0], miss[1]);
    }
    return count ? 3 * sorted_median(misses, count) : INFINITY;
}

/* Whether every other dot is off the middle of its neighbours, by a parallax that changes evenly
 * across the plate. */
static bool shows_parallax(const blob_list *list) {
    const double largest_miss = largest_usual_miss(list);
    linear_fit fits[2] = {{4}, {4}};
    double squares[2] = {0, 0}; /* of the parallax, and of what it leaves */
    int count = 0;
    for (int round = 0; round < 2; round++) {
        for (const blob *own = list->blobs; own != list->blobs + list->count; own++) {
            double miss[2];
            if (own->level != 0 || !miss_of_middle(list, own, miss) ||
                hypot(miss[0], miss[1]) > largest_miss)
                continue;
            const double sign = fmod(own->site[0] + own->site[1], 2) == 0 ? 1 : -1;
            const double terms[] = {1, sign, sign * own->site[0], sign * own->site[1]};
            count += round;
            for (int axis = 0; axis < 2 && round == 0; axis++)
                add_equation(&fits[axis], terms, miss[axis]);
            for (int axis = 0; axis < 2 && round == 1; axis++) {
                squares[0] += pow(fitted_value(&fits[axis], terms) - fits[axis].values[0], 2);
                squares[1] += pow(fitted_value(&fits[axis], terms) - miss[axis], 2);
            }
        }
        if (round == 0 && !(solve_linear_fit(&fits[0]) && solve_linear_fit(&fits[1])))
            return false;
    }
    const double noise = squares[1] / MAX(count - 4, 1);
    return count > 6 && squares[0] > 0.01 * count && squares[0] > MAX(count, 20) * noise;
}

/* Seen square on, two levels look like one lattice that is turned by 45 degrees. They show by their
 * parallax, or by a square that lies in the middle of that lattice's cell. */
bool alternates(const blob_list *list) {
    blob *square, *triangle;
    if (shows_parallax(list))
        return true;
    if (!find_marks(list, INSIDE, &square, &triangle))
        return false;
    double site[2];
    site_of_pixel(nearest_on_level(list, 0, square->at), square->at, site);
    return MIN(fabs(remainder(site[0], 1)), fabs(remainder(site[1], 1))) > 0.25;
}
