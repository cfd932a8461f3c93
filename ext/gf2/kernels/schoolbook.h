/* Schoolbook multiplication as a filter that streams over x: each vector of the product is a sum over
 * the key's pairs of words, at three carry-less products a pair. */

INLINE void add_low_word(vec *low, vec *middle, const uint8_t *x, const uint64_t *taps)
{
    *low ^= carryless_even(load(x), broadcast(taps[0]));
    *middle ^= carryless_even(load(x) ^ load(x + 8), broadcast(taps[1]));
}

/* Near its ends, x is read from a copy with zeros on both sides, as far as the key reaches. */
INLINE void filter(const block *part, const uint64_t *restrict taps, size_t key_words)
{
    size_t len = part->x_len, margin = round_up(8 * key_words, VECTOR_BYTES), edge = margin + VECTOR_BYTES + 8;
    uint8_t *restrict product = part->product, *padded = part->scratch + margin;
    size_t copied = smaller(len, edge);
    memset(part->scratch, 0, margin);
    memcpy(padded, part->x, copied);
    memcpy(padded + len - copied, part->x + len - copied, copied);
    memset(padded + len, 0, edge);

    uintptr_t next_x = (uintptr_t)part->x + len, upcoming = part->upcoming;
    size_t ends[3] = {margin, len - smaller(len, VECTOR_BYTES + 8), len + 8 * key_words}, at = 0;
    vec high_below = {0}, middle_below = {0};
    UNROLL(1) for (int stretch = 0; stretch < 3; stretch++)
        for (const uint8_t *x = stretch == 1 ? part->x : padded; at < ends[stretch]; at += VECTOR_BYTES) {
            vec low = {0}, middle = {0}, high = {0};
            UNROLL(4) for (size_t pair = 0; pair < key_words / 2; pair++) {
                add_low_word(&low, &middle, x + at - 16 * pair, taps + 3 * pair);
                high ^= carryless_odd(load(x + at - 16 * pair), broadcast(taps[3 * pair + 2]));
            }
            if (key_words % 2)
                add_low_word(&low, &middle, x + at - 16 * (key_words / 2), taps + 3 * (key_words / 2));
            middle ^= low ^ high ^ shift_word_in(high, high_below);
            store(product + at, low ^ shift_word_in(middle, middle_below));
            high_below = high;
            middle_below = middle;
            prefetch(next_x + at);
            prefetch(upcoming + at);
        }
}

static void schoolbook(const block *part, const uint64_t *taps, size_t key_words)
{
    switch (key_words) { /* a constant length keeps the key in registers */
    case 1: filter(part, taps, 1); break;
    case 2: filter(part, taps, 2); break;
    case 3: filter(part, taps, 3); break;
    case 4: filter(part, taps, 4); break;
    case 5: filter(part, taps, 5); break;
    case 6: filter(part, taps, 6); break;
    case 7: filter(part, taps, 7); break;
    case 8: filter(part, taps, 8); break;
    default: filter(part, taps, key_words);
    }
}
