#include "source/file_names.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "source/name_order.h"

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
    const ptrdiff_t in_name = a + at - basename(a);
    const bool is_in_front = in_name >= 0 && strcspn(basename(a), "0123456789") > (size_t)in_name &&
                             strpbrk(a + at, "0123456789");
    const naming found = {strlen(a) - at, tolower((unsigned char)a[at]),
                          tolower((unsigned char)b[at]), is_in_front ? (int)in_name : -1};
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

const char *find_mark(const char *path, naming style) {
    if (!style.from_end)
        return NULL;
    if (style.from_start >= 0)
        return strlen(basename(path)) > (size_t)style.from_start ? basename(path) + style.from_start
                                                                 : NULL;
    return strlen(path) >= style.from_end ? path + strlen(path) - style.from_end : NULL;
}

static int mark_of(const catalogue *files, int index, naming style) {
    const char *mark = find_mark(path_at(files, index), style);
    return mark ? tolower((unsigned char)*mark) : 0;
}

bool lacks_a_partner_before(const catalogue *files, int index, naming style) {
    return style.from_end && !are_partners(files, index - 1, style) &&
           (mark_of(files, index - 1, style) != style.second ||
            mark_of(files, index, style) != style.first);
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
    unsigned at_end = LOST_NOTHING;
    for (int i = 0; i < files->count; i++) {
        if (are_partners(files, i, style))
            i++;
        else if (mark_of(files, i, style) == style.second)
            files->parts[i].lost_before |= LOST_FIRST;
        else
            *(i + 1 < files->count ? &files->parts[i + 1].lost_before : &at_end) |= LOST_SECOND;
    }
    return catalogue_insert_gaps(files, at_end);
}

spx_status fill_up_damaged_pairs(catalogue *files) {
    int whole = 0;
    for (const part *file = files->parts; file < files->parts + files->count; file++) {
        if (!file->layout.damage && part_length(file) % 2)
            return SPX_OK;
        whole += !file->layout.damage;
    }
    for (int i = 1; i < files->count && whole > 0; i++)
        if (part_length(&files->parts[i - 1]) % 2)
            files->parts[i].lost_before = LOST_REST;
    return catalogue_insert_gaps(files, LOST_NOTHING);
}

/* Whether alternate pairs from frame `first` on are the partners, as far as the frames are used. */
static bool are_partners_in_step(const catalogue *files, naming style, int64_t first) {
    int64_t frame = 0;
    for (int i = 0; i < files->count; frame += part_length(&files->parts[i++]))
        if (frame >= first && (frame - first) % 2 && are_partners(files, i, style))
            return false;
    return true;
}

spx_status check_spoilt_naming(const catalogue *files, const spx_run_params *params) {
    const census found = take_census(files);
    const int culprit = MAX(found.first_stranger, found.first_stack);
    if (culprit < 0 || found.pairs < 2 || 4 * found.pairs <= files->count ||
        found.stacks >= found.pairs || params->pairs == SPX_PAIRS_CONSECUTIVE)
        return SPX_OK;
    const bool are_in_step = are_partners_in_step(files, found.style, params->frames[0]);
    if (params->pairs == SPX_PAIRS_ALTERNATE && are_in_step)
        return SPX_OK;
    return FAIL(SPX_ERROR_ARGUMENT,
                "most names are those of A/B pairs, but %s is not%s; move it away, or give %s",
                path_at(files, culprit), culprit == found.first_stack ? " one whole image" : "",
                are_in_step ? "--pairs alternate" : "--pairs consecutive if they are not pairs");
}

/* Files `first` to `middle` - 1 have an a at `place` in their paths, and those up to `end` a b. */
typedef struct halves {
    int first, middle, end;
    size_t place;
} halves;

static bool has_letter(const catalogue *files, int index, const halves *self, int letter) {
    return index >= 0 && index < files->count &&
           strncmp(path_at(files, index), path_at(files, self->middle), self->place) == 0 &&
           tolower((unsigned char)path_at(files, index)[self->place]) == letter;
}

/* Counts the partners, and if `merged` is not NULL fills it with both halves in turn. */
static int merge_halves(const catalogue *files, const halves *self, part *merged) {
    int partners = 0;
    for (int a = self->first, b = self->middle; a < self->middle || b < self->end;) {
        const int order = a == self->middle ? 1
                          : b == self->end
                              ? -1
                              : compare_names(path_at(files, a) + self->place + 1,
                                              path_at(files, b) + self->place + 1, true);
        partners += order == 0;
        const int taken = order <= 0 ? a++ : b++;
        if (merged)
            *merged++ = files->parts[taken];
    }
    return partners;
}

/* Most files must have a partner, and a third letter shows that the letters count recordings. */
static bool find_halves(const catalogue *files, halves *found) {
    for (int i = 1; i < files->count; i++) {
        const char *a = path_at(files, i - 1), *b = path_at(files, i);
        *found = (halves){i, i, i};
        while (a[found->place] && a[found->place] == b[found->place])
            found->place++;
        if (!has_letter(files, i - 1, found, 'a') || !has_letter(files, i, found, 'b') ||
            strchr(b + found->place, '/'))
            continue;
        while (has_letter(files, found->first - 1, found, 'a'))
            found->first--;
        while (has_letter(files, found->end, found, 'b'))
            found->end++;
        const int partners = merge_halves(files, found, NULL);
        const bool has_third = has_letter(files, found->end, found, 'c') &&
                               has_letter(files, found->end + 1, found, 'c');
        if (partners > 1 && 4 * partners > files->count && !has_third)
            return true;
    }
    return false;
}

/* A gap of half the files pairs the same partners as they lie. */
spx_status join_parted_partners(catalogue *files, const spx_run_params *params) {
    halves found;
    if (params->pairs == SPX_PAIRS_CONSECUTIVE || catalogue_length(files) != files->count ||
        !find_halves(files, &found) || params->gap == found.middle - found.first)
        return SPX_OK;
    if (params->pairs == SPX_PAIRS_AUTO)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "%s and %s may be a pair, or start two recordings; give --pairs alternate to "
                    "pair each A with its B, or --pairs consecutive to take the files as they lie",
                    path_at(files, found.first), path_at(files, found.middle));
    const size_t count = (size_t)(found.end - found.first);
    part *merged = calloc(count, sizeof *merged);
    if (!merged)
        return OUT_OF_MEMORY();
    merge_halves(files, &found, merged);
    memcpy(files->parts + found.first, merged, count * sizeof *merged);
    free(merged);
    return SPX_OK;
}
