#include "formats/dm_tags.h"

#include <math.h>
#include <string.h>

enum { GROUP_ENTRY = 20, VALUE_ENTRY = 21, VALUE_MARK = 0x25252525 };
enum { INT16 = 2, INT32 = 3, UINT16 = 4, FLOAT32 = 6, FLOAT64 = 7, INT64 = 11 };
enum { STRUCT = 15, STRING = 18, ARRAY = 20 };

/* Real files nest about 10 deep, and their widest struct has a few dozen fields. */
enum { MOST_DEPTH = 64, MOST_TYPE_WORDS = 1024, NAME_SIZE = 32, WINDOW_BYTES = 4096 };

typedef struct tag_walk {
    const decoder *input;
    bool is_dm4, big_endian; /* the byte order is that of values; the structure's is always big */
    uint64_t place, window_start, window_end;
    uint8_t window[WINDOW_BYTES];
    int depth;
    uint64_t counts[MOST_DEPTH], positions[MOST_DEPTH];
    char path[MOST_DEPTH * (NAME_SIZE + 1)];
    char *name_starts[MOST_DEPTH];
} tag_walk;

bool has_dm_header(const decoder *input) {
    const uint64_t version = read_number(input->head, 4, true);
    const int word = version == 4 ? 8 : 4;
    const uint8_t first_entry = input->head[10 + 2 * word];
    return (version == 3 || version == 4) && read_number(input->head + 4 + word, 4, true) <= 1 &&
           (first_entry == GROUP_ENTRY || first_entry == VALUE_ENTRY);
}

static spx_status damaged(const tag_walk *self) {
    return FAIL(SPX_ERROR_INPUT, "its tags are damaged near byte %llu; copy it again",
                (unsigned long long)self->place);
}

static spx_status skip(tag_walk *self, uint64_t bytes) {
    if (bytes > self->input->size - self->place)
        return FAIL(SPX_ERROR_INPUT, "it is cut short or damaged; copy it again");
    self->place += bytes;
    return SPX_OK;
}

/* The bytes last until the next call. */
static spx_status take(tag_walk *self, uint64_t count, const uint8_t **bytes) {
    const uint64_t start = self->place;
    TRY(skip(self, count));
    if (self->place > self->window_end) {
        self->window_start = start;
        self->window_end = MIN(start + WINDOW_BYTES, self->input->size);
        TRY(read_at(self->input, start, self->window_end - start, self->window));
    }
    *bytes = self->window + (start - self->window_start);
    return SPX_OK;
}

static spx_status take_number(tag_walk *self, int count, uint64_t *number) {
    const uint8_t *bytes;
    TRY(take(self, (uint64_t)count, &bytes));
    *number = read_number(bytes, count, true);
    return SPX_OK;
}

static spx_status take_word(tag_walk *self, uint64_t *word) {
    return take_number(self, self->is_dm4 ? 8 : 4, word);
}

/* 0 for a type that is not a number's. */
static uint64_t number_bytes(uint64_t type) {
    static const uint8_t sizes[] = {0, 0, 2, 4, 2, 4, 4, 8, 1, 1, 1, 8, 8};
    return type < sizeof sizes ? sizes[type] : 0;
}

/* An array's type is ARRAY, the type of its elements, and then its length. */
static bool measure_type(const uint64_t *words, uint64_t count, uint64_t *bytes) {
    uint64_t elements = 1, each = 0;
    for (; count >= 3 && words[0] == ARRAY; words++, count -= 2)
        if (__builtin_mul_overflow(elements, words[count - 1], &elements))
            return false;
    if (count == 2 && words[0] == STRING) {
        each = words[1];
    } else if (count >= 3 && count % 2 && words[0] == STRUCT && words[2] == (count - 3) / 2) {
        for (uint64_t i = 4; i < count; i += 2) {
            if (!number_bytes(words[i]))
                return false;
            each += number_bytes(words[i]);
        }
    } else if (count != 1 || !(each = number_bytes(words[0]))) {
        return false;
    }
    return !__builtin_mul_overflow(elements, each, bytes);
}

static double as_number(uint64_t type, uint64_t word) {
    return type == FLOAT64   ? float_of_bits(word, 64)
           : type == FLOAT32 ? float_of_bits(word, 32)
           : type == INT16   ? (double)(int16_t)word
           : type == INT32   ? (double)(int32_t)word
           : type == INT64   ? (double)(int64_t)word
                             : (double)word;
}

