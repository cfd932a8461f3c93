/* Successive powers in a small field, one in each lane: every step multiplies all lanes by x^LANES. */

/* The 64 bits that start at bit `shift` of p[0]. */
INLINE vec word_at(const vec *p, unsigned shift) { return p[0] >> shift ^ p[1] << 1 << (63 - shift); }

/* Adds the words of p that start at three given bits. */
INLINE vec three_words(const vec *p, const size_t bits[3])
{
    vec sum = {0};
    UNROLLED for (int i = 0; i < 3; i++) sum ^= word_at(p + bits[i] / 64, bits[i] % 64);
    return sum;
}

/* For a product p with high part h, the quotient by f is q = h + h/x^b + h/x^(b+c), without a loop. */
INLINE void reduce_lanes(vec *restrict out, const vec *restrict p, vec *restrict quotient, size_t words,
                         ese_modulus f)
{
    size_t degree = modulus_degree(f), used = ceil_div(degree, 64), start = 64 * words;
    const size_t down[3] = {degree, degree + f.b, degree + f.b + f.c};
    const size_t up[3] = {start - f.c, start - f.b, start - f.b - f.c};
    for (size_t i = 0; i < used; i++)
        quotient[words + i] = three_words(p + i, down);
    for (size_t i = 0; i < used; i++)
        out[i] = p[i] ^ quotient[words + i] ^ three_words(quotient + i, up);
    out[used - 1] &= ~(uint64_t)0 >> -degree % 64;
}

static void lane_powers(uint8_t *pad, size_t steps, uint64_t *space, const uint64_t *terms, size_t words,
                        ese_modulus f)
{
    /* Zeros stand above the product and below the quotient. */
    vec *state = (vec *)space, *product = state + round_up(words, LANES), *quotient = product + 3 * words + 2;
    vec *scratch = quotient + 2 * words + 1;
    size_t block_len = modulus_degree(f) / 8;

    for (; steps; steps--, pad += LANES * block_len) {
        /* From the top down, so that a block overwrites what the one before it overran. */
        for (size_t at = round_up(block_len, VECTOR_BYTES) / 8; at;) {
            vec x[LANES];
            at -= LANES;
            UNROLLED for (size_t i = 0; i < LANES; i++) x[i] = state[at + i];
            transpose_words(x);
            UNROLLED for (size_t i = 0; i < LANES; i++) store(pad + i * block_len + 8 * at, x[i]);
        }
        any_product(product, state, terms, words, scratch, &(lookahead){0});
        reduce_lanes(state, product, quotient, words, f);
    }
}
