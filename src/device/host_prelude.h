/* What prelude.cl is to a GPU's compiler, for headers that the host compiles too. */
#ifndef SUBPIX_DEVICE_HOST_PRELUDE_H
#define SUBPIX_DEVICE_HOST_PRELUDE_H

#include <stdbool.h>
#include <stdint.h>
#include <tgmath.h>

#define SPX_INLINE static inline __attribute__((always_inline))
#define SPX_GLOBAL
#define SPX_LOCAL
#define SPX_CONSTANT static const
#define SPX_RESTRICT restrict
#define SPX_UNROLL _Pragma("GCC unroll 64")
#define SPX_UNROLL_16
#define SPX_NO_UNROLL
typedef uint64_t spx_u64;

typedef union float_bits {
    float value;
    uint32_t bits;
} float_bits;
#define spx_float_bits(number) ((float_bits){.value = (number)}.bits)
#define spx_bits_float(word) ((float_bits){.bits = (word)}.value)

#endif
