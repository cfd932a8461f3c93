#include "key_terms.h"

/* For each pair of words: the low, their sum, the high. */
void schoolbook_terms(uint64_t *terms, const uint8_t *key, size_t key_len)
{
    for (size_t at = 0; at < key_len; at += 16, terms += 3) {
        uint64_t pair[2] = {0, 0};
        memcpy(pair, key + at, smaller(16, key_len - at));
        terms[0] = pair[0];
        terms[1] = pair[0] ^ pair[1];
        terms[2] = pair[1];
    }
}

INLINE uint64_t *pairwise(uint64_t *restrict terms, const uint64_t *key, size_t words)
{
    UNROLLED for (size_t i = 0; i < words; i++) {
        *terms++ = key[i];
        UNROLLED for (size_t j = 0; j < i; j++) *terms++ = key[i] ^ key[j];
    }
    return terms;
}

/* In the order in which kernels/karatsuba.h takes them. */
static uint64_t *expand(uint64_t *terms, const uint64_t *key, size_t words, uint64_t *scratch)
{
    if (words == KARATSUBA_BASE_WORDS) {
        uint64_t sum[2] = {key[0] ^ key[2], key[1] ^ key[3]};
        return pairwise(pairwise(pairwise(terms, key, 2), key + 2, 2), sum, 2);
    }
    if (words < KARATSUBA_BASE_WORDS)
        return words == 2 ? pairwise(terms, key, 2) : pairwise(terms, key, 3);
    size_t low = ceil_div(words, 2), high = words - low;
    terms = expand(terms, key, low, scratch);
    terms = expand(terms, key + low, high, scratch);
    for (size_t i = 0; i < low; i++)
        scratch[i] = key[i] ^ (i < high ? key[low + i] : 0);
    return expand(terms, scratch, low, scratch + low);
}

void karatsuba_terms(uint64_t *terms, const uint8_t *key, size_t key_len, const karatsuba_shape *shape)
{
    uint64_t *words = terms + shape->pieces * shape->terms, *scratch = words + shape->pieces * shape->words;
    memcpy(words, key, key_len);
    for (size_t piece = 0; piece < shape->pieces; piece++)
        terms = expand(terms, words + piece * shape->words, shape->words, scratch);
}

size_t karatsuba_key_space(const karatsuba_shape *shape)
{
    return whole_lines(8 * (shape->pieces * (shape->terms + shape->words) + shape->words + 64));
}

/* Halving gives at most two sizes at each depth, so the recursion's totals take a short loop. */
karatsuba_counts karatsuba_cost(size_t words)
{
    static const size_t base_terms[KARATSUBA_BASE_WORDS + 2] = {0, 1, 3, 6, 9, 15};
    size_t at_words = 1, one_longer = 0, moves = 0;
    for (; words > KARATSUBA_BASE_WORDS; words /= 2) {
        moves += 2 * words * (at_words + one_longer);
        size_t shorter = words % 2 ? at_words : 3 * at_words + one_longer;
        one_longer = 3 * (at_words + one_longer) - shorter;
        at_words = shorter;
    }
    moves += 2 * words * (at_words + one_longer) + (words == KARATSUBA_BASE_WORDS ? 10 * one_longer : 0);
    return (karatsuba_counts){at_words * base_terms[words] + one_longer * base_terms[words + 1], moves};
}
