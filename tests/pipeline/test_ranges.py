import io
import os
import random
import tarfile
import zipfile
from itertools import accumulate

import pydicom
import pytest
from pydicom.dataset import Dataset, FileMetaDataset

import ese
from ese.container.layout import HEADER_BYTES
from ese.container.reader import ContainerReader
from ese.storage.streams import Source
from ese.system.memory import Buffers
from samples import bases, fastq, noise

CHUNK = 1024
# Later chunks pack ever larger, with smaller ones between, so several frames add to X.
GROWING = b"".join(noise(n, n).ljust(CHUNK, b"\0") for step in range(12) for n in (200 + 60 * step, 150))
GROWING += b"the end"
QUICK = {"chunk": CHUNK, "entropy": 0.9, "scheme": "public-string"}  # X makes seeking harder


class Pipe(io.BytesIO):
    def seekable(self):
        return False


class Counted(io.BytesIO):
    count = 0

    def readinto(self, buffer):
        self.count += len(buffer)
        return super().readinto(buffer)


def ranged(stream, span, pool, **keywords):
    out = io.BytesIO()
    assert ese.decrypt_file(stream, out, pool=pool, range=span, **keywords).source_bytes == out.tell()
    return out.getvalue()


def layout(blob):
    heads = list(ContainerReader(Source(io.BytesIO(blob), "blob"), Buffers()).heads())
    return heads, list(accumulate((head.frame_bytes for head in heads), initial=HEADER_BYTES))


def flipped(blob, at):
    return blob[:at] + bytes([blob[at] ^ 1]) + blob[at + 1 :]


@pytest.mark.parametrize("how", ["public-string", "small-bias", "public file"])
def test_ranges_and_seeks_agree_with_slices(pool, tmp_path, how):
    public = {}
    if how == "public file":
        (tmp_path / "x").write_bytes(noise(4096, "x"))
        public = {"public": tmp_path / "x"}
    blob = ese.encrypt(GROWING, pool=pool, **QUICK | (public or {"scheme": how}))
    assert how == "small-bias" or sum(head.public_bytes > 0 for head in layout(blob)[0]) > 5
    chance = random.Random(0)
    with ese.open(io.BytesIO(blob), pool=pool, **public) as file:
        assert file.seek(0, os.SEEK_END) == len(GROWING)
        for _ in range(40):
            start = chance.randrange(26) * CHUNK + chance.choice([0, 1, 5, 700, CHUNK - 1])
            stop = start + chance.choice([0, 1, 100, CHUNK, 5000])
            for kind in io.BytesIO, Pipe:
                assert ranged(kind(blob), (start, stop), pool, **public) == GROWING[start:stop]
            file.seek(start)
            assert file.read(stop - start) == GROWING[start:stop]


@pytest.mark.parametrize("kind", [io.BytesIO, Pipe])
def test_chunks_that_go_through_threads(pool, kind):
    data = b"".join(bases(n << 18, n).ljust(2 << 20, b"A") for n in (2, 4, 1, 8)) + b"end"
    blob = ese.encrypt(data, pool=pool, chunk="2M", entropy=0.999)
    assert ranged(kind(blob), "5M:", pool) == data[5 << 20 :]
    with ese.open(kind(blob), pool=pool) as file:
        assert file.read() == data


@pytest.mark.parametrize("data", [b"", noise(2048), noise(2500)], ids=len)
def test_open_ends_and_units(pool, data):
    blob = ese.encrypt(data, pool=pool, **QUICK)
    spans = {":": data, "1k:": data[1024:], ":1.5KiB": data[:1536], "2000:1G": data[2000:], "1T:": b""}
    assert {span: ranged(io.BytesIO(blob), span, pool) for span in spans} == spans
    with ese.open(Pipe(blob), pool=pool) as file:
        assert not file.seekable()
        assert (file.read(), file.read(), file.tell()) == (data, b"", len(data))


@pytest.mark.parametrize("span", ["5", "1:2:3", "-1:", "a:b", "9:3", (1,), 7])
def test_a_bad_range_is_a_usage_error(pool, span):
    with pytest.raises(ese.UsageError):
        ranged(io.BytesIO(), span, pool)


@pytest.mark.parametrize("chunks", [1, 2, 3, 6])
def test_a_cut_or_extended_file_fails_at_open(pool, chunks):
    blob = ese.encrypt(GROWING[: chunks * CHUNK], pool=pool, **QUICK)
    starts = layout(blob)[1][:-1]
    cuts = [blob[:size] for size in {*range(0, len(blob), 13), *starts, len(blob) - 1}]
    holes = [blob[:start] + blob[start + 1 :] for start in starts]
    longer = [blob + more for more in (b"\n", bytes(8), blob, *(blob[start:] for start in starts))]
    for bad in [*cuts, *holes, *longer, flipped(blob, len(blob) - 50)]:
        with pytest.raises(ese.DamagedFile):
            ese.open(io.BytesIO(bad), pool=pool)
    with pytest.raises(ese.DamagedFile):
        ranged(Pipe(blob[:-1]), ":1", pool)


