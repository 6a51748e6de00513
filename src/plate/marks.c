#include "plate/marks.h"

#include "plate/linear_fit.h"
#include "plate/model.h"

static bool is_like_mark(const blob_list *list, const blob *own, double shape, double other_shape) {
    if (shape < 0.2 || shape < other_shape)
        return false;
    const blob *near = nearest_on_level(list, 0, own->at);
    return near && own->area > near->usual_area / 4 && own->area < 6 * near->usual_area;
}

bool find_marks(const blob_list *list, blob **square, blob **triangle) {
    int pairs = 0;
    for (blob *first = list->blobs; first != list->blobs + list->count; first++) {
        if (!is_like_mark(list, first, first->squareness, first->triangularity))
            continue;
        const blob *near = nearest_on_level(list, 0, first->at);
        for (blob *second = list->blobs; second != list->blobs + list->count; second++) {
            double apart[2] = {second->at[0] - first->at[0], second->at[1] - first->at[1]};
            in_basis(near->steps[0], near->steps[1], apart, apart);
            if (hypot(apart[0], apart[1]) < 1.6 &&
                is_like_mark(list, second, second->triangularity, second->squareness)) {
                *square = first;
                *triangle = second;
                pairs++;
            }
        }
    }
    return pairs == 1;
}

/* Seen square on, two levels look like one lattice that is turned by 45 degrees. But then every
 * other dot is off the middle of its neighbours, by a parallax that changes evenly across the
 * plate. A plate's square also lies in the middle of such a lattice's cell. */
bool alternates(const blob_list *list) {
    blob *square, *triangle;
    if (find_marks(list, &square, &triangle)) {
        double site[2];
        site_of_pixel(nearest_on_level(list, 0, square->at), square->at, site);
        return MIN(fabs(remainder(site[0], 1)), fabs(remainder(site[1], 1))) > 0.25;
    }
    linear_fit fits[2] = {{4}, {4}};
    double squares[2] = {0, 0}; /* of the parallax, and of what it leaves */
    int count = 0;
    for (int round = 0; round < 2; round++) {
        for (const blob *own = list->blobs; own != list->blobs + list->count; own++) {
            double miss[2];
            if (own->level != 0 || !miss_of_middle(list, own, miss))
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
