/* Integer arithmetic that cannot wrap, and gives the same bits on 32-bit and 64-bit targets. */
#ifndef KAPASITE_CORE_ARITHMETIC_H
#define KAPASITE_CORE_ARITHMETIC_H

#include <stdint.h>

static inline uint64_t kapasite_min(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static inline uint64_t kapasite_max(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static inline uint64_t kapasite_add_saturating(uint64_t a, uint64_t b) {
    return a + b < a ? UINT64_MAX : a + b;
}

/* floor(a * b / 2^64). */
static inline uint64_t kapasite_multiply_high(uint64_t a, uint64_t b) {
#ifdef __SIZEOF_INT128__
    __extension__ typedef unsigned __int128 wide;
    return (uint64_t)(((wide)a * b) >> 64);
#else
    const uint64_t a_low = (uint32_t)a, a_high = a >> 32;
    const uint64_t b_low = (uint32_t)b, b_high = b >> 32;
    const uint64_t first = a_high * b_low + ((a_low * b_low) >> 32);
    const uint64_t second = a_low * b_high + (uint32_t)first;
    return a_high * b_high + (first >> 32) + (second >> 32);
#endif
}

/* The two halves of a * b, xored. */
static inline uint64_t kapasite_multiply_folded(uint64_t a, uint64_t b) {
#if defined(__x86_64__) && !defined(KAPASITE_PORTABLE)
    /* For a 128-bit product gcc saves two registers, and moves the halves through them. */
    __asm__("mulq %1" : "+a"(a), "+d"(b) : : "cc");
    return a ^ b;
#elif defined(__SIZEOF_INT128__)
    __extension__ const unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
#else
    return kapasite_multiply_high(a, b) ^ (a * b);
#endif
}

/* The place of the highest set bit; `bits` is not 0. */
static inline uint32_t kapasite_highest_bit(uint64_t bits) {
    return 63 ^ (uint32_t)__builtin_clzll(bits);
}

/* The place of the lowest set bit; `bits` is not 0. */
static inline uint32_t kapasite_lowest_bit(uint64_t bits) {
    return (uint32_t)__builtin_ctzll(bits);
}

#endif
