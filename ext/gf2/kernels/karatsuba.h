/* Karatsuba multiplication of key-sized parts of x, one in each lane. A polynomial is an array of
 * vectors, one for each word, so nothing moves between lanes. The key's sums come from ../key_terms.c. */

/* The 2n − 1 double-word coefficients of a product of n ≤ 3 words, for the even or the odd lanes. */
INLINE void pairwise(vec *c, const vec *a, const uint64_t *terms, int n, bool odd)
{
#define TIMES_NEXT_TERM(x) (odd ? carryless_odd(x, broadcast(*terms++)) : carryless_even(x, broadcast(*terms++)))
    vec own[3];
    UNROLLED for (int i = 0; i < 2 * n - 1; i++) c[i] = (vec){0};
    UNROLLED for (int i = 0; i < n; i++) {
        own[i] = TIMES_NEXT_TERM(a[i]);
        c[2 * i] ^= own[i];
        UNROLLED for (int j = 0; j < i; j++) c[i + j] ^= TIMES_NEXT_TERM(a[i] ^ a[j]) ^ own[i] ^ own[j];
    }
#undef TIMES_NEXT_TERM
}

/* Adds middle + low + high at `half`, where r holds the low product and then the high one. */
INLINE void add_middle(vec *r, const vec *middle, size_t half, size_t total)
{
    UNROLL(8) for (size_t i = 0; i < half; i++) {
        vec shared = r[half + i] ^ r[2 * half + i];
        r[half + i] = shared ^ r[i] ^ middle[i];
        r[2 * half + i] = shared ^ middle[half + i] ^ (3 * half + i < total ? r[3 * half + i] : (vec){0});
    }
}

INLINE void coefficients(vec c[8], const vec *a, const uint64_t *terms, int n, bool odd)
{
    if (n < KARATSUBA_BASE_WORDS) {
        pairwise(c, a, terms, n, odd);
        return;
    }
    vec sum[2] = {a[0] ^ a[2], a[1] ^ a[3]}, middle[4];
    c[3] = middle[3] = (vec){0};
    pairwise(c, a, terms, 2, odd);
    pairwise(c + 4, a + 2, terms + 3, 2, odd);
    pairwise(middle, sum, terms + 6, 2, odd);
    add_middle(c, middle, 2, 7);
}

/* The memory to prefetch. All at once would stall, so each short product prefetches a little. */
typedef struct {
    uintptr_t x, output;
    size_t at, len;
} lookahead;

INLINE void look_ahead(lookahead *ahead, size_t bytes)
{
    if (ahead->at >= ahead->len)
        return;
    UNROLLED for (size_t line = 0; line < bytes; line += CACHE_LINE) {
        prefetch(ahead->x + ahead->at + line);
        prefetch(ahead->output + ahead->at + line);
    }
    ahead->at += whole_lines(bytes);
}

/* A multiplier sets r[2n] = a[n] times a piece of the key, and returns the terms that follow. */
#define MULTIPLIER(name)                                                                                      \
    const uint64_t *name(vec *restrict r, const vec *a, const uint64_t *terms, size_t n, vec *scratch,         \
                         lookahead *ahead)

INLINE MULTIPLIER(base_product)
{
    vec even[8], odd[8], carry = {0};
    (void)scratch, (void)ahead;
    coefficients(even, a, terms, (int)n, false);
    coefficients(odd, a, terms, (int)n, true);
    UNROLLED for (size_t i = 0; i < 2 * n - 1; i++) {
        vec low = even[i], high = odd[i];
        TRADE_RUNS(low, high, 1);
        r[i] = low ^ carry;
        carry = high;
    }
    r[2 * n - 1] = carry;
    return terms + 3 * (n - 1);
}

#define SPLIT_PRODUCT(name, half_product)                                                                     \
    MULTIPLIER(name)                                                                                          \
    {                                                                                                         \
        size_t low = (n + 1) / 2, high = n / 2;                                                               \
        vec *middle = scratch, *sum = scratch + 2 * low;                                                      \
        terms = half_product(r, a, terms, low, scratch, ahead);                                                 \
        sum[low - 1] = a[low - 1];                                                                            \
        UNROLL(8) for (size_t i = 0; i < high; i++) sum[i] = a[i] ^ a[low + i];                               \
        terms = half_product(r + 2 * low, a + low, terms, high, sum + low, ahead);                              \
        terms = half_product(middle, sum, terms, low, sum + low, ahead);                                        \
        add_middle(r, middle, low, 2 * n);                                                                    \
        return terms;                                                                                          \
    }

INLINE SPLIT_PRODUCT(split_to_base, base_product)

/* Its scratch is local, and so can stay in registers. */
INLINE MULTIPLIER(short_product)
{
    vec local[3 * KARATSUBA_BASE_WORDS];
    (void)scratch;
    terms = n <= KARATSUBA_BASE_WORDS ? base_product(r, a, terms, n, local, ahead)
                                     : split_to_base(r, a, terms, n, local, ahead);
    look_ahead(ahead, n * VECTOR_BYTES); /* last, so that it issues while the products are under way */
    return terms;
}

