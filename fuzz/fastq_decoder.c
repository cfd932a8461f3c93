/* Any input is decoded or refused. It holds the text's size and the odd bytes' size, in two bytes each,
 * then the odd bytes, then the coded block. */
#include "codecs/fastq.h"
#include "exact.h"

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t input_size)
{
    if (input_size < 4)
        return 0;
    size_t size = input[0] | input[1] << 8, odd_size = smaller(input[2] | input[3] << 8, input_size - 4);
    size_t coded_size = input_size - 4 - odd_size;
    uint8_t *odd = exact(input + 4, odd_size), *coded = exact(input + 4 + odd_size, coded_size);
    uint8_t *text = exact(NULL, size);
    assert(ese_fastq_unpack(coded, coded_size, odd, odd_size, text, size) != ESE_FASTQ_NO_MEMORY);
    free(odd), free(coded), free(text);
    return 0;
}
