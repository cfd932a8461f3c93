"""Repeats earn no credit. A chunk's material is sampled by fingerprints, at places chosen by content.

If a fingerprint matches, the data between the nearest unmatched ones counts as a repeat.
"""

from collections.abc import Iterator, Mapping
from itertools import accumulate, pairwise
from typing import NamedTuple

import xxhash

from ese import _estimation
from ese.limits import MIN_CHUNK_BYTES

_LEAST_FINGERPRINTS = 128
_BYTES_PER_FINGERPRINT = 512 << 10  # sets their number in very large chunks
_OPENING_BYTES = 64 << 10
_LONG, _SHORT, _ONLY_SHORT = 1, 2, 3  # seeds, which also keep an opening apart from a chunk's whole material

# From a fingerprint to the level of the sample that first held it.
Levels = Mapping[int, int]


class Fingerprint(NamedTuple):
    weight_before: int  # of the material up to this place
    digest: int
    rank: int


class Sample(NamedTuple):
    """The fingerprints whose rank is `level` or more: one place in 2^level."""

    level: int
    places: list[Fingerprint]


class Fingerprints(NamedTuple):
    """Weights are bits that would suffice to code the material, so they overstate its entropy."""

    whole: int
    weight: int
    samples: list[Sample]  # of windows, then of lines if the material has them

    def levels(self) -> Levels:
        levels = {place.digest: sample.level for sample in self.samples for place in sample.places}
        return levels | {self.whole: 0}


def fingerprint(material: bytes | memoryview, lines: bool) -> Fingerprints:
    view = memoryview(material)
    most = max(_LEAST_FINGERPRINTS, len(view) // _BYTES_PER_FINGERPRINT)
    found = [
        _estimation.find_fingerprints(view, most, by_line)
        for by_line in ([False, True] if lines else [False])
    ]
    cuts = sorted({0, len(view), *(end for _, places in found for end, _, _ in places)})
    weights = (
        min(_estimation.order0_bits(view[start:end]), 8 * (end - start)) for start, end in pairwise(cuts)
    )
    before = dict(zip(cuts, accumulate(weights, initial=0), strict=True))
    samples = [Sample(level, [Fingerprint(before[end], *rest) for end, *rest in at]) for level, at in found]
    return Fingerprints(xxhash.xxh3_64_intdigest(view), before[len(view)], samples)


class Opening(NamedTuple):
    """How a file starts. A later file starts the same if one of its `sought` is in an earlier `noted`."""

    noted: tuple[int, ...] = ()
    sought: tuple[int, ...] = ()


def opening_of(first_chunk: memoryview) -> Opening:
    """Two files are compared on a long start if both first chunks hold one, and otherwise on a short one."""
    short, only_short = (
        xxhash.xxh3_64_intdigest(first_chunk[:MIN_CHUNK_BYTES], seed) for seed in (_SHORT, _ONLY_SHORT)
    )
    if len(first_chunk) < _OPENING_BYTES:
        return Opening(noted=(short, only_short), sought=(short,))
    long = xxhash.xxh3_64_intdigest(first_chunk[:_OPENING_BYTES], _LONG)
    return Opening(noted=(long, short), sought=(long, only_short))


class Repeats(NamedTuple):
    weight: int = 0
    # The sample's number and the level of each repeat that runs on past the chunk's end.
    unfinished: frozenset[tuple[int, int]] = frozenset()


def find_repeats(prints: Fingerprints, seen: Levels, before: Repeats) -> Repeats:
    """What a chunk repeats of `seen`. `before` is the answer for the file's previous chunk."""
    hits = [[seen.get(place.digest) for place in sample.places] for sample in prints.samples]
    repeats = _measure(prints, hits, before)
    return repeats._replace(weight=prints.weight) if prints.whole in seen else repeats


def inner_repeats(prints: Fingerprints) -> int:
    """The weight of what a chunk repeats of itself."""
    return _measure(prints, [list(_inner_hits(sample)) for sample in prints.samples], Repeats()).weight


def _inner_hits(sample: Sample) -> Iterator[int | None]:
    here = set()
    for place in sample.places:
        yield sample.level if place.digest in here else None
        here.add(place.digest)


def _measure(prints: Fingerprints, all_hits: list[list[int | None]], before: Repeats) -> Repeats:
    """`all_hits` gives, for each fingerprint of each sample, the level at which it was seen, if it was."""
    spans, unfinished = [], set()
    for number, (sample, hits) in enumerate(zip(prints.samples, all_hits, strict=True)):
        running = {level for of_sample, level in before.unfinished if of_sample == number}
        for level in {hit for hit in hits if hit is not None} | running:
            start, repeating = 0, level in running
            for place, hit in zip(sample.places, hits, strict=True):
                # A miss shows new data only if a sample of this level would have held the fingerprint.
                if hit is None and place.rank >= level:
                    if repeating:
                        spans.append((start, place.weight_before))
                    start, repeating = place.weight_before, False
                repeating |= hit == level
            if repeating:
                spans.append((start, prints.weight))
                unfinished.add((number, level))
    return Repeats(_covered(spans), frozenset(unfinished))


def _covered(spans: list[tuple[int, int]]) -> int:
    covered = reached = 0
    for start, end in sorted(spans):
        covered += max(0, end - max(start, reached))
        reached = max(reached, end)
    return covered
