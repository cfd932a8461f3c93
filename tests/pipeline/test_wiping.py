"""Every buffer that the pool reads key into is zeros when the job ends."""

import random

import pytest

import ese
from ese.errors import DamagedFile, PoolError
from ese.pool import Keys, keys_of
from ese.pool.store.segments import Segments

DATA = random.Random(0).randbytes(5000)


@pytest.fixture
def filled(monkeypatch):
    buffers = []
    read_into, read_tag_key = Segments.read_into, Keys.read_tag_key

    def watched_read(self, out, *where):
        buffers.append(out)
        read_into(self, out, *where)

    def watched_tag_key(self, slot):
        buffers.append(read_tag_key(self, slot))
        return buffers[-1]

    monkeypatch.setattr(Segments, "read_into", watched_read)
    monkeypatch.setattr(Keys, "read_tag_key", watched_tag_key)
    return buffers


def all_wiped(buffers):
    return buffers and not any(map(any, buffers))


@pytest.mark.parametrize("scheme", ["public-string", "small-bias"])
def test_a_round_trip_and_a_refusal(pool, filled, scheme):
    blob = bytearray(ese.encrypt(DATA, pool=pool, scheme=scheme, entropy=0.8))
    assert ese.decrypt(blob, pool=pool) == DATA
    blob[-100] ^= 1
    with pytest.raises(DamagedFile):
        ese.decrypt(blob, pool=pool)
    assert all_wiped(filled)


def test_export_import_and_burn(pool, filled, tmp_path):
    lease = keys_of(pool).lease(slots=1, pad_bytes=100)
    with (tmp_path / "export").open("wb") as file:
        keys_of(pool).export_ranges(lease.pad, file.write)
    assert pool.import_key(tmp_path / "export") == 0
    keys_of(pool).burn_ranges(lease.slots)
    assert all_wiped(filled)
    assert any(keys_of(pool).read(lease.pad))


def test_a_read_that_fails_halfway(pool, filled):
    spans = keys_of(pool).lease(pad_bytes=100).pad + keys_of(pool).lease(pad_bytes=100).pad
    (segment,) = pool.path.glob("keys/*.key")
    segment.write_bytes(segment.read_bytes()[:-1])
    with pytest.raises(PoolError):
        keys_of(pool).read(spans)
    assert all_wiped(filled)
