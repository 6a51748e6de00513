/* subpix cache */
#include <string.h>
#include <time.h>

#include "console.h"
#include "options.h"

typedef struct totals {
    int entries;
    double bytes;
} totals;

static void print_entry(void *user, const spx_cache_entry *entry) {
    totals *sum = user;
    sum->entries++;
    sum->bytes += (double)entry->bytes;
    const time_t when = (time_t)entry->last_used;
    struct tm local = {0};
    char date[32] = "";
    localtime_r(&when, &local);
    strftime(date, sizeof date, "%Y-%m-%d %H:%M", &local);
    printf("%s  %7.1f kB  %s  ", entry->file, (double)entry->bytes / 1e3, date);
    if (entry->damaged)
        puts("damaged");
    else
        printf("%s; %s%s%s\n", entry->device, entry->driver, *entry->options ? "; " : "",
               entry->options);
}

int cache_command(int count, char **words) {
    command_line line = {
        .usage = "Usage: subpix cache list|clear\n\n"
                 "Shows or removes the compiled kernels. SUBPIX_CACHE_DIR moves them.",
        .settings = (spx_settings[]){{0}},
    };
    spx_status status = parse_command_line(&line, count, words);
    if (status != SPX_OK || line.showed_help)
        return exit_status_of(status);
    const char *action = line.operand_count == 1 ? line.operands[0] : "";
    const bool clear = strcmp(action, "clear") == 0;
    if (!clear && strcmp(action, "list") != 0)
        return usage_error("give subpix cache list, or subpix cache clear");

    char folder[SPX_OPTION_TEXT_SIZE];
    totals sum = {0};
    status = spx_cache_folder(folder, sizeof folder);
    if (status == SPX_OK)
        status = clear ? spx_cache_clear(&sum.entries) : spx_cache_list(print_entry, &sum);
    const char *noun = sum.entries == 1 ? "entry" : "entries";
    if (status == SPX_OK && clear)
        printf("removed %d %s from %s\n", sum.entries, noun, folder);
    else if (status == SPX_OK)
        printf("%d %s, %.1f MB, in %s\n", sum.entries, noun, sum.bytes / 1e6, folder);
    return exit_status_of(status);
}
