#include "run/schedule.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "io/camera.h"

/* How the two files of a double-frame camera are told apart. */
typedef struct naming {
    size_t from_end;   /* of the one character that differs; 0 if they are not named so */
    int first, second; /* that character, in lower case */
} naming;

static const char *path_at(const catalogue *files, int index) {
    return files->parts[index].path;
}

/* Such as run7_a.tif and run7_b.tif, or run7_1.tif and run7_2.tif. */
static naming naming_of(const catalogue *files, int index) {
    const char *a = path_at(files, index), *b = path_at(files, index + 1);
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
    const naming own = naming_of(files, index);
    return own.from_end && own.first == style.first;
}

static int mark_of(const catalogue *files, int index, naming style) {
    const char *path = path_at(files, index);
    const size_t length = strlen(path);
    return length >= style.from_end ? tolower((unsigned char)path[length - style.from_end]) : 0;
}

/* Names are A/B-style if most files have a partner, and either there are several such pairs or the
 * others carry the same marks. So a, b, c is a plain sequence, and so is 0, 1, 2. */
static naming find_naming(const catalogue *files) {
    naming style = {0};
    for (int i = 0; i < files->count; i++) {
        if (part_length(&files->parts[i]) != 1)
            return (naming){0};
        if (!style.from_end && i + 1 < files->count)
            style = naming_of(files, i);
    }
    int pairs = 0, strangers = 0;
    for (int i = 0; style.from_end && i < files->count; i++) {
        const int mark = mark_of(files, i, style);
        strangers += mark != style.first && mark != style.second;
        pairs += are_partners(files, i, style);
    }
    const bool lettered = style.first == 'a';
    const bool convincing = strangers == 0 || (lettered && pairs > 1 && strangers < pairs);
    return convincing && 4 * pairs > files->count ? style : (naming){0};
}

static spx_status stand_in_for_lost_partners(catalogue *files, naming style) {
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

static spx_status choose_pairing(spx_source *source, const spx_run_params *params, schedule *plan) {
    const naming style = source->files.count > 2 ? find_naming(&source->files) : (naming){0};
    plan->pairs = params->pairs != SPX_PAIRS_AUTO ? params->pairs
                  : style.from_end                ? SPX_PAIRS_ALTERNATE
                                                  : SPX_PAIRS_CONSECUTIVE;
    plan->stride = plan->pairs == SPX_PAIRS_ALTERNATE ? 2 : 1;
    plan->gap = params->gap;
    if (!style.from_end)
        warn_of_jumps(&source->files);
    if (!style.from_end || plan->pairs != SPX_PAIRS_ALTERNATE)
        return SPX_OK;
    if (params->pairs == SPX_PAIRS_AUTO && plan->first % 2)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "frames starts at %lld, the second of an A/B pair; start at an even frame, or "
                    "choose with --pairs",
                    (long long)plan->first);
    return stand_in_for_lost_partners(&source->files, style);
}

static void announce(const spx_source *source, const schedule *plan) {
    char first[PATH_MAX], second[PATH_MAX];
    source_name_frame(source, plan->first, first, sizeof first);
    source_name_frame(source, plan->first + plan->gap, second, sizeof second);
    spx_log(SPX_LOG_INFO, "taking %s pairs, starting with %s and %s; --pairs changes that",
            plan->pairs == SPX_PAIRS_ALTERNATE ? "alternate" : "consecutive", first, second);
}

spx_status make_schedule(spx_source *source, int frames_per_job, const spx_run_params *params,
                         schedule *plan) {
    *plan = (schedule){.first = params->frames[0], .stride = 1};
    if (frames_per_job == 2)
        TRY(choose_pairing(source, params, plan));
    const int64_t length = spx_source_length(source);
    plan->end =
        MIN(length < 0 ? NO_END : length, params->frames[1] < 0 ? NO_END : params->frames[1]);
    if (jobs_before(plan, plan->end) == 0)
        return FAIL(SPX_ERROR_INPUT,
                    "there are too few frames: %lld to use from frame %lld on, and %d are needed; "
                    "give more, or check --frames%s",
                    (long long)MAX(plan->end - plan->first, 0), (long long)plan->first,
                    plan->gap + 1, plan->gap > 1 ? " and --gap" : "");
    if (frames_per_job == 2 && params->pairs == SPX_PAIRS_AUTO && plan->end - plan->first > 2)
        announce(source, plan);
    return SPX_OK;
}

spx_status check_rereadable(const spx_run_params *params, const char *purpose) {
    for (int i = 0; i < params->input_count; i++) {
        const char *input = params->inputs[i];
        struct stat status;
        if (strcmp(input, "-") == 0 || is_camera_name(input) ||
            (stat(input, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
            return FAIL(SPX_ERROR_ARGUMENT,
                        "%s reads them again, which %s cannot be; save them first", purpose, input);
    }
    return SPX_OK;
}
