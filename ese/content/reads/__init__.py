"""FASTQ. Only quality scores earn credit: names can be guessed, and the reference genome is public."""

import re

from ese import _codecs
from ese.content.codecs import Packed, Packer
from ese.content.kind import Examined, Kind
from ese.estimators.interface import Evidence, refusal

SNIFF_BYTES = 1 << 20

# A first record that is cut short, as a long read in a small chunk is.
_RECORD_START = re.compile(rb"(\xef\xbb\xbf)?\s*+@[^\n]*+\n[A-Za-z.*\r\n-]++(\+|\Z)")

# What a comment or a cut record may leave before the first whole one.
_MOST_STRAY_LINES = 16

_SMALL_BYTES = 256 << 10  # below this the coder's models have had little time to learn


def holds_fastq(start: memoryview) -> bool:
    """Whether there is a record anywhere near the start."""
    start = start[:SNIFF_BYTES]
    return bool(_RECORD_START.match(start)) or _codecs.fastq_first_record(start) < len(start)


def is_fastq(start: memoryview) -> bool:
    """Whether at most a few lines of text come before the first record."""
    start = start[:SNIFF_BYTES]
    if _RECORD_START.match(start):
        return True
    stray = bytes(start[: _codecs.fastq_first_record(start)])
    is_text = b"\0" not in stray and sum(map(bool, stray.splitlines())) <= _MOST_STRAY_LINES
    return is_text and bool(_RECORD_START.match(start, len(stray)))


def evidence(scores: bytes, sizes: dict[str, int], advice: str | None = None) -> Evidence:
    from ese.estimators.qualities import ESTIMATORS, MARGIN

    if not scores:
        return refusal("fastq", "a chunk holds no whole FASTQ record that ese can read")
    trials = [estimator.on(scores) for estimator in ESTIMATORS]
    return Evidence("fastq", MARGIN, scores, lines=True, sizes=sizes, trials=trials, note=advice)


class Fastq(Kind):
    def examine(self, chunk: memoryview, offset: int, last: bool) -> Examined:
        from ese.content.reads import codec
        from ese.estimators.qualities import long_range_size

        data, scores, packed_scores = codec.pack(chunk, self._context)
        packed = Packed(Packer.FASTQ, memoryview(data))
        long_range = long_range_size(scores, self._context.threads)

        # The general codec can win only where records are few or repeated.
        few = len(chunk) < _SMALL_BYTES or len(scores) < len(chunk) // 8
        if few or long_range < packed_scores or len(data) >= len(chunk):
            packed = self._shorter(self._pack_general(chunk), packed)
        sizes = {"as packed": packed_scores, "zstd": long_range}
        return Examined(packed, self._refusal or evidence(scores, sizes))
