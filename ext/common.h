/* What gf2/, codecs/ and estimate/ share: small helpers, and care of memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || __SIZEOF_POINTER__ != 8
#error "ese needs a 64-bit little-endian processor"
#endif

#define PRAGMA(text) _Pragma(#text)
#if defined(ESE_SIMDE) || defined(ESE_SANITIZED) /* inlined and unrolled, these take minutes to compile */
#define INLINE static inline
#define UNROLL(times)
#define UNROLLED
#elif defined(__clang__) /* given a count, it unrolls before inlining has made the bounds constant */
#pragma clang diagnostic ignored "-Wpass-failed"
#define INLINE static inline __attribute__((always_inline))
#define UNROLL(times)
#define UNROLLED PRAGMA(clang loop unroll(full))
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLL(times) PRAGMA(GCC unroll times)
#define UNROLLED UNROLL(16)
#endif

#define NOINLINE __attribute__((noinline))

#define CACHE_LINE 64
#define HUGE_PAGE_BYTES ((size_t)2 << 20)

#define LEAST(a, b) ((a) < (b) ? (a) : (b))

INLINE size_t smaller(size_t a, size_t b) { return a < b ? a : b; }
INLINE size_t larger(size_t a, size_t b) { return a > b ? a : b; }
INLINE size_t ceil_div(size_t a, size_t b) { return (a + b - 1) / b; }
INLINE size_t round_up(size_t a, size_t unit) { return ceil_div(a, unit) * unit; }
INLINE size_t two_to(unsigned exponent) { return (size_t)1 << exponent; }
INLINE size_t whole_lines(size_t bytes) { return round_up(bytes, CACHE_LINE); }
INLINE unsigned floor_log2(size_t a) { return 63 - (unsigned)__builtin_clzll(a); }

INLINE uint64_t load_word(const void *p)
{
    uint64_t word;
    memcpy(&word, p, sizeof word);
    return word;
}

INLINE void store_word(void *p, uint64_t word) { memcpy(p, &word, sizeof word); }

/* Makes the first write to a large fresh buffer cheaper, where the system has huge pages. */
void ese_advise_huge_pages(void *start, size_t len);

/* Zeroes memory in a way that the compiler cannot drop. */
void ese_wipe(void *secret, size_t len);

/* Zeroes so much of the stack below the caller's frame. */
void wipe_stack(size_t bytes);
