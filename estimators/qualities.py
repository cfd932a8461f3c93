"""Estimators for FASTQ quality scores, which come as one line for each read."""

from fractions import Fraction

import zstandard

from ese import _estimation
from ese.estimators.interface import Estimator
from ese.system.memory import memory_errors

MARGIN = Fraction(20, 100)

_SKIMMING_LEVEL = -50  # leaves the work to the long-distance matcher
_WINDOW_LOG = 27
_JOB_BYTES = 4 << 20


def _mixing_size(scores: bytes) -> int:
    return int(_estimation.fastq_score_bits(scores) / 8)


@memory_errors()
def long_range_size(scores: bytes, threads: int) -> int:
    """Far from the best on real scores, but it sees them all, and so finds repeats that a sample misses."""
    parameters = zstandard.ZstdCompressionParameters(
        compression_level=_SKIMMING_LEVEL,
        window_log=_WINDOW_LOG,
        enable_ldm=1,
        job_size=_JOB_BYTES,
        threads=threads,  # any count but 0 gives the same size
    )
    return len(zstandard.ZstdCompressor(compression_params=parameters).compress(scores))


ESTIMATORS = (Estimator("context mixing", _mixing_size, whole_bytes=384 << 10, sampling=96),)
