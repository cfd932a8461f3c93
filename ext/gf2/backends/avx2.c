/* AVX2 with 256-bit VPCLMULQDQ: Zen 3, Alder Lake and later. */
#ifdef __x86_64__
#include "target.h"
BEGIN_TARGET("avx2,pclmul,vpclmulqdq")

#include "avx2_bytes.h"

INLINE vec carryless_even(vec a, vec b) { return (vec)_mm256_clmulepi64_epi128((__m256i)a, (__m256i)b, 0x00); }
INLINE vec carryless_odd(vec a, vec b) { return (vec)_mm256_clmulepi64_epi128((__m256i)a, (__m256i)b, 0x11); }

#include "../kernels/all.h"
END_TARGET

DEFINE_BACKEND(avx2, .carryless = 0.65f, .move = 0.5f, .butterfly = 0.25f, .encode = 1.3f);
#endif
