"""The arithmetic in plain Python: slow, short and independent of `ese`.

A polynomial over GF(2) is an integer whose bit i is the coefficient of x^i.
"""


def from_bytes(data):
    return int.from_bytes(data, "little")


def times(a, b):
    if a.bit_count() < b.bit_count():
        a, b = b, a
    product = 0
    while b:
        top = b.bit_length() - 1
        product ^= a << top
        b ^= 1 << top
    return product


def remainder(p, f):
    while (shift := p.bit_length() - f.bit_length()) >= 0:
        p ^= f << shift
    return p


def pentanomial(b, c):
    return 1 << (2 * b + c) | 1 << (b + c) | 1 << b | 1 << c | 1


def multiply(a, b):
    return times(from_bytes(a), from_bytes(b)).to_bytes(len(a) + len(b), "little")


def reduce(p, b, c):
    degree = 2 * b + c
    p = from_bytes(p)
    while quotient := p >> degree:
        p ^= times(quotient, pentanomial(b, c))
    return p.to_bytes((degree + 7) // 8, "little")


def public_string(data, key, public, b, c):
    x = (from_bytes(public) & ((1 << (2 * b + c)) - 1)).to_bytes(len(public), "little")
    pad = reduce(multiply(x, key), b, c)[: len(data)]
    return (from_bytes(data) ^ from_bytes(pad)).to_bytes(len(data), "little")


def small_bias(data, x, y, b, c):
    degree = 2 * b + c
    x, block = (
        (from_bytes(element) % (1 << degree)).to_bytes((degree + 7) // 8, "little") for element in (x, y)
    )
    pad = bytearray(block[: degree // 8])
    while len(pad) < len(data):
        block = reduce(multiply(block, x), b, c)
        pad += block[: degree // 8]
    return (from_bytes(data) ^ from_bytes(pad[: len(data)])).to_bytes(len(data), "little")
