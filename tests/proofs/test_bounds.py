"""The lemmas of docs/security.md on collision entropy, by full enumeration on toy fields.

Lengths are fixed here. test_claim.py has the theorem, in which they depend on the plaintext.
"""

import random
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

import ese
from ese import hazmat
from reference import from_bytes, pentanomial, times
from toy_fields import (
    BYTE_FIELDS,
    KEY_BITS,
    TINY_MODULI,
    biases,
    ciphertexts,
    collision,
    counts,
    distance,
    elements,
    even_under,
    flat,
    most_exposed,
    plain_powering_pad,
    plain_powering_pads,
    plain_public_pads,
    powering_pads,
    public_pads,
    span,
)

# (m, bits kept of each block, n). Degree 8 runs the product; degrees below a byte run the definition.
SMALL_BIAS_SHAPES = [(3, 3, 12), (4, 4, 12), (4, 3, 11), (5, 4, 12), (6, 4, 10), (6, 6, 12), (8, 4, 12)]


def sources(n, t):
    """Sources with at least t bits: subspaces, flat sets, and uneven ones."""
    rng, words = random.Random(f"{n} {t}"), range(1 << n)
    yield flat(n, range(1 << t))
    yield flat(n, range(0, 1 << n, 1 << n - t))
    yield flat(n, span(rng.sample(words, len(words)), t))
    yield flat(n, sorted(words, key=int.bit_count)[: 1 << t])
    yield flat(n, rng.sample(words, 1 << t))
    uneven = flat(n, rng.sample(words, 2 << t)) * np.array(rng.choices(range(1, 5), k=1 << n))
    yield uneven
    # One likely plaintext: the min-entropy is far below the collision entropy.
    spiked = np.ones(1 << n, np.int64)
    spiked[rng.choice(words)] = 1 << (2 * n - t - 1) // 2
    yield spiked


def test_ciphertext_weights_agree_with_encrypting_every_plaintext():
    pads = public_pads(8)[:, :8]
    for source in sources(8, 5):
        plaintexts = np.repeat(np.arange(256), source)
        direct = counts((pads[:, :, None] ^ plaintexts).reshape(len(pads), -1), 256)
        assert np.array_equal(ciphertexts(source, pads), direct)


@pytest.mark.parametrize("t", range(8))
def test_collisions_bound_distance(t):
    for source in sources(8, t):
        assert (2 * distance(source)) ** 2 <= 256 * collision(source) - 1


@pytest.mark.parametrize("m", BYTE_FIELDS)
def test_public_string_pads_are_those_of_the_definition(m):
    field = BYTE_FIELDS[m]
    assert np.array_equal(public_pads(m), plain_public_pads(pentanomial(field.b, field.c), 8, KEY_BITS))


@pytest.mark.parametrize("m", BYTE_FIELDS)
def test_each_key_difference_gives_a_uniform_pad(m):
    assert (counts(public_pads(m).T[1:], 256) == 1 << m - 8).all()


@pytest.mark.parametrize("m", BYTE_FIELDS)
@pytest.mark.parametrize(("t", "security"), [(4, 1), (7, 1), (6, 2), (7, 2)])
def test_public_string_collision_probability_and_bound(m, t, security):
    keys = 1 << ese.key_length(8, t, security)
    for source in sources(8, t):
        assert collision(source) <= Fraction(1, 2**t)
        weights = ciphertexts(source, public_pads(m)[:, :keys])
        assert collision(weights) == collision(source) / keys + (1 - Fraction(1, keys)) / 256
        assert distance(weights) <= Fraction(1, 2 ** (security + 1))


def test_public_string_bound_holds_for_every_flat_source():
    n, t, key_bits = 4, 3, 3
    pads = plain_public_pads(TINY_MODULI[5], n, key_bits)
    every_set = np.arange(1 << 16)[:, None] >> np.arange(16) & 1
    flats = every_set[every_set.sum(axis=1) == 1 << t]
    gaps = sum(np.abs(flats @ counts(row ^ np.arange(16)[:, None], 16) - 4).sum(axis=1) for row in pads)
    assert ese.key_length(n, t, 1) == key_bits
    assert 0 < Fraction(int(gaps.max()), 2 * pads.size << t) <= Fraction(1, 4)


def test_public_string_fails_with_too_short_a_key():
    t, security = 4, 2
    source = flat(8, range(1 << t))
    assert distance(ciphertexts(source, public_pads(8)[:, : 1 << 8 - t])) > Fraction(1, 2**security)
    assert distance(ciphertexts(source, public_pads(8)[:, : 1 << 6 - t])) >= Fraction(3, 4)


def test_public_string_fails_with_a_reducible_modulus():
    security, multiples_of_factor = 3, even_under(8, [0, 0xFF])
    key_bits = ese.key_length(8, 7, security)
    sound = plain_public_pads(pentanomial(3, 2), 8, key_bits)
    reducible = plain_public_pads(times(0b11, 0b10000011), 8, key_bits)
    assert distance(ciphertexts(multiples_of_factor, sound)) <= Fraction(1, 2 ** (security + 1))
    assert distance(ciphertexts(multiples_of_factor, reducible)) > Fraction(1, 2**security)


def test_public_string_fails_with_a_zero_extended_public_string():
    assert distance(ciphertexts(flat(8, range(128)), public_pads(8)[:8, :32])) == Fraction(1, 2)


