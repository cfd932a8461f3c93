"""What an estimator is, and what it is given of a chunk."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from typing import NamedTuple

_WINDOWS = 8


class Trial(NamedTuple):
    """One estimator, ready to run on one chunk's material."""

    name: str
    size: Callable[[], int]  # the bytes that all of the material would compress to; always the same
    slow: bool = True  # a profile replaces the slow ones


@dataclass(frozen=True)
class Evidence:
    """The part of a chunk that may earn credit. With no size and no trial it earns none, and says why."""

    kind: str  # "dicom", "fastq" or "general": a profile has one ratio for each
    margin: Fraction
    material: bytes | memoryview = b""  # flat bytes in a canonical form, the same in whatever file they come
    lines: bool = False  # the material is records, each ended by "\n", that may come again in any order
    sizes: Mapping[str, int] = field(default_factory=dict)  # known already, such as "as packed"
    trials: Sequence[Trial] = ()
    note: str | None = None  # one line for the user, with nothing from the file's content


def refusal(kind: str, reason: str, fix: str = "", material: bytes | memoryview = b"") -> Evidence:
    """A chunk that earns no credit. Its material is fingerprinted only if the user asserts entropy."""
    return Evidence(kind, Fraction(1), material, note=no_credit_note(reason, fix))


def no_credit_note(reason: str, fix: str = "") -> str:
    return f"{reason}, so it earns no credit" + (f"; {fix}" if fix else "")


class Estimator(NamedTuple):
    """A compressor of bytes, of which only the size counts."""

    name: str
    compressed_size: Callable[[bytes], int]
    whole_bytes: int  # input up to this size is taken whole, since small samples overstate
    sampling: int  # of longer input it sees one byte in this many, and at least `whole_bytes`

    def on(self, material: bytes | memoryview) -> Trial:
        return Trial(self.name, partial(self.estimate, material))

    def estimate(self, material: bytes | memoryview) -> int:
        """The bytes that the material would compress to."""
        taken = sample(material, max(self.whole_bytes, len(material) // self.sampling))
        return self.compressed_size(taken) * len(material) // len(taken) if taken else 0


def sample(material: bytes | memoryview, size: int) -> bytes:
    """About `size` bytes, in windows spread evenly over the material."""
    if len(material) <= size:
        return bytes(material)
    return b"".join(windows(material, _WINDOWS, size // _WINDOWS))


def windows(material: bytes | memoryview, count: int, size: int) -> list[bytes | memoryview]:
    """The first is at the material's start, and the last at its end."""
    starts = (number * max(0, len(material) - size) // max(1, count - 1) for number in range(count))
    return [material[start : start + size] for start in starts]
