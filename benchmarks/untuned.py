"""Seeded inputs of any size, unlike those that the packers and estimators were tuned on."""

import gzip
import runpy
from collections.abc import Callable
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parent.parent
TESTS = [b"haemoglobin", b"creatinine", b"sodium", b"potassium", b"glucose", b"ferritin", b"troponin"]


def _filled(size: int, piece: Callable[[], bytes]) -> bytes:
    pieces = []
    while size > 0:
        pieces.append(piece()[:size])
        size -= len(pieces[-1])
    return b"".join(pieces)


def table(size: int, seed: int = 0) -> bytes:
    """Laboratory results, as CSV."""
    rng, count = np.random.default_rng(seed), min(size // 20, 100_000)

    def rows() -> bytes:
        columns = (rng.integers(1, top, count).tolist() for top in (10**6, 13, 29, len(TESTS)))
        return b"".join(
            b"P%06d,2024-%02d-%02d,%s,%.2f,final\r\n" % (patient, month, day, TESTS[test], value)
            for patient, month, day, test, value in zip(*columns, rng.lognormal(3, 1, count), strict=True)
        )

    return _filled(size, rows)


def long_reads(size: int, seed: int = 0) -> bytes:
    """FASTQ like a nanopore run: reads of any length, with scores that drift. The last record is cut."""
    rng = np.random.default_rng(seed)

    def record() -> bytes:
        length = 100 + int(rng.exponential(min(size // 20, 8000)))
        bases = np.frombuffer(b"ACGT", "u1")[rng.integers(0, 4, length, "u1")]
        draws = rng.integers(0, 12, length + 2, "u1")
        scores = 35 + draws[2:] + draws[1:-1] + draws[:-2]
        name = b"%s ch=%d" % (rng.bytes(16).hex().encode(), rng.integers(3000))
        return b"@%s\n%s\n+\n%s\n" % (name, bases.tobytes(), scores.tobytes())

    return _filled(size, record)


def zipped_reads(size: int, seed: int = 0) -> bytes:
    return gzip.compress(long_reads(2 * size, seed), compresslevel=1)


def volume(size: int, seed: int = 0) -> bytes:
    """One DICOM file of slices of 512 × 512, or of a single smaller one."""
    images = runpy.run_path(str(ROOT / "tests/support/dicom_samples.py"))
    side = min(512, int((size / 4) ** 0.5))
    count = max(1, size // (2 * 512**2))
    return images["dicom"](
        [images["picture"](side, side, seed=seed + i) for i in range(count)], Modality="CT"
    )
