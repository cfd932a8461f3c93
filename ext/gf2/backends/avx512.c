/* AVX-512 with VPCLMULQDQ and GFNI: Ice Lake, Zen 4 and later. */
#ifdef __x86_64__
#include "target.h"
BEGIN_TARGET("avx2,pclmul,avx512f,avx512bw,avx512vl,vpclmulqdq,gfni")

#define LANES_LOG 3
#include "../kernels/vector.h"

INLINE vec carryless_even(vec a, vec b) { return (vec)_mm512_clmulepi64_epi128((__m512i)a, (__m512i)b, 0x00); }
INLINE vec carryless_odd(vec a, vec b) { return (vec)_mm512_clmulepi64_epi128((__m512i)a, (__m512i)b, 0x11); }

INLINE void zip_bytes(vec a, vec b, vec *low, vec *high)
{
    *low = (vec)_mm512_unpacklo_epi8((__m512i)a, (__m512i)b);
    *high = (vec)_mm512_unpackhi_epi8((__m512i)a, (__m512i)b);
}

INLINE vec look_up(const uint8_t table[16], vec nibbles)
{
    return (vec)_mm512_shuffle_epi8(_mm512_broadcast_i32x4(_mm_loadu_si128((const void *)table)), (__m512i)nibbles);
}

#define HAS_MAP_BYTES
INLINE vec map_bytes(const byte_map *map, vec x)
{
    return (vec)_mm512_gf2p8affine_epi64_epi8((__m512i)x, (__m512i)broadcast(map->affine), 0);
}

#include "../kernels/all.h"
END_TARGET

DEFINE_BACKEND(avx512, .carryless = 0.45f, .move = 0.25f, .butterfly = 0.11f, .encode = 0.35f);
#endif
