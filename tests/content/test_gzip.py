"""FASTQ in gzip is credited on the scores inside."""

import gzip
import math
import tracemalloc

import pytest

import synthetic_fastq
from examining import estimate, evidence
from samples import bases, noise

CLEAN = synthetic_fastq.make(400_000)
SCORES = b"".join(CLEAN.splitlines(keepends=True)[3::4])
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
    assert len(lines) >= SCORES.count(b"\n") - math.ceil(len(data) / 20_000)


def test_the_advice_gives_the_saving():
    saving = 1 - estimate(CLEAN).key_bytes / estimate(ZIPPED).key_bytes
    figure = evidence(ZIPPED)[0].note.split("%")[0].split()[-1]
    assert int(figure) == pytest.approx(100 * saving, abs=5)


@pytest.mark.parametrize(
    "data",
    [ZIPPED[:-3], ZIPPED[:50_000], ZIPPED[:-8] + bytes(8), ZIPPED + b"garbage", ZIPPED[:9000] + noise(9000)],
    ids=["no trailer", "cut", "wrong checksum", "trailing garbage", "noise"],
)
def test_damaged_gzip_earns_nothing(data):
    assert estimate(data).entropy_bits == 0


def test_gzip_of_other_data_earns_nothing():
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
