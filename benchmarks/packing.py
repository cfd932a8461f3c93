"""Key and time with default settings, on the corpus's raw images and FASTQ, or on synthetic ones."""

import bz2
import gzip
import io
import runpy
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pydicom
import zstandard

import ese
from command import STORAGE
from ese import files_in
from measure import MB, ROUNDS, Bench, least_seconds
from report import Row, Table, at_least, at_most

ROOT = Path(__file__).parent.parent
FASTQ_BYTES, QUICK_FASTQ_BYTES, LEAST_FASTQ_BYTES, LARGE_FASTQ_BYTES = 400 * MB, 20 * MB, MB, 100 * MB
MODALITIES = ("CR", "DX", "MG", "CT", "MR")


def synthetic(fastq_bytes: int) -> Iterator[tuple[str, bytes]]:
    images = runpy.run_path(str(ROOT / "tests/support/dicom_samples.py"))
    yield "synthetic", images["dicom"]([images["picture"](2000, 2000)], Modality="DX")
    yield "synthetic", runpy.run_path(str(ROOT / "scripts/synthetic_fastq.py"))["make"](fastq_bytes)


def unzipped(corpus: Path, most_bytes: int) -> Iterator[tuple[str, bytes]]:
    for path in map(Path, files_in(str(corpus))):
        with path.open("rb") as raw:
            file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            yield path.name, file.read(most_bytes)


def is_raw_radiology(data: bytes) -> bool:
    tags = pydicom.dcmread(io.BytesIO(data), force=True, stop_before_pixels=True)
    syntax = tags.file_meta.get("TransferSyntaxUID")
    return tags.get("Modality") in MODALITIES and not (syntax and syntax.is_compressed)


def image_rows(data: bytes, estimate: ese.Estimate) -> Iterator[Row]:
    key, packed = estimate.key_bytes, estimate.packed_bytes
    yield {"measure": "key over packed size", "ese": key, "peer": packed, **at_most(0.3, key / packed)}
    with first_encryptions(data) as encrypt:
        ours, theirs = least_seconds(encrypt, partial(bz2.compress, data))
    yield {"measure": "seconds, over bz2's", "ese": ours, "peer": theirs, **at_most(1, ours / theirs)}


def fastq_rows(data: bytes, estimate: ese.Estimate) -> Iterator[Row]:
    zstd = partial(zstandard.ZstdCompressor(3, threads=2).compress, data)
    key, pad = estimate.key_bytes, len(zstd())
    yield {"measure": "key over zstd -3's size", "ese": key, "peer": pad, **at_most(0.55, key / pad)}
    with first_encryptions(data) as encrypt, new_pool() as pool:
        decrypt = partial(ese.decrypt, ese.encrypt(data, pool=pool), pool=pool, threads=2)
        *ours, theirs = least_seconds(encrypt, decrypt, zstd)
    peer = len(data) / MB / theirs
    target = min(0.5, 100 / peer) if len(data) >= LARGE_FASTQ_BYTES else None
    for verb, seconds in zip(("encrypt", "decrypt"), ours, strict=True):
        row = {"measure": f"{verb} MB/s, over zstd -3 -T2's", "ese": len(data) / MB / seconds, "peer": peer}
        yield row | at_least(target, theirs / seconds)


@contextmanager
def new_pool() -> Iterator[ese.KeyPool]:
    with TemporaryDirectory(dir=STORAGE) as folder, ese.KeyPool.create(Path(folder, "pool")) as pool:
        yield pool


@contextmanager
def first_encryptions(data: bytes) -> Iterator[Callable[[], bytes]]:
    """Each call has a pool of its own, made beforehand, since a repeat would get a one-time pad."""
    with ExitStack() as stack:
        pools = [stack.enter_context(new_pool()) for _ in range(ROUNDS)]
        yield lambda: ese.encrypt(data, pool=pools.pop(), threads=2)


def tables(bench: Bench) -> Iterator[Table]:
    size = QUICK_FASTQ_BYTES if bench.quick else FASTQ_BYTES
    rows: list[Row] = []
    for name, data in unzipped(bench.corpus, size) if bench.corpus else synthetic(size):
        estimate = ese.estimate(io.BytesIO(data))
        if estimate.kind == "dicom" and estimate.entropy_bits and is_raw_radiology(data):
            measure = image_rows
        elif estimate.kind == "fastq" and len(data) >= LEAST_FASTQ_BYTES:
            measure = fastq_rows
        else:
            continue
        rows += ({"file": name, "MB": len(data) / MB} | row for row in measure(data, estimate))
    note = (
        f"Files are unzipped and cut at {size // MB} MB. Other images, lossy ones and FASTQ under "
        f"{LEAST_FASTQ_BYTES // MB} MB are left out; speed has a target from {LARGE_FASTQ_BYTES // MB} MB."
    )
    yield Table("Default settings through the API, on two threads", rows, note)
