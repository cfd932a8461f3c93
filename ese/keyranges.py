"""Ranges of key: the layout of a block, and set arithmetic on its bytes."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ese.errors import DamagedFile

ID_BYTES = 16
SLOT_BYTES = 32
# A block's first slot holds its id and the second its mask. Frames may name only what follows.
MASK_OFFSET = SLOT_BYTES
KEY_OFFSET = MASK_OFFSET + SLOT_BYTES
MAX_BLOCK_BYTES = 1 << 48


class KeyRange(NamedTuple):
    """`length` bytes from `offset` in the block with the public id `block`."""

    block: bytes
    offset: int
    length: int

    @property
    def end(self) -> int:
        return self.offset + self.length

    def between(self, start: int, end: int) -> "KeyRange":
        """The part of this range from `start` to `end`, which may be empty."""
        start = max(start, self.offset)
        return KeyRange(self.block, start, max(0, min(end, self.end) - start))


class Lease(NamedTuple):
    """Key for one attempt at one frame. It is spent whether or not it is used."""

    slots: list[KeyRange]
    pad: list[KeyRange]
    physical: bool = False  # whether all of it is from a physical source


def mask_of(block: bytes) -> KeyRange:
    return KeyRange(block, MASK_OFFSET, SLOT_BYTES)


def check_nameable(named: KeyRange) -> None:
    if len(named.block) != ID_BYTES or not KEY_OFFSET <= named.offset <= named.end <= MAX_BLOCK_BYTES:
        raise DamagedFile("the file names key that no file may use, so it is altered; get another copy")


def check_slot(named: KeyRange) -> None:
    if named.length != SLOT_BYTES or named.offset % SLOT_BYTES:
        raise DamagedFile("the file names a misaligned key slot, so it is altered; get another copy")


def key_bytes(ranges: Iterable[KeyRange]) -> int:
    """The total length of `ranges`, without any masks."""
    return sum(each.between(KEY_OFFSET, each.end).length for each in ranges)


def union(ranges: Iterable[KeyRange]) -> list[KeyRange]:
    """The same bytes as the fewest ranges, in order."""
    merged: list[KeyRange] = []
    for each in sorted(ranges):
        if merged and (last := merged[-1]).block == each.block and each.offset <= last.end:
            merged[-1] = last._replace(length=max(last.end, each.end) - last.offset)
        elif each.length:
            merged.append(each)
    return merged


def gaps(whole: KeyRange, parts: Iterable[KeyRange]) -> Iterator[KeyRange]:
    """What `parts`, which are in order and in the same block, leave of `whole`."""
    start = whole.offset
    for part in parts:
        if (gap := whole.between(start, part.offset)).length:
            yield gap
        start = max(start, part.end)
    if start < whole.end:
        yield whole.between(start, whole.end)


def split(whole: KeyRange, most: int) -> Iterator[KeyRange]:
    """`whole` in consecutive ranges of at most `most` bytes."""
    return (whole.between(start, start + most) for start in range(whole.offset, whole.end, most))
