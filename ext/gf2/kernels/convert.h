/* The low end of basis conversion (see ../basis.c), at sizes fixed so that the steps unroll. */

/* One coefficient of a page, once the page is written in powers of s(8) = x^256 + x. */
typedef uint64_t digit __attribute__((vector_size(32), may_alias));
#define PAGE_DIGITS 256

/* Coefficients are `size` bytes each, digits or vectors, and lie `stride` bytes apart. */
INLINE void add_coefficient(uint8_t *to, const uint8_t *from, size_t size)
{
    if (size == sizeof(digit))
        *(digit *)to ^= *(const digit *)from;
    else
        *(vec *)to ^= *(const vec *)from;
}

/* Divides each block of 2·half, among `count` coefficients, by z^half + z^shift. */
INLINE void divide_blocks(uint8_t *p, size_t size, size_t stride, int count, int half, int shift, direction way)
{
    UNROLL(4) for (int start = 0; start < count; start += 2 * half)
        UNROLLED for (int k = 0; k < half; k++) {
            int i = start + (way == FORWARD ? 2 * half - 1 - k : half + k);
            add_coefficient(p + (size_t)(i - half + shift) * stride, p + (size_t)i * stride, size);
        }
}

#define IN_ORDER(way, i, count) ((way) == FORWARD ? (i) : (count) - 1 - (i))

INLINE void convert_16(uint8_t *p, size_t size, size_t stride, direction way)
{
    static const int halves[4] = {8, 4, 2, 8}, shifts[4] = {2, 1, 1, 4};
    UNROLLED for (int i = 0; i < 4; i++)
        divide_blocks(p, size, stride, 16, halves[IN_ORDER(way, i, 4)], shifts[IN_ORDER(way, i, 4)], way);
}

INLINE void expand_256(uint8_t *p, size_t size, direction way)
{
    UNROLLED for (int i = 0; i < 4; i++)
        divide_blocks(p, size, size, 256, 128 >> IN_ORDER(way, i, 4), 8 >> IN_ORDER(way, i, 4), way);
}

INLINE void convert_256(uint8_t *p, size_t size, direction way)
{
    if (way == FORWARD)
        expand_256(p, size, way);
    for (size_t row = 0; row < 16; row++)
        convert_16(p + 16 * size * row, size, size, way);
    for (size_t column = 0; column < 16; column++)
        convert_16(p + size * column, size, 16 * size, way);
    if (way == INVERSE)
        expand_256(p, size, way);
}

/* x moved up by 2^shift_log ≤ 128 bits, with the top of `below` moved in. */
INLINE digit shift_bits_in(digit x, digit below, int shift_log)
{
    digit two_words_up = SHUFFLE(below, x, 2, 3, 4, 5), one_word_up = SHUFFLE(two_words_up, x, 1, 4, 3, 6);
    if (shift_log >= 6)
        return shift_log == 7 ? two_words_up : one_word_up;
    return x << (1 << shift_log) | one_word_up >> (64 - (1 << shift_log));
}

/* Divides each block of the page by s(8)^(2^shift_log). */
INLINE void divide_page(digit *page, int shift_log, direction way)
{
    const int half = 1 << shift_log;
    for (digit *low = page, *high = low + half; low < page + PAGE_DIGITS; low += 2 * half, high += 2 * half) {
        digit below = {0}, first = high[0];
        high[0] ^= shift_bits_in(below, high[half - 1], shift_log);
        if (way == FORWARD)
            first = high[0];
        UNROLL(8) for (int i = 0; i < half; i++) {
            digit x = i ? high[i] : first;
            low[i] ^= shift_bits_in(x, below, shift_log);
            below = x;
        }
    }
}

INLINE void convert_page_one_way(uint8_t *page, direction way)
{
    if (way == INVERSE)
        convert_256(page, sizeof(digit), way);
    UNROLLED for (int i = 0; i < 8; i++) divide_page((digit *)page, 7 - IN_ORDER(way, i, 8), way);
    if (way == FORWARD)
        convert_256(page, sizeof(digit), way);
}

static void convert_page(uint8_t *page, direction way)
{
    if (way == FORWARD)
        convert_page_one_way(page, FORWARD);
    else
        convert_page_one_way(page, INVERSE);
}
