"""Reading the key that a frame names: through the ledger, or from pieces that were looked up in it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ese import _kernels
from ese.keyranges import SLOT_BYTES, KeyRange, check_nameable, check_slot, mask_of
from ese.pool.segments import BadPiece
from ese.pool.store import Parts, damaged_key, read_parts
from ese.system.wiping import wiped


class KeyReader(ABC):
    @abstractmethod
    def _read(self, spans: list[KeyRange]) -> bytearray:
        """Ranges are taken as given here, masks included."""

    def read(self, ranges: Iterable[KeyRange]) -> bytearray:
        """The key in `ranges`, joined, in a buffer that the caller may wipe."""
        return self._read(nameable(ranges))

    def read_slot(self, slot: KeyRange) -> bytearray:
        check_slot(slot)
        return self.read([slot])

    def read_tag_key(self, slot: KeyRange) -> bytearray:
        """The slot XOR its block's mask, so that naming known pad bytes gives a forger no known key."""
        check_slot(slot)
        key = bytearray(SLOT_BYTES)
        with wiped(memoryview(self._read([*nameable([slot]), mask_of(slot.block)]))) as both:
            _kernels.xor(both[:SLOT_BYTES], both[SLOT_BYTES:], key)
        return key


@dataclass(frozen=True)
class LocatedKey(KeyReader):
    """Where one frame's key lies in a pool's files. It holds no key, so it may travel."""

    pool: Path
    places: Mapping[KeyRange, Parts]

    def _read(self, spans: list[KeyRange]) -> bytearray:
        try:
            return read_parts(self.pool, [part for span in spans for part in self.places[span]])
        except BadPiece as bad:
            raise damaged_key(self.pool, bad.piece) from None


def nameable(ranges: Iterable[KeyRange]) -> list[KeyRange]:
    spans = list(ranges)
    for span in spans:
        check_nameable(span)
    return spans
