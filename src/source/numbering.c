#include "source/numbering.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/sorting.h"
#include "source/name_order.h"

enum { MOST_NUMBERS = 16 }; /* in a path; a date and a time take seven */

/* How a file's name differs from the one before. */
typedef struct name_change {
    bool is_alike;    /* only numbers differ */
    int count, first; /* of the numbers, and the first that differs, or `count` */
    double before[MOST_NUMBERS], steps[MOST_NUMBERS];
} name_change;

static bool share_folder(const char *a, const char *b) {
    const ptrdiff_t length = basename(a) - a;
    return length == basename(b) - b && strncmp(a, b, (size_t)length) == 0;
}

/* The mark of an A/B-style name is passed over, and so is the extension. */
static name_change change_at(const catalogue *files, int index, naming style, bool has_fractions) {
    const char *a = files->parts[index - 1].path, *b = files->parts[index].path;
    const char *mark_a = find_mark(a, style), *mark_b = find_mark(b, style);
    const char *ending_a = strrchr(basename(a), '.'), *ending_b = strrchr(basename(b), '.');
    name_change found = {0};
    if (share_folder(a, b)) {
        a = basename(a);
        b = basename(b);
    }
    while (*a && *b && (a != ending_a || b != ending_b || is_digit(a[1]))) {
        const bool is_mark = a == mark_a && b == mark_b;
        if (!is_mark && is_digit(*a) && is_digit(*b)) {
            const long double before = take_number(&a, has_fractions);
            const double step = (double)(take_number(&b, has_fractions) - before);
            if (found.count == MOST_NUMBERS)
                continue;
            found.first += found.first == found.count && step == 0;
            found.before[found.count] = (double)before;
            found.steps[found.count++] = step;
        } else if (is_mark || tolower((unsigned char)*a) == tolower((unsigned char)*b)) {
            a++;
            b++;
        } else {
            return found;
        }
    }
    found.is_alike = !*a == !*b;
    return found;
}

/* One way to read the names, with the number that counts the files and its usual step. */
typedef struct counting {
    naming style;
    bool has_fractions;
    int place; /* among the numbers of a path, counted from its end */
    double step, tolerance;
    int regular; /* neighbours that are that step apart */
} counting;

static int find_counter(const catalogue *files, const counting *self) {
    int votes[MOST_NUMBERS + 1] = {0}, best = 1;
    for (int i = 1; i < files->count; i++) {
        const name_change change = change_at(files, i, self->style, self->has_fractions);
        votes[change.is_alike ? change.count - change.first : 0]++;
    }
    for (int place = 2; place <= MOST_NUMBERS; place++)
        best = votes[place] > votes[best] ? place : best;
    return best;
}

static int count_near(const double *steps, int count, double step, double share) {
    int near = 0;
    for (int i = 0; i < count; i++)
        near += fabs(steps[i] - step) <= share * fabs(step);
    return near;
}

/* Losing files only makes steps longer, so the shortest is the usual one if a quarter are like it,
 * and otherwise the median is. Names that hold times are rounded or jitter, and get a tolerance
 * just short of the half step at which a lost file is as likely. A counter, which shows itself by
 * four exact steps in five, gets less. */
static void find_step(double *steps, int count, counting *self) {
    const double exact = 1e-6;
    sort_doubles(steps, count);
    const double sign = steps[count / 2] < 0 ? -1 : 1;
    double shortest = INFINITY;
    for (int i = 0; i < count; i++)
        shortest = sign * steps[i] > 0 ? MIN(shortest, sign * steps[i]) : shortest;
    const double median = steps[sign > 0 ? count / 2 : (count - 1) / 2];
    const bool is_common = 4 * count_near(steps, count, sign * shortest, exact) >= count;
    self->step = is_common && fabs(median) >= 1.5 * shortest ? sign * shortest : median;
    self->tolerance = 5 * count_near(steps, count, self->step, exact) >= 4 * count ? 0.1 : 0.4;
    self->regular = count_near(steps, count, self->step, self->tolerance);
}

static counting find_counting(const catalogue *files, naming style, bool has_fractions,
                              double *steps) {
    counting found = {style, has_fractions};
    found.place = find_counter(files, &found);
    int count = 0;
    for (int i = 1; i < files->count; i++) {
        const name_change change = change_at(files, i, style, has_fractions);
        if (change.is_alike && change.count - change.first == found.place)
            steps[count++] = change.steps[change.first];
    }
    if (count)
        find_step(steps, count, &found);
    return found;
}

static bool is_usual(const counting *self, double step) {
    return fabs(step - self->step) <= self->tolerance * fabs(self->step);
}

