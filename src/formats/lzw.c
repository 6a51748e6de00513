/* Each entry of LZW's table is a string that was decoded earlier, and the byte that followed it. So
 * the table only notes where that lies in the output, and a code is decoded by one short copy. */
#include "formats/lzw.h"

#include <endian.h>
#include <string.h>

enum { CLEAR = 256, END = 257, FIRST_ENTRY = 258, NARROWEST = 9, WIDEST = 12 };

/* An entry is noted a code before it is complete, and a full table is cleared a code later. */
enum { ENTRIES = (1 << WIDEST) + 2 };

/* Short strings are copied with the bytes after them, which later strings overwrite. */
enum { SHORT_STRING = 16 };

#define LIKELY(condition) __builtin_expect(condition, true)

typedef struct string_table {
    const uint8_t *starts[ENTRIES];
    uint16_t lengths[ENTRIES];
    uint8_t single_bytes[CLEAR + SHORT_STRING];
} string_table;

static void start_table(string_table *table) {
    for (int code = 0; code < CLEAR; code++) {
        table->single_bytes[code] = (uint8_t)code;
        table->starts[code] = &table->single_bytes[code];
        table->lengths[code] = 1;
    }
    memset(table->single_bytes + CLEAR, 0, SHORT_STRING);
    table->lengths[CLEAR] = table->lengths[END] = UINT16_MAX;
}

static unsigned code_at(const uint8_t *stored, size_t bit, unsigned width) {
    uint32_t word;
    memcpy(&word, stored + bit / 8, sizeof word);
    return be32toh(word) << bit % 8 >> (32 - width);
}

/* The last byte of the newest entry is the first that is copied here. */
static void copy_exactly(uint8_t *target, const uint8_t *string, size_t length) {
    memcpy(target, string, length - 1);
    target[length - 1] = string[length - 1];
}

bool lzw_decode(const uint8_t *stored, size_t count, uint8_t *target, size_t bytes) {
    string_table table;
    start_table(&table);
    const uint8_t *const end = target + bytes;
    unsigned width = NARROWEST, next = FIRST_ENTRY;
    size_t bit = 0;
    if (count < 2 || code_at(stored, 0, width) != CLEAR)
        return false;
    while (target < end) {
        /* Codes keep their width up to the entry `last`, unless the table is cleared. */
        const unsigned widening = width < WIDEST ? 1U << width : ENTRIES;
        const unsigned last = next + (unsigned)MIN((8 * count - bit) / width, widening - next);
        unsigned code = 0;
        if (next == last)
            return false;
        for (; next < last; next++) {
            code = code_at(stored, bit, width);
            bit += width;
            if (code >= next)
                return false;
            size_t length = table.lengths[code];
            if (LIKELY(length <= SHORT_STRING && code != next - 1 && end - target > SHORT_STRING)) {
                uint8_t block[SHORT_STRING];
                memcpy(block, table.starts[code], sizeof block);
                memcpy(target, block, sizeof block);
            } else if (code == CLEAR || code == END) {
                break;
            } else {
                length = MIN(length, (size_t)(end - target));
                copy_exactly(target, table.starts[code], length);
                if (target + length == end)
                    return true;
            }
            table.starts[next] = target;
            table.lengths[next] = (uint16_t)(length + 1);
            target += length;
        }
        if (code == END)
            return false;
        next = code == CLEAR ? FIRST_ENTRY : next;
        width = code == CLEAR ? NARROWEST : width + (next == 1U << width && width < WIDEST);
    }
    return true;
}
