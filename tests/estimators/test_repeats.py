import gzip
import io
import multiprocessing
import pickle
import random
import sqlite3
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import pytest
from pydicom.data import get_testdata_file

import ese
from ese.estimators.credit import Credit, assess
from ese.estimators.interface import Evidence
from ese.pool import keys_of
from ese.pool.store.ledger import Records
from samples import bases, fastq, noise


def earned(data, pool, **options):
    return ese.encrypt_file(
        io.BytesIO(data), io.BytesIO(), pool=pool, credit_general=True, **options
    ).entropy_bits


def assessed(material, size, lines=False):
    return assess(Evidence("test", Fraction(0), material, lines, {"true": size}), size, Fraction(0), {}, [])


def after(first, second):
    return second.credit(first.levels(), Credit()).entropy_bits


def records(data):
    lines = data.splitlines(keepends=True)
    return [b"".join(lines[start : start + 4]) for start in range(0, len(lines), 4)]


READS = fastq(3000)
AGAIN = {
    "same": READS,
    "shifted": b"".join(records(READS)[1:]),
    "gzip": gzip.compress(READS, 1),
    "crlf": READS.replace(b"\n", b"\r\n"),
    "renamed": READS.replace(b"@run", b"@other"),
    "reordered": b"".join(random.Random(0).sample(records(READS), 3000)),
    "subsampled": b"".join(records(READS)[::5]),
}


@pytest.mark.parametrize("form", AGAIN)
def test_the_same_reads_earn_next_to_nothing(pool, form):
    assert earned(READS, pool) > 0
    assert earned(AGAIN[form], pool) <= 0.02 * ese.estimate(io.BytesIO(AGAIN[form])).entropy_bits


@pytest.mark.parametrize("chunks", [("64M", "4K"), ("4K", "64M"), ("10K", "33K")])
@pytest.mark.parametrize("data", [READS, bases(300_000)], ids=["reads", "general"])
def test_another_chunk_size_earns_next_to_nothing(pool, data, chunks):
    first, second = (earned(data, pool, chunk=chunk) for chunk in chunks)
    assert second < 0.03 * first


@pytest.mark.parametrize("size", [100, 1000, 50_000])
def test_data_first_encrypted_on_the_users_word_is_remembered(pool, size):
    assert earned(bases(size), pool, entropy=0.5) == earned(bases(size), pool, entropy=0.5) > 0
    assert earned(bases(size), pool) == 0


@pytest.mark.parametrize("data", [READS, AGAIN["gzip"], bases(300_000)], ids=["reads", "gzip", "general"])
@pytest.mark.parametrize("chunks", [("64M", "70K"), ("70K", "64M"), ("16K", "64M"), ("64M", "16K")])
def test_a_file_that_was_not_even_packed_is_remembered(pool, data, chunks):
    earned(data, pool, entropy=0.5, no_pack=True, chunk=chunks[0])
    assert earned(data, pool, chunk=chunks[1]) == 0
    assert earned(bases(9000, seed=1), pool) > 0


def test_a_shared_header_is_no_repeat_of_a_file_taken_on_trust(pool):
    earned(bases(2000) + bases(100_000, seed=1), pool, entropy=0.5, no_pack=True)
    assert earned(bases(2000) + bases(100_000, seed=2), pool) > 0


def test_reads_in_gzip_that_were_taken_on_trust_are_remembered(pool):
    earned(AGAIN["gzip"], pool, entropy=0.5)
    assert earned(READS, pool) == 0


def test_a_file_that_has_grown_earns_for_its_new_part(pool):
    earned(bases(100_000), pool)
    assert earned(bases(100_000) + bases(400_000, seed=1), pool) > 0


def test_new_binned_qualities_lose_nothing():
    def qualities(seed):
        table = b"F" * 240 + b":" * 10 + b"," * 6
        return b"".join(noise(150, f"{seed}.{n}").translate(table) + b"\n" for n in range(5000))

    first, second = (assessed(qualities(seed), 35_000, lines=True) for seed in (1, 2))
    assert after(first, second) == 8 * 35_000


@pytest.mark.parametrize("pixel", [b"\0", b"\x30\xf8", b"\1\2\3"])
def test_a_repeat_costs_what_it_holds(pixel):
    blank = pixel * 400_000
    first = assessed(blank + noise(20_000), 20_000)
    assert after(first, assessed(noise(20_000) + b"\7" * 1_200_000, 20_000)) == 0
    assert after(first, assessed(blank + noise(20_000, seed=1), 20_000)) > 0.97 * 8 * 20_000


def test_the_same_pixels_under_other_tags_earn_nothing(pool):
    scan = Path(get_testdata_file("CT_small.dcm", download=False)).read_bytes()
    assert earned(scan, pool) > 0
    other = scan.replace(b"CompressedSamples", b"SomebodyElseAgain")
    assert other != scan and earned(other, pool) == 0


def test_half_a_repeat_keeps_at_most_half():
    old, new = noise(100_000), noise(100_000, seed=1)
    assert 0.4 < after(assessed(old, 100_000), assessed(new + old, 200_000)) / (8 * 200_000) <= 0.5


@pytest.mark.parametrize("copies", [2, 300])
def test_copies_within_a_chunk_count_once_though_no_estimator_sees_them(copies):
    assessment = pickle.loads(pickle.dumps(assessed(noise(5000) * copies, 5000 * copies)))
    assert assessment.credit({}, Credit()).entropy_bits <= 8 * (
        5000 + 128
    )  # the window over the first joint is new


def test_a_failed_lease_costs_no_credit(pool, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Records, "add_lease", lambda *_: 1 / 0)
        earned(bases(9000), pool)
    assert (
        earned(bases(9000), pool) == ese.estimate(io.BytesIO(bases(9000)), credit_general=True).entropy_bits
    )


def test_a_job_that_is_overtaken_gets_no_credit(pool, monkeypatch):
    lease = keys_of(pool).lease

    def overtake(**request):
        monkeypatch.undo()
        assert earned(bases(9000), pool) > 0
        return lease(**request)

    monkeypatch.setattr(keys_of(pool), "lease", overtake)
    blob = io.BytesIO()
    assert ese.encrypt_file(io.BytesIO(bases(9000)), blob, pool=pool, credit_general=True).entropy_bits == 0
    assert ese.decrypt(blob.getvalue(), pool=pool) == bases(9000)
    assert pool.status().leases == 2


def earn_in(path):
    with ese.KeyPool.open(path) as pool:
        return [earned(bases(3000, seed), pool) > 0 for seed in range(5)]


def test_of_racing_processes_one_earns_the_credit(pool):
    with multiprocessing.get_context("fork").Pool(4) as workers:
        results = workers.map(earn_in, [pool.path] * 4)
    assert [sum(winners) for winners in zip(*results, strict=True)] == [1] * 5


def test_pools_store_few_fingerprints_and_none_alike(tmp_path):
    stored = []
    for name in "ab":
        with ese.KeyPool.create(tmp_path / name) as pool:
            earned(bases(200_000), pool)
        with closing(sqlite3.connect(tmp_path / name / "ledger.sqlite")) as ledger:
            stored.append(set(ledger.execute("SELECT digest FROM recent_fingerprints")))
    assert 30 < len(stored[0]) == len(stored[1]) <= 130
    assert not stored[0] & stored[1]