/* Constant lengths unroll, so each has a function of its own. */
#define FIXED_LENGTH(words, product)                                                                          \
    static NOINLINE MULTIPLIER(product_##words) { return (void)n, product(r, a, terms, words, scratch, ahead); }
#define SHORT_PRODUCT(words) FIXED_LENGTH(words, short_product)
#define LONGER_PRODUCT(words) FIXED_LENGTH(words, split_to_short)
#define CASE(words) case words: return product_##words(r, a, terms, n, scratch, ahead);
#define SHORT_LENGTHS(f) f(2) f(3) f(4) f(5) f(6) f(7) f(8)
#define LONGER_LENGTHS(f) f(9) f(10) f(11) f(12) f(13) f(14) f(15) f(16)

SHORT_LENGTHS(SHORT_PRODUCT)

INLINE MULTIPLIER(any_short)
{
    switch (n) { SHORT_LENGTHS(CASE) }
    __builtin_unreachable();
}

INLINE SPLIT_PRODUCT(split_to_short, any_short)
LONGER_LENGTHS(LONGER_PRODUCT)

static NOINLINE MULTIPLIER(long_product);

INLINE MULTIPLIER(any_product)
{
    switch (n) { SHORT_LENGTHS(CASE) LONGER_LENGTHS(CASE) }
    return long_product(r, a, terms, n, scratch, ahead);
}

static SPLIT_PRODUCT(long_product, any_product)

/* Lane i gets the `words` words that start at word i·words of the round. */
INLINE void spread_over_lanes(vec *lanes, const block *part, size_t round_start, size_t words)
{
    const uint8_t *source = part->x + round_start;
    size_t left = part->x_len - round_start, reach = 8 * ((LANES - 1) * words + round_up(words, LANES));
    if (left < reach) {
        source = memcpy(part->product + round_start, source, left);
        memset(part->product + part->x_len, 0, reach - left);
    }
    for (size_t at = 0; at < words; at += LANES) {
        vec x[LANES];
        UNROLLED for (size_t i = 0; i < LANES; i++) x[i] = load(source + 8 * (i * words + at));
        transpose_words(x);
        UNROLLED for (size_t i = 0; i < LANES; i++) lanes[at + i] = x[i];
    }
}

/* A product's high half belongs to the next lane. The last lane's waits in `carry` for the next round. */
INLINE vec wrap(const vec *r, vec *carry, size_t words, size_t i)
{
    vec high = r[words + i], sum = r[i] ^ shift_word_in(high, carry[i]);
    carry[i] = high;
    return sum;
}

/* The way back from the lanes. From the top down, so that a lane overwrites what the one before it overran. */
INLINE void collect_lanes(uint8_t *product, const vec *r, vec *carry, size_t words)
{
    for (size_t at = round_up(words, LANES); at;) {
        vec x[LANES];
        at -= LANES;
        UNROLLED for (size_t i = 0; i < LANES; i++) x[i] = wrap(r, carry, words, at + i);
        transpose_words(x);
        UNROLLED for (size_t i = 0; i < LANES; i++) store(product + 8 * (i * words + at), x[i]);
    }
}

static void karatsuba(const block *part, const uint64_t *terms, const karatsuba_shape *shape)
{
    size_t n = shape->words, pieces = shape->pieces, wide = round_up(n, LANES), round_len = n * VECTOR_BYTES;
    vec *x = (vec *)part->scratch, *r = x + wide, *carries = r + 2 * wide, *higher = carries + pieces * wide;
    lookahead ahead = {(uintptr_t)part->x + part->x_len, part->copied_to, 0, part->x_len};
    if (part->first)
        memset(carries, 0, pieces * wide * VECTOR_BYTES);

    spread_over_lanes(x, part, 0, n);
    for (size_t at = 0; at < part->x_len + (part->last ? 8 * n * pieces : 0); at += round_len) {
        /* Horner's rule over the pieces, where a shift by one lane multiplies by x^(64n). */
        for (size_t piece = pieces; piece--;) {
            bool first = piece + 1 == pieces;
            if (!first)
                for (size_t i = 0; i < n; i++) higher[i] = wrap(r, carries + (piece + 1) * wide, n, i);
            if (at < part->x_len)
                any_product(r, x, terms + piece * shape->terms, n, higher + n, &ahead);
            else
                memset(r, 0, 2 * n * VECTOR_BYTES);
            if (!first)
                for (size_t i = 0; i < n; i++) r[n + i] ^= higher[i];
        }
        /* The next round is spread first, which hides the wait for this one's last products. */
        if (at + round_len < part->x_len)
            spread_over_lanes(x, part, at + round_len, n);
        collect_lanes(part->product + at, r, carries, n);
    }
}
