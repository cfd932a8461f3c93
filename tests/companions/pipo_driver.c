// Runs PIPO where Python cannot load it. Reads a key of argv[1] bytes, a counter and whole blocks.
// Writes each form's encryption and decryption, then counter mode over all but the last three bytes.

#include <stdio.h>
#include <stdlib.h>

#include "../../benchmarks/companions/pipo.c"

int main(int argc, char **argv) {
    static uint8_t key[32], in[1 << 16], out[1 << 16];
    uint64_t counter;
    if (argc != 2) return 2;
    size_t key_len = fread(key, 1, atoi(argv[1]) == 16 ? 16 : 32, stdin);
    if (!fread(&counter, sizeof counter, 1, stdin)) return 1;
    size_t len = fread(in, 1, sizeof in, stdin);
    if (!len || len % BLOCK) return 1;
    __typeof__(pipo_reference) *forms[] = {pipo_reference, pipo_sliced, pipo_spread};
    for (int i = 0; i < 6; i++) {
        forms[i / 2](out, in, len, key, key_len, i % 2);
        fwrite(out, 1, len, stdout);
    }
    pipo_counter(out, in, len - 3, key, key_len, counter);
    fwrite(out, 1, len - 3, stdout);
}
