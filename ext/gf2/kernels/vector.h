/* The vector that the kernels are written over. ^, &, << and >> work on its 64-bit lanes.
 *
 * A back end defines LANES_LOG, includes this, defines the operations below, and includes all.h.
 * The first three act within each 128-bit segment.
 *
 *   vec carryless_even(vec a, vec b)    the 128-bit product of the low words
 *   vec carryless_odd(vec a, vec b)     the same, of the high words
 *   void zip_bytes(vec a, vec b, vec *low, vec *high)    a0 b0 a1 b1 …, from the low and the high halves
 *   vec look_up(const uint8_t table[16], vec nibbles)    for each byte, in constant time; the table is linear
 *   vec map_bytes(const byte_map *map, vec x)            only with HAS_MAP_BYTES */
#include "../backend.h"

#define LANES (1 << LANES_LOG)
#define VECTOR_BYTES (8 * LANES)

typedef uint64_t vec __attribute__((vector_size(VECTOR_BYTES), may_alias));
typedef vec unaligned_vec __attribute__((aligned(1)));

/* Lanes of a, then of b, picked by number. */
#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (__typeof__(a)){__VA_ARGS__})
#endif

#if LANES == 2
#define EACH_LANE(f, n) f(0, n), f(1, n)
#elif LANES == 4
#define EACH_LANE(f, n) f(0, n), f(1, n), f(2, n), f(3, n)
#else
#define EACH_LANE(f, n) f(0, n), f(1, n), f(2, n), f(3, n), f(4, n), f(5, n), f(6, n), f(7, n)
#endif

INLINE vec load(const void *p) { return *(const unaligned_vec *)p; }
INLINE void store(void *p, vec x) { *(unaligned_vec *)p = x; }
INLINE vec broadcast(uint64_t word) { return (vec){0} + word; }

/* x moved up by a word, with the top word of `below` moved in. */
#define ONE_UP(lane, unused) (LANES - 1 + lane)
INLINE vec shift_word_in(vec x, vec below) { return SHUFFLE(below, x, EACH_LANE(ONE_UP, 0)); }

/* Trades the odd runs of n lanes in a for the even runs in b. */
#define EVEN_RUNS(lane, n) ((lane & n) ? LANES + (lane ^ n) : lane)
#define ODD_RUNS(lane, n) ((lane & n) ? LANES + lane : (lane | n) % LANES)
#define TRADE_RUNS(a, b, n)                                                                                   \
    do {                                                                                                      \
        vec even = SHUFFLE(a, b, EACH_LANE(EVEN_RUNS, n));                                                    \
        b = SHUFFLE(a, b, EACH_LANE(ODD_RUNS, n));                                                            \
        a = even;                                                                                             \
    } while (0)

INLINE void transpose_words(vec x[LANES])
{
    UNROLLED for (int i = 0; i < LANES; i += 2) TRADE_RUNS(x[i], x[i + 1], 1);
#if LANES > 2
    UNROLLED for (int i = 0; i < LANES; i++) if (!(i & 2)) TRADE_RUNS(x[i], x[i + 2], 2);
#endif
#if LANES > 4
    UNROLLED for (int i = 0; i < 4; i++) TRADE_RUNS(x[i], x[i + 4], 4);
#endif
}

/* Into the first level: with a hint for the second, Zen 5 takes up to twice as long on some runs. */
INLINE void prefetch(uintptr_t address) { __builtin_prefetch((const void *)address); }
