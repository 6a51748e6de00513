#include "formats/samples.h"

#include <math.h>
#include <string.h>

enum { CHUNK = 256 };

spx_status check_samples(const sample_format *format) {
    const int bits = format->bits;
    const bool known = format->kind == FLOAT_SAMPLES    ? bits == 16 || bits == 32 || bits == 64
                       : format->kind == SIGNED_SAMPLES ? bits == 8 || bits == 16 || bits == 32
                                                        : (bits >= 1 && bits <= 16) || bits == 32;
    if (!known || format->channels < (format->colour == GREY ? 1 : 3))
        return FAIL(SPX_ERROR_INPUT,
                    "its pixels (%d samples of %d bits) are not of a kind that can be read; save "
                    "it with 8, 16 or 32 bits",
                    format->channels, bits);
    return SPX_OK;
}

spx_pixel pixel_type_of(const sample_format *format) {
    if (format->palette) {
        for (int i = 0; i < PALETTE_SIZE; i++)
            if (format->palette[i] != floorf(format->palette[i]))
                return SPX_F32;
        return SPX_U8;
    }
    if (format->kind != UNSIGNED_SAMPLES || format->colour != GREY || format->bits > 16)
        return SPX_F32;
    return format->bits > 8 ? SPX_U16 : SPX_U8;
}

static bool differs_only_in_byte_order(const sample_format *format, spx_pixel type) {
    return format->kind == (type == SPX_F32 ? FLOAT_SAMPLES : UNSIGNED_SAMPLES) &&
           format->bits == 8 * (int)type && format->channels == 1 && !format->inverted &&
           !format->palette;
}

bool is_native(const sample_format *format, spx_pixel type) {
    return differs_only_in_byte_order(format, type) &&
           (type == SPX_U8 || format->big_endian == HOST_IS_BIG_ENDIAN);
}

static size_t samples_per_step(const sample_format *format) {
    return format->plane_gap ? 1 : (size_t)format->channels;
}

size_t stored_row_bytes(const sample_format *format, size_t width) {
    return CEIL_DIV(width * samples_per_step(format) * (size_t)format->bits, 8);
}

double float_of_bits(uint64_t word, int bits) {
    const union {
        uint64_t word;
        double value;
    } wide = {word};
    const union {
        uint32_t word;
        float value;
    } single = {(uint32_t)word};
    if (bits > 16)
        return bits == 64 ? wide.value : single.value;
    const int exponent = (int)(word >> 10 & 31), fraction = (int)(word & 1023);
    const double magnitude = exponent == 0    ? ldexp(fraction, -24)
                             : exponent == 31 ? (double)(fraction ? NAN : INFINITY)
                                              : ldexp(1024 + fraction, exponent - 25);
    return word >> 15 ? -magnitude : magnitude;
}

static double read_sample(const sample_format *format, const uint8_t *row, size_t index) {
    const int bits = format->bits;
    const size_t start = index * (size_t)bits;
    const int touched = CEIL_DIV((int)(start % 8) + bits, 8);
    const uint64_t word = read_number(row + start / 8, touched, format->big_endian || bits % 8);
    if (format->low_bits_first)
        return (double)(word >> start % 8 & 15);
    if (bits % 8)
        return (double)(word >> (8 * touched - (int)(start % 8) - bits) & ((1U << bits) - 1));
    if (format->kind == FLOAT_SAMPLES)
        return float_of_bits(word, bits);
    const bool negative = format->kind == SIGNED_SAMPLES && word >> (bits - 1);
    return (double)word - (negative ? (double)(UINT64_C(1) << bits) : 0);
}

