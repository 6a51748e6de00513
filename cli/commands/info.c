/* subpix info */
#include <math.h>

#include "console.h"
#include "json.h"
#include "options.h"

static const char *const PAIRINGS[] = {"none", "alternate", "consecutive"};

static const char *type_name(spx_pixel type) {
    return type == SPX_U8 ? "uint8" : type == SPX_U16 ? "uint16" : "float32";
}

static void print_json_number(const char *name, double value) {
    printf(isnan(value) ? ", \"%s\": null" : ", \"%s\": %.12g", name, value);
}

static void print_json(const spx_recording *found) {
    const char *const texts[][2] = {
        {"format", found->format},
        {"type", type_name(found->type)},
        {"first_file", found->first},
        {"last_file", found->last},
        {"pairs", PAIRINGS[found->pairs]},
        {found->pairs ? "first_pair" : "no_pairs_because", found->pairing}};
    for (int i = 0; i < LENGTH(texts); i++) {
        fputs(i ? ", " : "{", stdout);
        print_json_text(texts[i][0], texts[i][1]);
    }
    print_json_number("width", found->width);
    print_json_number("height", found->height);
    print_json_number("files", found->files);
    print_json_number("frames", found->frames < 0 ? NAN : (double)found->frames);
    print_json_number("channels", found->channels);
    print_json_number("planes", found->planes);
    print_json_number("dt_s", found->interval);
    print_json_number("pixel_size_um", found->pixel_size / 1e4);
    printf(", \"has_times\": %s}\n", found->has_times ? "true" : "false");
}

/* A file's name must not be able to drive the terminal. */
static void print_line(const char *label, const char *before, const char *text) {
    printf("%-12s%s", label, before);
    for (; *text; text++)
        putchar((unsigned char)*text < ' ' ? '?' : *text);
    putchar('\n');
}

static void print_text(const spx_recording *found) {
    print_line("format", "", found->format);
    printf("size        %d x %d px, %s\n", found->width, found->height, type_name(found->type));
    printf(found->frames < 0 ? "frames      known only when they are read\n" : "frames      %lld\n",
           (long long)found->frames);
    printf("channels    %d\nplanes      %d\n", found->channels, found->planes);
    printf(isnan(found->interval) ? "dt          not stated\n" : "dt          %.9g s, from %s\n",
           found->interval, found->has_times ? "the frames' times" : "the stated rate");
    printf(isnan(found->pixel_size) ? "pixel size  not stated\n" : "pixel size  %.9g um\n",
           found->pixel_size / 1e4);
    printf("files       %d\n", found->files);
    print_line("first file", "", found->first);
    print_line("last file", "", found->last);
    print_line("pairs", "", PAIRINGS[found->pairs]);
    print_line(found->pairs ? "first pair" : "", found->pairs ? "" : "because ", found->pairing);
}

int info_command(int count, char **words) {
    static const spx_option options[] = {
        {.name = "json", .type = SPX_OPTION_SWITCH, .help = "print JSON"}, {0}};
    int wants_json = 0;
    spx_run_params params = spx_run_defaults();
    command_line line = {
        .usage = "Usage: subpix info INPUT... [--json] [OPTION]...\n\n"
                 "Shows what the other commands would read, and how piv would pair it.",
        .settings = (spx_settings[]){{options, &wants_json},
                                     {spx_reading_options(), &params.reading},
                                     {spx_pair_options(), &params},
                                     {0}},
    };
    spx_status status = parse_command_line(&line, count, words);
    if (status != SPX_OK || line.showed_help)
        return exit_status_of(status);
    params.inputs = (const char *const *)line.operands;
    params.input_count = line.operand_count;
    spx_recording found;
    status = spx_describe(&params, &found);
    if (status == SPX_OK)
        (wants_json ? print_json : print_text)(&found);
    return exit_status_of(status);
}
