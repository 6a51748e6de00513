/* subpix devices, and the question that --device ask puts. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "console.h"
#include "json.h"
#include "options.h"

static const char *const backends[] = {"cuda", "opencl", "cpu"};
/* By the number of the SPX_CAN_ bit. */
static const char *const abilities[] = {"programs", "double", "spir", "spirv", "svm"};

int list_devices(spx_device_info list[MOST_LISTED_DEVICES]) {
    const int count = spx_device_list(list, MOST_LISTED_DEVICES);
    return count < MOST_LISTED_DEVICES ? count : MOST_LISTED_DEVICES;
}

static void print_abilities(FILE *stream, const spx_device_info *info, const char *quote) {
    const char *separator = "";
    for (int i = 0; i < LENGTH(abilities); i++) {
        if (info->abilities >> i & 1) {
            fprintf(stream, "%s%s%s%s", separator, quote, abilities[i], quote);
            separator = ", ";
        }
    }
}

static void print_device(FILE *stream, const spx_device_info *info) {
    fprintf(stream, "%c %-10s %s%s\n", info->is_auto ? '*' : ' ', info->selector, info->name,
            info->is_auto ? "  (auto takes this one)" : "");
    fprintf(stream, "%13s%s, %.1f GiB, %d %s; driver: %s %s\n%13sabilities: ", "", info->type,
            (double)info->memory / 0x1p30, info->compute_units,
            strcmp(info->type, "cpu") == 0 ? "cores" : "compute units", info->platform,
            info->driver, "");
    print_abilities(stream, info, "");
    fputc('\n', stream);
}

static void print_device_json(const spx_device_info *info) {
    const char *const texts[][2] = {{"selector", info->selector}, {"backend", info->backend},
                                    {"type", info->type},         {"name", info->name},
                                    {"platform", info->platform}, {"driver", info->driver}};
    for (int i = 0; i < LENGTH(texts); i++) {
        fputs(i ? ", " : "{", stdout);
        print_json_text(texts[i][0], texts[i][1]);
    }
    printf(", \"memory\": %llu, \"local_memory\": %llu, \"compute_units\": %d, \"auto\": %s, "
           "\"abilities\": [",
           (unsigned long long)info->memory, (unsigned long long)info->local_memory,
           info->compute_units, info->is_auto ? "true" : "false");
    print_abilities(stdout, info, "\"");
    fputs("]}", stdout);
}

static void print_json(const spx_device_info *list, int count) {
    fputs("{\"devices\": [", stdout);
    for (int i = 0; i < count; i++) {
        fputs(i ? ",\n  " : "\n  ", stdout);
        print_device_json(&list[i]);
    }
    fputs("\n], \"absent\": {", stdout);
    for (int i = 0, shown = 0; i < LENGTH(backends); i++) {
        const char *problem = spx_backend_problem(backends[i]);
        if (problem) {
            fputs(shown++ ? ", " : "", stdout);
            print_json_text(backends[i], problem);
        }
    }
    puts("}}");
}

static void print_camera(void *unused, const char *id, const char *model, const char *protocol) {
    (void)unused;
    printf("  camera:%-25s %s (%s)\n", id, model, protocol);
}

int devices_command(int count, char **words) {
    static const spx_option options[] = {
        {.name = "json", .type = SPX_OPTION_SWITCH, .help = "print JSON"},
        {.name = "cameras",
         .type = SPX_OPTION_SWITCH,
         .offset = sizeof(int),
         .help = "list cameras instead, which sends a broadcast on each network"},
        {0}};
    struct {
        int json, cameras;
    } asked = {0};
    command_line line = {
        .usage = "Usage: subpix devices [--json | --cameras]\n\n"
                 "Lists what --device can name, and says why a runtime is absent.",
        .settings = (spx_settings[]){{options, &asked}, {0}},
    };
    const spx_status status = parse_command_line(&line, count, words);
    if (status != SPX_OK || line.showed_help)
        return exit_status_of(status);
    if (line.operand_count)
        return usage_error("devices takes no '%s'; see --help", line.operands[0]);
    if (asked.cameras) {
        printf("  %-32s %s\n", "camera:fake", "a scene with a known answer");
        return exit_status_of(spx_camera_list(print_camera, NULL));
    }

    spx_device_info list[MOST_LISTED_DEVICES];
    const int found = list_devices(list);
    if (asked.json) {
        print_json(list, found);
        return EXIT_DONE;
    }
    for (int i = 0; i < found; i++)
        print_device(stdout, &list[i]);
    for (int i = 0; i < LENGTH(backends); i++) {
        const char *problem = spx_backend_problem(backends[i]);
        if (problem)
            printf("  %-10s absent: %s\n", backends[i], problem);
    }
    return EXIT_DONE;
}

spx_status ask_for_device(char *selector, size_t capacity) {
    if (!isatty(STDIN_FILENO) || !isatty(STDERR_FILENO)) {
        spx_set_error("--device ask needs a terminal; name one from the list of subpix devices");
        return SPX_ERROR_ARGUMENT;
    }
    spx_device_info list[MOST_LISTED_DEVICES];
    const int count = list_devices(list);
    for (int i = 0; i < count; i++)
        fprintf(stderr, "%3d  %-10s %s%s\n", i + 1, list[i].selector, list[i].name,
                list[i].is_auto ? "  (auto)" : "");
    char answer[64];
    while (fprintf(stderr, "Device [1 to %d, or Enter for auto]: ", count) > 0 &&
           fgets(answer, sizeof answer, stdin)) {
        answer[strcspn(answer, "\r\n")] = '\0';
        char *end;
        const long number = strtol(answer, &end, 10);
        const char *choice = *answer ? NULL : "auto";
        for (int i = 0; i < count; i++)
            if ((!*end && number == i + 1) || strcmp(answer, list[i].selector) == 0)
                choice = list[i].selector;
        if (choice) {
            snprintf(selector, capacity, "%s", choice);
            return SPX_OK;
        }
    }
    spx_set_error("no device was chosen");
    return SPX_ERROR_ARGUMENT;
}
