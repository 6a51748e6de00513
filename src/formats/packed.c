#include "formats/packed.h"

#include <endian.h>
#include <string.h>

enum { VECTOR_SAMPLES = 8, CHUNK_SAMPLES = 1 << 16 };

/* Four samples fill a whole number of bytes, and come from one 64-bit word. It is split into two
 * pairs, and each pair into two samples. Taking two words at once doubles the speed. */
typedef uint64_t word_vector __attribute__((vector_size(16)));
typedef uint32_t pair_vector __attribute__((vector_size(16)));

static const uint64_t HIGH_HALF = UINT64_C(0xFFFFFFFF00000000);

static inline uint64_t word_at(const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static inline void unpack(const uint8_t *bytes, int bits, size_t count, uint16_t *samples) {
    size_t i = 0;
    for (; !HOST_IS_BIG_ENDIAN && i + VECTOR_SAMPLES <= count; i += VECTOR_SAMPLES) {
        const uint8_t *first = bytes + i / VECTOR_SAMPLES * (size_t)bits;
        const word_vector words = {be64toh(word_at(first)), be64toh(word_at(first + bits / 2))};
        const pair_vector pairs = (pair_vector)(words >> 32 | (words << 2 * bits & HIGH_HALF));
        const pair_vector split = pairs >> (32 - bits) | pairs << bits >> (32 - bits) << 16;
        memcpy(samples + i, &split, sizeof split);
    }
    for (size_t bit = i * (size_t)bits; i < count; i++, bit += (size_t)bits)
        samples[i] = (uint16_t)(be64toh(word_at(bytes + bit / 8)) << bit % 8 >> (64 - bits));
}

void unpack_12_bits_low_first(const uint8_t *bytes, size_t count, uint16_t *samples) {
    size_t i = 0;
    for (; !HOST_IS_BIG_ENDIAN && i + VECTOR_SAMPLES <= count; i += VECTOR_SAMPLES) {
        const uint8_t *first = bytes + i / VECTOR_SAMPLES * 12;
        const word_vector words = {word_at(first), word_at(first + 6)};
        const pair_vector pairs = (pair_vector)((words & ~HIGH_HALF) | (words << 8 & HIGH_HALF));
        const pair_vector split = (pairs & 0xFFF) | (pairs << 4 & 0xFFF0000);
        memcpy(samples + i, &split, sizeof split);
    }
    for (size_t bit = i * 12; i < count; i++, bit += 12)
        samples[i] = (uint16_t)(le64toh(word_at(bytes + bit / 8)) >> bit % 8 & 0xFFF);
}

spx_status read_packed(decoder *input, uint64_t start, int bits, frame_shape wanted, void *pixels) {
    const size_t total = (size_t)wanted.width * (size_t)wanted.height;
    TRY(reserve_scratch(input, sizeof(uint16_t[2 * CHUNK_SAMPLES])));
    uint16_t *narrow = input->scratch;
    uint8_t *bytes = (uint8_t *)(narrow + CHUNK_SAMPLES);
    for (size_t first = 0; first < total; first += CHUNK_SAMPLES) {
        const size_t count = MIN(total - first, CHUNK_SAMPLES), size = packed_bytes(count, bits);
        uint16_t *samples = wanted.type == SPX_U16 ? (uint16_t *)pixels + first : narrow;
        TRY(read_at(input, start + packed_bytes(first, bits), size, bytes));
        memset(bytes + size, 0, UNPACK_SLACK);
        /* Each call has a constant width, so that the compiler can make the shifts constant. */
        if (bits == 10)
            unpack(bytes, 10, count, samples);
        else
            unpack(bytes, 12, count, samples);
        if (wanted.type == SPX_F32)
            for (size_t i = 0; i < count; i++)
                ((float *)pixels)[first + i] = narrow[i];
    }
    return SPX_OK;
}