/* Seconds and their parts start again when the number before them goes up by one. */
static bool rolls_over(const counting *self, const name_change *change, int counter) {
    static const double ROUNDS[] = {10, 60, 100, 1e3, 1e6};
    for (int i = 0; i < LENGTH(ROUNDS); i++)
        if (change->steps[change->first] == 1 && change->before[counter] < ROUNDS[i] &&
            is_usual(self, change->steps[counter] + ROUNDS[i]))
            return true;
    return false;
}

static bool is_counted(const catalogue *files, int index, const counting *self) {
    if (index < 1 || index >= files->count)
        return false;
    const name_change change = change_at(files, index, self->style, self->has_fractions);
    return change.is_alike && change.count - change.first == self->place;
}

/* File managers call the second file "a 2" or "a (2)", and some cameras "a_X2". Others count from 0
 * or 1. */
static int jump_from_bare_name(const char *number) {
    const int second = strchr(" (xX", number[-1]) ? 2 : 1;
    return take_number(&number, false) > second ? JUMP_OF_UNKNOWN_LENGTH : 0;
}

/* Several folders, or several stacks, are one sequence whatever they are called. */
static int jump_at(const catalogue *files, int index, const counting *self) {
    const part *before = &files->parts[index - 1], *file = before + 1;
    const name_change change = change_at(files, index, self->style, self->has_fractions);
    const bool are_loose = share_folder(before->path, file->path) && part_length(before) == 1 &&
                           part_length(file) == 1;
    if (!change.is_alike) {
        const char *number = find_added_number(before->path, file->path);
        if (number)
            return jump_from_bare_name(number);
        return are_loose &&
                       (is_counted(files, index - 1, self) || is_counted(files, index + 1, self))
                   ? JUMP_OF_UNKNOWN_LENGTH
                   : 0;
    }
    const int counter = change.count - self->place;
    if (!self->regular || counter < change.first || is_usual(self, change.steps[counter]))
        return 0;
    if (counter > change.first)
        return are_loose && !rolls_over(self, &change, counter) ? JUMP_OF_UNKNOWN_LENGTH : 0;
    if (part_length(before) > 1 && change.steps[counter] == (double)part_length(before))
        return 0; /* a stack may be named after its first frame */
    const double steps = round(change.steps[counter] / self->step);
    return steps >= 2 && steps < INT32_MAX ? (int)steps - 1 : JUMP_OF_UNKNOWN_LENGTH;
}

spx_status mark_jumps(catalogue *files, naming style) {
    if (files->count < 3)
        return SPX_OK;
    double *steps = calloc((size_t)files->count, sizeof *steps);
    if (!steps)
        return OUT_OF_MEMORY();
    const counting wholes = find_counting(files, style, false, steps);
    const counting fractions = find_counting(files, style, true, steps);
    free(steps);
    for (int i = 1; i < files->count; i++) {
        files->parts[i].jump =
            jump_at(files, i, wholes.regular > fractions.regular ? &wholes : &fractions);
        if (!files->parts[i].jump && lacks_a_partner_before(files, i, style))
            files->parts[i].jump = 1;
    }
    return SPX_OK;
}

/* The files from `index` up to the next jump. */
static int run_length(const catalogue *files, int index) {
    int end = index + 1;
    while (end < files->count && !files->parts[end].jump)
        end++;
    return end - index;
}

/* Such as 1, 2, 11, 12, 21, 22, where the jumps part the pairs and nothing is lost. */
static bool jumps_part_the_pairs(const catalogue *files) {
    int runs = 0, twos = 0;
    for (int i = 0; i < files->count; i += run_length(files, i)) {
        runs++;
        twos += run_length(files, i) == 2;
    }
    return 2 * twos > runs;
}

spx_status keep_pairs_across_jumps(catalogue *files, int64_t first, int64_t end) {
    for (int i = 0; i < files->count; i++)
        if (part_length(&files->parts[i]) != 1)
            return SPX_OK;
    const bool are_parted = jumps_part_the_pairs(files);
    for (int64_t i = 1, frame = 1; i < files->count; i++, frame++) {
        part *file = &files->parts[i];
        if (!file->jump)
            continue;
        const bool splits_pair = (frame - first) % 2 != 0;
        const bool is_odd = file->jump > 0 && file->jump % 2;
        const bool is_unclear = file->jump < 0
                                    ? splits_pair
                                    : is_odd && !splits_pair && run_length(files, (int)i) % 2 == 0;
        if (!are_parted && is_unclear && frame > first && frame < end)
            return FAIL(SPX_ERROR_INPUT,
                        "the names jump from %s to %s, so it is not clear which files are pairs; "
                        "move away what is no frame, put an empty file in place of each lost one, "
                        "or take one side at a time with --frames",
                        file[-1].path, file->path);
        const bool lacks_one = are_parted ? splits_pair && frame > first : is_odd && !is_unclear;
        file->lost_before = lacks_one ? LOST_FILE : LOST_NOTHING;
        frame += lacks_one;
    }
    return catalogue_insert_gaps(files, LOST_NOTHING);
}
