/* Between rows of bits and points: each column of 64 bits, through a public matrix, is one point.
 *
 * A tile is one vector of every row, and becomes 64 vectors of points in three moves: bits trade places
 * within each octet of rows, which gives bytes of columns; the matrix maps those; the bytes zip into
 * words. Within each group of 256, the points come out in the order of point_in_group. */

INLINE size_t point_in_group(size_t vector, size_t lane)
{
    return vector % 8 + 16 * (vector / 8) + 8 * (lane & 1) + 64 * (lane & 2) + 16 * (lane & 4);
}

#ifndef HAS_MAP_BYTES
INLINE vec map_bytes(const byte_map *map, vec x)
{
    const uint64_t nibbles = 0x0f0f0f0f0f0f0f0f;
    return look_up(map->low, x & nibbles) ^ look_up(map->high, x >> 4 & nibbles);
}
#endif

/* Bit i of a byte of x[j] trades places with bit j of that byte of x[i]. */
INLINE void transpose_bits(vec x[8])
{
    static const uint64_t kept[3] = {0x5555555555555555, 0x3333333333333333, 0x0f0f0f0f0f0f0f0f};
    UNROLLED for (int stage = 0; stage < 3; stage++)
        UNROLLED for (int i = 0; i < 8; i++)
            if (!(i >> stage & 1)) {
                vec change = (x[i] >> (1 << stage) ^ x[i + (1 << stage)]) & kept[stage];
                x[i] ^= change << (1 << stage);
                x[i + (1 << stage)] ^= change;
            }
}

/* A perfect shuffle of 128 bytes. Three turn 8 rows of 16 into 16 rows of 8, and four turn them back. */
INLINE void shuffle_bytes(vec x[8], int times)
{
    UNROLLED for (int time = 0; time < times; time++) {
        vec zipped[8];
        UNROLLED for (int i = 0; i < 4; i++) zip_bytes(x[i], x[i + 4], &zipped[2 * i], &zipped[2 * i + 1]);
        UNROLLED for (int i = 0; i < 8; i++) x[i] = zipped[i];
    }
}

/* A tile of eight lanes holds two groups. This parts them, or mixes them again. */
INLINE void trade_groups(vec x[8])
{
    (void)x;
#if LANES == 8
    UNROLLED for (int i = 0; i < 4; i++) TRADE_RUNS(x[i], x[i + 4], 4);
#endif
}

/* Byte j of the input is in[8j], and those from `count` on are zero. */
INLINE void apply_matrix(vec out[8], const vec *in, unsigned count, const bit_matrix *matrix)
{
    UNROLLED for (int i = 0; i < 8; i++) out[i] = (vec){0};
    UNROLL(1) for (unsigned j = 0; j < count; j++)
        UNROLLED for (int i = 0; i < 8; i++) out[i] ^= map_bytes(&matrix->block[i][j], in[8 * j]);
}

/* Rows lie too far apart for the processor to guess the next. */
INLINE void prefetch_next_octet(const uint8_t *rows, size_t row_bytes, size_t octet, size_t octets, size_t width,
                                size_t at)
{
    uintptr_t next = (uintptr_t)rows + at + (octet + 1 < octets ? 8 * (octet + 1) * row_bytes : width);
    if (at % CACHE_LINE == 0)
        UNROLLED for (size_t i = 0; i < 8; i++) prefetch(next + i * row_bytes);
}

static void encode(uint64_t *points, const uint8_t *rows, size_t row_bytes, unsigned octets, size_t width,
                   const bit_matrix *matrix)
{
    vec x[8];
    for (size_t octet = 0; octet < octets; octet++)
        for (size_t at = 0; at < width; at += VECTOR_BYTES) {
            prefetch_next_octet(rows, row_bytes, octet, octets, width, at);
            UNROLLED for (size_t i = 0; i < 8; i++) x[i] = load(rows + (8 * octet + i) * row_bytes + at);
            transpose_bits(x);
            UNROLLED for (size_t i = 0; i < 8; i++) ((vec *)(points + 8 * at))[8 * octet + i] = x[i];
        }
    for (size_t at = 0; at < width; at += VECTOR_BYTES)
        for (vec *tile = (vec *)(points + 8 * at), *column = tile; column < tile + 8; column++) {
            apply_matrix(x, column, octets, matrix);
            shuffle_bytes(x, 3);
            trade_groups(x);
            UNROLLED for (size_t i = 0; i < 8; i++) column[8 * i] = x[i];
        }
}

static void decode(uint64_t *points, uint8_t *rows, size_t row_bytes, unsigned octets, size_t width,
                   const bit_matrix *matrix)
{
    vec x[8];
    for (size_t at = 0; at < width; at += VECTOR_BYTES)
        for (vec *tile = (vec *)(points + 8 * at), *column = tile; column < tile + 8; column++) {
            UNROLLED for (size_t i = 0; i < 8; i++) x[i] = column[8 * i];
            trade_groups(x);
            shuffle_bytes(x, 4);
            UNROLLED for (size_t i = 0; i < 8; i++) column[8 * i] = x[i];
            apply_matrix(x, column, 8, matrix);
            UNROLLED for (size_t i = 0; i < 8; i++) column[8 * i] = x[i];
        }
    for (size_t octet = 0; octet < octets; octet++)
        for (size_t at = 0; at < width; at += VECTOR_BYTES) {
            prefetch_next_octet(rows, row_bytes, octet, octets, width, at);
            UNROLLED for (size_t i = 0; i < 8; i++) x[i] = ((vec *)(points + 8 * at))[8 * octet + i];
            transpose_bits(x);
            UNROLLED for (size_t i = 0; i < 8; i++) store(rows + (8 * octet + i) * row_bytes + at, x[i]);
        }
}
