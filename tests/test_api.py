import gzip
import io
import os
import threading
from itertools import pairwise

import pytest

import ese
from ese.pool import keys_of
from samples import bases, fastq, noise

MIB = 1 << 20


def encrypt(data, pool, **options):
    container = io.BytesIO()
    report = ese.encrypt_file(io.BytesIO(data), container, pool=pool, **options)
    return container.getvalue(), report


class Trickle(io.RawIOBase):
    """A pipe that gives a little at a time."""

    def __init__(self, data, step):
        self.data, self.step = io.BytesIO(data), step

    def readinto(self, buffer):
        return self.data.readinto(buffer[: self.step])


@pytest.mark.parametrize("size", [0, 1, 32, 33, 1023, 1024, 1025, 2048, 5000])
@pytest.mark.parametrize(
    "options",
    [{}, {"credit_general": True}, {"no_pack": True}, {"entropy": 1}, {"no_pack": True, "entropy": 1}],
)
def test_round_trip(pool, size, options):
    blob, report = encrypt(bases(size), pool, chunk="1K", **options)
    assert ese.decrypt(blob, pool=pool) == bases(size)
    assert report.chunks == max(1, -(-size // 1024))
    assert (report.source_bytes, report.container_bytes) == (size, len(blob))


@pytest.mark.parametrize("options", [{"threads": 1}, {"no_pack": True, "entropy": 0.99}])
def test_chunks_that_go_through_threads_and_reused_buffers(pool, options):
    data = bytes(2 * MIB) + bases(3 * MIB) + noise(5 * MIB) + bytes(5 * MIB + 1)
    container, output = io.BytesIO(), io.BytesIO()
    threads = threading.active_count()
    ese.encrypt_file(Trickle(data, 100_003), container, pool=pool, chunk="2M", **options)
    ese.decrypt_file(Trickle(container.getvalue(), 100_003), output, pool=pool)
    assert output.getvalue() == data
    assert threading.active_count() == threads


def test_key_follows_the_formula(pool):
    _, report = encrypt(noise(8 * MIB), pool, no_pack=True, entropy=0.875, scheme="public-string")
    assert report.entropy_bits == 7 * 8 * MIB
    assert report.key_bytes == MIB + 32 + 17 + 32 + 32


def test_key_length():
    assert ese.key_length(8000, 7000) == 1256
    assert ese.key_length(8000, 7000, security=64) == 1128
    assert ese.key_length(8000, 100) == 8000
    for n, t in [(8, 9), (8, -1), (8, 1.5)]:
        with pytest.raises(ese.UsageError):
            ese.key_length(n, t)


def test_reports_agree_with_each_other_and_with_the_pool(pool):
    blob, report = encrypt(fastq(50), pool, chunk="2K")
    inspection = ese.inspect(io.BytesIO(blob))
    assert inspection == ese.verify(io.BytesIO(blob), pool=pool)
    ranges = sorted(inspection.key_ranges)
    assert report.key_bytes == sum(piece.length for piece in ranges) == pool.status().spent_bytes
    assert all(a.block != b.block or a.offset + a.length <= b.offset for a, b in pairwise(ranges))
    assert report.guarantee == inspection.guarantee == "computational"


def test_physical_key_is_unconditional_only_without_a_generated_x(stocked):
    pool = stocked(physical=True)
    assert encrypt(noise(2000), pool)[1].guarantee == "unconditional, given t"
    assert (
        encrypt(bases(1024) + noise(1024), pool, chunk="1K", scheme="public-string", credit_general=True)[
            1
        ].guarantee
        == "computational"
    )


def test_a_wrong_pool_is_not_damage(pool, tmp_path):
    with ese.KeyPool.create(tmp_path / "other") as other, pytest.raises(ese.KeyNotFound):
        ese.decrypt(ese.encrypt(b"secret", pool=pool), pool=other)


def test_key_is_wiped_after_use(pool, monkeypatch):
    keys, read = [], keys_of(pool).read
    monkeypatch.setattr(keys_of(pool), "read", lambda ranges: keys.append(read(ranges)) or keys[-1])
    ese.decrypt(ese.encrypt(bases(5000), pool=pool), pool=pool)
    assert [any(key) for key in keys if len(key) > 32] == [False, False]


@pytest.mark.parametrize(
    "options",
    [
        {"chunk": 1023},
        {"chunk": "3G"},
        {"chunk": "big"},
        {"entropy": 1.01},
        {"entropy": float("nan")},
        {"margin": -0.1},
        {"security": 0},
        {"threads": 0},
        {"scheme": "rot13"},
        {"credit_general": "no"},
    ],
)
def test_bad_options_spend_nothing(pool, options):
    with pytest.raises(ese.UsageError):
        ese.encrypt(b"data", pool=pool, **options)
    assert pool.status().leases == 0


def test_a_check_needs_no_pool_and_leaves_no_trace(tmp_path, private_home):
    (data := tmp_path / "data").write_bytes(b"text")
    ese.check_encryption(data, tmp_path / "new")
    for dst, options, cause in [
        (data, {"force": True}, "both the input and the output"),
        (tmp_path / "no" / "folder", {}, "cannot write"),
        (None, {"chunk": 1}, "chunk must be"),
        (None, {"public": data}, "too short"),
    ]:
        with pytest.raises(ese.Error, match=cause):
            ese.check_encryption(data, dst, **options)
    assert [*tmp_path.iterdir(), *private_home.iterdir()] == [data]


def test_an_existing_output_is_kept_and_spends_nothing(pool, tmp_path):
    source, output, link = tmp_path / "source", tmp_path / "output", tmp_path / "link"
    source.write_bytes(b"new")
    output.write_bytes(b"old")
    os.link(source, link)
    with pytest.raises(ese.FileError, match="exists"):
        ese.encrypt_file(source, output, pool=pool)
    with pytest.raises(ese.UsageError, match="both"):
        ese.encrypt_file(source, link, pool=pool, force=True)
    with pytest.raises(ese.DamagedFile):
        ese.decrypt_file(source, output, pool=pool, force=True)
    assert (source.read_bytes(), output.read_bytes(), pool.status().leases) == (b"new", b"old", 0)


def test_a_source_that_changes_is_an_error(pool, tmp_path, monkeypatch):
    source, lease = tmp_path / "source", keys_of(pool).lease
    source.write_bytes(bases(3000))

    def cut_the_source(**request):
        os.truncate(source, 2000)
        return lease(**request)

    monkeypatch.setattr(keys_of(pool), "lease", cut_the_source)
    with pytest.raises(ese.FileError, match="changed"):
        ese.encrypt_file(source, tmp_path / "output", pool=pool, chunk="1K")
    assert list(tmp_path.iterdir()) == [source]


def test_a_gzip_stream_is_read_to_its_own_end(pool, tmp_path):
    (tmp_path / "data.gz").write_bytes(gzip.compress(bytes(300_000)))
    with gzip.open(tmp_path / "data.gz") as stream:
        assert ese.encrypt_file(stream, io.BytesIO(), pool=pool).source_bytes == 300_000


@pytest.mark.parametrize(("size", "chunk"), [(0, "1K"), (4096, "1K"), (5000, "1K"), (5 * MIB, "2M")])
def test_open_writes_and_reads(pool, tmp_path, size, chunk):
    data, step = noise(size), size // 7 + 1
    with ese.open(tmp_path / "file", "wb", pool=pool, chunk=chunk) as file:
        for start in range(0, size, step):
            file.write(data[start : start + step])
    with ese.open(tmp_path / "file", "rb", pool=pool) as file:
        assert file.read(10) + file.read() == data
        assert file.read() == b""


def test_open_gives_lines(pool):
    with ese.open(io.BytesIO(ese.encrypt(fastq(30), pool=pool, chunk="1K")), pool=pool) as file:
        assert list(file) == fastq(30).splitlines(keepends=True)


def test_only_a_clean_close_leaves_a_file(pool, tmp_path):
    with pytest.raises(KeyError), ese.open(tmp_path / "failed", "wb", pool=pool, chunk="1K") as file:
        file.write(bases(5000))
        raise KeyError
    with pytest.warns(RuntimeWarning, match="never closed"):
        ese.open(tmp_path / "forgotten", "wb", pool=pool).write(b"data")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("between", [lambda file: file, io.BufferedWriter])
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_wrapper_that_is_collected_commits_nothing(pool, tmp_path, between):
    with pytest.warns(RuntimeWarning, match="never closed"):
        io.TextIOWrapper(between(ese.open(tmp_path / "forgotten", "wb", pool=pool))).write("half")
    assert list(tmp_path.iterdir()) == []
    with ese.open(tmp_path / "kept", "wb", pool=pool) as file:
        io.TextIOWrapper(between(file)).write("one")
        file.write(b" two")
    assert ese.decrypt((tmp_path / "kept").read_bytes(), pool=pool) == b"one two"


def test_the_pool_is_found_as_the_command_finds_it(pool, run, tmp_path, private_home, monkeypatch):
    with pytest.raises(ese.PoolError, match="no key pool"):
        ese.encrypt(b"data")
    assert list(private_home.iterdir()) == []
    run("encrypt", "-", "-o", "a.ese", input=b"data")
    with ese.open(tmp_path / "a.ese") as file:
        assert file.read() == b"data"
    monkeypatch.setenv("ESE_POOL", str(pool.path))
    assert ese.decrypt(ese.encrypt(b"data"), pool=str(pool.path)) == b"data"
    assert pool.status().leases == 1


def test_a_reader_that_failed_never_yields_again(pool):
    blob = bytearray(ese.encrypt(noise(3072), pool=pool, chunk="1K"))
    blob[len(blob) // 2] ^= 1
    with ese.open(io.BytesIO(blob), pool=pool) as file:
        assert file.read(1024) == noise(3072)[:1024]
        for _ in range(3):
            with pytest.raises(ese.DamagedFile, match="frame 1"):
                file.read(1)


@pytest.mark.parametrize("job", [ese.encrypt_file, ese.decrypt_file])
def test_an_output_never_replaces_a_file_of_the_pool(job, pool, tmp_path):
    container = ese.encrypt(b"reads", pool=pool)
    (tmp_path / "link").symlink_to(pool.path)
    with pytest.raises(ese.Error, match="inside the pool"):
        job(io.BytesIO(container), tmp_path / "link" / "ledger.sqlite", pool=pool, force=True)
    with ese.KeyPool.open(pool.path) as reopened:
        assert ese.decrypt(container, pool=reopened) == b"reads"


def test_a_text_wrapper_that_fails_leaves_the_old_file(pool, tmp_path):
    path = tmp_path / "notes.ese"
    with io.TextIOWrapper(ese.open(path, "wb", pool=pool)) as text:
        text.write("whole")
    with pytest.raises(KeyError), io.TextIOWrapper(ese.open(path, "wb", pool=pool, force=True)) as text:
        text.write("half")
        raise KeyError
    assert ese.decrypt(path.read_bytes(), pool=pool) == b"whole"


def test_a_file_can_be_written_within_an_exception_handler(pool, tmp_path):
    try:
        raise KeyError
    except KeyError:
        with io.TextIOWrapper(ese.open(tmp_path / "log.ese", "wb", pool=pool)) as text:
            text.write("failed")
    assert ese.decrypt((tmp_path / "log.ese").read_bytes(), pool=pool) == b"failed"
