#include "source/file_names.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *path_at(const catalogue *files, int index) {
    return files->parts[index].path;
}

/* Such as run7_a.tif and run7_b.tif, or run7_1.tif and run7_2.tif. */
static naming naming_of(const char *a, const char *b) {
    size_t at = 0;
    while (a[at] && a[at] == b[at])
        at++;
    if (!a[at] || !b[at] || strcmp(a + at + 1, b + at + 1) != 0)
        return (naming){0};
    const naming found = {strlen(a) - at, tolower((unsigned char)a[at]),
                          tolower((unsigned char)b[at])};
    const bool lone_digit = at > 0 && !isdigit((unsigned char)a[at - 1]) && a[at + 1] == '.';
    const bool fits =
        found.first == 'a' || (lone_digit && (found.first == '0' || found.first == '1'));
    return fits && found.second == found.first + 1 ? found : (naming){0};
}

static bool are_partners(const catalogue *files, int index, naming style) {
    if (index + 1 >= files->count)
        return false;
    const naming own = naming_of(path_at(files, index), path_at(files, index + 1));
    return own.from_end && own.first == style.first;
}

static int mark_of(const catalogue *files, int index, naming style) {
    const char *path = path_at(files, index);
    const size_t length = strlen(path);
    return length >= style.from_end ? tolower((unsigned char)path[length - style.from_end]) : 0;
}

typedef struct census {
    naming style; /* of the first partners */
    int pairs, strangers, stacks;
    int first_stranger, first_stack; /* or -1 */
} census;

static census take_census(const catalogue *files) {
    census found = {.first_stranger = -1, .first_stack = -1};
    for (int i = 0; !found.style.from_end && i + 1 < files->count; i++)
        found.style = naming_of(path_at(files, i), path_at(files, i + 1));
    for (int i = files->count - 1; found.style.from_end && i >= 0; i--) {
        const int mark = mark_of(files, i, found.style);
        if (mark != found.style.first && mark != found.style.second) {
            found.strangers++;
            found.first_stranger = i;
        }
        if (part_length(&files->parts[i]) != 1) {
            found.stacks++;
            found.first_stack = i;
        }
        found.pairs += are_partners(files, i, found.style);
    }
    return found;
}

/* Names are A/B-style if most files have a partner, and either there are several such pairs or the
 * others carry the same marks. So a, b, c is a plain sequence, and so is 0, 1, 2. */
naming find_naming(const catalogue *files) {
    const census found = take_census(files);
    const bool convincing = found.strangers == 0 || (found.style.first == 'a' && found.pairs > 1 &&
                                                     found.strangers < found.pairs);
    return files->count > 2 && found.first_stack < 0 && convincing && 4 * found.pairs > files->count
               ? found.style
               : (naming){0};
}

spx_status stand_in_for_lost_partners(catalogue *files, naming style) {
    for (int i = 0; i < files->count; i += 2) {
        if (are_partners(files, i, style))
            continue;
        char name[PATH_MAX];
        snprintf(name, sizeof name, "the partner of %s", path_at(files, i));
        const bool is_second = mark_of(files, i, style) == style.second;
        TRY(catalogue_insert_gap(files, is_second ? i : i + 1, name, "there is no such file"));
    }
    return SPX_OK;
}

spx_status fill_up_damaged_pairs(catalogue *files) {
    int whole = 0;
    for (const part *file = files->parts; file < files->parts + files->count; file++) {
        if (!file->layout.damage && part_length(file) % 2)
            return SPX_OK;
        whole += !file->layout.damage;
    }
    for (int i = files->count - 2; i >= 0 && whole > 0; i--) {
        if (part_length(&files->parts[i]) % 2 == 0)
            continue;
        char name[PATH_MAX];
        snprintf(name, sizeof name, "the rest of %s", path_at(files, i));
        TRY(catalogue_insert_gap(files, i + 1, name, "it is lost too"));
    }
    return SPX_OK;
}

/* How far the one number in which two neighbours' names differ advances, or 0. */
static long long numbering_step(const catalogue *files, int index) {
    const char *a = path_at(files, index), *b = path_at(files, index + 1);
    size_t at = 0;
    while (a[at] && a[at] == b[at])
        at++;
    while (at > 0 && isdigit((unsigned char)a[at - 1]))
        at--;
    if (!isdigit((unsigned char)a[at]) || !isdigit((unsigned char)b[at]))
        return 0;
    char *rest_a, *rest_b;
    const long long step = strtoll(b + at, &rest_b, 10) - strtoll(a + at, &rest_a, 10);
    return strcmp(rest_a, rest_b) == 0 ? step : 0;
}

/* The frames either side of a lost file make a pair that looks right, with twice the motion. */
static void warn_of_jumps(const catalogue *files) {
    int ones = 0, jumps = 0, first_jump = 0;
    for (int i = files->count - 2; i >= 0; i--) {
        const long long step = numbering_step(files, i);
        ones += step == 1;
        jumps += step > 1;
        first_jump = step > 1 ? i : first_jump;
    }
    if (jumps > 0 && ones > jumps)
        spx_log(
            SPX_LOG_WARNING,
            "the numbering jumps from %s to %s (%d such in all), yet they are taken as neighbours; "
            "if a frame is lost, put an empty file in its place",
            path_at(files, first_jump), path_at(files, first_jump + 1), jumps);
}

static void warn_of_spoilt_naming(const catalogue *files) {
    const census found = take_census(files);
    const int culprit = MAX(found.first_stranger, found.first_stack);
    if (culprit >= 0 && found.pairs > 1 && 4 * found.pairs > files->count &&
        found.stacks < found.pairs)
        spx_log(SPX_LOG_WARNING,
                "most names are those of A/B pairs, but %s %s, so they are not paired by name; "
                "move it away, or check the pairs",
                path_at(files, culprit),
                culprit == found.first_stack ? "is not one whole image" : "is not");
}

/* Such as A_1, A_2, B_1, B_2. */
static void warn_of_parted_partners(const catalogue *files, int gap) {
    const int half = files->count / 2;
    for (int i = 0; i < half; i++)
        if (naming_of(path_at(files, i), path_at(files, half + i)).first != 'a')
            return;
    if (half > 1 && gap != half && catalogue_length(files) == files->count)
        spx_log(SPX_LOG_WARNING,
                "%s and %s look like a pair, but only neighbours are paired; put the letter after "
                "the number",
                path_at(files, 0), path_at(files, half));
}

void warn_of_names(const catalogue *files, int gap) {
    warn_of_jumps(files);
    warn_of_spoilt_naming(files);
    warn_of_parted_partners(files, gap);
}
