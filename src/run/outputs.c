#include "run/outputs.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static spx_status check_folder(const char *path) {
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    const char *folder = dirname(copy);
    if (access(folder, W_OK | X_OK) != 0)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "cannot write %s into the folder %s: %m; make that folder, or choose another",
                    path, folder);
    return SPX_OK;
}

spx_status check_output(const char *path, const catalogue *inputs, bool may_exist) {
    const bool standard = strcmp(path, "-") == 0;
    struct stat status;
    if ((standard ? fstat(STDOUT_FILENO, &status) : stat(path, &status)) != 0)
        return errno == ENOENT
                   ? check_folder(path)
                   : FAIL(SPX_ERROR_ARGUMENT, "cannot write %s: %m; check the path", path);
    for (int i = 0; i < inputs->count && S_ISREG(status.st_mode); i++)
        if (inputs->parts[i].inode == status.st_ino && inputs->parts[i].device == status.st_dev)
            return FAIL(SPX_ERROR_ARGUMENT, "the output %s is also the input %s; write elsewhere",
                        path, part_name(&inputs->parts[i]));
    if (standard)
        return SPX_OK;
    if (S_ISDIR(status.st_mode))
        return FAIL(SPX_ERROR_ARGUMENT, "the output %s is a folder; name a file", path);
    if (!may_exist)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "%s exists; replace it with --force, or choose another name", path);
    if (access(path, W_OK) != 0)
        return FAIL(SPX_ERROR_ARGUMENT, "cannot write %s: %m; choose another name", path);
    return SPX_OK;
}

spx_status check_outputs(const spx_run_params *params, const sink_format *format,
                         const catalogue *inputs, bool may_exist) {
    TRY(check_output(params->output, inputs, may_exist));
    if (params->companion)
        TRY(check_output(params->companion, inputs, may_exist));
    for (int i = 0; i < LENGTH(format->companion_endings); i++) {
        char path[PATH_MAX];
        if (!format->companion_endings[i] || strcmp(params->output, "-") == 0)
            continue;
        snprintf(path, sizeof path, "%s%s", params->output, format->companion_endings[i]);
        TRY(check_output(path, inputs, true));
    }
    return SPX_OK;
}
