"""The FASTQ packer, the estimate of its scores, and looking through gzip."""

import bz2
import gzip
import lzma
import math
import random
import tracemalloc
from contextlib import suppress

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

import ese
import synthetic_fastq
from ese import _codecs, _estimation, kinds
from ese.errors import DamagedFile
from ese.kinds.interface import Context
from ese.packers import fastq
from ese.system.memory import Buffers
from samples import bases, noise

CLEAN = synthetic_fastq.make(400_000)
LINES = CLEAN.splitlines()
RECORDS = list(zip(LINES[::4], LINES[1::4], LINES[3::4], strict=True))
SCORES = b"".join(scores + b"\n" for _, _, scores in RECORDS)


def rewrite(record):
    return b"".join(b"\n".join(record(*fields)) + b"\n" for fields in RECORDS)


def wrap(line, width=60):
    return b"\n".join(line[at : at + width] for at in range(0, len(line), width))


VARIANTS = {
    "crlf": CLEAN.replace(b"\n", b"\r\n"),
    "wrapped": rewrite(lambda n, b, q: (n, wrap(b), b"+", wrap(q))),
    "wrapped scores, crlf": rewrite(lambda n, b, q: (n, b, b"+", wrap(q, 50))).replace(b"\n", b"\r\n"),
    "name after plus": rewrite(lambda n, b, q: (n, b, b"+" + n[1:], q)),
    "lower case": rewrite(lambda n, b, q: (n, b.lower(), b"+", q)),
    "rna": rewrite(lambda n, b, q: (n, b.replace(b"T", b"U"), b"+", q)),
    "blank lines": rewrite(lambda n, b, q: (n, b, b"+", q, b"")),
    "byte order mark": b"\xef\xbb\xbf" + CLEAN,
    "no final newline": CLEAN[:-1],
    "cut last record": CLEAN[:-99],
    "cut first record": CLEAN[99:],
}


def pack(text, threads=None):
    return b"".join(block.packed for block in fastq.pack(memoryview(text), threads, Buffers()))


def unpack(packed, size):
    text = bytearray(size)
    fastq.unpack_into(memoryview(packed), memoryview(text), 2)
    return text


def evidence(data, chunk=1 << 26):
    view = memoryview(data)
    kind = kinds.recognise(view[:chunk], Context(None, Buffers(), assess=True, assess_general=False))
    starts = range(0, len(data), chunk)
    return [kind.examine(view[at : at + chunk], at, at + chunk >= len(data)).evidence for at in starts]


@pytest.fixture
def estimate(tmp_path):
    def run(data, **options):
        (tmp_path / "reads").write_bytes(data)
        return ese.estimate(tmp_path / "reads", **options)

    return run


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_comes_back_and_needs_as_little_key(name, estimate):
    text = VARIANTS[name]
    assert unpack(pack(text), len(text)) == text
    assert estimate(text).key_bytes == pytest.approx(estimate(CLEAN).key_bytes, rel=0.03)


def test_key_is_far_below_zstd_and_a_one_time_pad(estimate):
    assert estimate(CLEAN).key_bytes < 0.55 * len(zstandard.compress(CLEAN, 3))


@pytest.mark.parametrize("chunk", ["1K", "70K", "64M"])
@pytest.mark.parametrize("zipped", [False, True])
def test_records_may_straddle_chunks(tmp_path, chunk, zipped):
    data = CLEAN[:20_000] if chunk == "1K" else CLEAN
    data = gzip.compress(data) if zipped else data
    with ese.KeyPool.create(tmp_path / "pool") as pool:
        assert ese.decrypt(ese.encrypt(data, pool=pool, chunk=chunk), pool=pool) == data


def test_blocks_lose_no_record_and_do_not_depend_on_the_threads(monkeypatch):
    monkeypatch.setattr(fastq, "BLOCK_BYTES", 50_000)
    blocks = fastq.pack(memoryview(CLEAN), 3, Buffers())
    assert len(blocks) > 5
    assert b"".join(block.scores for block in blocks) == SCORES
    assert b"".join(block.packed for block in blocks) == pack(CLEAN, 1)
    assert unpack(pack(CLEAN), len(CLEAN)) == CLEAN


def test_overlapping_reads_of_either_strand_cost_well_under_two_bits_a_base():
    rng, genome = random.Random(0), bases(10_000)
    strands = genome, genome[::-1].translate(bytes.maketrans(b"ACGT", b"TGCA"))
    reads = [rng.choice(strands)[rng.randrange(9800) :][:200] for _ in range(1000)]
    text = b"".join(b"@\n%s\n+\n%s\n" % (read, b"I" * 200) for read in reads)
    assert 8 * len(pack(text)) < 0.8 * 200 * len(reads)


