"""What is fuzzed, and what must hold for every input. run.py and tests/test_fuzz.py both drive these.

Each target takes a scratch folder, and gives its seeds and a check that raises on a fault.
"""

import base64
import gzip
import hashlib
import io
import json
import random
import struct
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock
from uuid import UUID

import imagecodecs
from pydicom import uid

import ese
from dicom_samples import colour_picture, dicom, picture
from ese.container.layout import FIXED_HEAD_BYTES, HEADER_BYTES, Head, Header
from ese.content import codecs, recognise
from ese.content.codecs import Context, Packed, Packer
from ese.content.reads import codec as fastq_codec
from ese.estimators import profiles
from ese.keyranges import KeyRange
from ese.link import formats
from ese.options import check_options
from ese.pipeline.chunks import Chunk
from ese.pipeline.packing import ChunkPacker, unpack_chunk
from ese.pool import keys_of
from ese.pool.store.keyfile import read_key_file, write_key_file
from ese.sources import etsi
from ese.system.memory import Buffers
from samples import bases, fastq, noise

_SIZE = struct.Struct("<H")


class Target(NamedTuple):
    seeds: list[bytes]
    check: Callable[[bytes], None]


def container(folder: Path, repair: Callable[[bytes], bytes] = bytes) -> Target:
    """Only the very bytes that were encrypted may open."""
    jobs: list[tuple[bytes, dict[str, object]]] = [
        (b"", {}),
        (noise(40), {}),
        (bases(2100), {"scheme": "small-bias", "entropy": 0.9}),
        (bases(2100, 1), {"scheme": "public-string", "entropy": 0.9}),
    ]
    key = noise(1 << 13)
    # The same seeds in every run, so that a saved input can be replayed.
    with ese.KeyPool.create(folder / "sender", fed=True) as sender:
        keys_of(sender).stock.add(key, "send", physical=False)
        with mock.patch("os.urandom", random.Random(0).randbytes):
            sources = {ese.encrypt(data, pool=sender, chunk="1K", **more): data for data, more in jobs}
    pool = ese.KeyPool.create(folder / "receiver", fed=True)
    keys_of(pool).stock.add(key, "receive", physical=False)

    def check(data: bytes) -> None:
        data = repair(data)
        with suppress(ese.DamagedFile):
            ese.inspect(io.BytesIO(data))
        try:
            opened = ese.decrypt(data, pool=pool, threads=1)
        except (ese.DamagedFile, ese.KeyNotFound, ese.PublicFileError):
            opened = None
        assert opened == sources.get(data)

    return Target(list(sources), check)


def _with_right_crcs(data: bytes) -> bytes:
    fixed = bytearray(data)

    def take(start: int, size: int) -> bytes:
        end = start + size
        if end > len(fixed):
            raise EOFError
        fixed[end - 4 : end] = zlib.crc32(fixed[start : end - 4]).to_bytes(4, "little")
        return bytes(fixed[start:end])

    with suppress(EOFError, ese.DamagedFile):
        header, start = Header.decode(take(0, HEADER_BYTES)), HEADER_BYTES
        while True:
            head = take(start, FIXED_HEAD_BYTES)
            rest = take(start + FIXED_HEAD_BYTES, Head.rest_bytes(head, header))
            start += Head.decode(head, rest, header).frame_bytes
    return bytes(fixed)


def _unpacker(packer: Packer, sources: list[bytes]) -> Target:
    """An input is the source's size, then the packed bytes. Every byte of the result must be written."""

    def seed(source: bytes) -> bytes:
        chunk, context = memoryview(bytearray(source)), Context(1, Buffers())
        if packer == Packer.FASTQ:  # the general packer would win on so few records
            return _SIZE.pack(len(source)) + fastq_codec.pack(chunk, context).data
        packed = recognise(chunk, context, assess=False).examine(chunk, 0, True).packed
        assert packed.packer == packer
        return _SIZE.pack(len(source)) + bytes(packed.data)

    def unpack(data: bytes, filling: bytes) -> bytes | None:
        buffers = Buffers()
        buffers.take = lambda size: memoryview(bytearray(filling * size))
        size, body = int.from_bytes(data[: _SIZE.size], "little"), memoryview(bytearray(data[_SIZE.size :]))
        try:
            return bytes(codecs.unpack(Packed(packer, body), size, Context(1, buffers)))
        except ese.DamagedFile:
            return None

    def check(data: bytes) -> None:
        if (unpacked := unpack(data, b"\0")) is not None:
            assert unpacked == unpack(data, b"\xff")

    return Target(list(map(seed, sources)), check)


def fastq_unpacker(folder: Path) -> Target:
    return _unpacker(Packer.FASTQ, [fastq(4), fastq(5).replace(b"\n", b"\r\n"), fastq(6)[30:-30]])


def dicom_unpacker(folder: Path) -> Target:
    return _unpacker(Packer.DICOM, [dicom([picture(48, 64, 8)]), dicom([colour_picture(32, 48)])])


