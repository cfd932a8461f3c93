/* What the two AVX2 back ends share. */
#define LANES_LOG 2
#include "../kernels/vector.h"

INLINE void zip_bytes(vec a, vec b, vec *low, vec *high)
{
    *low = (vec)_mm256_unpacklo_epi8((__m256i)a, (__m256i)b);
    *high = (vec)_mm256_unpackhi_epi8((__m256i)a, (__m256i)b);
}

INLINE vec look_up(const uint8_t table[16], vec nibbles)
{
    return (vec)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)table)),
                                    (__m256i)nibbles);
}