@st.composite
def odd_records(draw):
    name = "".join(
        draw(st.lists(st.sampled_from([*"019a:. \r\0é", "999999999", ":" * 50]), max_size=9))
    ).encode()
    read = draw(st.text("ACGTUacgtN.", max_size=12)).encode()
    scores = draw(st.text("!+@I~", min_size=len(read), max_size=len(read))).encode()
    lines = b"@" + name, wrap(read, draw(st.integers(1, 14))), b"+" + name * draw(st.booleans())
    record = b"\n".join([*lines, wrap(scores, draw(st.integers(1, 14))), b""])
    return record.replace(b"\n", draw(st.sampled_from([b"\n", b"\r\n"])))


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(odd_records() | st.binary(max_size=4), max_size=8))
def test_the_coder_restores_odd_records_without_the_fallback(pieces):
    text = CLEAN[:2000] + b"\n" + b"".join(pieces)
    coded, odd, _, _ = _codecs.fastq_pack(text, bytearray(4 * len(text)))
    restored = bytearray(len(text))
    assert _codecs.fastq_unpack(coded, odd, restored)
    assert restored == text


def test_a_block_that_the_coder_refuses_goes_to_zstd():
    text = b"@a\nA\n+\nI\n"
    assert _codecs.fastq_pack(text, bytearray(4 * len(text))) is None
    assert unpack(pack(text), len(text)) == text


def test_damaged_streams_are_refused_or_stay_in_bounds():
    text, rng = VARIANTS["wrapped"][:3000], random.Random(0)
    packed = pack(text)
    for size in range(0, len(packed), 7):
        with pytest.raises(DamagedFile):
            unpack(packed[:size], len(text))
    for _ in range(500):
        damaged, room = bytearray(packed), bytearray(len(text) + 64)
        damaged[rng.randrange(len(packed))] ^= 1 << rng.randrange(8)
        with suppress(DamagedFile):
            fastq.unpack_into(memoryview(damaged), memoryview(room)[32:-32], 2)
        assert room[:32] == room[-32:] == bytes(32)


def test_the_model_is_close_to_a_known_entropy_and_beats_general_compressors():
    scores = noise(100_000).translate(b"FFFF::,#" * 32)
    assert _estimation.fastq_score_bits(scores) == pytest.approx(1.75 * len(scores), rel=0.02)
    assert _estimation.fastq_score_bits(SCORES) / 8 < min(
        len(bz2.compress(SCORES)), len(lzma.compress(SCORES))
    )


@pytest.mark.parametrize("zipped", [False, True])
def test_names_bases_and_constant_scores_earn_nothing(estimate, zipped):
    text = rewrite(lambda n, b, q: (n, b[: 50 + sum(b) % 100], b"+", b"I" * (50 + sum(b) % 100)))
    assert estimate(gzip.compress(text) if zipped else text).entropy_bits == 0


def test_a_long_read_in_a_small_chunk_is_still_fastq():
    text = b"@read\n%s\n+\n%s\n" % (bases(5000), b"I" * 5000)
    assert {(found.kind, found.material) for found in evidence(text, 1024)} == {("fastq", b"")}


MEMBERS = [gzip.compress(CLEAN[at : at + 30_000]) for at in range(0, len(CLEAN), 30_000)]
ZIPPED = gzip.compress(CLEAN)


@pytest.mark.parametrize(
    "data",
    [ZIPPED, b"".join(MEMBERS), gzip.compress(b"").join([b"", *MEMBERS, b""]), ZIPPED + bytes(9000)],
    ids=["plain", "members", "empty members", "zero padding"],
)
def test_gzip_is_credited_on_its_scores(data):
    (found,) = evidence(data)
    assert found.material == SCORES
    assert "less key: gzip -dc" in found.note
    lines = [line for found in evidence(data, 20_000) for line in found.material.splitlines()]
    assert set(lines) <= set(SCORES.splitlines())
    assert len(lines) >= len(RECORDS) - math.ceil(len(data) / 20_000)


def test_the_advice_gives_the_saving(estimate):
    saving = 1 - estimate(CLEAN).key_bytes / estimate(ZIPPED).key_bytes
    figure = evidence(ZIPPED)[0].note.split("%")[0].split()[-1]
    assert int(figure) == pytest.approx(100 * saving, abs=5)


@pytest.mark.parametrize(
    "data",
    [ZIPPED[:-3], ZIPPED[:50_000], ZIPPED[:-8] + bytes(8), ZIPPED + b"garbage", ZIPPED[:9000] + noise(9000)],
    ids=["no trailer", "cut", "wrong checksum", "trailing garbage", "noise"],
)
def test_damaged_gzip_earns_nothing(data, estimate):
    assert estimate(data).entropy_bits == 0


def test_gzip_of_other_data_earns_nothing(estimate):
    assert estimate(gzip.compress(bases(100_000))).entropy_bits == 0


def test_a_bomb_is_refused_in_little_memory():
    bomb = MEMBERS[0] + gzip.compress(bytes(4 << 20)) * 1000
    tracemalloc.start()
    (found,) = evidence(bomb)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert not found.material
    assert "times its size" in found.note
    assert peak < 64 << 20
