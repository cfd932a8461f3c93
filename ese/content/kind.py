"""The base class of every kind of content."""

from fractions import Fraction
from typing import NamedTuple

from ese.content.codecs import Context, Packed, Packer
from ese.estimators.interface import Evidence

NOT_ASSESSED = Evidence("", Fraction(1))


class Examined(NamedTuple):
    packed: Packed  # known to unpack to the chunk, and no longer than it
    evidence: Evidence = NOT_ASSESSED  # may refer to the chunk, which outlives it


class Kind:
    """One file's content. It gets the chunks in order, and neither changes nor keeps their buffers.

    By itself it packs with Zstandard and gives no credit.
    """

    in_order = False  # whether a chunk's evidence depends on all earlier chunks; known after the first `skim`

    def __init__(self, context: Context, refusal: Evidence | None = None) -> None:
        self._context = context
        self._refusal = refusal  # once set, it is the evidence for the rest of the file

    def skim(self, data: memoryview, offset: int) -> bool:
        """Read the file from its start without packing it. True once any later chunk can be packed."""
        return True

    def examine(self, chunk: memoryview, offset: int, last: bool) -> Examined:
        return Examined(self._pack_general(chunk), self._refusal or NOT_ASSESSED)

    def _pack_general(self, chunk: memoryview) -> Packed:
        """The chunk in Zstandard, or the chunk itself if that is no shorter."""
        from ese.content import zstd

        room = self._context.buffers.take(len(chunk))
        size = zstd.pack_into(chunk, room, self._context)
        if size < len(chunk):
            return Packed(Packer.ZSTD, room[:size])
        self._context.buffers.give_back(room)
        return Packed(Packer.STORED, chunk)

    def _shorter(self, general: Packed, special: Packed) -> Packed:
        """Choose between `_pack_general`'s result and another codec's, and free the former if it loses."""
        if len(general.data) <= len(special.data):
            return general
        if general.packer != Packer.STORED:
            self._context.buffers.give_back(general.data)
        return special
