#include "plate/origin.h"

#include <string.h>

#include "dsp/median.h"
#include "plate/marks.h"
#include "plate/model.h"

static bool is_dot(const blob *own) {
    return own->level != OFF_LATTICE;
}

static double step_length(const blob *own, int axis) {
    return hypot(own->steps[axis][0], own->steps[axis][1]);
}

/* Makes the lattice's axes those that point most nearly along `wanted`. */
static void turn_axes(const blob_list *list, double wanted[2][2]) {
    const blob *middle = dot_at_site(list, 0, 0);
    double cosines[2][2]; /* [wanted axis][own axis] */
    for (int i = 0; i < 4; i++) {
        const double *own = middle->steps[i % 2], *other = wanted[i / 2];
        cosines[i / 2][i % 2] = (own[0] * other[0] + own[1] * other[1]) / hypot(own[0], own[1]) /
                                hypot(other[0], other[1]);
    }
    const int swaps =
        fabs(cosines[0][1]) + fabs(cosines[1][0]) > fabs(cosines[0][0]) + fabs(cosines[1][1]);
    for (blob *own = list->blobs; own != list->blobs + list->count; own++) {
        const blob before = *own;
        for (int axis = 0; axis < 2; axis++) {
            const double sign = copysign(1, cosines[axis][axis ^ swaps]);
            own->site[axis] = sign * before.site[axis ^ swaps];
            own->steps[axis][0] = sign * before.steps[axis ^ swaps][0];
            own->steps[axis][1] = sign * before.steps[axis ^ swaps][1];
        }
    }
}

/* The later images follow the first, in case the rows run at 45 degrees. */
static void choose_axes(const blob_list *lattices, int count, const spx_plate_params *params) {
    const double cosine = cos(params->turn * M_PI / 2), sine = sin(params->turn * M_PI / 2);
    const double mirror = params->behind ? -1 : 1;
    turn_axes(lattices, (double[2][2]){{mirror * cosine, mirror * sine}, {-sine, cosine}});
    for (int i = 1; i < count; i++)
        turn_axes(&lattices[i], dot_at_site(lattices, 0, 0)->steps);
}

static double steps_apart(const blob *dot, const double pixel[2]) {
    double site[2];
    site_of_pixel(dot, pixel, site);
    return hypot(site[0] - dot->site[0], site[1] - dot->site[1]);
}

/* By how much a dot's squared width exceeds the median of its neighbours'. Dirt that joins a dot
 * makes it longer, but not much wider. */
static double excess_of(const blob_list *list, const blob *own, int least_neighbours) {
    if (!is_dot(own) || !is_round(own) || MAX(own->triangularity, own->squareness) > 0.15)
        return 0;
    const blob *around[8];
    float sizes[8];
    const int count = list_surrounding(list, own, around);
    for (int i = 0; i < count; i++)
        sizes[i] = (float)shape_on_lattice(around[i], own).narrow;
    return count >= least_neighbours
               ? shape_on_lattice(own, own).narrow / sorted_median(sizes, count) - 1
               : 0;
}

/* A larger dot has a fifth more diameter, at least, and twice the excess of any other. */
static spx_status find_larger_dot(const blob_list *list, const char *name, int least_neighbours,
                                  const blob **found) {
    const blob *largest[2] = {NULL, NULL};
    double excess[2] = {0, 0};
    for (const blob *own = list->blobs; own != list->blobs + list->count; own++) {
        const double more = excess_of(list, own, least_neighbours);
        if (more > excess[1]) {
            const int place = more > excess[0] ? 0 : 1;
            largest[1] = largest[0];
            excess[1] = excess[0];
            largest[place] = own;
            excess[place] = more;
        }
    }
    *found = excess[0] > 0.44 ? largest[0] : NULL;
    if (!*found || !largest[1] || excess[0] > 2 * excess[1])
        return SPX_OK;
    return FAIL(SPX_ERROR_INPUT,
                "the origin is unclear in %s: the dots at %.0f,%.0f and %.0f,%.0f are both larger "
                "than the rest; give the origin's pixel with --origin X,Y",
                name, largest[0]->at[0], largest[0]->at[1], largest[1]->at[0], largest[1]->at[1]);
}

/* Two dots may be next to both marks. From the origin, as a camera in front sees it, the square
 * lies a quarter turn anticlockwise from the triangle. */
