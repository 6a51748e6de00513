#include "caller.h"

#include "console.h"
#include "options.h"

void subpix_call(subpix_caller *caller, int count, char **words) {
    console_hand_over(caller);
    run_command(words[0], count - 1, words + 1);
    console_hand_over(NULL);
}

void subpix_read_settings(subpix_caller *caller, subpix_settings_viewer *see, int count,
                          char **words) {
    settings_viewer = see;
    subpix_call(caller, count, words);
    settings_viewer = NULL;
}
