"""The theorem of docs/security.md, by full enumeration of a toy format, in exact arithmetic.

A world lists all that can happen: each outcome has a weight, what the attacker knows, and the chunks.
The toy has few groups, so its slack is a few bits where the real format has 128.
"""

import random
from collections import Counter, defaultdict
from fractions import Fraction
from functools import cache
from math import comb
from typing import NamedTuple

import numpy as np
import pytest

import ese
from ese import limits, schemes
from ese.content.codecs import Packer
from ese.gf2 import Field
from ese.options import PUBLIC_STRING, SCHEMES, SMALL_BIAS
from toy_fields import (
    TINY_MODULI,
    ciphertexts,
    distance,
    flat,
    most_exposed,
    plain_public_pads,
    powering_pads,
    public_pads,
)

SECURITY = 1
HALF_EPSILON = Fraction(1, 2 ** (SECURITY + 1))


class Chunk(NamedTuple):
    size: int  # of the source
    n: int
    packed: int
    t: int
    packer: int = 0

    @property
    def plaintext(self):
        return self.size, self.n, self.packed, self.packer


class Outcome(NamedTuple):
    weight: int
    known: object
    chunks: tuple[Chunk, ...]


class Lengths(NamedTuple):
    """What a frame shows. Neither t nor the packer is among it."""

    size: int
    n: int
    key_bits: int
    degree: int | None  # None for a one-time pad