def _round_trip(data: bytes) -> None:
    """Any file at all packs, earns no more than its packed size, and comes back; whole or in chunks."""
    for size in {len(data) or 1, 1 << 10} if len(data) % 4 == 0 else {len(data)}:
        buffers = Buffers()
        packer = ChunkPacker(check_options(threads=1), buffers)
        for start in range(0, len(data) or 1, size):
            source = data[start : start + size]
            chunk = Chunk(memoryview(bytearray(source)), last=start + size >= len(data))
            content, outline = packer.assess(packer.pack(chunk))
            assert 0 <= outline.assessment.entropy_bits <= 8 * len(content.packed) <= 8 * len(source)
            assert unpack_chunk(content, 1, buffers) == source


def dicom_recogniser(folder: Path) -> Target:
    grey = picture(16, 24)
    plain = uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian
    seeds = [dicom([grey], syntax) for syntax in (*plain, uid.DeflatedExplicitVRLittleEndian)]
    seeds += [
        dicom([colour_picture(12, 16)] * 2, PlanarConfiguration=1),
        dicom([grey], uid.JPEGLSLossless, [bytes(imagecodecs.jpegls_encode(grey))], fragments=2),
        seeds[0][132:],
    ]
    return Target(seeds, _round_trip)


def gzip_recogniser(folder: Path) -> Target:
    zipped = partial(gzip.compress, mtime=0)
    seeds = [zipped(fastq(20)), zipped(fastq(3)) + bytes(4) + zipped(fastq(3, 1)), zipped(fastq(4), 0)]
    return Target(seeds, _round_trip)


def key_file(folder: Path) -> Target:
    """A file that is accepted holds only records that were written."""
    spans = [KeyRange(b"a" * 16, 32, 96), KeyRange(b"a" * 16, 160, 1), KeyRange(b"b" * 16, 32, 40)]
    seeds = [io.BytesIO(), io.BytesIO()]
    for file, some in zip(seeds, (spans, []), strict=True):
        write_key_file(file.write, some, lambda records: bytearray(noise(records[0].length)))

    def check(data: bytes) -> None:
        (folder / "keys").write_bytes(data)
        with suppress(ese.DamagedFile, ese.FileError):
            assert all(
                span in spans and key == noise(span.length) for span, key in read_key_file(folder / "keys")
            )

    return Target([file.getvalue() for file in seeds], check)


def _link_file(seeds: list[bytes], rewrite: Callable[[bytes], bytes]) -> Target:
    """What is accepted has one encoding. Each input is tried with a right checksum too."""

    def check(data: bytes) -> None:
        for candidate in (data, data[:-16] + hashlib.sha256(data[:-16]).digest()[:16]):
            with suppress(ese.DamagedFile, ese.UsageError):
                again = rewrite(candidate)
                if candidate[14] == 1:  # that version lacks the last lists, and is written as version 2
                    assert again[16:].startswith(candidate[16:-16])
                else:
                    assert again == candidate

    return Target(seeds, check)


def manifest(folder: Path) -> Target:
    def rewrite(data: bytes) -> bytes:
        sender, offers, stocked = formats.read_manifest(data)
        assert all(len(set(offer.ids())) == offer.key_count for offer in offers)
        return formats.write_manifest(sender, [offer.record() for offer in offers], stocked)

    uuids = [str(UUID(bytes=noise(16, seed))) for seed in range(2)]
    spellings = uuids, [name.upper() for name in uuids], ["one", "två"]
    offers = [formats.Offer.of(noise(16, ids[0]), 256, ids).record() for ids in spellings]
    return _link_file(
        [formats.write_manifest(noise(8), offers), formats.write_manifest(noise(8), offers[2:], [noise(16)])],
        rewrite,
    )


def receipt(folder: Path) -> Target:
    answers = [formats.Answer(noise(16), noise(16, 1)), formats.Answer(noise(16, 2), None)]
    seed = formats.write_receipt(noise(8), answers, [noise(16, 3)], [noise(16, 4)])
    return _link_file([seed], lambda data: formats.write_receipt(*formats.read_receipt(data)))


def profile(folder: Path) -> Target:
    def check(data: bytes) -> None:
        (folder / "profile").write_bytes(data)
        with suppress(ese.UsageError):
            assert all(0 <= ratio <= 1 for ratio in profiles.read_ratios(folder / "profile").values())

    return Target([profiles.encode({"fastq": profiles.fit([0.8, 0.85, 0.9], 2)}, 2)], check)


def reply(folder: Path) -> Target:
    """Nothing that a key manager says reaches a terminal raw."""

    def check(data: bytes) -> None:
        assert min(etsi.read_status(data)) >= 0
        assert etsi.read_message(data).isprintable()
        with suppress(ese.SourceError):
            assert all(name.isprintable() and len(set(key)) > 1 for name, key in etsi.read_keys(data).items())

    keys = [{"key_ID": f"id-{n}", "key": base64.b64encode(noise(32, n)).decode()} for n in range(2)]
    bodies = {"keys": keys}, {"message": "no \x1b \ud800 key"}, dict.fromkeys(etsi.Status._fields, 256)
    return Target([json.dumps(body).encode() for body in bodies], check)


TARGETS: dict[str, Callable[[Path], Target]] = {
    "container": container,
    "container-past-crcs": partial(container, repair=_with_right_crcs),
    "fastq-unpacker": fastq_unpacker,
    "dicom-unpacker": dicom_unpacker,
    "dicom-recogniser": dicom_recogniser,
    "gzip-recogniser": gzip_recogniser,
    "key-file": key_file,
    "manifest": manifest,
    "receipt": receipt,
    "profile": profile,
    "reply": reply,
}
