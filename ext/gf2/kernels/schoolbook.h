/* Schoolbook multiplication as a filter that streams over x: each vector of the product is a sum over
 * the key's pairs of words, at three carry-less products a pair. */

INLINE void add_low_word(vec *low, vec *middle, const uint8_t *x, const uint64_t *terms)
{
    *low ^= carryless_even(load(x), broadcast(terms[0]));
    *middle ^= carryless_even(load(x) ^ load(x + 8), broadcast(terms[1]));
}

/* Near its ends, x is read from a copy with zeros on both sides, as far as the key reaches. */
INLINE void filter(const block *part, const uint64_t *restrict terms, size_t key_words)
{
    size_t len = part->x_len, margin = round_up(8 * key_words, VECTOR_BYTES), edge = margin + VECTOR_BYTES + 8;
    uint8_t *restrict product = part->product, *padded = part->scratch + margin;
    size_t copied = smaller(len, edge);
    memset(part->scratch, 0, margin);
    memcpy(padded, part->x, copied);
    memcpy(padded + len - copied, part->x + len - copied, copied);
    memset(padded + len, 0, edge);

    uintptr_t next_x = (uintptr_t)part->x + len, copied_to = part->copied_to;
    size_t ends[3] = {margin, len - smaller(len, VECTOR_BYTES + 8), len + 8 * key_words}, at = 0;
    vec high_below = {0}, middle_below = {0};
    UNROLL(1) for (int region = 0; region < 3; region++)
        for (const uint8_t *x = region == 1 ? part->x : padded; at < ends[region]; at += VECTOR_BYTES) {
            vec low = {0}, middle = {0}, high = {0};
            UNROLL(4) for (size_t pair = 0; pair < key_words / 2; pair++) {
                add_low_word(&low, &middle, x + at - 16 * pair, terms + 3 * pair);
                high ^= carryless_odd(load(x + at - 16 * pair), broadcast(terms[3 * pair + 2]));
            }
            if (key_words % 2)
                add_low_word(&low, &middle, x + at - 16 * (key_words / 2), terms + 3 * (key_words / 2));
            middle ^= low ^ high ^ shift_word_in(high, high_below);
            store(product + at, low ^ shift_word_in(middle, middle_below));
            high_below = high;
            middle_below = middle;
            prefetch(next_x + at);
            prefetch(copied_to + at);
        }
}

static void schoolbook(const block *part, const uint64_t *terms, size_t key_words)
{
    switch (key_words) { /* a constant length keeps the key in registers */
    case 1: filter(part, terms, 1); break;
    case 2: filter(part, terms, 2); break;
    case 3: filter(part, terms, 3); break;
    case 4: filter(part, terms, 4); break;
    case 5: filter(part, terms, 5); break;
    case 6: filter(part, terms, 6); break;
    case 7: filter(part, terms, 7); break;
    case 8: filter(part, terms, 8); break;
    default: filter(part, terms, key_words);
    }
}
