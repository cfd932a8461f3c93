"""The rules that turn evidence into the entropy that a chunk is credited with."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from ese.estimators.interface import Evidence, Trial, no_credit_note
from ese.estimators.repeats import (
    Fingerprints,
    Levels,
    Opening,
    Repeats,
    find_repeats,
    fingerprint,
    inner_repeats,
)
from ese.system.threads import side_by_side

ASSERTED = "asserted"

# What shrinks further is blank, drawn or generated, and its size is mostly the codec's own overhead.
_MOST_SHRINKAGE, _OVERHEAD_BYTES = 64, 128

_TOO_REGULAR = no_credit_note("a chunk is nearly blank or very regular")
_TOO_LITTLE = no_credit_note("a chunk holds too little noise to judge")
_ALL_MARGIN = no_credit_note("--margin takes all of a chunk's estimate")
_NONE_ASSERTED = no_credit_note("the entropy that you asserted for a chunk comes to nothing")
_REPEATED = no_credit_note("a chunk repeats itself, or data that was encrypted before")

_CLAIM_SLACK_BITS = 128  # the claim assumes that no code is shorter than t plus this
_LEAST_BYTES_FOR_THREADS = 16 << 10


class Credit(NamedTuple):
    entropy_bits: int = 0
    repeated_bits: int = 0  # what repeats took off
    repeats: Repeats = Repeats()
    whole_file_repeats: bool = False
    note: str | None = None  # why it was withheld, if not for a repeat in the data


class Assessment(NamedTuple):
    """All that t depends on, but for what was encrypted before. It is small, and pickles."""

    entropy_bits: int = 0  # if nothing in the chunk is a repeat
    kind: str = ""
    estimator: str = ""  # the one that gave `least_bytes`
    least_bytes: int = 0
    quick_bytes: int = 0  # the least without the slow estimators
    fingerprints: Fingerprints | None = None
    note: str | None = None
    # Of a file's first chunk. It identifies a file whose entropy was asserted, which may never be parsed.
    opening: Opening = Opening()

    def levels(self) -> Levels:
        """The fingerprints to record once key is spent."""
        opening = dict.fromkeys(self.opening.noted if self.estimator == ASSERTED else (), 0)
        return {**(self.fingerprints.levels() if self.fingerprints else {}), **opening}

    def sought(self) -> list[int]:
        """The fingerprints to look up first."""
        return [*self.levels(), *self.opening.sought]

    def credit(self, seen: Levels, before: Credit) -> Credit:
        """`seen` is those of `sought()` that were recorded already; `before` is the previous chunk's."""
        if self.estimator == ASSERTED:
            return Credit(self.entropy_bits)
        if before.whole_file_repeats or any(start in seen for start in self.opening.sought):
            return Credit(repeated_bits=self.entropy_bits, whole_file_repeats=True)
        if self.fingerprints is None:
            return Credit(self.entropy_bits, repeats=before.repeats)
        repeats = find_repeats(self.fingerprints, seen, before.repeats)
        weight = max(1, self.fingerprints.weight)
        # A repeat of earlier data costs its full weight, or its share of the estimate if that is more.
        lost = Fraction(repeats.weight, max(1, min(weight, 8 * self.least_bytes)))
        # One within the chunk costs only its share, since most estimators have discounted it already.
        lost += Fraction(inner_repeats(self.fingerprints), weight)
        kept = max(0, int(self.entropy_bits * (1 - lost)))
        return Credit(kept, self.entropy_bits - kept, repeats)

    def note_for(self, credit: Credit) -> str | None:
        """Why the chunk got no credit, or else any advice."""
        return (credit.note or _REPEATED) if self.entropy_bits and not credit.entropy_bits else self.note


def assess(
    evidence: Evidence,
    packed_bytes: int,
    margin: Fraction | None,
    profile: Mapping[str, Fraction],
    outside: Sequence[Trial],
    threads: int = 1,
) -> Assessment:
    # A one-time pad gives nothing away, so data without credit needs no fingerprints, and leaves none.
    def unearned(note: str | None) -> Assessment:
        return Assessment(kind=evidence.kind, note=note)

    if not (evidence.sizes or evidence.trials):
        return unearned(evidence.note)
    sizes = [("as packed", packed_bytes), *evidence.sizes.items()]
    trials = [trial for trial in evidence.trials if not (trial.slow and evidence.kind in profile)]
    threads = threads if len(evidence.material) >= _LEAST_BYTES_FOR_THREADS else 1
    tried = list(zip(trials, side_by_side(lambda trial: trial.size(), trials, threads), strict=True))
    sizes += [(trial.name, size) for trial, size in tried if not trial.slow]
    quick = min(size for _, size in sizes)
    if evidence.kind in profile:
        sizes.append(("profile", int(profile[evidence.kind] * quick)))
    sizes += [(trial.name, size) for trial, size in tried if trial.slow]
    own = min(size for _, size in sizes)
    if own * _MOST_SHRINKAGE < len(evidence.material):
        return unearned(_TOO_REGULAR)
    if own >= _OVERHEAD_BYTES:
        sizes += [(trial.name, trial.size()) for trial in outside]
    name, least = min(sizes, key=lambda named: named[1])
    if least < _OVERHEAD_BYTES:
        return unearned(_TOO_LITTLE)
    bits = int((1 - (evidence.margin if margin is None else margin)) * 8 * least)
    if margin is None:
        bits = min(bits, 8 * least - _CLAIM_SLACK_BITS)
    if not bits:
        return unearned(_ALL_MARGIN)
    return Assessment(bits, evidence.kind, name, least, quick, _fingerprints(evidence), evidence.note)


def as_asserted(entropy_bits: int, evidence: Evidence) -> Assessment:
    """Entropy that the user asserts. The material is still fingerprinted, to detect a later repeat."""
    if not entropy_bits:
        return Assessment(0, evidence.kind, ASSERTED, note=_NONE_ASSERTED)
    return Assessment(entropy_bits, evidence.kind, ASSERTED, fingerprints=_fingerprints(evidence))


def _fingerprints(evidence: Evidence) -> Fingerprints | None:
    return fingerprint(evidence.material, evidence.lines) if evidence.material else None
