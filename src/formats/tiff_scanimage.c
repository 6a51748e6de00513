/* ScanImage's settings: lines of name = value, in the Software tag or an older file's description.
 */
#include <stdlib.h>
#include <string.h>

#include "formats/tiff_stack.h"

static const char CHANNELS[] = "SI.hChannels.channelSave = ";

static long number_after(const char *settings, const char *key) {
    const char *line = strstr(settings, key);
    return line ? strtol(line + strlen(key), NULL, 10) : 0;
}

static spx_status read_settings(const char *settings, tiff_stack *stack) {
    const char *saved = strstr(settings, CHANNELS);
    if (!saved)
        return SPX_OK;
    const long slices = MAX(number_after(settings, "SI.hStackManager.numSlices = "),
                            number_after(settings, "SI.hStackManager.actualNumSlices = "));
    if (slices > 1 && !strstr(settings, "SI.hStackManager.enable = false"))
        return FAIL(SPX_ERROR_INPUT,
                    "it is a ScanImage volume of %ld planes, which are not frames in time; save it "
                    "as an ImageJ or OME hyperstack",
                    slices);
    int channels = 0;
    for (saved += strlen(CHANNELS); *saved && !strchr("\r\n", *saved); saved++)
        channels += *saved >= '0' && *saved <= '9' && (saved[1] < '0' || saved[1] > '9');
    stack->may_repeat = true;
    return add_axis(stack, CHANNEL_AXIS, MAX(channels, 1));
}

spx_status read_scanimage(const char *description, const tiff_directory *first, tiff_stack *stack) {
    char *software;
    spx_status status = tag_text(first, TIFFTAG_SOFTWARE, &software);
    if (status == SPX_OK)
        status = read_settings(strstr(software, CHANNELS) ? software : description, stack);
    free(software);
    return status;
}
