/* AVX2 with 128-bit PCLMULQDQ: Haswell, Zen and later. */
#ifdef __x86_64__
#include "target.h"
BEGIN_TARGET("avx2,pclmul")

#include "avx2_bytes.h"

#define HALF(x, half) _mm256_extracti128_si256((__m256i)x, half)
#define CARRYLESS(a, b, words)                                                                                \
    (vec) _mm256_set_m128i(_mm_clmulepi64_si128(HALF(a, 1), HALF(b, 1), words),                               \
                           _mm_clmulepi64_si128(HALF(a, 0), HALF(b, 0), words))

INLINE vec carryless_even(vec a, vec b) { return CARRYLESS(a, b, 0x00); }
INLINE vec carryless_odd(vec a, vec b) { return CARRYLESS(a, b, 0x11); }

#include "../kernels/all.h"
END_TARGET

DEFINE_BACKEND(pclmul, .carryless = 1.4f, .move = 0.5f, .butterfly = 0.45f, .encode = 1.3f);
#endif
