/* A group of the hash index: twelve one-byte tags, compared all at once. */
#ifndef KAPASITE_TTL_GROUP_H
#define KAPASITE_TTL_GROUP_H

#include <stdint.h>

enum {
    KB_LANES = 12,
    KB_ALL_LANES = (1 << KB_LANES) - 1,
    KB_OVERFLOW_COUNTERS = 4,
    KB_EMPTY_TAG = 0,
    KB_GROUP_SIZE_BITS = 4,
};

typedef struct kb_group {
    uint8_t tags[KB_LANES];
    /* How many entries found this group full and went on, by two bits of their hash. A counter
     * that reaches UINT8_MAX stays there. */
    uint8_t overflows[KB_OVERFLOW_COUNTERS];
} kb_group;

_Static_assert(sizeof(kb_group) == 1 << KB_GROUP_SIZE_BITS, "a group is one vector");

/* `lanes` is not 0. kapasite_lowest_bit() would widen it first, at a cost to every get. */
static inline uint32_t kb_first_lane(uint32_t lanes) {
    return (uint32_t)__builtin_ctz(lanes);
}

/* kb_group_match() sets bit i of its result where lane i holds `tag`. */

#if defined(__SSE2__) && !defined(KAPASITE_PORTABLE)

#include <emmintrin.h>

static inline uint32_t kb_group_match(const kb_group *group, uint8_t tag) {
    const __m128i bytes = _mm_loadu_si128((const void *)group);
    const __m128i wanted = _mm_set1_epi32((int32_t)(tag * UINT32_C(0x01010101)));
    return (uint32_t)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, wanted)) & KB_ALL_LANES;
}

#elif defined(__AARCH64EL__) && !defined(KAPASITE_PORTABLE)

#include <arm_neon.h>

static inline uint32_t kb_group_match(const kb_group *group, uint8_t tag) {
    static const uint8_t lane_bits[16] = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 0, 0, 0, 0};
    const uint8x16_t equal = vceqq_u8(vld1q_u8((const uint8_t *)group), vdupq_n_u8(tag));
    const uint8x16_t bits = vandq_u8(equal, vld1q_u8(lane_bits));
    return vaddv_u8(vget_low_u8(bits)) | (uint32_t)vaddv_u8(vget_high_u8(bits)) << 8;
}

#else

static inline uint32_t kb_match_four(const uint8_t *tags, uint8_t tag) {
    const uint32_t low_bits = UINT32_C(0x7f7f7f7f);
    const uint32_t word =
        tags[0] | (uint32_t)tags[1] << 8 | (uint32_t)tags[2] << 16 | (uint32_t)tags[3] << 24;
    const uint32_t difference = word ^ (tag * UINT32_C(0x01010101));
    /* The top bit of each byte that is zero; the multiplication gathers those into bits 28-31. */
    const uint32_t zeros = ~(((difference & low_bits) + low_bits) | difference | low_bits);
    return (zeros * UINT32_C(0x00204081)) >> 28;
}

static inline uint32_t kb_group_match(const kb_group *group, uint8_t tag) {
    return kb_match_four(group->tags, tag) | kb_match_four(group->tags + 4, tag) << 4 |
           kb_match_four(group->tags + 8, tag) << 8;
}

#endif

static inline uint32_t kb_group_used_lanes(const kb_group *group) {
    return kb_group_match(group, KB_EMPTY_TAG) ^ KB_ALL_LANES;
}

#endif
