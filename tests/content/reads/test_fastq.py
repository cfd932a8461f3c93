"""The FASTQ codec, and the estimate of its scores."""

import bz2
import gzip
import lzma
import random
from contextlib import suppress

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

import ese
import synthetic_fastq
from ese import _codecs, _estimation
from ese.content.codecs import Context
from ese.content.reads import codec
from ese.errors import DamagedFile
from ese.system.memory import Buffers
from examining import estimate, evidence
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


def pack(text, threads=2):
    return bytes(codec.pack(memoryview(text), Context(threads, Buffers())).data)


def unpack(packed, size):
    text = bytearray(size)
    codec.unpack_into(memoryview(packed), memoryview(text), Context(2, Buffers()))
    return text


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_comes_back_and_needs_as_little_key(name):
    text = VARIANTS[name]
    assert unpack(pack(text), len(text)) == text
    assert estimate(text).key_bytes == pytest.approx(estimate(CLEAN).key_bytes, rel=0.03)


def test_key_is_far_below_zstd_and_a_one_time_pad():
    assert estimate(CLEAN).key_bytes < 0.55 * len(zstandard.compress(CLEAN, 3))


@pytest.mark.parametrize("chunk", ["1K", "70K", "64M"])
@pytest.mark.parametrize("zipped", [False, True])
def test_records_may_straddle_chunks(tmp_path, chunk, zipped):
    data = CLEAN[:20_000] if chunk == "1K" else CLEAN
    data = gzip.compress(data) if zipped else data
    with ese.KeyPool.create(tmp_path / "pool") as pool:
        assert ese.decrypt(ese.encrypt(data, pool=pool, chunk=chunk), pool=pool) == data


def test_blocks_lose_no_record_and_do_not_depend_on_the_threads(monkeypatch):
    monkeypatch.setattr(codec, "BLOCK_BYTES", 50_000)
    packed = codec.pack(memoryview(CLEAN), Context(3, Buffers()))
    assert int.from_bytes(packed.data[:4], "little") < len(CLEAN) / 5  # the first block's text
    assert packed.scores == SCORES
    assert packed.data == pack(CLEAN, 1)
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
            codec.unpack_into(memoryview(damaged), memoryview(room)[32:-32], Context(2, Buffers()))
        assert room[:32] == room[-32:] == bytes(32)


def test_the_model_is_close_to_a_known_entropy_and_beats_general_compressors():
    scores = noise(100_000).translate(b"FFFF::,#" * 32)
    assert _estimation.fastq_score_bits(scores) == pytest.approx(1.75 * len(scores), rel=0.02)
    assert _estimation.fastq_score_bits(SCORES) / 8 < min(
        len(bz2.compress(SCORES)), len(lzma.compress(SCORES))
    )


@pytest.mark.parametrize("zipped", [False, True])
def test_names_bases_and_constant_scores_earn_nothing(zipped):
    text = rewrite(lambda n, b, q: (n, b[: 50 + sum(b) % 100], b"+", b"I" * (50 + sum(b) % 100)))
    assert estimate(gzip.compress(text) if zipped else text).entropy_bits == 0


def test_a_long_read_in_a_small_chunk_is_still_fastq():
    text = b"@read\n%s\n+\n%s\n" % (bases(5000), b"I" * 5000)
    assert {(found.kind, found.material) for found in evidence(text, 1024)} == {("fastq", b"")}
