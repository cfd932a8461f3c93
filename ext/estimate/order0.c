/* A quick upper bound on coded size, from counts of single bytes. Flat background costs next to nothing. */
#include "estimate.h"

/* A background whose pixels have 1, 2, 3, 4 or 6 bytes repeats at this distance. */
enum { BACKGROUND_PERIOD = 12, TABLE_ENTRY_BITS = 8 };

/* 256·log2(number), too low by less than 23. */
static uint64_t scaled_log2(uint64_t number)
{
    unsigned zeros = __builtin_clzll(number);
    return (63 - zeros) << 8 | (number << zeros >> 55 & 255);
}

uint64_t ese_order0_bits(const uint8_t *data, size_t size)
{
    uint64_t counts[4][256] = {{0}}, total = 0, bits = 0;
    size_t at = 0;
    for (int was_flat = 0; at + 8 <= size; at += 8) {
        int flat = at >= BACKGROUND_PERIOD && load_word(data + at) == load_word(data + at - BACKGROUND_PERIOD);
        bits += flat != was_flat ? TABLE_ENTRY_BITS / 2 : 0;
        was_flat = flat;
        if (flat)
            continue;
        total += 8;
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++)
            counts[i % 4][data[at + i]]++;
    }
    for (; at < size; at++, total++)
        counts[0][data[at]]++;
    for (unsigned byte = 0; byte < 256; byte++) {
        uint64_t count = counts[0][byte] + counts[1][byte] + counts[2][byte] + counts[3][byte];
        if (count)
            bits += TABLE_ENTRY_BITS + (count * (scaled_log2(total) + 23 - scaled_log2(count)) >> 8);
    }
    return bits;
}
