/* Every kernel, over the vector operations that a back end has just defined. */
#include "xor.h"
#include "schoolbook.h"
#include "karatsuba.h"
#include "powers.h"
#include "convert.h"
#include "encode.h"
#include "butterflies.h"

#define DEFINE_BACKEND(id, ...)                                                                               \
    const ese_backend ese_##id = {#id, LANES_LOG, {__VA_ARGS__}, copy_bytes, xor_bytes, xor_bits, schoolbook, \
                                  karatsuba, convert_page, encode, decode, layers, leaf, lane_powers}
