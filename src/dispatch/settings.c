/* Settings files. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "formats/yaml_text.h"
#include "piv/files/dpivsoft.h"
#include "sink/draft.h"
#include "subpix/io.h"

enum { MOST_SETTINGS = 256 };

typedef struct loading {
    const spx_settings *settings;
    const spx_option *seen[MOST_SETTINGS];
    int count;
} loading;

static spx_status load_setting(void *context, const char *name, const char *value) {
    loading *self = context;
    const spx_option *option;
    void *values;
    TRY(spx_option_find(self->settings, name, &option, &values));
    if (option->traits & SPX_OPTION_UNSAVED)
        return FAIL(SPX_ERROR_ARGUMENT, "%s belongs on the command line", option->name);
    for (int i = 0; i < self->count; i++)
        if (self->seen[i] == option)
            return FAIL(SPX_ERROR_ARGUMENT, "%s is set twice; keep one", option->name);
    if (self->count < MOST_SETTINGS)
        self->seen[self->count++] = option;
    if (!value)
        value = option->traits & SPX_OPTION_OPTIONAL ? "none" : "";
    if (option->type == SPX_OPTION_TEXT && strchr(value, '\n'))
        return FAIL(SPX_ERROR_ARGUMENT, "%s runs over several lines", option->name);
    return spx_option_parse(option, value, values);
}

spx_status spx_settings_load(const spx_settings *settings, const char *path) {
    REQUIRE(settings && path);
    struct stat file;
    if (stat(path, &file) == 0 && S_ISFIFO(file.st_mode))
        return FAIL(SPX_ERROR_INPUT, "%s is a pipe, and settings are read twice; save them first",
                    path);
    const spx_status status = dpivsoft_load(settings, path);
    return status != SPX_EMPTY
               ? status
               : yaml_read_flat(path, load_setting, &(loading){.settings = settings});
}

static void print_setting(const spx_option *option, const void *values, FILE *stream) {
    char text[SPX_OPTION_TEXT_SIZE];
    spx_option_format(option, values, text);
    fprintf(stream, "%s: ", option->name);
    if (option->type == SPX_OPTION_TEXT || option->type == SPX_OPTION_RANGE) {
        make_printable(text);
        yaml_write_text(stream, text);
    } else {
        const bool is_list =
            option->type == SPX_OPTION_INT_LIST || option->type == SPX_OPTION_REALS;
        fprintf(stream, is_list && *text != 'n' ? "[%s]" : "%s", text);
    }
    fputc('\n', stream);
}

spx_status spx_settings_print(const spx_settings *settings, FILE *stream) {
    REQUIRE(settings && stream);
    for (; settings->options; settings++)
        for (const spx_option *option = settings->options; option->name; option++)
            if (!(option->traits & SPX_OPTION_UNSAVED))
                print_setting(option, settings->values, stream);
    return fflush(stream) == 0 && !ferror(stream) ? SPX_OK : cannot_write("the settings", errno);
}
