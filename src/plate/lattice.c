/* The lattice grows outwards from one dot, and each dot predicts its neighbours from the steps that
 * led to it. That follows any perspective and distortion, and passes around missing dots. */
#include "plate/lattice.h"

#include <stdlib.h>
#include <string.h>

#include "plate/clutter.h"
#include "plate/marks.h"
#include "plate/model.h"

enum {
    NEIGHBOURS = 12,
    SEEDS_ACROSS = 11,
    SEED_POINTS = SEEDS_ACROSS * SEEDS_ACROSS,
    MOST_SEEDS = 2 * SEED_POINTS,
    LEAST_REACH = 16
};

/* How far from its predicted place a dot may lie, in steps of the lattice. */
static const double TOLERANCE = 0.2;

static double distance_between(const double a[2], const double b[2]) {
    return sqrt((a[0] - b[0]) * (a[0] - b[0]) + (a[1] - b[1]) * (a[1] - b[1]));
}

int count_on_level(const blob_list *list, int level) {
    int count = 0;
    for (int i = 0; i < list->count; i++)
        count += list->blobs[i].level == level;
    return count;
}

blob *nearest_on_level(const blob_list *list, int level, const double pixel[2]) {
    blob *nearest = NULL;
    for (blob *own = list->blobs; own != list->blobs + list->count; own++)
        if (own->level == level &&
            (!nearest || distance_between(own->at, pixel) < distance_between(nearest->at, pixel)))
            nearest = own;
    return nearest;
}

blob *dot_at_site(const blob_list *list, double x, double y) {
    for (blob *own = list->blobs; own != list->blobs + list->count; own++)
        if (own->level != OFF_LATTICE && own->site[0] == x && own->site[1] == y)
            return own;
    return NULL;
}

int list_surrounding(const blob_list *list, const blob *own, const blob *around[8]) {
    int count = 0;
    for (const blob *other = list->blobs; other != list->blobs + list->count && count < 8; other++)
        if (other != own && other->level == own->level &&
            fabs(other->site[0] - own->site[0]) <= 1 && fabs(other->site[1] - own->site[1]) <= 1)
            around[count++] = other;
    return count;
}

void site_of_pixel(const blob *near, const double pixel[2], double site[2]) {
    in_basis(near->steps[0], near->steps[1],
             (double[]){pixel[0] - near->at[0], pixel[1] - near->at[1]}, site);
    site[0] += near->site[0];
    site[1] += near->site[1];
}

lattice_shape shape_on_lattice(const blob *own, const blob *by) {
    double across[2], down[2], spread[3];
    in_basis(by->steps[0], by->steps[1], (double[]){1, 0}, across);
    in_basis(by->steps[0], by->steps[1], (double[]){0, 1}, down);
    for (int k = 0; k < 3; k++) {
        const int i = k / 2, j = (k + 1) / 2;
        spread[k] = across[i] * across[j] * own->spread[0] + down[i] * down[j] * own->spread[2] +
                    (across[i] * down[j] + down[i] * across[j]) * own->spread[1];
    }
    const double mean = (spread[0] + spread[2]) / 2,
                 split = hypot((spread[0] - spread[2]) / 2, spread[1]);
    return (lattice_shape){mean - split, mean + split};
}

/* Blur makes the small dots of a steep view too round in the image, and so long on the plate. That
 * is allowed for. */
bool is_round(const blob *own) {
    const blob circle = {.spread = {1, 0, 1}};
    const lattice_shape shape = shape_on_lattice(own, own), blur = shape_on_lattice(&circle, own);
    return shape.wide < 1.8 * sqrt(blur.wide / blur.narrow) * shape.narrow;
}

static void clear_level(const blob_list *list, int level) {
    for (int i = 0; i < list->count; i++)
        if (list->blobs[i].level == level)
            list->blobs[i].level = OFF_LATTICE;
}