static void read_channel(const sample_format *format, const uint8_t *row, int channel, int first,
                         int count, double *values) {
    const size_t step = samples_per_step(format);
    size_t index = (size_t)first * step + (format->plane_gap ? 0 : (size_t)channel);
    row += (size_t)channel * format->plane_gap;
    if (format->bits == 8 && format->kind == UNSIGNED_SAMPLES)
        for (int i = 0; i < count; i++, index += step)
            values[i] = row[index];
    else
        for (int i = 0; i < count; i++, index += step)
            values[i] = read_sample(format, row, index);
}

static void read_greys(const sample_format *format, const uint8_t *row, int first, int count,
                       double *values) {
    read_channel(format, row, format->colour == BGR ? 2 : 0, first, count, values);
    if (format->colour != GREY) {
        double greens[CHUNK], blues[CHUNK];
        read_channel(format, row, 1, first, count, greens);
        read_channel(format, row, format->colour == BGR ? 0 : 2, first, count, blues);
        for (int i = 0; i < count; i++)
            values[i] = luma(values[i], greens[i], blues[i]);
    } else if (format->palette) {
        for (int i = 0; i < count; i++)
            values[i] = format->palette[(uint8_t)values[i]];
    } else if (format->inverted) {
        const double white = ldexp(1, format->bits) - 1;
        for (int i = 0; i < count; i++)
            values[i] = white - values[i];
    }
}

/* Cameras that count electrons write these, and read_sample() takes many times as long. */
static bool convert_plain_numbers(const sample_format *format, const uint8_t *row, int width,
                                  float *pixels) {
    if (format->channels != 1 || format->inverted || format->palette ||
        (format->bits > 8 && format->big_endian != HOST_IS_BIG_ENDIAN))
        return false;
#define CONVERT_IF(its_kind, type)                                                                 \
    if (format->kind == (its_kind) && format->bits == 8 * sizeof(type)) {                          \
        for (size_t x = 0; x < (size_t)width; x++) {                                               \
            type value;                                                                            \
            memcpy(&value, row + x * sizeof value, sizeof value);                                  \
            pixels[x] = (float)value;                                                              \
        }                                                                                          \
        return true;                                                                               \
    }
    CONVERT_IF(SIGNED_SAMPLES, int8_t)
    CONVERT_IF(SIGNED_SAMPLES, int16_t)
    CONVERT_IF(SIGNED_SAMPLES, int32_t)
    CONVERT_IF(UNSIGNED_SAMPLES, uint32_t)
    CONVERT_IF(FLOAT_SAMPLES, double)
#undef CONVERT_IF
    return false;
}

void convert_row(const sample_format *format, const void *row, int width, spx_pixel type,
                 void *pixels) {
    const uint8_t *bytes = row;
    if (is_native(format, type)) {
        memcpy(pixels, row, (size_t)width * type);
        return;
    }
    if (type == SPX_U8 && format->low_bits_first && !format->palette) {
        uint8_t *next = pixels;
        for (int i = 0; i < width / 2; i++) {
            *next++ = bytes[i] & 15;
            *next++ = bytes[i] >> 4;
        }
        if (width % 2)
            *next = bytes[width / 2] & 15;
        return;
    }
    if (type == SPX_U16 && differs_only_in_byte_order(format, type) && format->big_endian) {
        for (int x = 0; x < width; x++)
            ((uint16_t *)pixels)[x] = (uint16_t)(bytes[2 * x] << 8 | bytes[2 * x + 1]);
        return;
    }
    if (type == SPX_F32 && convert_plain_numbers(format, bytes, width, pixels))
        return;
    for (int first = 0; first < width; first += CHUNK) {
        double values[CHUNK];
        const int count = MIN(CHUNK, width - first);
        read_greys(format, bytes, first, count, values);
        for (int i = 0; i < count; i++) {
            if (type == SPX_U8)
                ((uint8_t *)pixels)[first + i] = (uint8_t)values[i];
            else if (type == SPX_U16)
                ((uint16_t *)pixels)[first + i] = (uint16_t)values[i];
            else
                ((float *)pixels)[first + i] = (float)values[i];
        }
    }
}
