"""Public files, and the check for bytes that are plainly not random."""

import base64
import bz2
import gzip
import io
import lzma
import os

import pytest
import xxhash
import zstandard

import ese
import plain_container as plain
from ese.system.randomness import RandomnessCheck
from samples import fastq, noise

MIB = 1 << 20
X = noise(100_000, "x")
GROWING = b"".join(noise(size, size).ljust(1024) for size in (300, 100, 600, 900))
OPTIONS = {"chunk": "1K", "entropy": 0.9}

NOT_RANDOM = {
    "zeros": lambda: bytes(5000),
    "ones": lambda: b"\xff" * 300,
    "text": lambda: "größe ".encode() + fastq(20),
    "hex": lambda: noise(200).hex().encode(),
    "base64": lambda: base64.encodebytes(noise(200)),
    "utf-16 hex": lambda: noise(200).hex().encode("utf-16"),
    "counter": lambda: bytes(range(256)) * 8,
    "long period": lambda: noise(MIB + 7) * 2,
    "late period": lambda: noise(100, 1) + noise(MIB - 9) * 3,
    "unfilled end": lambda: noise(MIB) + bytes(4096),
    "skewed": lambda: noise(60_000).translate(bytes([1, *range(1, 256)])).replace(b"\x02", b"\x03"),
    "gzip": lambda: gzip.compress(fastq(20)),
    "bzip2": lambda: bz2.compress(fastq(20)),
    "xz": lambda: lzma.compress(fastq(20)),
    "zstd": lambda: zstandard.compress(noise(5000)),
}


@pytest.fixture
def public(tmp_path):
    (tmp_path / "x").write_bytes(X)
    return tmp_path / "x"


@pytest.mark.parametrize("name", NOT_RANDOM)
def test_what_is_not_random_costs_no_key(way, pool, public, name):
    public.write_bytes(content := NOT_RANDOM[name]())
    with pytest.raises(ese.PublicFileError, match="not random"):
        way.encrypt(noise(len(content) * 998 // 1000, 9), pool=pool, public=public, no_pack=True, entropy=1)
    assert pool.status().spent_bytes == 0


def test_random_bytes_pass_in_any_pieces():
    for seed in range(300):
        check = RandomnessCheck()
        for number, size in enumerate([[1, 15, 256, 4096, 5000][seed % 5], 0, 3, 16, 64, 9000]):
            assert check.flaw(memoryview(noise(size, f"{seed} {number}"))) is None
    assert RandomnessCheck().flaw(memoryview(noise(5 * MIB))) is None
    for start in b"\x1f\x8b", b"\xff\xd8\xff", b"BZh":
        assert RandomnessCheck().flaw(memoryview(start + X)) is None


def test_a_short_file_or_the_input_costs_no_key(way, pool, public):
    for data, cause in (noise(len(X) + 1), "too short"), (X[:5000], "the input itself"):
        with pytest.raises(ese.PublicFileError, match=cause):
            way.encrypt(data, pool=pool, public=public, entropy=0.9)
        with pytest.raises(ese.PublicFileError, match=cause):
            ese.estimate(io.BytesIO(data), public=public, entropy=0.9)
    assert pool.status().spent_bytes == 0


def test_a_file_too_short_for_a_later_chunk_costs_no_key(way, pool, public):
    chunk = len(X) + 1024
    data = noise(chunk // 4) + bytes(chunk - chunk // 4) + noise(chunk)
    with pytest.raises(ese.PublicFileError, match="too short"):
        way.encrypt(data, pool=pool, public=public, chunk=chunk, entropy=0.9)
    assert pool.status().spent_bytes == 0


def test_a_pipe_is_refused(way, pool, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ese.PublicFileError, match="regular file"):
        way.encrypt(b"data", pool=pool, public=tmp_path / "pipe")


def test_only_what_is_used_is_read_and_none_is_stored(pool, public):
    os.truncate(public, 1 << 36)
    blob = ese.encrypt(GROWING, pool=pool, public=public, **OPTIONS)
    _, frames = plain.parse(blob)
    assert [bool(frame.public) for frame in frames] == [True, False, True, True]
    assert X[:16] not in blob
    public.write_bytes(X[: sum(frame.public for frame in frames)])
    with ese.open(io.BytesIO(blob), pool=pool, public=public) as file:
        assert file.read() == GROWING


def test_every_used_byte_counts_and_is_not_called_damage(way, pool, public):
    blob = ese.encrypt(GROWING, pool=pool, public=public, **OPTIONS)
    used = sum(frame.public for frame in plain.parse(blob)[1])
    for at in [*range(0, used, 13), used - 1]:
        public.write_bytes(X[:at] + bytes([X[at] ^ 0x80]) + X[at + 1 : used])
        with pytest.raises(ese.PublicFileError, match="not the one used"):
            way.decrypt(blob, pool=pool, public=public)
    public.write_bytes(X[: used - 1])
    with pytest.raises(ese.PublicFileError, match="too short"):
        way.decrypt(blob, pool=pool, public=public)
    with pytest.raises(ese.PublicFileError, match="--public"):
        way.decrypt(blob, pool=pool)


def test_the_tags_cover_x_itself(way, pool, public, monkeypatch):
    monkeypatch.setattr(xxhash, "xxh3_128_digest", lambda data: bytes(16))
    blob = ese.encrypt(GROWING, pool=pool, public=public, **OPTIONS)
    public.write_bytes(X[:500] + X[501:])
    with pytest.raises(ese.DamagedFile, match="tags"):
        way.decrypt(blob, pool=pool, public=public)


def test_damage_is_not_blamed_on_the_public_file(way, pool, public):
    blob = ese.encrypt(noise(48), pool=pool, public=public, no_pack=True, entropy=1)
    for at in range(len(blob)):
        with pytest.raises(ese.DamagedFile):
            way.decrypt(blob[:at] + bytes([blob[at] ^ 2]) + blob[at + 1 :], pool=pool, public=public)


def test_a_file_that_is_replaced_meanwhile_leaves_no_container(pool, public, tmp_path):
    (tmp_path / "new").write_bytes(noise(5000))
    with (
        pytest.raises(ese.PublicFileError, match="changed"),
        ese.open(tmp_path / "a.ese", "wb", pool=pool, public=public, **OPTIONS) as file,
    ):
        file.write(GROWING)
        (tmp_path / "new").replace(public)
    assert not (tmp_path / "a.ese").exists()


def test_the_commands(run, public, tmp_path):
    for name in "ab":
        (tmp_path / name).write_bytes(fastq(100, name))
    for command, status, words in [
        ("estimate a b --public x", 0, "total"),
        ("encrypt a --public x --scheme small-bias", 2, "no public string"),
        ("encrypt a --public missing", 1, "public file missing"),
        ("encrypt a --public x -o x --force", 2, "both the public file and the output"),
        ("encrypt a b --public x", 0, "SHA-256"),
        ("verify a.ese", 1, "--public"),
        ("verify a.ese --public a", 1, "not the one used"),
        ("verify a.ese b.ese --public x", 0, "OK"),
        ("decrypt a.ese --public x -o x --force", 2, "both the public file and the output"),
        ("decrypt a.ese --public x -o back", 0, "back"),
        ("pool export --for a.ese --public x -o key", 0, "Exported"),
        ("pool burn --for a.ese --public x --yes", 0, "Burned"),
    ]:
        done = run(*command.split())
        assert (done.returncode, words in (done.stdout + done.stderr).decode()) == (status, True), command
    assert (tmp_path / "back").read_bytes() == fastq(100, "a")
    assert public.read_bytes() == X
