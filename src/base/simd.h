/* Vectors as wide as the instruction set that the including file is built for. Arithmetic is the
 * compiler's own; intrinsics appear only here, where it has no operator or makes a poor one. */
#ifndef SUBPIX_BASE_SIMD_H
#define SUBPIX_BASE_SIMD_H

#include <stdint.h>
#include <string.h>

#include "subpix/image.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
#define LANES 16
#define X86(name) _mm512_##name
#elif defined(__AVX2__)
#define LANES 8
#define X86(name) _mm256_##name
#elif defined(__x86_64__)
#define LANES 4
#define X86(name) _mm_##name
#else
#define LANES 4
#endif

#define VECTOR_INLINE static inline __attribute__((always_inline))

typedef float vfloat __attribute__((vector_size(4 * LANES)));
/* Also the result of a comparison: -1 in the lanes where it holds, else 0. */
typedef int32_t vint __attribute__((vector_size(4 * LANES)));

VECTOR_INLINE vfloat splat(float value) {
    return value - (vfloat){0};
}

VECTOR_INLINE vint lane_numbers(void) {
    static const int32_t numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    vint result;
    memcpy(&result, numbers, sizeof result);
    return result;
}

VECTOR_INLINE vfloat to_float(vint value) {
    return __builtin_convertvector(value, vfloat);
}

/* `value` where the comparison holds, else 0. */
VECTOR_INLINE vfloat only_where(vint holds, vfloat value) {
    return (vfloat)(holds & (vint)value);
}

VECTOR_INLINE vfloat choose(vint holds, vfloat yes, vfloat no) {
#if LANES == 8
    return _mm256_blendv_ps(no, yes, (vfloat)holds);
#else
    return (vfloat)((holds & (vint)yes) | (~holds & (vint)no));
#endif
}

VECTOR_INLINE vint is_finite(vfloat value) {
    return ((vint)value & INT32_MAX) < 0x7f800000;
}

VECTOR_INLINE vint floor_to_int(vfloat value) {
#if LANES > 4
    return __builtin_convertvector((vfloat)X86(floor_ps)(value), vint);
#else
    const vint truncated = __builtin_convertvector(value, vint);
    return truncated + (to_float(truncated) > value);
#endif
}

VECTOR_INLINE vfloat vfloor(vfloat value) {
#if LANES > 4
    return X86(floor_ps)(value);
#else
    return to_float(floor_to_int(value));
#endif
}

VECTOR_INLINE vfloat vmax(vfloat a, vfloat b) {
#ifdef X86
    return X86(max_ps)(a, b);
#else
    return choose(a > b, a, b);
#endif
}

VECTOR_INLINE vfloat vmin(vfloat a, vfloat b) {
#ifdef X86
    return X86(min_ps)(a, b);
#else
    return choose(a < b, a, b);
#endif
}

VECTOR_INLINE vfloat vabs(vfloat value) {
    return (vfloat)((vint)value & INT32_MAX);
}

VECTOR_INLINE vfloat vsqrt(vfloat value) {
#ifdef X86
    return X86(sqrt_ps)(value);
#else
    for (int lane = 0; lane < LANES; lane++)
        value[lane] = __builtin_sqrtf(value[lane]);
    return value;
#endif
}

VECTOR_INLINE float sum_of_lanes(vfloat value) {
#if LANES == 16
    return _mm512_reduce_add_ps(value);
#else
    float sum = 0;
    for (int lane = 0; lane < LANES; lane++)
        sum += value[lane];
    return sum;
#endif
}

/* One bit for each lane in which the comparison holds. */
VECTOR_INLINE unsigned lane_bits(vint holds) {
#if LANES == 16
    return _mm512_movepi32_mask((__m512i)holds);
#elif defined(X86)
    return (unsigned)X86(movemask_ps)((vfloat)holds);
#else
    return (unsigned)((holds[0] & 1) | (holds[1] & 2) | (holds[2] & 4) | (holds[3] & 8));
#endif
}

/* LANES pixels from any address. `type` should be a constant. */
VECTOR_INLINE vfloat load_pixels(const void *pixels, spx_pixel type) {
    if (type == SPX_F32) {
        vfloat result;
        memcpy(&result, pixels, sizeof result);
        return result;
    }
#if LANES == 16
    return to_float((vint)(type == SPX_U8 ? _mm512_cvtepu8_epi32(_mm_loadu_si128(pixels))
                                          : _mm512_cvtepu16_epi32(_mm256_loadu_si256(pixels))));
#elif LANES == 8
    return to_float((vint)(type == SPX_U8 ? _mm256_cvtepu8_epi32(_mm_loadl_epi64(pixels))
                                          : _mm256_cvtepu16_epi32(_mm_loadu_si128(pixels))));
#elif defined(X86)
    const __m128i zero = _mm_setzero_si128();
    int32_t bytes;
    memcpy(&bytes, pixels, sizeof bytes);
    const __m128i words = type == SPX_U8 ? _mm_unpacklo_epi8(_mm_cvtsi32_si128(bytes), zero)
                                         : _mm_loadl_epi64(pixels);
    return to_float((vint)_mm_unpacklo_epi16(words, zero));
#else
    vint result;
    for (int lane = 0; lane < LANES; lane++)
        result[lane] =
            type == SPX_U8 ? ((const uint8_t *)pixels)[lane] : ((const uint16_t *)pixels)[lane];
    return to_float(result);
#endif
}

