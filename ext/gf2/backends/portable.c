/* Plain C, in constant time wherever integer multiplication is. */
#define LANES_LOG 1
#include "../kernels/vector.h"

__extension__ typedef unsigned __int128 double_word;

/* Integer products of every fifth bit. At most 13 terms meet, so no carry reaches the next such bit. */
static NOINLINE vec carryless(uint64_t a, uint64_t b)
{
    const uint64_t fifths = 0x1084210842108421;
    vec product = {0};
    UNROLLED for (int place = 0; place < 5; place++) {
        double_word sum = 0;
        UNROLLED for (int i = 0; i < 5; i++)
            sum ^= (double_word)(a & fifths << i) * (b & fifths << (place + 5 - i) % 5);
        product |= (vec){(uint64_t)sum & fifths << place, (uint64_t)(sum >> 64) & fifths << (place + 1) % 5};
    }
    return product;
}

INLINE vec carryless_even(vec a, vec b) { return carryless(a[0], b[0]); }
INLINE vec carryless_odd(vec a, vec b) { return carryless(a[1], b[1]); }

typedef uint8_t byte_vec __attribute__((vector_size(VECTOR_BYTES)));

INLINE void zip_bytes(vec a, vec b, vec *low, vec *high)
{
    byte_vec x = (byte_vec)a, y = (byte_vec)b;
    *low = (vec)SHUFFLE(x, y, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    *high = (vec)SHUFFLE(x, y, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
}

INLINE vec look_up(const uint8_t table[16], vec nibbles)
{
    const uint64_t ones = 0x0101010101010101;
    vec sum = {0};
    UNROLLED for (int bit = 0; bit < 4; bit++) {
        vec set = nibbles >> bit & ones;
        sum ^= ((set << 8) - set) & ones * table[1 << bit];
    }
    return sum;
}

#include "../kernels/all.h"

DEFINE_BACKEND(portable, .carryless = 12.0f, .move = 0.5f, .butterfly = 6.5f, .encode = 10.0f);