static const blob *dot_between_marks(const blob_list *list, const blob *square,
                                     const blob *triangle, bool is_behind) {
    const blob *best = NULL;
    double least = INFINITY;
    for (const blob *own = list->blobs; own != list->blobs + list->count; own++) {
        if (!is_dot(own))
            continue;
        const double turn =
            cross((double[]){triangle->at[0] - own->at[0], triangle->at[1] - own->at[1]},
                  (double[]){square->at[0] - own->at[0], square->at[1] - own->at[1]});
        const double way = steps_apart(own, square->at) + steps_apart(own, triangle->at) +
                           ((turn < 0) != is_behind ? 0 : 0.5);
        best = way < least ? own : best;
        least = MIN(way, least);
    }
    return best;
}

/* At the lattice's edge, what looks like a mark is more likely to be clutter. */
static spx_status find_marked_dot(const blob_list *list, const spx_plate_params *params, int image,
                                  const blob **found) {
    for (int round = 0; round < 2 && !*found; round++) {
        blob *square, *triangle;
        const blob *marked = NULL;
        if (find_marks(list, round ? AT_EDGE : INSIDE, &square, &triangle)) {
            square->level = triangle->level = OFF_LATTICE;
            marked = dot_between_marks(list, square, triangle, params->behind);
        }
        TRY(find_larger_dot(list, params->names[image], round ? AT_EDGE : INSIDE, found));
        if (marked && *found && marked != *found)
            return FAIL(SPX_ERROR_INPUT,
                        "the origin is unclear in %s: the dot at %.0f,%.0f is larger than the "
                        "rest, but the one at %.0f,%.0f seems marked; give the origin's pixel with "
                        "--origin X,Y",
                        params->names[image], (*found)->at[0], (*found)->at[1], marked->at[0],
                        marked->at[1]);
        *found = marked ? marked : *found;
    }
    return SPX_OK;
}

/* The dot of either level within a third of a step of a pixel, or NULL. */
static const blob *dot_near(const blob_list *list, const double pixel[2]) {
    const blob *best = NULL;
    for (int level = 0; level < 2; level++) {
        const blob *own = nearest_on_level(list, level, pixel);
        if (own && steps_apart(own, pixel) < (best ? steps_apart(best, pixel) : 1.0 / 3))
            best = own;
    }
    return best;
}

/* Estimates the px by which a dot moves when the plate recedes by one spacing. The view's angle
 * follows from the foreshortening, and the dot moves towards the side where the dots are larger. */
static void expected_parallax(const blob_list *list, const blob *dot, double parallax[2]) {
    const double a = pow(step_length(dot, 0), 2), c = pow(step_length(dot, 1), 2);
    const double b = dot->steps[0][0] * dot->steps[1][0] + dot->steps[0][1] * dot->steps[1][1];
    const double split = hypot(a - c, 2 * b), tangent = sqrt(2 * split / (a + c - split));
    const double angle = atan2(2 * b, a - c) / 2, shortened[] = {-sin(angle), cos(angle)};
    double sums[4] = {0};
    for (const blob *own = list->blobs; own != list->blobs + list->count; own++) {
        if (!is_dot(own))
            continue;
        const double along = own->site[0] * shortened[0] + own->site[1] * shortened[1];
        const double cell = fabs(cross(own->steps[0], own->steps[1]));
        const double terms[] = {1, along, cell, along * cell};
        for (int k = 0; k < LENGTH(terms); k++)
            sums[k] += terms[k];
    }
    const double reach = copysign(tangent, sums[0] * sums[3] - sums[1] * sums[2]);
    for (int k = 0; k < 2; k++)
        parallax[k] = reach * (shortened[0] * dot->steps[0][k] + shortened[1] * dot->steps[1][k]);
}

/* Finds in each image the dot that one of them has, going from each plane to the nearest. The
 * estimate of the parallax is rough, so planes over a spacing apart are not bridged. */
static spx_status follow_dot(const blob_list *lattices, int count, const spx_plate_params *params,
                             const blob **origins) {
    for (int round = 1; round < count; round++) {
        int from = 0, to = 0;
        double gap = INFINITY, pixel[2];
        for (int i = 0; i < count * count; i++) {
            const double own = (params->z[i % count] - params->z[i / count]) / params->spacing;
            if (origins[i / count] && !origins[i % count] && fabs(own) < fabs(gap)) {
                from = i / count;
                to = i % count;
                gap = own;
            }
        }
        expected_parallax(&lattices[from], origins[from], pixel);
        for (int k = 0; k < 2; k++)
            pixel[k] = origins[from]->at[k] + gap * pixel[k];
        origins[to] = fabs(gap) <= 1 ? dot_near(&lattices[to], pixel) : NULL;
        if (!origins[to])
            return FAIL(SPX_ERROR_INPUT,
                        "the origin is unclear in %s: its dot cannot be followed there from %s; "
                        "check the order of --z, or give --origin an X,Y for each image",
                        params->names[to], params->names[from]);
    }
    return SPX_OK;
}

