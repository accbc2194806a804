/* Seeded results are the same bits everywhere only without fast math, fused multiply-adds and x87
 * arithmetic. Pairing two counters in a vector would stall the load after a store to either. */
#ifdef __FAST_MATH__
#error "libkapasite cannot be compiled with -ffast-math or -Ofast"
#endif
#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#if defined(__i386__) && !defined(__SSE2_MATH__)
#error "on 32-bit x86, compile libkapasite with -msse2 -mfpmath=sse"
#endif
#else
#pragma GCC optimize("fp-contract=off", "no-tree-slp-vectorize")
#ifdef __i386__
#pragma GCC target("sse2,fpmath=sse")
#endif
#endif

/* Joining brings these on: one source's local meets another's static, and a header's inline
 * functions count as the source's own. */
#pragma GCC diagnostic ignored "-Wshadow"
#pragma GCC diagnostic ignored "-Wunused-function"

/* In one unit, that would reach through the whole library, and take minutes to compile. */
#define KAPASITE_INLINE_CALLEES
