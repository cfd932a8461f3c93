"""FASTQ. Only quality scores earn credit: names can be guessed, and the reference genome is public."""

import re
from collections.abc import Mapping

from ese import _codecs, packers
from ese.estimators.interface import Evidence, refusal
from ese.kinds.general import why_uncredited
from ese.kinds.interface import Context, Examined
from ese.packers import Packed, Packer

SNIFF_BYTES = 1 << 20

# A first record that is cut short, as a long read in a small chunk is.
_RECORD_START = re.compile(rb"(\xef\xbb\xbf)?\s*+@[^\n]*+\n[A-Za-z.*\r\n-]++(\+|\Z)")

# What a comment or a cut record may leave before the first whole one.
_MOST_STRAY_LINES = 16

_SMALL_BYTES = 256 << 10  # below this the coder's models have had little time to learn


def is_fastq(start: memoryview) -> bool:
    start = start[:SNIFF_BYTES]
    return bool(_RECORD_START.match(start)) or _codecs.fastq_first_record(start) < len(start)


def recognise(start: memoryview, job: Context) -> "Fastq | None":
    if not is_fastq(start):
        return None
    return Fastq(job, None if may_earn(start, job) else why_uncredited(start))


def may_earn(start: memoryview, job: Context) -> bool:
    """An archive or a log that holds reads packs best as FASTQ, but is general data all the same."""
    start = start[:SNIFF_BYTES]
    if job.assess_general or _RECORD_START.match(start):
        return True
    stray = bytes(start[: _codecs.fastq_first_record(start)])
    is_text = b"\0" not in stray and sum(map(bool, stray.splitlines())) <= _MOST_STRAY_LINES
    return is_text and bool(_RECORD_START.match(start, len(stray)))


def evidence(scores: bytes, sizes: Mapping[str, int], advice: str | None = None) -> Evidence:
    from ese.estimators.qualities import ESTIMATORS, MARGIN

    if not scores:
        return refusal("fastq", "a chunk holds no whole FASTQ record that ese can read")
    trials = [estimator.on(scores) for estimator in ESTIMATORS]
    return Evidence("fastq", MARGIN, scores, lines=True, sizes=sizes, trials=trials, note=advice)


class Fastq:
    in_order = False

    def __init__(self, job: Context, refused: Evidence | None) -> None:
        self._job = job
        self._refused = refused

    def skim(self, data: memoryview, offset: int) -> bool:
        return True

    def examine(self, chunk: memoryview, offset: int, last: bool) -> Examined:
        from ese.estimators.qualities import long_range_size
        from ese.packers import fastq

        threads, buffers = self._job.threads, self._job.buffers
        blocks = fastq.pack(chunk, threads, buffers)
        packed = Packed(Packer.FASTQ, memoryview(bytearray().join(block.packed for block in blocks)))
        scores = b"".join(block.scores for block in blocks)
        packed_scores = sum(block.packed_scores for block in blocks)
        del blocks
        long_range = long_range_size(scores, threads)

        # The general packer can win only where records are few or repeated.
        few = len(chunk) < _SMALL_BYTES or len(scores) < len(chunk) // 8
        if few or long_range < packed_scores or len(packed.data) >= len(chunk):
            general = packers.pack(chunk, threads, buffers)
            if len(general.data) <= len(packed.data):
                packed = general
            elif general.data is not chunk:
                buffers.give_back(general.data)
        sizes = {"as packed": packed_scores, "zstd": long_range}
        return Examined(packed, self._refused or evidence(scores, sizes))
