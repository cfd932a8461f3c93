"""What each kind of content provides."""

from fractions import Fraction
from typing import NamedTuple, Protocol

from ese.estimators.interface import Evidence
from ese.packers import Packed
from ese.system.memory import Buffers


class Context(NamedTuple):
    threads: int | None
    buffers: Buffers
    assess: bool  # False if only the packed chunk is wanted, so that costly evidence may be left out
    assess_general: bool  # whether data that is not an instrument's output is assessed too


class Examined(NamedTuple):
    packed: Packed  # known to unpack to the chunk, and no longer than it
    # It may refer to the chunk, which outlives it. It is left out only if the job does not assess.
    evidence: Evidence = Evidence("", Fraction(1))


class Kind(Protocol):
    """One file's content. It gets the chunks in order, and neither changes nor keeps their buffers."""

    def examine(self, chunk: memoryview, offset: int, last: bool) -> Examined: ...

    def skim(self, data: memoryview, offset: int) -> bool:
        """Take in the file from its start, in place of earlier chunks. True once any later one can pack."""

    @property
    def in_order(self) -> bool:
        """Whether a chunk's evidence needs all earlier chunks examined. Known after the first `skim`."""
