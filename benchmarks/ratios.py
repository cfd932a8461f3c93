"""The paper's Tables 5 and 6, on the DICOM and FASTQ files of any folder."""

import bz2
import gzip
import io
import lzma
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from statistics import fmean, stdev

import imagecodecs
import pydicom
import pyppmd
from pydicom.pixels.encoders import RLELosslessEncoder

import ese
from ese import files_in
from ese.estimators.outside import Command
from measure import Bench
from report import Table

PAPER = {
    "dicom": {"bzip2": 0.37, "LZMA2": 0.43, "RLE": 0.56, "JPEG": 0.44, "JPEG 2000": 0.40, "JPEG-LS": 0.40},
    "fastq": {"bzip2": 0.083, "LZMA2": 0.075, "PPMd": 0.063, "spring": 0.049},
}
TITLES = {"dicom": "Table 5: DICOM", "fastq": "Table 6: FASTQ"}
GENERAL: dict[str, Callable[[bytes], bytes]] = {
    "bzip2": bz2.compress,
    "LZMA2": lzma.compress,
    "PPMd": lambda data: pyppmd.compress(data, max_order=6, mem_size=192 << 20, variant="H"),
}
READS, QUICK_READS = 250_000, 5000


def tables(bench: Bench) -> Iterator[Table]:
    if bench.corpus is None:
        print("\nTables 5 and 6 need --corpus FOLDER; see datasets.md.")
        return
    commands = [Command.parse(command) for command in bench.estimators]
    ratios: dict[str, dict[str, list[float]]] = {kind: defaultdict(list) for kind in PAPER}
    unread = 0
    for path in map(Path, files_in(str(bench.corpus))):
        try:
            kind, data, sizes = _load(path, QUICK_READS if bench.quick else READS)
        except Exception:  # a corpus holds other files too, and decoders raise all manner of errors
            unread += 1
            continue
        sizes |= {name: len(compress(data)) for name, compress in GENERAL.items()}
        sizes |= {command.name: command.on(data, memoryview(data)).size() for command in commands}
        ours = ese.estimate(io.BytesIO(data))
        sizes |= {"ese: n": ours.packed_bytes, "ese: t": ours.entropy_bits // 8, "ese: key": ours.key_bytes}
        for name, size in sizes.items():
            ratios[kind][name].append(size / len(data))
    for kind, methods in ratios.items():
        rows = [
            {
                "method": name,
                "files": len(values),
                "mean": fmean(values),
                "deviation": stdev(values) if values[1:] else None,
                "paper": PAPER[kind].get(name),
            }
            for name, values in methods.items()
        ]
        if rows:
            yield Table(f"{TITLES[kind]}, compressed over uncompressed size", rows)
    print(f"\n{unread} files were neither FASTQ nor an image that could be decoded.")


def _load(path: Path, reads: int) -> tuple[str, bytes, dict[str, int]]:
    """The file's kind, its uncompressed form, and its sizes under the image codecs."""
    with path.open("rb") as raw:
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        if file.peek(1).startswith(b"@"):
            return "fastq", b"".join(islice(file, 4 * reads)), {}
    image = pydicom.dcmread(path, force=True)
    if image.file_meta.TransferSyntaxUID.is_compressed:
        image.decompress()
    image.save_as(plain := io.BytesIO())
    frames = image.pixel_array.reshape(-1, image.Rows, image.Columns, image.SamplesPerPixel)
    frames = (frames - frames.min()).astype(f"u{frames.itemsize}")
    bits = max(2, int(frames.max()).bit_length()) if frames.itemsize == 1 else max(13, image.BitsStored)
    codecs = {
        "JPEG": lambda frame: imagecodecs.jpeg8_encode(frame, lossless=True, bitspersample=bits),
        "JPEG 2000": lambda frame: imagecodecs.jpeg2k_encode(frame, reversible=True, codecformat="j2k"),
        "JPEG-LS": lambda frame: imagecodecs.jpegls_encode(frame, out=3 * frame.nbytes + 4096),
    }
    sizes = {"RLE": sum(map(len, RLELosslessEncoder.iter_encode(image)))}
    sizes |= {name: sum(len(encode(frame)) for frame in frames) for name, encode in codecs.items()}
    tags = plain.tell() - len(image.PixelData)
    return "dicom", plain.getvalue(), {name: tags + size for name, size in sizes.items()}
