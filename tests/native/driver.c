/* Runs one kernel outside Python, so that the tests reach emulated, cross-built and sanitized builds.
 * Operands come on standard input, in the order of their lengths; the result goes to standard output. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gf2/gf2.h"

static const char usage[] = "usage: driver BACKEND auto|schoolbook|karatsuba|fft THREADS MISALIGNMENT\n"
                            "         multiply A_LEN B_LEN\n"
                            "       | reduce B C P_LEN\n"
                            "       | public-string B C DATA_LEN KEY_LEN\n"
                            "       | small-bias B C DATA_LEN";

static size_t misalignment;
static void *allocations[4];
static size_t allocation_count;

static _Noreturn void fail(const char *message) {
    fprintf(stderr, "%s\n", message);
    exit(1);
}

static uint64_t number(const char *text) {
    char *end;
    uint64_t value = strtoull(text, &end, 10);
    if (end == text || *end) fail(usage);
    return value;
}

static ese_method method_named(const char *name) {
    if (!strcmp(name, "auto")) return ESE_AUTO;
    if (!strcmp(name, "schoolbook")) return ESE_SCHOOLBOOK;
    if (!strcmp(name, "karatsuba")) return ESE_KARATSUBA;
    if (!strcmp(name, "fft")) return ESE_FFT;
    fail(usage);
}

/* Ends with its allocation, so a sanitizer sees any overrun; not zeroed, so unwritten output shows. */
static uint8_t *buffer(size_t len) {
    size_t size = misalignment + len;
    uint8_t *start = malloc(size ? size : 1);
    if (!start) fail("out of memory");
    allocations[allocation_count++] = start;
    memset(start, 0xA5, size);
    return start + misalignment;
}

static uint8_t *operand(size_t len) {
    uint8_t *bytes = buffer(len);
    if (fread(bytes, 1, len, stdin) != len) fail("standard input is shorter than the operands");
    return bytes;
}

static size_t element_len(ese_modulus modulus) { return (2 * modulus.b + modulus.c + 7) / 8; }

int main(int argc, char **argv) {
    if (argc < 6) fail(usage);
    ese_options options = {.backend = ese_backend_named(argv[1]),
                           .threads = (unsigned)number(argv[3]),
                           .method = method_named(argv[2])};
    if (!options.backend) fail("this build or processor lacks that back end");
    misalignment = number(argv[4]);
    const char *operation = argv[5];
    char **sizes = argv + 6;
    int size_count = argc - 6, status;
    uint8_t *out;
    size_t out_len;

    if (!strcmp(operation, "multiply") && size_count == 2) {
        size_t a_len = number(sizes[0]), b_len = number(sizes[1]);
        const uint8_t *a = operand(a_len), *b = operand(b_len);
        out = buffer(out_len = a_len + b_len);
        status = ese_multiply(&options, out, a, a_len, b, b_len);
    } else if (!strcmp(operation, "reduce") && size_count == 3) {
        ese_modulus modulus = {number(sizes[0]), number(sizes[1])};
        size_t p_len = number(sizes[2]);
        const uint8_t *p = operand(p_len);
        out = buffer(out_len = element_len(modulus));
        status = ese_reduce(&options, modulus, out, p, p_len);
    } else if (!strcmp(operation, "public-string") && size_count == 4) {
        ese_modulus modulus = {number(sizes[0]), number(sizes[1])};
        size_t len = number(sizes[2]), key_len = number(sizes[3]);
        const uint8_t *data = operand(len), *key = operand(key_len), *x = operand(element_len(modulus));
        out = buffer(out_len = len);
        status = ese_public_string(&options, modulus, out, data, len, key, key_len, x);
    } else if (!strcmp(operation, "small-bias") && size_count == 3) {
        ese_modulus modulus = {number(sizes[0]), number(sizes[1])};
        size_t len = number(sizes[2]);
        const uint8_t *data = operand(len), *x = operand(element_len(modulus)), *y = operand(element_len(modulus));
        out = buffer(out_len = len);
        status = ese_small_bias(&options, modulus, out, data, len, x, y);
    } else {
        fail(usage);
    }

    if (status) fail("the kernel failed");
    if (fwrite(out, 1, out_len, stdout) != out_len || fflush(stdout)) fail("cannot write the result");
    while (allocation_count) free(allocations[--allocation_count]);
    return 0;
}