def test_only_the_needed_frames_must_be_sound(pool):
    blob = ese.encrypt(GROWING, pool=pool, **QUICK)
    heads, starts = layout(blob)
    needed = {n for n in range(15) if heads[n].public_bytes} | {14, len(heads) - 1}
    for number in range(len(heads)):
        bad = io.BytesIO(flipped(blob, starts[number + 1] - 50))
        if number in needed:
            with pytest.raises(ese.DamagedFile):
                ranged(bad, "14K:15K", pool)
        else:
            assert ranged(bad, "14K:15K", pool) == GROWING[14 * CHUNK : 15 * CHUNK]


def test_a_swapped_frame_is_refused_and_ends_the_reader(pool):
    data = noise(20 * CHUNK)
    blob = ese.encrypt(data, pool=pool, no_pack=True, **QUICK)
    a, b, c = layout(blob)[1][12:15]
    with ese.open(io.BytesIO(blob[:a] + blob[b:c] + blob[a:b] + blob[c:]), pool=pool) as file:
        assert file.read(10) == data[:10]
        for position in 12 * CHUNK, 0, 11:
            file.seek(position)
            with pytest.raises(ese.DamagedFile):
                file.read(1)


def test_a_short_range_reads_little_and_small_seeks_nothing(pool):
    stream = Counted(ese.encrypt(noise(300 * CHUNK), pool=pool, no_pack=True, **QUICK))
    with ese.open(stream, pool=pool) as file:
        for position in [129 * CHUNK - 1, 129 * CHUNK] * 50:
            file.seek(position)
            file.read(1)
    assert stream.count < 12 * CHUNK


def test_a_container_may_start_within_a_stream(pool):
    stream = io.BytesIO(b"before" + ese.encrypt(GROWING, pool=pool, **QUICK))
    stream.seek(6)
    assert ranged(stream, "12K:13K", pool) == GROWING[12 * CHUNK : 13 * CHUNK]


@pytest.mark.parametrize("defer_size", [None, 100])
def test_pydicom_reads_it(pool, tmp_path, defer_size):
    image = Dataset()
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
    image.SOPClassUID, image.SOPInstanceUID, image.BitsAllocated = "1.2.3", "1.2.4", 8
    image.PixelData = noise(20_000)
    image.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    ese.encrypt_file(tmp_path / "a.dcm", tmp_path / "a.ese", pool=pool, **QUICK)
    with ese.open(tmp_path / "a.ese", pool=pool) as file:
        assert pydicom.dcmread(file, defer_size=defer_size).PixelData == image.PixelData


def test_archives_and_text_read_it(pool):
    archive, text = io.BytesIO(), fastq(40)
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("reads", text)
    with ese.open(io.BytesIO(ese.encrypt(archive.getvalue(), pool=pool, **QUICK)), pool=pool) as file:
        assert zipfile.ZipFile(file).read("reads") == text

    blob, archive = ese.encrypt(text, pool=pool, **QUICK), io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as writer:
        member = tarfile.TarInfo("reads.ese")
        member.size = len(blob)
        writer.addfile(member, io.BytesIO(blob))
    for mode in "r", "r|":
        with (
            tarfile.open(fileobj=io.BytesIO(archive.getvalue()), mode=mode) as reader,
            io.TextIOWrapper(ese.open(reader.extractfile(reader.next()), pool=pool)) as lines,
        ):
            assert list(lines) == text.decode().splitlines(keepends=True)


def test_the_command(pool, run, tmp_path):
    blob = ese.encrypt(GROWING, pool=pool, **QUICK)
    (tmp_path / "a.ese").write_bytes(blob)
    decrypt = "decrypt", "--pool", pool.path, "--range", "9K:10000"
    assert run(*decrypt, "a.ese", "-o", "-").stdout == GROWING[9216:10000]
    assert run(*decrypt, "-", input=blob).stdout == GROWING[9216:10000]
    assert run(*decrypt, "a.ese").returncode == 2
    (tmp_path / "a.ese").write_bytes(blob[:-1])
    assert run(*decrypt, "a.ese", "-o", "part").returncode == 3
    assert list(tmp_path.iterdir()) == [tmp_path / "a.ese"]