VECTOR_INLINE void store_floats(float *target, vfloat value) {
    memcpy(target, &value, sizeof value);
}

#ifdef X86
/* Transposes each 4 x 4 block of four rows where it lies. */
VECTOR_INLINE void transpose_blocks(vfloat four[4]) {
    const vfloat low01 = X86(unpacklo_ps)(four[0], four[1]);
    const vfloat low23 = X86(unpacklo_ps)(four[2], four[3]);
    const vfloat high01 = X86(unpackhi_ps)(four[0], four[1]);
    const vfloat high23 = X86(unpackhi_ps)(four[2], four[3]);
    four[0] = X86(shuffle_ps)(low01, low23, 0x44);
    four[1] = X86(shuffle_ps)(low01, low23, 0xee);
    four[2] = X86(shuffle_ps)(high01, high23, 0x44);
    four[3] = X86(shuffle_ps)(high01, high23, 0xee);
}
#endif

/* four[k] is values[index + k], in each lane. Plain loads beat four gather instructions. */
VECTOR_INLINE void gather_fours(const float *values, vint index, vfloat four[4]) {
    uint32_t at[LANES];
    memcpy(at, &index, sizeof at);
    __asm__("" : "+m"(at)); /* reading them back is quicker than extracting each */
    _Pragma("GCC unroll 4") for (int k = 0; k < 4; k++) {
#if LANES == 16
        __m512 row = _mm512_castps128_ps512(_mm_loadu_ps(values + at[k]));
        row = _mm512_insertf32x4(row, _mm_loadu_ps(values + at[k + 4]), 1);
        row = _mm512_insertf32x4(row, _mm_loadu_ps(values + at[k + 8]), 2);
        four[k] = _mm512_insertf32x4(row, _mm_loadu_ps(values + at[k + 12]), 3);
#elif LANES == 8
        four[k] = _mm256_loadu2_m128(values + at[k + 4], values + at[k]);
#elif defined(X86)
        four[k] = _mm_loadu_ps(values + at[k]);
#else
        const float *own = values + k;
        four[k] = (vfloat){own[at[0]], own[at[1]], own[at[2]], own[at[3]]};
#endif
    }
#ifdef X86
    transpose_blocks(four);
#endif
}

#if LANES == 16
/* In each lane, the float at that index of two vectors that follow each other. */
VECTOR_INLINE vfloat pick_from_two(vfloat first, vfloat second, vint index) {
    return _mm512_permutex2var_ps(first, (__m512i)index, second);
}
#endif

/* Separates the even floats of two vectors from the odd ones. Their order within each vector is
 * unspecified, but zip() restores it. */
VECTOR_INLINE void unzip(vfloat pair[2]) {
    const vfloat a = pair[0], b = pair[1];
#ifdef X86
    pair[0] = X86(shuffle_ps)(a, b, 0x88);
    pair[1] = X86(shuffle_ps)(a, b, 0xdd);
#else
    pair[0] = (vfloat){a[0], a[2], b[0], b[2]};
    pair[1] = (vfloat){a[1], a[3], b[1], b[3]};
#endif
}

VECTOR_INLINE void zip(vfloat pair[2]) {
    const vfloat even = pair[0], odd = pair[1];
#ifdef X86
    pair[0] = X86(unpacklo_ps)(even, odd);
    pair[1] = X86(unpackhi_ps)(even, odd);
#else
    pair[0] = (vfloat){even[0], odd[0], even[1], odd[1]};
    pair[1] = (vfloat){even[2], odd[2], even[3], odd[3]};
#endif
}

/* Exchanges rows and lanes. */
VECTOR_INLINE void transpose(vfloat rows[LANES]) {
#ifdef X86
    _Pragma("GCC unroll 4") for (vfloat *four = rows; four < rows + LANES; four += 4)
        transpose_blocks(four);
#if LANES == 8
    _Pragma("GCC unroll 4") for (int i = 0; i < 4; i++) {
        const vfloat top = rows[i], bottom = rows[i + 4];
        rows[i] = _mm256_permute2f128_ps(top, bottom, 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(top, bottom, 0x31);
    }
#elif LANES == 16
    _Pragma("GCC unroll 4") for (int i = 0; i < 4; i++) {
        const vfloat even01 = _mm512_shuffle_f32x4(rows[i], rows[i + 4], 0x88);
        const vfloat odd01 = _mm512_shuffle_f32x4(rows[i], rows[i + 4], 0xdd);
        const vfloat even23 = _mm512_shuffle_f32x4(rows[i + 8], rows[i + 12], 0x88);
        const vfloat odd23 = _mm512_shuffle_f32x4(rows[i + 8], rows[i + 12], 0xdd);
        rows[i] = _mm512_shuffle_f32x4(even01, even23, 0x88);
        rows[i + 4] = _mm512_shuffle_f32x4(odd01, odd23, 0x88);
        rows[i + 8] = _mm512_shuffle_f32x4(even01, even23, 0xdd);
        rows[i + 12] = _mm512_shuffle_f32x4(odd01, odd23, 0xdd);
    }
#endif
#else
    for (int row = 0; row < LANES; row++) {
        for (int lane = 0; lane < row; lane++) {
            const float kept = rows[row][lane];
            rows[row][lane] = rows[lane][row];
            rows[lane][row] = kept;
        }
    }
#endif
}

#endif