def test_public_string_fails_for_plaintext_that_depends_on_the_public_string():
    for row in public_pads(8)[::15, :32]:
        source = flat(8, span([*row.tolist(), *range(256)], 7))
        assert distance(ciphertexts(source, row[None])) == Fraction(1, 2)


@pytest.mark.parametrize(("m", "width", "n"), SMALL_BIAS_SHAPES)
def test_bias_is_at_most_the_share_of_roots(m, width, n):
    pads, blocks = powering_pads(m, width, n), -(-n // width)
    found = biases(pads, n)[1:]
    assert found.min() >= 0
    assert not (found % (1 << m)).any()  # each root x counts once for every y
    assert Fraction(int(found.max()), pads.size) == Fraction(blocks - 1, 2**m)


def test_bias_of_whole_bytes():
    assert Fraction(int(biases(powering_pads(8, 8, 16), 16)[1:].max()), 1 << 16) == Fraction(1, 256)


@pytest.mark.parametrize("m", BYTE_FIELDS)
def test_small_bias_pads_are_those_of_the_definition(m):
    field = BYTE_FIELDS[m]
    values, modulus = elements(field), pentanomial(field.b, field.c)
    chosen = [0, 1, len(values) - 1, *random.Random(m).sample(range(len(values)), 30)]
    for x, y in product(chosen, repeat=2):
        pad = hazmat.small_bias(bytes(5), values[x], values[y], field, 1)
        assert from_bytes(pad) == plain_powering_pad(x, y, modulus, 8, 40)


@pytest.mark.parametrize(("m", "width", "n"), SMALL_BIAS_SHAPES)
def test_small_bias_collision_probability_and_bound(m, width, n):
    pads, blocks = powering_pads(m, width, n), -(-n // width)
    bias = Fraction(blocks - 1, 2**m)
    for security in range(m - (blocks - 1).bit_length()):
        t = max(0, n + 2 * security + 2 * (blocks - 1).bit_length() - 2 * m)
        for source in [most_exposed(pads, n, t), *sources(n, t)]:
            assert collision(source) <= Fraction(1, 2**t)
            weights = ciphertexts(source, pads)
            assert 2**n * collision(weights) - 1 <= bias**2 * (2**n * collision(source) - 1)
            assert distance(weights) <= Fraction(1, 2 ** (security + 1))


def test_small_bias_fails_with_too_short_a_key():
    # 2m = n − t + 2·security, without the term for the number of blocks.
    n, t, security = 12, 10, 2
    pads = powering_pads(3, 2, n)
    assert distance(ciphertexts(most_exposed(pads, n, t), pads)) > Fraction(1, 2**security)


def test_small_bias_fails_with_a_reducible_modulus():
    n, t, security = 12, 11, 4
    sound, reducible = powering_pads(6, 6, n), plain_powering_pads(times(0b11, TINY_MODULI[5]), 6, n)
    assert distance(ciphertexts(most_exposed(sound, n, t), sound)) <= Fraction(1, 2 ** (security + 1))
    assert distance(ciphertexts(most_exposed(reducible, n, t), reducible)) > Fraction(1, 2**security)


def two_chunks_under_one_public_string():
    """Pads of 5 + 5 bits from two keys of 3 bits, so t = 4 gives ε = 1/2."""
    pads = plain_public_pads(TINY_MODULI[5], 5, 3)
    return (pads[:, :, None] << 5 | pads[:, None, :]).reshape(len(pads), -1)


@pytest.mark.parametrize("seed", range(5))
def test_distances_add_when_entropy_is_given_earlier_plaintexts(seed):
    rng, pads = random.Random(seed), plain_public_pads(TINY_MODULI[5], 5, 3)
    followers = {first: rng.sample(range(32), 16) for first in rng.sample(range(32), 16)}
    source = flat(10, (first << 5 | second for first, seconds in followers.items() for second in seconds))
    steps = [distance(ciphertexts(flat(5, members), pads)) for members in [followers, *followers.values()]]
    together = distance(ciphertexts(source, two_chunks_under_one_public_string()))
    assert together <= steps[0] + sum(steps[1:]) / 16 <= Fraction(1, 2)


def test_a_repeated_chunk_breaks_the_sum():
    # Either copy alone is uniform, so its own distance is 0.
    twice = flat(10, (word << 5 | word for word in range(32)))
    assert distance(ciphertexts(twice, two_chunks_under_one_public_string())) >= Fraction(3, 4)


@pytest.mark.parametrize("values", [2, 5, 32])
def test_no_function_of_the_plaintext_becomes_easier_to_guess(values):
    t, security = 7, 2
    pads = public_pads(8)[:, : 1 << ese.key_length(8, t, security)]
    outcome = np.arange(256) % values
    for source in sources(8, t):
        likeliest = np.zeros((256, 256), np.int64)
        for value in range(values):
            members = np.flatnonzero(source * (outcome == value))
            plaintexts = np.repeat(members, source[members])
            weights = counts((pads[:, :, None] ^ plaintexts).reshape(256, -1), 256)
            np.maximum(likeliest, weights, out=likeliest)
        total = int(source.sum())
        blind = Fraction(max(int(source[outcome == value].sum()) for value in range(values)), total)
        gain = Fraction(int(likeliest.sum()), total * pads.size) - blind
        assert gain**2 <= Fraction(2, 4**security)