static spx_status no_dot_at(const double pixel[2], const char *name) {
    return FAIL(SPX_ERROR_INPUT,
                "the origin is unclear: %s has no whole dot at %g,%g; check --origin", name,
                pixel[0], pixel[1]);
}

/* One pixel stands for the first image in which it lies on a dot, or else nearest to one. */
static int image_of_origin(const blob_list *lattices, int count, const double pixel[2]) {
    int best = 0;
    double least = INFINITY;
    for (int i = 0; i < count && least > 1; i++) {
        const blob *own = dot_near(&lattices[i], pixel);
        double round[2] = {INFINITY, 0};
        if (own)
            undo_foreshortening(own, (double[]){pixel[0] - own->at[0], pixel[1] - own->at[1]},
                                round);
        best = hypot(round[0], round[1]) < least ? i : best;
        least = MIN(hypot(round[0], round[1]), least);
    }
    return best;
}

typedef double site[2];

static void copy_sites(const blob *const *dots, int count, site *sites) {
    for (int i = 0; i < count && dots[i]; i++)
        memcpy(sites[i], dots[i]->site, sizeof sites[i]);
}

/* `marked` has each image's marked dot, or is NULL. */
static spx_status take_given_origins(const blob_list *lattices, int count,
                                     const spx_plate_params *params, const blob *const *marked,
                                     site *origins) {
    const blob *dots[SPX_PLATE_MAX_IMAGES] = {0};
    const bool is_each = params->origin_count == count;
    const int first = is_each ? 0 : image_of_origin(lattices, count, params->origins);
    for (int i = 0; i < params->origin_count; i++) {
        dots[first + i] = dot_near(&lattices[first + i], params->origins + 2 * i);
        if (!dots[first + i])
            return no_dot_at(params->origins + 2 * i, params->names[first + i]);
    }
    if (is_each || !marked || !dots[first]) {
        TRY(is_each ? SPX_OK : follow_dot(lattices, count, params, dots));
        copy_sites(dots, count, origins);
        return SPX_OK;
    }
    for (int i = 0; i < count; i++)
        for (int axis = 0; axis < 2; axis++)
            origins[i][axis] =
                marked[i]->site[axis] + dots[first]->site[axis] - marked[first]->site[axis];
    return SPX_OK;
}

static spx_status find_origins(const blob_list *lattices, int count, const spx_plate_params *params,
                               const int frame_size[2], site *origins) {
    const blob *marked[SPX_PLATE_MAX_IMAGES] = {0};
    int unmarked = -1;
    for (int i = count - 1; i >= 0; i--) {
        const spx_status status = find_marked_dot(&lattices[i], params, i, &marked[i]);
        if (status != SPX_OK && !params->origins)
            return status;
        unmarked = status != SPX_OK || !marked[i] ? i : unmarked;
    }
    if (params->origins)
        return take_given_origins(lattices, count, params, unmarked < 0 ? marked : NULL, origins);
    if (unmarked >= 0 && (count > 1 || !isnan(params->second_level)))
        return FAIL(SPX_ERROR_INPUT,
                    "the origin is unclear in %s: it has neither one larger dot nor a square and a "
                    "triangle; give the pixel of one dot with --origin X,Y, the same dot for each "
                    "camera",
                    params->names[unmarked]);
    if (unmarked >= 0) {
        marked[0] =
            nearest_on_level(lattices, 0, (double[]){frame_size[0] / 2.0, frame_size[1] / 2.0});
        spx_log(SPX_LOG_INFO, "no dot is marked, so the middle one is the origin");
    }
    copy_sites(marked, count, origins);
    return SPX_OK;
}

spx_status number_dots(blob_list *lattices, int count, const spx_plate_params *params,
                       const int frame_size[2]) {
    site origins[SPX_PLATE_MAX_IMAGES] = {0};
    choose_axes(lattices, count, params);
    TRY(find_origins(lattices, count, params, frame_size, origins));
    for (int i = 0; i < count; i++) {
        for (blob *own = lattices[i].blobs; own != lattices[i].blobs + lattices[i].count; own++) {
            own->site[0] -= origins[i][0];
            own->site[1] -= origins[i][1];
            own->level = is_dot(own) ? own->site[0] != floor(own->site[0]) : OFF_LATTICE;
        }
    }
    return SPX_OK;
}
