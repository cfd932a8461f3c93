/* Everything here is public, so it may branch. */
#include "cantor.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

uint64_t cantor_table[8][256];

static uint64_t times(uint64_t a, uint64_t b)
{
    uint64_t product = 0;
    for (; b; b >>= 1, a = a << 1 ^ (a >> 63) * 0x1b)
        product ^= (b & 1) * a;
    return product;
}

/* Gaussian elimination on a linear map: image[i] is zero or has top bit i. */
typedef struct {
    uint64_t image[64], source[64];
} echelon;

static void eliminate(const echelon *map, uint64_t *image, uint64_t *source)
{
    while (*image && map->image[floor_log2(*image)]) {
        *source ^= map->source[floor_log2(*image)];
        *image ^= map->image[floor_log2(*image)];
    }
}

static echelon echelon_of(const uint64_t columns[64])
{
    echelon map = {{0}, {0}};
    for (unsigned i = 0; i < 64; i++) {
        uint64_t image = columns[i], source = two_to(i);
        eliminate(&map, &image, &source);
        if (image) {
            map.image[floor_log2(image)] = image;
            map.source[floor_log2(image)] = source;
        }
    }
    return map;
}

static uint64_t preimage(const echelon *map, uint64_t image)
{
    uint64_t source = 0;
    eliminate(map, &image, &source);
    return source;
}

/* v0 = 1, and v(i)² + v(i) = v(i−1). */
static void make_cantor_table(void)
{
    uint64_t columns[64], v = 1;
    for (unsigned i = 0; i < 64; i++)
        columns[i] = times(two_to(i), two_to(i)) ^ two_to(i);
    echelon square_plus_self = echelon_of(columns);
    for (unsigned i = 0; i < 64; i++, v = preimage(&square_plus_self, v))
        for (size_t below = 0; below < two_to(i % 8); below++)
            cantor_table[i / 8][two_to(i % 8) + below] = cantor_table[i / 8][below] ^ v;
}

static void set_matrix(bit_matrix *matrix, const uint64_t columns[64])
{
    for (unsigned out = 0; out < 8; out++)
        for (unsigned in = 0; in < 64; in++) {
            byte_map *map = &matrix->block[out][in / 8];
            uint8_t column = (uint8_t)(columns[in] >> 8 * out), *table = in & 4 ? map->high : map->low;
            for (size_t below = 0; below < two_to(in % 4); below++)
                table[two_to(in % 4) + below] = table[below] ^ column;
            for (unsigned bit = 0; bit < 8; bit++)
                map->affine |= (uint64_t)(column >> bit & 1) << (8 * (7 - bit) + in % 8);
        }
}

bool encoding_converts(unsigned points_log, unsigned low) { return low >= points_log && low >= PAGE_LOG; }

/* What an index bit multiplies its coefficient by, on the coset: s(bit) if it was converted, and
 * otherwise a power of the s at which conversion stopped. */
static uint64_t index_bit_value(unsigned points_log, unsigned bit)
{
    unsigned low = 0, high = points_log + ROWS_LOG;
    while (high - low > 1 && !encoding_converts(points_log, low)) {
        unsigned split = conversion_split(low, high);
        *(bit >= split ? &low : &high) = split;
    }
    uint64_t value = cantor_element(two_to(COSET_LOG + points_log - low));
    for (; low < bit; low++)
        value = times(value, value);
    return value;
}

static void make_encoding(encoding *made, unsigned points_log)
{
    uint64_t row_values[64] = {1}, inverse[64], excess[64];
    for (unsigned bit = 0; bit < ROWS_LOG; bit++) {
        uint64_t value = index_bit_value(points_log, points_log + bit);
        for (size_t below = 0; below < two_to(bit); below++)
            row_values[two_to(bit) + below] = times(row_values[below], value);
    }
    echelon map = echelon_of(row_values);
    for (unsigned i = 0; i < 64; i++) {
        inverse[i] = preimage(&map, two_to(i));
        excess[i] = times(row_values[i], cantor_element(two_to(COSET_LOG - ROWS_LOG)));
    }
    set_matrix(&made->encode, row_values);
    set_matrix(&made->decode, inverse);
    set_matrix(&made->encode_excess, excess);
}

const encoding *cantor_encoding(unsigned points_log)
{
    static pthread_once_t table_made = PTHREAD_ONCE_INIT;
    static _Atomic(encoding *) kept[MAX_POINTS_LOG + 1]; /* no lock that a fork could leave held */

    encoding *known = atomic_load(&kept[points_log]);
    if (known)
        return known;
    pthread_once(&table_made, make_cantor_table);
    encoding *made = calloc(1, sizeof *made);
    if (!made)
        return NULL;
    make_encoding(made, points_log);
    if (atomic_compare_exchange_strong(&kept[points_log], &known, made))
        return made;
    free(made);
    return known;
}
