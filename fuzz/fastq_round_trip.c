/* Whatever text the encoder accepts, the decoder restores, and the estimator sees the same scores in it. */
#include <math.h>

#include "codecs/fastq.h"
#include "estimate/estimate.h"
#include "exact.h"

int LLVMFuzzerTestOneInput(const uint8_t *text, size_t size)
{
    uint8_t *coded = exact(NULL, size), *odd = exact(NULL, size), *copy = exact(NULL, size);
    uint8_t *scores = exact(NULL, size / 2), *found = exact(NULL, size / 2);
    size_t used, found_size = ese_fastq_scores(text, size, found, &used);
    assert(used <= size && (ese_fastq_first_record(text, size) < size) == (found_size > 0));
    if (size % 16 == 0) { /* its model is slow to set up */
        double bits = ese_quality_bits(found, found_size);
        assert(isfinite(bits) && bits >= 0);
    }

    ese_fastq_sizes sizes;
    if (ese_fastq_pack(text, size, coded, odd, scores, copy, &sizes) == ESE_FASTQ_DONE) {
        assert(sizes.scores == found_size && !memcmp(scores, found, found_size));
        memset(copy, 0xa5, size);
        assert(ese_fastq_unpack(coded, sizes.coded, odd, sizes.odd, copy, size) == ESE_FASTQ_DONE);
        assert(!memcmp(copy, text, size));
    }
    free(coded), free(odd), free(copy), free(scores), free(found);
    return 0;
}
