/* Sums of byte strings, and of bit strings at any offsets. */

/* The bits from `shift` on. A shift reads one byte further. */
#define SHIFTED(read, p, shift) (read(p) >> (shift) | read((p) + ((shift) > 0)) << (-(shift) & 7))

INLINE unsigned load_byte(const uint8_t *p) { return *p; }

INLINE void xor_scalar(uint8_t *out, const uint8_t *a, const uint8_t *b, size_t at, size_t end, unsigned shift)
{
    for (; at + 8 <= end; at += 8)
        store_word(out + at, load_word(a + at) ^ SHIFTED(load_word, b + at, shift));
    for (; at < end; at++)
        out[at] = (uint8_t)(a[at] ^ SHIFTED(load_byte, b + at, shift));
}

INLINE void xor_shifted(uint8_t *out, const uint8_t *a, const uint8_t *b, size_t len, unsigned shift)
{
    /* A store across two cache lines costs two. */
    size_t at = smaller(len, -(uintptr_t)out % VECTOR_BYTES);
    xor_scalar(out, a, b, 0, at, shift);
    UNROLL(4) for (size_t left = (len - at) / VECTOR_BYTES; left; left--, at += VECTOR_BYTES)
        store(out + at, load(a + at) ^ SHIFTED(load, b + at, shift));
    xor_scalar(out, a, b, at, len, shift);
}

static void xor_bytes(uint8_t *out, const uint8_t *a, const uint8_t *b, size_t len)
{
    xor_shifted(out, a, b, len, 0);
}

/* The C library's copy bypasses the cache on long runs, and is slow on unaligned short ones. */
static void copy_bytes(uint8_t *out, const uint8_t *in, size_t len)
{
    if (len < VECTOR_BYTES) {
        memcpy(out, in, len);
        return;
    }
    store(out, load(in));
    UNROLL(4) for (size_t at = -(uintptr_t)out % VECTOR_BYTES; at < len - VECTOR_BYTES; at += VECTOR_BYTES)
        store(out + at, load(in + at));
    store(out + len - VECTOR_BYTES, load(in + len - VECTOR_BYTES));
}

/* Fewer than 8 bits, which fall in one byte of the target. */
INLINE void xor_few_bits(uint8_t *to, size_t to_bit, const uint8_t *from, size_t from_bit, size_t bits)
{
    if (!bits)
        return;
    unsigned pair = from[from_bit / 8] | (unsigned)from[(from_bit + bits - 1) / 8] << 8;
    to[to_bit / 8] ^= (uint8_t)((pair >> from_bit % 8 & ((1u << bits) - 1)) << to_bit % 8);
}

static void xor_bits(uint8_t *to, size_t to_bit, const uint8_t *from, size_t from_bit, size_t bits)
{
    size_t head = smaller(bits, -to_bit % 8), len = (bits - head) / 8, tail = head + 8 * len;
    uint8_t *out = to + (to_bit + head) / 8;
    const uint8_t *in = from + (from_bit + head) / 8;
    unsigned shift = (from_bit + head) % 8;

    xor_few_bits(to, to_bit, from, from_bit, head);
    if (shift)
        xor_shifted(out, out, in, len, shift);
    else
        xor_bytes(out, out, in, len);
    xor_few_bits(to, to_bit + tail, from, from_bit + tail, bits - tail);
}
