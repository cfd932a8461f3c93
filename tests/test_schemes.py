"""The small-bias scheme in containers, and the guarantee that a file claims."""

import io
import json
import math
import random

import pytest

import ese
import plain_container as plain
import reference
from ese.gf2 import Field
from ese.schemes import choose_padding
from samples import bases, fastq, noise


def test_the_bare_scheme():
    field = Field.at_least(300)
    data, x, y = noise(1000), noise(field.byte_length, "x"), noise(field.byte_length, "y")
    expected = reference.small_bias(data, x, y, field.b * field.stretch, field.c * field.stretch)
    assert ese.hazmat.small_bias(data, x, y, field) == expected
    buffer = bytearray(expected)
    assert ese.hazmat.small_bias(buffer, x, y, field, out=buffer) is buffer
    assert buffer == data
    for bad in [(data, x[1:], y, field), (data, x, y[1:], field), (data, x, y, 300), ("text", x, y, field)]:
        with pytest.raises(ese.UsageError):
            ese.hazmat.small_bias(*bad)


def test_the_field_is_the_least_that_satisfies_the_bound():
    rng = random.Random(0)
    for _ in range(300):
        size, security = rng.randrange(1, 40_000), rng.choice([1, 128, 256, 300])
        n = 8 * size
        t = n - rng.randrange(min(n, 3000) + 1)
        m = Field.at_least(256).degree
        while 2 * m < n - t + 2 * security + 2 * math.ceil(math.log2(math.ceil(n / (8 * (m // 8))))):
            m = Field.at_least(m + 1).degree
        key_bytes = 2 * math.ceil(m / 8)
        expected = (key_bytes, Field.at_least(m)) if key_bytes < size else (size, None)
        assert choose_padding("small-bias", size, t, security) == expected


def test_56_mb_neither_grow_nor_take_more_key(pool):
    data = noise(1_000_000) * 56
    options = {"scheme": "small-bias", "no_pack": True, "entropy": 0.875}
    report = ese.encrypt_file(io.BytesIO(data), container := io.BytesIO(), pool=pool, **options)
    assert container.tell() == report.container_bytes <= len(data) + 4096
    assert len(data) + 256 <= 8 * report.key_bytes <= 1.01 * (len(data) + 256)
    restored = ese.decrypt(container.getbuffer(), pool=pool) == data
    assert restored


@pytest.mark.parametrize("data", [b"", b"short", fastq(100), bases(9000) + noise(3000)], ids=len)
def test_the_estimate_is_exact(pool, data):
    options = {"scheme": "small-bias", "chunk": "4K"}
    report = ese.encrypt_file(io.BytesIO(data), io.BytesIO(), pool=pool, **options)
    estimate = ese.estimate(io.BytesIO(data), **options)
    assert (estimate.scheme, estimate.key_bytes) == ("small-bias", report.key_bytes)


@pytest.mark.parametrize("fed", [False, True])
def test_small_bias_is_the_default_for_every_pool(pool, stocked, tmp_path, fed):
    (tmp_path / "x").write_bytes(noise(256))
    pool = stocked(physical=False) if fed else pool
    for options, expected in [
        ({}, "small-bias"),
        ({"scheme": "public-string"}, "public-string"),
        ({"public": tmp_path / "x"}, "public-string"),
    ]:
        assert ese.inspect(io.BytesIO(ese.encrypt(b"", pool=pool, **options))).scheme == expected
        assert ese.estimate(io.BytesIO(), pool=pool, **options).scheme == expected


def test_a_reader_takes_any_sound_field(pool, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("ese.schemes._small_bias_field", lambda *_: Field.at_least(2000))
        blob = ese.encrypt(noise(3000), pool=pool, scheme="small-bias", entropy=1)
    assert ese.decrypt(blob, pool=pool) == noise(3000)


@pytest.mark.parametrize(
    ("part", "changes", "cause"),
    [
        ("header", {"security": 1024}, "key length"),
        ("header", {"scheme": 1}, "field size"),
        ("frame", {"b": 2, "c": 1, "stretch": 1}, "field size"),
        ("frame", {"b": 2, "c": 1, "stretch": 1024}, "certificate"),
        ("frame", {"ranges": [(bytes(16), 64, 17 + 40)]}, "key length"),
        ("frame", {"public": 1}, "length of X"),
    ],
)
def test_impossible_fields_are_named(pool, part, changes, cause):
    header, frames = plain.parse(ese.encrypt(noise(3000), pool=pool, scheme="small-bias", entropy=1))
    vars(header if part == "header" else frames[0]).update(changes)
    with pytest.raises(ese.DamagedFile, match=cause):
        ese.decrypt(plain.assemble(header, frames), pool=pool)


@pytest.mark.parametrize("physical_key", [False, True])
@pytest.mark.parametrize(
    ("options", "needs_only_the_key"),
    [
        ({}, False),
        ({"physical": True}, False),
        ({"entropy": 0}, True),
        ({"scheme": "small-bias"}, True),
        ({"scheme": "small-bias", "physical": True}, True),
        ({"public": "x"}, False),
        ({"public": "x", "physical": True}, True),
    ],
)
def test_the_guarantee(stocked, tmp_path, monkeypatch, physical_key, options, needs_only_the_key):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "x").write_bytes(noise(2000, "x"))
    pool = stocked(physical_key)
    report = ese.encrypt_file(
        io.BytesIO(noise(1000)), "a.ese", pool=pool, **{"entropy": 0.9, "scheme": "public-string"} | options
    )
    expected = "unconditional, given t" if physical_key and needs_only_the_key else "computational"
    for each in report, ese.inspect("a.ese"):
        assert (each.guarantee, each.physical) == (expected, physical_key)
        assert each.public_physical == ("physical" in options if "public" in options else None)


def test_a_local_pool_is_never_physical(run):
    done = run("encrypt", "-", "--scheme", "small-bias", "--physical", input=fastq(100))
    assert b"computational" in done.stderr
    assert b"whatever --physical says" in done.stderr
    inspected = json.loads(run("inspect", "-", "--json", input=done.stdout).stdout)
    assert (inspected["scheme"], inspected["guarantee"]) == ("small-bias", "computational")
    assert run("decrypt", "-", input=done.stdout).stdout == fastq(100)
