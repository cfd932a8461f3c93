#include "field.h"

#include "product.h"
#include "workspace.h"

#define LEAST_FOLD_BYTES_PER_THREAD (1 << 20)

/* Adds some bits of a polynomial's high part to a lower place in the polynomial. */
static void add_lower(const ese_backend *backend, thread_team *team, destination p, size_t to_bit, size_t from_bit,
                      size_t bits)
{
    size_t border = 8 * p.low_len, in_low = to_bit < border ? smaller(bits, border - to_bit) : 0;
    if (in_low)
        bulk_xor_bits(backend, team, single_run(p.low, to_bit, p.high, from_bit - border, in_low));
    if (in_low < bits)
        bulk_xor_bits(backend, team,
                      single_run(p.high, to_bit + in_low - border, p.high, from_bit + in_low - border, bits - in_low));
}

/* Leaves p mod f in p's bits below the degree. x^degree is 1 + x^c + x^b + x^(b+c), so a bit moves down
 * by b places or more, and b bits can move at once. The cost depends only on the bits above the degree. */
static void fold(const ese_backend *backend, thread_team *team, ese_modulus f, destination p, size_t p_bits)
{
    size_t degree = modulus_degree(f), offsets[4] = {0, f.c, f.b, f.b + f.c};
    /* With a byte between source and target, no thread reads a byte that another writes. */
    size_t most_bits = team && f.b > 8 ? f.b - 8 : f.b;
    for (size_t top = p_bits, bits; top > degree; top -= bits) {
        bits = smaller(top - degree, most_bits);
        for (unsigned i = 0; i < 4; i++)
            add_lower(backend, team, p, top - bits - degree + offsets[i], top - bits, bits);
    }
}

static void fold_on_threads(const ese_options *options, ese_modulus f, destination p, size_t p_bits)
{
    size_t threads = smaller(p_bits - modulus_degree(f), f.b) / 8 / LEAST_FOLD_BYTES_PER_THREAD;
    thread_team *team = threads > 1 ? team_start((unsigned)smaller(threads, allowed_threads(options))) : NULL;
    fold(options->backend, team, f, p, p_bits);
    team_stop(team);
}

void reduce_in_place(const ese_backend *backend, thread_team *team, ese_modulus f, uint8_t *p, size_t p_len)
{
    fold(backend, team, f, (destination){NULL, NULL, 0, p}, 8 * p_len);
    clear_above_degree(f, p);
}

int ese_reduce(const ese_options *options, ese_modulus f, uint8_t *out, const uint8_t *p, size_t p_len)
{
    size_t degree = modulus_degree(f), whole = degree / 8;
    bulk_xor(options->backend, NULL, out, p, NULL, smaller(p_len, whole));
    if (p_len <= whole) {
        bulk_zero(NULL, out + p_len, ceil_div(degree, 8) - p_len);
        return 0;
    }
    uint8_t *high = workspace_take(p_len - whole);
    if (!high)
        return -1;
    memcpy(high, p + whole, p_len - whole);
    fold_on_threads(options, f, (destination){out, NULL, whole, high}, 8 * p_len);
    if (degree % 8)
        out[whole] = high[0];
    clear_above_degree(f, out);
    workspace_return(NULL, high, p_len - whole);
    return 0;
}

int ese_public_string(const ese_options *options, ese_modulus f, uint8_t *out, const uint8_t *data, size_t len,
                      const uint8_t *key, size_t key_len, const uint8_t *public_string)
{
    if (!len || !key_len) {
        if (out != data)
            bulk_xor(options->backend, NULL, out, data, NULL, len);
        return 0;
    }
    size_t degree = modulus_degree(f), whole = degree / 8, high_len = whole + 1 + key_len - len;
    destination pad = {out, data, len, workspace_take(high_len)};
    if (!pad.high)
        return -1;
    int failed = multiply_into(options, pad, public_string, whole, key, key_len);
    if (!failed) {
        /* The string's last few bits. It is public, so this may branch. */
        for (size_t bit = 8 * whole; bit < degree; bit++)
            if (public_string[whole] >> bit % 8 & 1)
                options->backend->xor_bits(pad.high, bit - 8 * len, key, 0, 8 * key_len);
        fold_on_threads(options, f, pad, degree + 8 * key_len);
    }
    workspace_return(NULL, pad.high, high_len);
    return failed;
}
