#include "formats/im7_differences.h"

#include <string.h>

#include "formats/camera_file.h"

enum { RUN_OF_WORDS = 0x7F, ONE_WORD = 0x80, START_HALVES = 0x81, END_HALVES = 8 };

/* The costliest pixel is a run of one word, with its mark and its count. */
enum { MOST_PIXEL_BYTES = 4, READ_AHEAD = 1 << 16 };

static int signed_half(int half) {
    return (half ^ 8) - 8;
}

/* Returns the end of the bytes that it used. */
static const uint8_t *decode_row(difference_state *state, const uint8_t *bytes, int width,
                                 uint16_t *row) {
    difference_state now = *state;
    for (int x = 0; x < width; x++) {
        if (now.mode == AT_LOW_HALF && (now.byte & 15) == END_HALVES)
            now.mode = IN_BYTES;
        int difference = 0;
        if (now.mode == IN_BYTES && !now.words_left) {
            const int code = *bytes++;
            if (code == START_HALVES)
                now.mode = AT_HIGH_HALF;
            else if (code == ONE_WORD)
                now.words_left = 1;
            else if (code == RUN_OF_WORDS) /* a count of 0 means 256 */
                now.words_left = (uint16_t)((uint8_t)(*bytes++ - 1) + 1);
            else
                difference = (code ^ 128) - 128;
        }
        if (now.mode == AT_HIGH_HALF) {
            now.byte = *bytes++;
            difference = signed_half(now.byte >> 4);
            now.mode = AT_LOW_HALF;
        } else if (now.mode == AT_LOW_HALF) {
            difference = signed_half(now.byte & 15);
            now.mode = AT_HIGH_HALF;
        } else if (now.words_left) {
            now.value = u16_at(bytes);
            bytes += 2;
            now.words_left--;
        }
        row[x] = now.value = (uint16_t)(now.value + difference);
    }
    *state = now;
    return bytes;
}

spx_status read_differences(decoder *input, difference_state *state, frame_shape wanted,
                            void *pixels) {
    static const sample_format words = {UNSIGNED_SAMPLES, 16, HOST_IS_BIG_ENDIAN, 1};
    const size_t width = (size_t)wanted.width, longest_row = MOST_PIXEL_BYTES * width;
    const size_t window = longest_row + MIN(longest_row * (size_t)wanted.height, READ_AHEAD);
    TRY(reserve_scratch(input, width * sizeof(uint16_t) + window));
    uint16_t *row = input->scratch;
    uint8_t *bytes = (uint8_t *)(row + width);
    size_t used = window;
    for (int y = 0; y < wanted.height && state->place <= input->size; y++) {
        if (window - used < longest_row) {
            const size_t count = MIN(window, input->size - state->place);
            TRY(read_at(input, state->place, count, bytes));
            memset(bytes + count, 0, window - count);
            used = 0;
        }
        const size_t end = (size_t)(decode_row(state, bytes + used, wanted.width, row) - bytes);
        state->place += end - used;
        used = end;
        if (pixels)
            convert_row(&words, row, wanted.width, wanted.type,
                        (char *)pixels + (size_t)y * width * wanted.type);
    }
    return SPX_OK;
}
