/* Public constants of the additive FFT over GF(2^64) = GF(2)[x] / (x^64 + x^4 + x^3 + x + 1). */
#pragma once

#include "../common.h"

/* A transform of 2^l points takes 2^6 rows of 2^l bits, and evaluates on v(l+32) + span(v0 … v(l−1)). */
#define ROWS_LOG 6
#define COSET_LOG 32
#define MAX_POINTS_LOG 31

/* Basis conversion ends on pages of 2^16 bits, in the first-level cache. */
#define PAGE_LOG 16
#define PAGE_BYTES (two_to(PAGE_LOG) / 8)

/* A linear map on bytes, as two nibble tables and as GFNI's matrix. */
typedef struct {
    uint8_t low[16], high[16];
    uint64_t affine;
} byte_map;

typedef struct {
    byte_map block[8][8]; /* [byte out][byte in] */
} bit_matrix;

typedef struct {
    bit_matrix encode, decode;
    bit_matrix encode_excess; /* for rows 64 and up */
} encoding;

/* cantor_table[i][byte] has the Cantor coordinates byte << 8i. Set by the first cantor_encoding. */
extern uint64_t cantor_table[8][256];

INLINE uint64_t cantor_element(uint64_t coordinates)
{
    uint64_t element = 0;
    UNROLLED for (unsigned i = 0; i < 8; i++) element ^= cantor_table[i][coordinates >> 8 * i & 255];
    return element;
}

/* Basis conversion splits the index bits [low, high) here, where s(split − low) has just two terms. */
INLINE unsigned conversion_split(unsigned low, unsigned high)
{
    return low + (1u << floor_log2(high - low - 1));
}

/* Whether the conversion of the index bits from `low` up mixes whole rows, so that the matrices do it. */
bool encoding_converts(unsigned points_log, unsigned low);

/* Made once for each size, and kept. NULL if memory ran out. */
const encoding *cantor_encoding(unsigned points_log);
