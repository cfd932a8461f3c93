"""Both schemes' pads on fields small enough to enumerate, and exact measures of their ciphertexts.

A source is an array of integer weights, indexed by plaintext. A table of pads has one row for each value of
the public string and one column for each key, so `small-bias` has a single row.
"""

from fractions import Fraction
from functools import cache
from itertools import product

import numpy as np

from ese import hazmat
from ese.gf2 import Field
from reference import from_bytes, remainder, times

BYTE_FIELDS = {8: Field(3, 2), 9: Field(4, 1)}
TINY_MODULI = {3: 0b1011, 4: 0b10011, 5: 0b100101, 6: 0b1000011}
KEY_BITS = 6


def plain_public_pads(modulus, n, key_bits):
    publics, keys = range(1 << modulus.bit_length() - 1), range(1 << key_bits)
    return np.array([[remainder(times(x, k), modulus) % (1 << n) for k in keys] for x in publics])


@cache
def public_pads(m):
    """One byte of the product's pad. The first 2^ℓ columns are the keys of ℓ bits."""
    field, keys = BYTE_FIELDS[m], [bytes([k]) for k in range(1 << KEY_BITS)]
    return np.array([[hazmat.public_string(b"\0", k, x, field, 1)[0] for k in keys] for x in elements(field)])


def elements(field):
    return [value.to_bytes(field.byte_length, "little") for value in range(1 << field.degree)]


def plain_powering_pad(x, y, modulus, width, n):
    pad = 0
    for offset in range(0, n, width):
        pad |= y % (1 << width) << offset
        y = remainder(times(y, x), modulus)
    return pad % (1 << n)


def plain_powering_pads(modulus, width, n):
    keys = product(range(1 << modulus.bit_length() - 1), repeat=2)
    return np.array([[plain_powering_pad(x, y, modulus, width, n) for x, y in keys]])


@cache
def product_powering_pads():
    """Three blocks of the product's pad in GF(2^8), for every x and y."""
    field = BYTE_FIELDS[8]
    keys = product(elements(field), repeat=2)
    return np.array([[from_bytes(hazmat.small_bias(bytes(3), x, y, field, 1)) for x, y in keys]])


@cache
def powering_pads(m, width, n):
    if m in TINY_MODULI:
        return plain_powering_pads(TINY_MODULI[m], width, n)
    blocks = [(product_powering_pads() >> 8 * i) % (1 << width) for i in range(3)]
    return sum(block << width * i for i, block in enumerate(blocks)) % (1 << n)


def transform(values):
    """Walsh–Hadamard, along the last axis: entry a becomes Σ values[v]·(−1)^⟨a, v⟩."""
    shape = values.shape
    for bit in range(shape[-1].bit_length() - 1):
        pairs = values.reshape(-1, 2, 1 << bit)
        values = np.stack([pairs[:, 0] + pairs[:, 1], pairs[:, 0] - pairs[:, 1]], axis=1)
    return values.reshape(shape)


def counts(pads, size):
    cells = pads + size * np.arange(len(pads))[:, None]
    return np.bincount(cells.ravel(), minlength=len(pads) * size).reshape(-1, size)


def ciphertexts(source, pads):
    """Weights of each ciphertext, with a row for each public string."""
    return transform(transform(counts(pads, len(source))) * transform(source)) // len(source)


def distance(weights):
    """From uniform, to someone who sees the row."""
    size = weights.shape[-1]
    gaps = np.abs(size * weights - weights.sum(axis=-1, keepdims=True))
    return Fraction(int(gaps.sum()), 2 * size * int(weights.sum()))


def collision(weights):
    """The mean collision probability of rows that have equal total weight."""
    rows = np.atleast_2d(weights)
    return Fraction(len(rows) * int((rows * rows).sum()), int(rows.sum()) ** 2)


def biases(pads, n):
    """The bias of every parity, times the number of keys."""
    return transform(counts(pads, 1 << n))[0]


def flat(n, members):
    source = np.zeros(1 << n, np.int64)
    source[list(members)] = 1
    return source


def span(vectors, dimension):
    """The subspace of that dimension which the first of `vectors` generate."""
    members = {0}
    for vector in vectors:
        if len(members) < 1 << dimension and vector not in members:
            members |= {member ^ vector for member in members}
    assert len(members) == 1 << dimension
    return members


def even_under(n, parities):
    """Flat on the words that make every parity in a subspace of parities 0."""
    return transform(flat(n, parities)) // len(parities)


def most_exposed(pads, n, t):
    """The subspace of dimension t on which the most biased parities are constant."""
    return even_under(n, span(np.argsort(-biases(pads, n), kind="stable").tolist(), n - t))
