/* NEON with PMULL. */
#ifdef __aarch64__
#include "target.h"
#ifdef __clang__
BEGIN_TARGET("aes")
#else
BEGIN_TARGET("+crypto")
#endif

#define LANES_LOG 1
#include "../kernels/vector.h"

INLINE vec carryless_even(vec a, vec b) { return (vec)vreinterpretq_u64_p128(vmull_p64(a[0], b[0])); }

INLINE vec carryless_odd(vec a, vec b)
{
    return (vec)vreinterpretq_u64_p128(vmull_high_p64((poly64x2_t)a, (poly64x2_t)b));
}

INLINE void zip_bytes(vec a, vec b, vec *low, vec *high)
{
    *low = (vec)vzip1q_u8((uint8x16_t)a, (uint8x16_t)b);
    *high = (vec)vzip2q_u8((uint8x16_t)a, (uint8x16_t)b);
}

INLINE vec look_up(const uint8_t table[16], vec nibbles)
{
    return (vec)vqtbl1q_u8(vld1q_u8(table), (uint8x16_t)nibbles);
}

#include "../kernels/all.h"
END_TARGET

DEFINE_BACKEND(neon, .carryless = 0.4f, .move = 0.4f, .butterfly = 0.4f, .encode = 2.0f);
#endif
