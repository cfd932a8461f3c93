import bz2
import gzip
import io
import lzma
import zipfile

import pytest
import zstandard

import ese
from ese.estimators.interface import Estimator
from samples import bases, fastq, noise

MIB = 1 << 20


def report(data, pool, **options):
    return ese.encrypt_file(io.BytesIO(data), io.BytesIO(), pool=pool, credit_general=True, **options)


def stored_zip(data):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as file:
        file.writestr("data", data)
    return archive.getvalue()


@pytest.mark.parametrize("options", [{}, {"no_pack": True}])
def test_credit_is_the_true_entropy_less_the_margin(pool, options):
    assert 0.4 <= report(bases(50_000), pool, **options).entropy_bits / 100_000 <= 0.45


def test_margin(pool):
    usual, careful = (
        ese.estimate(io.BytesIO(bases(9000)), margin=m, credit_general=True).entropy_bits for m in (None, 0.8)
    )
    assert careful == usual // 2
    assert report(bytes(1000), pool, no_pack=True, entropy=0.5, margin=0.1).entropy_bits == 3600


def test_fastq_takes_less_key_than_a_one_time_pad(pool):
    spent = report(fastq(500), pool)
    assert spent.key_bytes < 0.8 * spent.packed_bytes


@pytest.mark.parametrize("data", [noise(20_000), noise(19_000) + bytes(1000)], ids=["random", "nearly"])
def test_data_that_hardly_shrinks_gets_a_one_time_pad(pool, data):
    spent = report(data, pool)
    assert (spent.entropy_bits, spent.one_time_pad_chunks) == (0, 1)


@pytest.mark.parametrize(
    "codec", [gzip.compress, bz2.compress, lzma.compress, zstandard.compress, stored_zip]
)
def test_a_compressed_format_earns_nothing_in_any_chunk(pool, codec):
    assert report(codec(bases(500)) + bases(4000, seed=1), pool, chunk="1K").entropy_bits == 0


def test_repeated_chunks_earn_nothing(pool):
    once = bases(32 << 10)
    assert (
        report(once * 4, pool, chunk="32K").entropy_bits
        == ese.estimate(io.BytesIO(once), credit_general=True).entropy_bits
    )


def test_a_far_shifted_repeat_within_a_chunk_earns_nothing(pool):
    size = 2 * MIB + 12_345
    assert report(noise(size) * 2, pool).entropy_bits < 0.41 * 8 * size


def test_a_sample_spans_the_material_and_is_scaled():
    material = b"".join(letter * 8000 for letter in (b"a", b"b", b"c", b"d"))
    estimator = Estimator("count", lambda sample: sample.count(b"d"), whole_bytes=80, sampling=100)
    assert estimator.estimate(material) == 8000
    assert estimator.estimate(b"") == 0