@cache
def padding(scheme, n, t):
    key_bits = ese.key_length(n, t, SECURITY)
    if key_bits < n and scheme == PUBLIC_STRING:
        return key_bits, n if n in TINY_MODULI else 8
    if key_bits < n:
        for m in TINY_MODULI:
            if 2 * m >= key_bits + 2 * (-(-n // m) - 1).bit_length():
                return 2 * m, m
    return n, None


def lengths(scheme, chunk):
    return Lengths(chunk.size, chunk.n, *padding(scheme, chunk.n, chunk.t))


@cache
def pads(scheme, n, key_bits, degree):
    """Degree 8 runs the product's pad, and smaller ones the definition."""
    if degree is None:
        return np.arange(1 << n)[None]
    if scheme == SMALL_BIAS:
        return powering_pads(degree, degree, n)
    if degree == 8:
        return public_pads(8)[:, : 1 << key_bits] % (1 << n)
    return plain_public_pads(TINY_MODULI[degree], n, key_bits)


def joint_pads(scheme, frames):
    """A fresh key for each frame, and one X, of which a smaller field takes the first bits."""
    tables = [pads(scheme, *frame[1:]) for frame in frames]
    publics = np.arange(max(map(len, tables)))
    joint = np.zeros((len(publics), 1), np.int64)
    for frame, table in zip(frames, tables, strict=True):
        joint = (joint[:, :, None] << frame.n | table[publics % len(table), None]).reshape(len(publics), -1)
    return joint


def total(world):
    return sum(outcome.weight for outcome in world)


def leak(scheme, world):
    """The distance of all ciphertexts from uniform, to one who sees E, X and all lengths."""
    views = defaultdict(Counter)
    for weight, known, chunks in world:
        joined = 0
        for chunk in chunks:
            joined = joined << chunk.n | chunk.packed
        views[known, tuple(lengths(scheme, chunk) for chunk in chunks)][joined] += weight
    found = 0
    for (_, frames), weights in views.items():
        source = np.zeros(1 << sum(frame.n for frame in frames), np.int64)
        source[list(weights)] = list(weights.values())
        found += weights.total() * distance(ciphertexts(source, joint_pads(scheme, frames)))
    return found / total(world)


def step(scheme, world, j, *, earlier=True, others=True):
    """Chunk j alone, to one who also knows the other lengths and the earlier plaintexts with short keys."""

    def knowledge(known, chunks):
        frames = [lengths(scheme, chunk) for chunk in chunks]
        plaintexts = [chunks[i].plaintext for i in range(j) if frames[i].degree]
        return known, tuple(plaintexts * earlier), tuple((frames[:j] + frames[j + 1 :]) * others)

    return [Outcome(weight, knowledge(known, chunks), (chunks[j],)) for weight, known, chunks in world]


def chances(world):
    """Each outcome of a world of single chunks, with its plaintext's probability given E."""
    given, joint = Counter(), Counter()
    for weight, known, (chunk,) in world:
        given[known] += weight
        joint[known, chunk.plaintext] += weight
    for weight, known, (chunk,) in world:
        yield weight, known, chunk, Fraction(joint[known, chunk.plaintext], given[known])


def delta(scheme, world, slack):
    """The chance that the assumption fails."""
    failures = (
        weight
        for weight, _, chunk, chance in chances(world)
        if lengths(scheme, chunk).degree and chance * 2 ** (chunk.t + slack) > 1
    )
    return Fraction(sum(failures), total(world))


def groups(scheme, world):
    """The most groups that one value of E leaves."""
    found = {(known, lengths(scheme, chunk), chunk.packer) for _, known, (chunk,) in world}
    return max(Counter(known for known, frame, _ in found if frame.degree).values())


def bound(scheme, world, slack):
    assert groups(scheme, world) <= 2**slack
    return delta(scheme, world, slack) + HALF_EPSILON


# (source length, n, t) of eight groups. Some differ in nothing but the key.
MIXTURES = {
    PUBLIC_STRING: [(1, 5, 3), (2, 6, 3), (2, 6, 4), (3, 7, 4), (3, 8, 4), (3, 8, 5), (3, 8, 6), (4, 8, 7)],
    SMALL_BIAS: [
        (1, 6, 4),
        (1, 8, 7),
        (2, 10, 4),
        (2, 10, 8),
        (3, 11, 7),
        (3, 12, 8),
        (3, 12, 10),
        (4, 13, 11),
    ],
}


def mixture(layout, rng, known=None, missing=0):
    """Groups of equal mass, each flat on 2^(t − missing) plaintexts of its own."""
    most, unused = max(t for _, _, t in layout), {}
    world = []
    for size, n, t in layout:
        if (size, n) not in unused:
            unused[size, n] = rng.sample(range(1 << n), 1 << n)
        for _ in range(1 << t - missing):
            world.append(Outcome(1 << most - t, known, (Chunk(size, n, unused[size, n].pop(), t),)))
    return world


def with_spike(world, share):
    """One more plaintext, with this share of the whole, that is credited like the first."""
    _, known, (chunk,) = world[0]
    spike = Outcome(total(world) * share.numerator, known, (chunk._replace(packer=1),))
    rest = share.denominator - share.numerator
    return [spike, *(outcome._replace(weight=outcome.weight * rest) for outcome in world)]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_one_chunk_whose_lengths_vary(scheme):
    world = mixture(MIXTURES[scheme], random.Random(1))
    frames = {lengths(scheme, outcome.chunks[0]) for outcome in world}
    assert all(len(set(column)) > 1 for column in zip(*frames, strict=True))
    assert groups(scheme, world) == 8
    assert 0 < leak(scheme, world) <= bound(scheme, world, slack=3) == HALF_EPSILON


def test_public_string_comes_near_the_bound():
    assert leak(PUBLIC_STRING, mixture(MIXTURES[PUBLIC_STRING], random.Random(1))) > HALF_EPSILON * 3 / 5


def test_small_bias_comes_near_the_bound():
    world = []
    for size, (n, t) in enumerate([(13, 11), (14, 12)]):
        members = np.flatnonzero(most_exposed(pads(SMALL_BIAS, n, *padding(SMALL_BIAS, n, t)), n, t))
        world += [Outcome(1 << 12 - t, None, (Chunk(size, n, word, t),)) for word in members.tolist()]
    assert HALF_EPSILON / 3 < leak(SMALL_BIAS, world) <= bound(SMALL_BIAS, world, slack=1) == HALF_EPSILON


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("seed", range(4))
def test_skewed_sources_with_side_information(scheme, seed):
    """t is the most that the assumption allows each plaintext, and now and then far more."""
    rng, slack = random.Random(seed), 3
    sizes = {PUBLIC_STRING: [6, 8], SMALL_BIAS: [10, 12]}[scheme]
    drafts = [
        Outcome(rng.choice([1, 1, 2, 3, 5, 9]), known, (Chunk(size, n, word, 0),))
        for known in range(2)
        for size, n in enumerate(sizes)
        for word in rng.sample(range(1 << n), 1 << n - 1 + known)
    ]
    world = []
    for weight, known, chunk, chance in chances(drafts):
        t = min(chunk.n, int(1 / chance).bit_length() - 1 - slack + 2 * (rng.random() < seed / 30))
        world.append(Outcome(weight, known, (chunk._replace(t=t),)))
    failure = delta(scheme, world, slack)
    assert (failure > 0) == (seed > 0)
    # The sharper form, which holds for any number of groups.
    excess = max(0, leak(scheme, world) - failure)
    assert excess**2 <= HALF_EPSILON**2 * groups(scheme, world) / 2**slack < Fraction(1, 8)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_likely_plaintext_costs_its_chance_and_no_more(scheme):
    """The source has under 2 bits of collision entropy, so the lemmas alone say nothing of it."""
    layout = {PUBLIC_STRING: [(1, 8, 6), (2, 8, 5)], SMALL_BIAS: [(1, 13, 11), (2, 12, 10)]}[scheme]
    world = with_spike(mixture(layout, random.Random(2)), Fraction(1, 2))
    assert sum(chance**2 for *_, chance in chances(world)) > Fraction(1, 4)
    assert HALF_EPSILON * 3 / 2 < leak(scheme, world) <= bound(scheme, world, slack=2) == Fraction(3, 4)


@pytest.mark.parametrize(("scheme", "n", "t", "slack"), [(PUBLIC_STRING, 6, 4, 2), (SMALL_BIAS, 13, 11, 6)])
def test_the_bound_fails_without_slack_for_the_groups(scheme, n, t, slack):
    """Every plaintext has probability 2^−t, but its length gives part of that away."""
    world = mixture([(size, n, t) for size in range(2**slack)], random.Random(3), missing=slack)
    assert delta(scheme, world, slack=0) == 0
    assert leak(scheme, world) > HALF_EPSILON
    assert delta(scheme, world, slack) == 1


def test_packers_count_as_groups_though_they_are_hidden():
    world = [Outcome(1, None, (Chunk(1, 8, 0, 6, packer),)) for packer in range(64)]
    assert delta(PUBLIC_STRING, world, slack=0) == 0
    assert leak(PUBLIC_STRING, world) > 3 * HALF_EPSILON


@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_assumption_must_hold_given_what_the_attacker_knows(scheme):
    blind = mixture(MIXTURES[scheme][-1:], random.Random(4))
    informed = [outcome._replace(known=number % 64) for number, outcome in enumerate(blind)]
    assert leak(scheme, blind) <= bound(scheme, blind, slack=0) == HALF_EPSILON < leak(scheme, informed)
    assert delta(scheme, informed, slack=0) == 1


# (source length, n, t) of two groups, short enough to enumerate two chunks together.
PAIRS = {PUBLIC_STRING: [(1, 5, 3), (2, 6, 4)], SMALL_BIAS: [(1, 6, 4), (2, 7, 3)]}


def two_chunks(scheme, rng, repeat_credit):
    """Half of the time the second chunk repeats the first. Otherwise its source depends on the first."""
    world = []
    for known in range(2):
        for weight, _, (first,) in mixture(PAIRS[scheme], rng):
            followers = mixture(PAIRS[scheme], rng)
            repeat = first._replace(t=first.t * repeat_credit)
            world.append(Outcome(weight * total(followers), known, (first, repeat)))
            world += [Outcome(weight * other, known, (first, second)) for other, _, (second,) in followers]
    return world


@pytest.mark.parametrize("scheme", SCHEMES)
def test_distances_add_when_repeats_get_a_one_time_pad(scheme):
    world = two_chunks(scheme, random.Random(5), repeat_credit=False)
    steps = [step(scheme, world, j) for j in range(2)]
    leaks = [leak(scheme, each) for each in steps]
    assert max(leaks) < leak(scheme, world) <= sum(leaks)
    for found, each in zip(leaks, steps, strict=True):
        assert found <= bound(scheme, each, slack=1) < 1


@pytest.mark.parametrize("scheme", SCHEMES)
def test_two_chunks_are_within_the_sum_of_their_bounds(scheme):
    rng = random.Random(6)
    world = [
        Outcome(weight * other, known, (first, second))
        for known in range(2)
        for weight, _, (first,) in mixture(PAIRS[scheme], rng)
        for other, _, (second,) in with_spike(mixture(PAIRS[scheme], rng, missing=-1), Fraction(1, 8))
    ]
    bounds = [bound(scheme, step(scheme, world, 0), 1), bound(scheme, step(scheme, world, 1), 2)]
    assert 0 < leak(scheme, world) <= sum(bounds) == 2 * HALF_EPSILON + Fraction(1, 8)


def test_the_assumption_must_hold_given_earlier_plaintexts():
    scheme, n, t = PUBLIC_STRING, 6, 5
    world = [Outcome(1, None, (Chunk(1, n, word, t),) * 2) for word in range(1 << n)]
    assert [delta(scheme, step(scheme, world, j, earlier=False), 0) for j in range(2)] == [0, 0]
    assert leak(scheme, world) > 2 * HALF_EPSILON
    assert delta(scheme, step(scheme, world, 1), 0) == 1


@pytest.mark.parametrize(("scheme", "n", "t"), [(PUBLIC_STRING, 6, 5), (SMALL_BIAS, 9, 7)])
def test_the_assumption_must_hold_given_later_lengths(scheme, n, t):
    """The second chunk's source length spells out the first chunk."""
    world = [Outcome(1, None, (Chunk(1, n, word, t), Chunk(word, 1, 0, 0))) for word in range(1 << n)]
    assert [delta(scheme, step(scheme, world, j, others=False), 0) for j in range(2)] == [0, 0]
    assert leak(scheme, world) > 2 * HALF_EPSILON
    assert delta(scheme, step(scheme, world, 0), 0) == 1


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("position", range(2))
def test_a_copy_under_a_one_time_pad_adds_nothing_before_or_after(scheme, position):
    alone = mixture(PAIRS[scheme], random.Random(7))
    world = [
        Outcome(weight, known, (chunk, chunk._replace(t=0))[:: 1 - 2 * position])
        for weight, known, (chunk,) in alone
    ]
    assert 0 < leak(scheme, world) == leak(scheme, alone) <= bound(scheme, alone, slack=1) == HALF_EPSILON


def test_a_retry_under_the_same_public_string_shows_nothing_new():
    """The second ciphertext is the first plus a pad under a fresh key."""
    n, table = 5, plain_public_pads(TINY_MODULI[5], 5, 3)
    members = random.Random(8).sample(range(1 << n), 16)
    frame = Lengths(1, n, 3, 5)
    twice = ciphertexts(
        flat(2 * n, (word << n | word for word in members)), joint_pads(PUBLIC_STRING, [frame] * 2)
    )
    once = ciphertexts(flat(n, members), table)
    simulated = np.zeros_like(twice)
    words = np.arange(1 << n)
    for public, row in enumerate(table):
        for pad in row:
            simulated[public, words << n | words ^ pad] += once[public]
    assert np.array_equal(twice, simulated)


def test_two_small_bias_pads_on_one_plaintext_give_it_away():
    n, table = 16, powering_pads(4, 4, 16)[0]
    # The sum of the ciphertexts is that of the pads. Each candidate for the first pad names a plaintext.
    distinct = np.unique(table)
    candidates = np.bincount((distinct[:, None] ^ distinct).ravel(), minlength=1 << n)
    assert np.median(candidates[table[:, None] ^ table]) == 2


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_bit_about_the_plaintext_costs_one_bit_of_slack(scheme):
    """The step by which the distance bounds an attacker's guesses."""
    world = mixture(MIXTURES[scheme][-2:], random.Random(9))
    world = [
        outcome._replace(chunks=(outcome.chunks[0]._replace(t=outcome.chunks[0].t - 1),)) for outcome in world
    ]
    limit = bound(scheme, world, slack=2)
    for bit in [lambda word: word & 1, lambda word: word.bit_count() & 1, lambda word: word % 7 == 0]:
        told = [outcome._replace(known=bit(outcome.chunks[0].packed)) for outcome in world]
        assert leak(scheme, world) < leak(scheme, told) <= limit == HALF_EPSILON


def shannon_lengths(world):
    """⌈−log2 p⌉ for each outcome."""
    return [(-(-chance.denominator // chance.numerator) - 1).bit_length() for *_, chance in chances(world)]


def test_a_failure_of_the_assumption_shows_in_a_code():
    slack, world = (
        3,
        with_spike(mixture(MIXTURES[PUBLIC_STRING], random.Random(10), missing=1), Fraction(1, 3)),
    )
    code = shannon_lengths(world)
    assert sum(Fraction(1, 2**length) for length in code) <= 1
    short = [
        outcome for outcome, length in zip(world, code, strict=True) if length <= outcome.chunks[0].t + slack
    ]
    assert 0 < delta(PUBLIC_STRING, world, slack) <= Fraction(total(short), total(world))


@pytest.mark.parametrize("saved", range(1, 4))
def test_a_code_saves_k_bits_by_luck_with_chance_two_to_the_minus_k(saved):
    """The code spends all that Kraft's inequality allows on words that are just short enough."""
    slack, world = 3, mixture(MIXTURES[PUBLIC_STRING], random.Random(11))
    assert delta(PUBLIC_STRING, world, slack) == 0
    room, lucky = Fraction(1), []
    for outcome in sorted(world, key=lambda outcome: outcome.chunks[0].t):
        if (cost := Fraction(1, 2 ** (outcome.chunks[0].t + slack - saved))) <= room:
            room -= cost
            lucky.append(outcome)
    assert Fraction(total(lucky), total(world)) == Fraction(1, 2**saved)


def test_the_real_format_has_fewer_groups_than_the_proof_allows():
    triples = comb(limits.MAX_CHUNK_BYTES + 1, 3)  # 1 ≤ key < packed ≤ source
    fields, packers = 8, 256
    assert max(Packer) < packers
    assert triples * fields * packers <= 2**104


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("security", [limits.MIN_SECURITY, 128, limits.MAX_SECURITY])
def test_the_real_writer_picks_few_fields_and_no_key_too_short_for_t(scheme, security):
    rng, fields = random.Random(security), defaultdict(set)
    for packed in [100, 1000, 4097, 1 << 20, limits.MAX_CHUNK_BYTES]:
        n = 8 * packed
        for t in [*range(n - 600, n + 1, 3), *(rng.randrange(n) for _ in range(5))]:
            key_bytes, field = schemes.choose_padding(scheme, packed, t, security)
            if field is None:
                assert key_bytes == packed
                continue
            assert 1 <= key_bytes < packed
            assert field == Field.at_least(field.degree)  # a degree has one certificate
            fields[packed, key_bytes].add(field)
            if scheme == PUBLIC_STRING:
                assert field == Field.at_least(n)
                worth = 8 * key_bytes
            else:
                assert key_bytes == 2 * -(-field.degree // 8)
                worth = 2 * field.degree - 2 * (-(-packed // (field.degree // 8)) - 1).bit_length()
            assert n + 2 * security - worth <= t
    assert max(map(len, fields.values())) <= 8