/* Unicode has two letters each for micro and for angstrom. */
static char as_ascii(uint64_t letter) {
    return (char)(letter == 0xB5 || letter == 0x3BC    ? 'u'
                  : letter == 0xC5 || letter == 0x212B ? 'A'
                  : letter >= ' ' && letter <= '~'     ? letter
                                                       : '?');
}

static spx_status take_value(tag_walk *self, dm_visitor *visit, void *user) {
    uint64_t mark, count, words[MOST_TYPE_WORDS];
    TRY(take_number(self, 4, &mark));
    TRY(take_word(self, &count));
    if (mark != VALUE_MARK || count < 1 || count > MOST_TYPE_WORDS)
        return damaged(self);
    for (uint64_t i = 0; i < count; i++)
        TRY(take_word(self, &words[i]));
    dm_tag tag = {self->path, self->positions, self->place, 0, self->big_endian, NAN};
    if (!measure_type(words, count, &tag.bytes))
        return damaged(self);

    const uint8_t *bytes;
    if (count == 1) {
        TRY(take(self, tag.bytes, &bytes));
        tag.number = as_number(words[0], read_number(bytes, (int)tag.bytes, self->big_endian));
    } else if (count == 3 && words[0] == ARRAY && words[1] == UINT16) {
        const uint64_t letters = MIN(words[2], DM_TEXT_SIZE - 1);
        TRY(take(self, 2 * letters, &bytes));
        for (uint64_t i = 0; i < letters; i++)
            tag.text[i] = as_ascii(read_number(bytes + 2 * i, 2, self->big_endian));
    }
    visit(user, &tag);
    return skip(self, tag.bytes - (self->place - tag.start));
}

/* Puts the entry's name at the end of the path. A long name is cut, as no long one is looked for.
 */
static spx_status take_name(tag_walk *self) {
    uint64_t length;
    const uint8_t *bytes;
    TRY(take_number(self, 2, &length));
    const uint64_t kept = MIN(length, NAME_SIZE - 1);
    TRY(take(self, kept, &bytes));
    char *end = self->name_starts[self->depth];
    if (self->depth)
        *end++ = '/';
    for (uint64_t i = 0; i < kept; i++)
        *end++ = as_ascii(bytes[i] == '/' ? 0 : bytes[i]);
    stpcpy(end, length ? "" : "#");
    return skip(self, length - kept);
}

static spx_status enter_group(tag_walk *self) {
    if (++self->depth == MOST_DEPTH)
        return FAIL(SPX_ERROR_INPUT, "its tags are nested over %d deep, so it is damaged",
                    MOST_DEPTH);
    self->name_starts[self->depth] = self->path + strlen(self->path);
    self->positions[self->depth] = 0;
    TRY(skip(self, 2)); /* whether it is sorted, and whether it is shown open */
    return take_word(self, &self->counts[self->depth]);
}

static spx_status take_entry(tag_walk *self, dm_visitor *visit, void *user) {
    uint64_t kind;
    TRY(take_number(self, 1, &kind));
    if (kind != GROUP_ENTRY && kind != VALUE_ENTRY)
        return damaged(self);
    TRY(take_name(self));
    TRY(skip(self, self->is_dm4 ? 8 : 0)); /* the entry's size, which its contents give too */
    if (kind == GROUP_ENTRY)
        return enter_group(self);
    TRY(take_value(self, visit, user));
    self->positions[self->depth]++;
    return SPX_OK;
}

spx_status walk_dm_tags(const decoder *input, dm_visitor *visit, void *user) {
    tag_walk walk = {input, .is_dm4 = input->head[3] == 4, .depth = -1};
    uint64_t is_little_endian;
    TRY(skip(&walk, walk.is_dm4 ? 12 : 8));
    TRY(take_number(&walk, 4, &is_little_endian));
    walk.big_endian = !is_little_endian;
    TRY(enter_group(&walk));
    while (walk.depth >= 0) {
        if (walk.positions[walk.depth] < walk.counts[walk.depth])
            TRY(take_entry(&walk, visit, user));
        else if (--walk.depth >= 0)
            walk.positions[walk.depth]++;
    }
    return SPX_OK;
}
