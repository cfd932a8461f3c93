/* stages BACKEND POINTS_LOG: times ceilings and stages on 2^POINTS_LOG words. Prints a line of JSON for each. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "basis.h"
#include "ceilings.h"
#include "fft.h"
#include "workspace.h"

#define ROUNDS 5
#define LEAST_WORDS_TIMED (1 << 21)
#define L1_BYTES 8192
#define STRIP_BYTES 512

static const ese_backend *backend;
static const encoding *matrices;
static unsigned points_log;
static size_t words, bytes;
static uint8_t *a, *b, *c;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return 1e9 * time.tv_sec + time.tv_nsec;
}

static double ns_a_word(void (*work)(void))
{
    size_t calls = ceil_div(LEAST_WORDS_TIMED, words);
    double least = 1e300;
    for (int round = 0; round < ROUNDS; round++) {
        double start = now();
        for (size_t call = 0; call < calls; call++) work();
        double took = now() - start;
        if (took < least) least = took;
    }
    return least / calls / words;
}

static double ceiling(const char *name, const char *unit, void (*work)(void))
{
    double ns = ns_a_word(work);
    printf("{\"ceiling\": \"%s\", \"ns\": %g, \"for each\": \"%s\"}\n", name, ns, unit);
    return ns;
}

static void stage(const char *name, void (*work)(void), double arithmetic, double pass)
{
    printf("{\"stage\": \"%s\", \"ns a word\": %g, \"ceiling\": %g, \"set by\": \"%s\"}\n", name, ns_a_word(work),
           arithmetic > pass ? arithmetic : pass, arithmetic > pass ? "arithmetic" : "one pass");
}

static void bare_products(void) { carryless_products(words); }
static void bare_butterflies(void) { register_butterflies(words); }
static void bare_update(void) { plain_update(a, bytes); }
static void bare_add(void) { plain_xor(a, a, b, bytes); }
static void bare_xor(void) { plain_xor(c, a, b, bytes); }
static void bare_copy(void) { memcpy(c, a, bytes); }

static void bare_xor_in_l1(void)
{
    for (size_t done = 0; done < bytes; done += L1_BYTES) plain_xor(a, a, a + L1_BYTES, L1_BYTES);
}

static void convert_forward(void) { convert_basis(backend, NULL, a, bytes, points_log, FORWARD); }
static void convert_inverse(void) { convert_basis(backend, NULL, a, bytes, points_log, INVERSE); }

static void code(direction way)
{
    size_t row_bytes = bytes >> ROWS_LOG, width = smaller(row_bytes, STRIP_BYTES);
    for (size_t at = 0; at < row_bytes; at += width)
        if (way == FORWARD)
            backend->encode((uint64_t *)b + 8 * at, a + at, row_bytes, 8, width, &matrices->encode);
        else
            backend->decode((uint64_t *)b + 8 * at, a + at, row_bytes, 8, width, &matrices->decode);
}

static void encode(void) { code(FORWARD); }
static void decode(void) { code(INVERSE); }

static void layers(direction way)
{
    size_t stride = words >> MAX_RADIX_LOG;
    backend->layers((uint64_t *)a, stride, stride, MAX_RADIX_LOG, two_to(COSET_LOG + 1), way);
}

static void layers_forward(void) { layers(FORWARD); }
static void layers_inverse(void) { layers(INVERSE); }

static void leaves(const uint64_t *factor)
{
    for (size_t at = 0; at < words; at += two_to(leaf_log(backend)))
        backend->leaf((uint64_t *)a + at, NULL, factor ? factor + at : NULL,
                      two_to(points_log + COSET_LOG) + at);
}

static void leaves_alone(void) { leaves(NULL); }
static void leaves_with_product(void) { leaves((uint64_t *)b); }
static void overlap_add(void) { bulk_xor(backend, NULL, a, a, b, bytes); }
static void xor_data(void) { ese_xor(backend, c, a, b, bytes); }

/* A product an eighth longer than the field, as at the paper's key ratio, with every term off a byte border. */
static void reduce(void)
{
    ese_options options = {.backend = backend, .threads = 1};
    if (ese_reduce(&options, (ese_modulus){3 * bytes - 3, 2 * bytes - 1}, c, a, bytes + bytes / 8))
        abort();
}

/* How often the textbook conversion of so many index bits XORs each word. */
static double conversion_xors(unsigned bits)
{
    if (bits < 2)
        return 0;
    unsigned split = conversion_split(0, bits);
    return (bits - split) / 2.0 + conversion_xors(split) + conversion_xors(bits - split);
}

int main(int argc, char **argv)
{
    if (argc != 3 || !(backend = ese_backend_named(argv[1])))
        return fputs("usage: stages BACKEND POINTS_LOG\n", stderr), 2;
    points_log = (unsigned)atoi(argv[2]);
    words = two_to(points_log), bytes = fft_bytes(points_log);
    matrices = cantor_encoding(points_log);
    if (!matrices || !(a = workspace_take(3 * bytes)))
        return fputs("stages: out of memory\n", stderr), 1;
    b = a + bytes, c = b + bytes;
    memset(a, 0x5b, 3 * bytes); /* the kernels take the same time on any data */

    ceiling("carry-less multiply", "64-bit product", bare_products);
    double butterfly = ceiling("butterfly in registers", "butterfly", bare_butterflies);
    double xor_in_l1 = ceiling("a ^= b in L1", "word", bare_xor_in_l1);
    double update = ceiling("a = ~a", "word", bare_update), add = ceiling("a ^= b", "word", bare_add);
    double xor = ceiling("c = a ^ b", "word", bare_xor), copy = ceiling("memcpy", "word", bare_copy);

    double in_leaf = conversion_xors(GROUP_LOG) * xor_in_l1;
    double conversion = conversion_xors(points_log + ROWS_LOG) * xor_in_l1 - in_leaf;
    double leaf = leaf_log(backend) * butterfly / 2 + in_leaf;
    stage("basis conversion", convert_forward, conversion, update);
    stage("basis conversion, inverse", convert_inverse, conversion, update);
    stage("encoding", encode, 0, copy);
    stage("decoding", decode, 0, copy);
    stage("one pass of butterfly layers", layers_forward, MAX_RADIX_LOG * butterfly / 2, update);
    stage("one pass of butterfly layers, inverse", layers_inverse, MAX_RADIX_LOG * butterfly / 2, update);
    stage("leaf", leaves_alone, leaf, update);
    stage("leaf, pointwise product and back", leaves_with_product, 2 * leaf + butterfly, add);
    stage("overlap-add", overlap_add, 0, add);
    stage("reduction", reduce, 0, copy);
    stage("XOR", xor_data, 0, xor);
}