static int first_from(const blob_list *list, double x) {
    int low = 0;
    for (int high = list->count; low < high;) {
        const int middle = (low + high) / 2;
        if (list->blobs[middle].at[0] < x)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

blob *blob_along(const blob_list *list, const blob *from, int axis, int steps) {
    const double x = from->at[0] + steps * from->steps[axis][0];
    const double reach = TOLERANCE * (fabs(from->steps[0][0]) + fabs(from->steps[1][0]));
    double wanted[2] = {from->site[0], from->site[1]}, least = TOLERANCE;
    wanted[axis] += steps;
    blob *best = NULL;
    for (int i = first_from(list, x - reach); i < list->count && list->blobs[i].at[0] < x + reach;
         i++) {
        blob *own = &list->blobs[i];
        if (own->area < 0.4 * from->usual_area || own->area > 8 * from->usual_area)
            continue;
        double site[2];
        site_of_pixel(from, own->at, site);
        if (distance_between(site, wanted) < least) {
            least = distance_between(site, wanted);
            best = own;
        }
    }
    return best;
}

/* The measured steps count for most, but not all, so that one spoilt dot misleads no other. */
static void update_steps(const blob_list *list, blob *own) {
    for (int way = 0; way < 4; way++) {
        const int axis = way / 2, sign = way % 2 ? 1 : -1;
        const blob *next = blob_along(list, own, axis, sign);
        for (int k = 0; k < 2 && next; k++)
            own->steps[axis][k] += 0.6 * (sign * (next->at[k] - own->at[k]) - own->steps[axis][k]);
    }
}

static void join_lattice(blob *own, const blob *from, int axis, int steps) {
    own->level = from->level;
    memcpy(own->site, from->site, sizeof own->site);
    memcpy(own->steps, from->steps, sizeof own->steps);
    own->site[axis] += steps;
    own->usual_area = from->usual_area * sqrt(MIN(own->area / from->usual_area, 1.3));
}

/* The seed has its level, site and steps. Returns the count of dots. Steps of two cross a missing
 * row, and are taken only when there is no single step left. The lattice does not grow on from an
 * odd dot, which keeps it out of the clutter around a plate. */
static int grow(const blob_list *list, blob *seed, blob **taken) {
    int count = 1, next[2] = {0, 0};
    taken[0] = seed;
    seed->usual_area = seed->area;
    while (next[1] < count) {
        const int length = next[0] < count ? 1 : 2;
        const blob *from = taken[next[length - 1]++];
        const bool is_usual = is_round(from) && fabs(log(from->area / from->usual_area)) < 0.25 &&
                              is_in_even_row(list, from);
        for (int way = 0; way < 4 && is_usual; way++) {
            const int axis = way / 2, steps = way % 2 ? length : -length;
            blob *own = blob_along(list, from, axis, steps);
            if (own && own->level == OFF_LATTICE) {
                join_lattice(own, from, axis, steps);
                update_steps(list, own);
                taken[count++] = own;
            }
        }
    }
    return count;
}

typedef struct neighbour {
    double offset[2];          /* px */
    double round[2], distance; /* without the foreshortening */
} neighbour;

/* Lists the nearest blobs of about the seed's size, in order. */
static int list_neighbours(const blob_list *list, const blob *seed,
                           neighbour near[NEIGHBOURS + 1]) {
    int count = 0;
    for (const blob *own = list->blobs; own != list->blobs + list->count; own++) {
        if (own == seed || own->area < seed->area / 2 || own->area > 2 * seed->area)
            continue;
        neighbour next = {{own->at[0] - seed->at[0], own->at[1] - seed->at[1]}};
        undo_foreshortening(seed, next.offset, next.round);
        next.distance = hypot(next.round[0], next.round[1]);
        int place = count;
        for (; place > 0 && near[place - 1].distance > next.distance; place--)
            near[place] = near[place - 1];
        near[place] = next;
        count = MIN(count + 1, NEIGHBOURS);
    }
    return count;
}

static bool has_opposite(const neighbour *near, int count, const neighbour *own) {
    for (int i = 0; i < count; i++)
        if (hypot(near[i].round[0] + own->round[0], near[i].round[1] + own->round[1]) <
            0.15 * own->distance)
            return true;
    return false;
}

/* The dots are circles, so their shape tells the foreshortening. Without it, the lattice's steps
 * are the shortest two that go on to both sides, are about equal and are about at a right angle. */
static bool find_steps(const blob_list *list, blob *seed) {
    neighbour near[NEIGHBOURS + 1];
    const int count = list_neighbours(list, seed, near);
    for (const neighbour *second = near + 1; second < near + count; second++) {
        for (const neighbour *first = near; first < second; first++) {
            const double sine =
                cross(first->round, second->round) / first->distance / second->distance;
            if (fabs(sine) > 0.93 && second->distance < 1.35 * first->distance &&
                has_opposite(near, count, first) && has_opposite(near, count, second)) {
                memcpy(seed->steps[0], first->offset, sizeof first->offset);
                memcpy(seed->steps[1], second->offset, sizeof second->offset);
                return true;
            }
        }
    }
    return false;
}

static int grow_first_level(const blob_list *list, blob *seed, blob **taken) {
    clear_level(list, 0);
    seed->level = 0;
    seed->site[0] = seed->site[1] = 0;
    return grow(list, seed, taken);
}

bool miss_of_middle(const blob_list *list, const blob *own, double miss[2]) {
    miss[0] = own->at[0];
    miss[1] = own->at[1];
    for (int way = 0; way < 4; way++) {
        const blob *next = blob_along(list, own, way / 2, way % 2 ? 1 : -1);
        if (!next || next->level != own->level)
            return false;
        miss[0] -= next->at[0] / 4;
        miss[1] -= next->at[1] / 4;
    }
    return true;
}

static int by_site(const void *first, const void *second) {
    const double *a = (*(blob *const *)first)->site, *b = (*(blob *const *)second)->site;
    const int axis = a[0] == b[0];
    return (a[axis] > b[axis]) - (a[axis] < b[axis]);
}

/* A lattice whose steps are too long can leave the plate and come back on the dots between its own,
 * which then get the same sites again. This reorders the dots. */
static int count_repeated_sites(blob **dots, int count) {
    int repeated = 0;
    qsort((void *)dots, (size_t)count, sizeof(blob *), by_site);
    for (int i = 1; i < count; i++)
        repeated += by_site(&dots[i - 1], &dots[i]) == 0;
    return repeated;
}

/* Blobs of noise can be chained too, but they leave most of the sites around them empty, and their
 * steps wander. So a lattice is rated by its dots that lie midway between their four neighbours.
 * Among thousands of blobs a few line up by chance, so it must also hold a fair share of them. */
static int rating_of(const blob_list *list, blob **taken, int count) {
    int rating = 0;
    for (int i = 0; i < count; i++) {
        double miss[2];
        if (!miss_of_middle(list, taken[i], miss))
            continue;
        in_basis(taken[i]->steps[0], taken[i]->steps[1], miss, miss);
        rating += hypot(miss[0], miss[1]) < 0.04 ? 1 : -1;
    }
    if (count < LEAST_DOTS || 10 * rating < count)
        return 0;
    int alike = 0;
    for (int i = 0; i < list->count; i++)
        alike +=
            list->blobs[i].area > taken[0]->area / 2 && list->blobs[i].area < 2 * taken[0]->area;
    return 50 * count > alike ? MAX(count + rating - 4 * count_repeated_sites(taken, count), 0) : 0;
}

/* Among many blobs, the seeds are near points all over the image. A large blob is more likely to be
 * a dot than the nearest speck is, so the first round favours those. The second serves small dots.
 */
static blob *seed_of(const plate_picture *picture, const blob_list *list, int number) {
    if (list->count <= MOST_SEEDS)
        return &list->blobs[(number + list->count / 2) % list->count];
    const int column = (number + SEEDS_ACROSS / 2) % SEEDS_ACROSS;
    const int row = (number / SEEDS_ACROSS + SEEDS_ACROSS / 2) % SEEDS_ACROSS;
    const double pixel[] = {picture->width * (column + 1.0) / (SEEDS_ACROSS + 1),
                            picture->height * (row + 1.0) / (SEEDS_ACROSS + 1)};
    blob *best = list->blobs;
    for (blob *own = list->blobs; own != list->blobs + list->count; own++)
        if (distance_between(own->at, pixel) * (number < SEED_POINTS ? best->area / own->area : 1) <
            distance_between(best->at, pixel))
            best = own;
    return best;
}

static void turn_to_diagonals(blob *seed) {
    for (int axis = 0; axis < 2; axis++) {
        const double first = seed->steps[0][axis], second = seed->steps[1][axis];
        seed->steps[0][axis] = first + second;
        seed->steps[1][axis] = first - second;
    }
}

/* Leaves the best lattice of any seed on the first level, and rates it. Two levels with a little
 * parallax grow as one uneven lattice, whose diagonals are then the true steps. */
static int grow_best(const plate_picture *picture, const blob_list *list, blob **taken) {
    blob *best = NULL, as_seeded = {0};
    int best_rating = 0;
    for (int i = 0; i < list->count; i++)
        list->blobs[i].is_known = false;
    for (int i = 0; i < MIN(list->count, MOST_SEEDS); i++) {
        blob *seed = seed_of(picture, list, i);
        if (seed->is_known || !find_steps(list, seed))
            continue;
        for (int round = 0; round < 2; round++, turn_to_diagonals(seed)) {
            const int count = grow_first_level(list, seed, taken);
            const int rating = rating_of(list, taken, count);
            if (rating > best_rating) {
                best = seed;
                as_seeded = *seed;
                best_rating = rating;
            }
            for (int k = 0; k < count && rating > 1.6 * count; k++)
                taken[k]->is_known = true;
            if (rating > 1.3 * count)
                break;
        }
    }
    clear_level(list, 0);
    if (best) {
        *best = as_seeded;
        grow_first_level(list, best, taken);
    }
    return best_rating;
}

/* A second level has the first one's steps, and a dot in each of its cells. The first level then
 * tells which, as long as the parallax is under half a step. */
static bool grow_second_level(const blob_list *list, blob **taken) {
    enum { MOST_TRIES = 20 };
    const blob *middle = dot_at_site(list, 0, 0);
    const int needed = MAX(count_on_level(list, 0) / 2, 4);
    int tries = 0;
    for (blob *seed = list->blobs; seed != list->blobs + list->count && tries < MOST_TRIES;
         seed++) {
        site_of_pixel(middle, seed->at, seed->level == OFF_LATTICE ? seed->site : (double[2]){0});
        if (seed->level != OFF_LATTICE || MAX(fabs(seed->site[0]), fabs(seed->site[1])) > 2 ||
            seed->area < middle->area / 2)
            continue;
        seed->level = 1;
        memcpy(seed->steps, middle->steps, sizeof seed->steps);
        for (int axis = 0; axis < 2; axis++)
            seed->site[axis] = floor(seed->site[axis]) + 0.5;
        const int count = grow(list, seed, taken);
        if (count >= needed && (count < 2 * LEAST_DOTS || rating_of(list, taken, count)))
            return true;
        clear_level(list, 1);
        tries++;
    }
    return false;
}

/* Later steps compare every blob with every other, and noise can make very many small ones. */
static void drop_specks(blob_list *list) {
    double least = INFINITY;
    int kept = 0;
    for (int i = 0; i < list->count; i++)
        least = list->blobs[i].level == 0 ? MIN(least, list->blobs[i].area) : least;
    for (int i = 0; i < list->count; i++)
        if (list->blobs[i].area > least / 3)
            list->blobs[kept++] = list->blobs[i];
    list->count = kept;
}

/* A lattice that has a second level between its dots is not itself two levels. */
static void find_levels(blob_list *list, bool has_two_levels, blob **taken) {
    drop_clutter(list, taken);
    drop_specks(list);
    if (!grow_second_level(list, taken) && (has_two_levels || alternates(list))) {
        blob *seed = dot_at_site(list, 0, 0);
        turn_to_diagonals(seed);
        grow_first_level(list, seed, taken);
        grow_second_level(list, taken);
    }
    drop_clutter(list, taken);
}

/* Neither the dots' size nor their polarity is known, so each threshold is tried. `best` keeps the
 * blobs of the best one. Only those of a promising threshold are refined. */
static spx_status try_thresholds(const plate_picture *picture, blob_list *latest, blob_list *best,
                                 blob **taken) {
    int best_rating = 0;
    for (int reach = LEAST_REACH; reach <= MAX(picture->width, picture->height) / 4; reach *= 2) {
        for (int sign = 1; sign >= -1; sign -= 2) {
            TRY(find_blobs(picture, sign, reach, latest));
            if (grow_best(picture, latest, taken) <= best_rating)
                continue;
            refine_blobs(picture, latest);
            const int rating = grow_best(picture, latest, taken);
            if (rating > best_rating) {
                const blob_list beaten = *best;
                *best = *latest;
                *latest = beaten;
                best_rating = rating;
            }
        }
    }
    return SPX_OK;
}

spx_status find_lattice(const spx_image *image, bool has_two_levels, blob_list *list) {
    plate_picture picture;
    spx_status status = picture_create(&picture, image);
    /* A blob has at least six pixels. */
    blob **taken = calloc((size_t)image->width * (size_t)image->height / 6 + 1, sizeof(blob *));
    blob_list latest = {0};
    if (status == SPX_OK)
        status = taken ? try_thresholds(&picture, &latest, list, taken) : OUT_OF_MEMORY();
    if (status == SPX_OK && list->count)
        find_levels(list, has_two_levels, taken);
    free(latest.blobs);
    free(taken);
    picture_free(&picture);
    return status;
}
