"""Tells bytes that are plainly not random. Passing proves nothing: any cipher's output passes.

Random bytes fail about once in 10^9 files, by starting like a known format. The other tests are far rarer.
"""

import re
from collections import Counter

import zstandard

from ese.system.threads import slices

# Each fixes 32 bits or more, so short signatures are followed into their headers.
_FORMATS = re.compile(
    rb"\x1f\x8b\x08[\x00-\x1f]....[\x00\x02\x04][\x00-\x0d\x13\xff]"  # gzip, with BAM
    rb"|\x28\xb5\x2f\xfd|\x04\x22\x4d\x18|\xfd7zXZ\x00|BZh[1-9]1AY&SY|LZIP\x01"
    rb"|PK\x03\x04.\x00|7z\xbc\xaf\x27\x1c|Rar!\x1a\x07|CRAM[\x01-\x04]|NCBI\.sra|PAR1\x15"
    rb"|\xff\xd8\xff[\xdb\xe0-\xef]..(JFIF|Exif|Adobe|\x00)|\x00\x00\x00\x0c(jP  |JXL )"
    rb"|\x89PNG\r\n|GIF8[79]a|%PDF-|\x00\x00..ftyp|.{128}DICM\x02\x00|.{257}ustar"
    rb"|\x89ESE\r\n|age-encryption|Salted__",
    re.DOTALL,
)
_LEAST_TEXT_BYTES = 64  # so many random bytes are all ASCII once in 2^64
_LEAST_SAVING_BYTES = 16  # by counting, no compressor saves this on more than one string in 2^127
_COUNTED_BYTES = range(4 << 10, 64 << 10)
_MOST_CHI_SQUARE = 600  # with 255 degrees of freedom, exceeded less than once in 2^64
_MARK_BYTES = 16


class RandomnessCheck:
    """Takes the bytes of one file in order, in pieces. The first should hold some KiB, if the file does."""

    def __init__(self) -> None:
        self._compressor = zstandard.ZstdCompressor(level=1)
        self._length = 0
        self._tail = b""
        # A repeat of any period brings back the first sample or, if it sets in later, the moving one (Brent).
        self._samples: list[bytes] = []
        self._moved_at = 0

    def flaw(self, more: memoryview) -> str | None:
        """What is wrong with the file, now that these bytes follow, as in "it is text"."""
        for piece in map(bytes, slices(more)):
            first = not self._length
            if flaw := self._local_flaw(piece) or (first and _opening_flaw(piece)) or self._repeat(piece):
                return flaw
        return None

    def _local_flaw(self, piece: bytes) -> str | None:
        if len(piece) >= _LEAST_TEXT_BYTES and piece.isascii():
            return "it holds a run of zeros" if not any(piece) else "it holds text, such as hex or base64"
        if len(self._compressor.compress(piece)) <= len(piece) - _LEAST_SAVING_BYTES:
            return "it has patterns that compress"
        return None

    def _repeat(self, piece: bytes) -> str | None:
        window, first = self._tail + piece, not self._samples
        if first and len(window) >= _MARK_BYTES:
            self._samples = [window[:_MARK_BYTES]]
        if any(window.find(sample, first) >= 0 for sample in self._samples):
            return "it repeats itself"
        self._length += len(piece)
        self._tail = window[1 - _MARK_BYTES :]
        if self._samples and self._length >= 2 * self._moved_at:
            self._samples[1:], self._moved_at = [window[-_MARK_BYTES:]], self._length
        return None


def _opening_flaw(opening: bytes) -> str | None:
    if _FORMATS.match(opening):
        return "it is a compressed or structured file"
    sample = opening[: _COUNTED_BYTES.stop]
    if len(sample) >= _COUNTED_BYTES.start:
        chi_square = 256 * sum(count * count for count in Counter(sample).values()) / len(sample) - len(
            sample
        )
        if chi_square > _MOST_CHI_SQUARE:
            return "some byte values are far more common in it than others"
    return None
