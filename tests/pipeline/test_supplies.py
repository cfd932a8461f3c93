"""A fed pool packs a file once, and refuses one that it cannot cover before it spends anything."""

import io

import pytest

import ese
from ese.pipeline.packing import ChunkPacker
from pools import fed_pool
from samples import noise

CHUNK = 4096


def chunks(noise_bytes):
    """A chunk for each number, which packs to about that size."""
    return b"".join(noise(size, seed).ljust(CHUNK) for seed, size in enumerate(noise_bytes))


@pytest.fixture
def packed(monkeypatch):
    """Gets an item for each chunk that is packed."""
    calls, pack = [], ChunkPacker.pack
    monkeypatch.setattr(ChunkPacker, "pack", lambda *args: calls.append(None) or pack(*args))
    return calls


@pytest.fixture(params=[1 << 20, 4 * CHUNK], ids=["all fits in memory", "four chunks fit"])
def ahead_bytes(request, monkeypatch):
    monkeypatch.setattr("ese.pipeline.supplies._AHEAD_BYTES", request.param)


def test_a_file_larger_than_the_stock_is_packed_once(way, fed, packed, ahead_bytes):
    data = chunks([500] * 20)
    assert len(data) > fed.stock_level().stock_bytes
    assert ese.decrypt(way.encrypt(data, pool=fed, chunk=CHUNK), pool=fed) == data
    assert len(packed) == 20


@pytest.mark.parametrize("sizes", [[1500] * 20, [0] * 30 + [4000] * 6], ids=["even", "costly end"])
def test_a_file_that_needs_too_much_spends_nothing(way, fed, ahead_bytes, sizes):
    data = chunks(sizes)
    with pytest.raises(ese.PoolExhausted) as refusal:
        way.encrypt(data, pool=fed, chunk=CHUNK)
    assert refusal.value.needed == ese.estimate(io.BytesIO(data), chunk=CHUNK, threads=1).key_bytes
    assert fed.status().spent_bytes == 0


def test_a_costly_start_is_no_reason_to_refuse(way, fed, ahead_bytes):
    data = chunks([3000] * 4 + [10] * 16)
    assert ese.decrypt(way.encrypt(data, pool=fed, chunk=CHUNK), pool=fed) == data


def test_chunks_that_were_packed_ahead_stay_in_order_on_threads(tmp_path, monkeypatch):
    monkeypatch.setattr("ese.pipeline.supplies._AHEAD_BYTES", 3 << 20)
    data = b"".join(noise(1000, seed).ljust(1 << 20) for seed in range(9))
    with fed_pool(tmp_path / "pool", 1 << 16) as pool:
        assert ese.decrypt(ese.encrypt(data, pool=pool, chunk="1M"), pool=pool) == data
