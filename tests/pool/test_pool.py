"""The pool within one process."""

import errno
import io
import os
import random
import shutil
import sqlite3
import stat
import struct
from contextlib import closing

import pytest
import xxhash

from ese.errors import DamagedFile, Error, KeyNotFound, PoolError
from ese.keyranges import KeyRange
from ese.pool import KeyPool, keys_of
from ese.pool.store import segments
from pools import on_disk

BLOCK = bytes(range(16))


@pytest.fixture
def keys(pool):
    return keys_of(pool)


def key_file(path, *records, version=1):
    """Written from docs/pools.md."""
    data = b"ese-keys\r\n" + struct.pack("<HQ", version, len(records))
    for offset, key in records:
        address = BLOCK + struct.pack("<Q", offset)
        data += address + struct.pack("<I", len(key)) + key + xxhash.xxh3_64_digest(address + key)
    path.write_bytes(data)
    return path


def test_lease_is_aligned_counted_and_kept(pool, keys):
    lease = keys.lease(slots=2, pad_bytes=600_001, output=os.fsdecode(b"'\xff"))
    assert [(slot.offset % 32, slot.length) for slot in lease.slots] == [(0, 32), (0, 32)]
    key = keys.read(lease.slots + lease.pad)
    assert len(key) == pool.status().spent_bytes == 600_065
    with KeyPool.open(keys.path) as reopened:
        again = keys_of(reopened)
        assert again.read_slot(lease.slots[1]) == key[32:64]
        assert again.read([lease.pad[0]._replace(offset=200_064, length=400_000)]) == key[200_000:600_000]


def test_modes(keys):
    keys.lease(slots=1)
    for path in [keys.path, *keys.path.rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600)


def test_create_and_open_refuse_the_wrong_place(keys, tmp_path):
    with pytest.raises(PoolError, match="already"):
        KeyPool.create(keys.path)
    with pytest.raises(PoolError, match="other files"):
        KeyPool.create(keys.path.parent)
    with pytest.raises(PoolError, match="no key pool"):
        KeyPool.open(tmp_path / "missing")
    keys.lease(slots=1)
    (keys.path / "ledger.sqlite").unlink()
    with pytest.raises(PoolError, match="lost its ledger"):
        KeyPool.create(keys.path)


def test_tag_key_is_masked(pool, keys, tmp_path):
    pool.import_key(key_file(tmp_path / "k", (32, b"\x0f" * 32 + b"\x55" * 32)))
    assert keys.read_tag_key(KeyRange(BLOCK, 64, 32)) == b"\x5a" * 32


@pytest.mark.parametrize(
    ("offset", "length"), [(0, 32), (32, 32), (65, 32), (64, 31), (-32, 32), (2**64, 32)]
)
def test_forbidden_slots(keys, offset, length):
    block = keys.lease(slots=4).slots[0].block
    for read in (keys.read_slot, keys.read_tag_key):
        with pytest.raises(DamagedFile):
            read(KeyRange(block, offset, length))


def test_absent_key_is_refused_before_allocating(keys):
    (pad,) = keys.lease(pad_bytes=10).pad
    for absent in (pad._replace(block=BLOCK), pad._replace(length=11), pad._replace(length=2**47)):
        with pytest.raises(KeyNotFound, match="not in the pool"):
            keys.read([absent])


def test_parts_of_one_block_against_a_model(pool, keys, tmp_path):
    rng = random.Random(1)
    block, held = rng.randbytes(64 + 32 * 60), set()

    def cells(first, last):
        return KeyRange(BLOCK, 32 * first, 32 * (last - first))

    for _ in range(40):
        first = rng.randrange(2, 55)
        last = first + rng.randint(1, 7)
        chosen = set(range(first, last))
        if chosen <= held:
            keys.burn_ranges([cells(first, last)])
            held -= chosen
        else:
            path = key_file(tmp_path / "k", (32, block[32:64]), (32 * first, block[32 * first : 32 * last]))
            assert pool.import_key(path) == 32 * len(chosen - held)
            held |= chosen
        disk = on_disk(keys.path)
        assert pool.status().held_bytes == 32 * len(held)
        for cell in range(2, 62):
            key = block[32 * cell : 32 * cell + 32]
            assert disk.count(key) == (cell in held)
            if cell in held:
                assert keys.read_slot(cells(cell, cell + 1)) == key
            else:
                with pytest.raises(KeyNotFound):
                    keys.read_slot(cells(cell, cell + 1))
    assert pool.status().burned_bytes
    assert block[32:64] in on_disk(keys.path)
    keys.burn_ranges(cells(cell, cell + 1) for cell in held)
    assert block[32:64] not in on_disk(keys.path)
    with pytest.raises(KeyNotFound, match="burned"):
        keys.read_slot(cells(min(held), min(held) + 1))


def test_export_holds_only_the_named_ranges_and_the_mask(pool, keys, tmp_path):
    block = random.Random(2).randbytes(300)
    pool.import_key(key_file(tmp_path / "k", (32, block[32:])))
    out = io.BytesIO()
    assert keys.export_ranges([KeyRange(BLOCK, 110, 40), KeyRange(BLOCK, 100, 20)], out.write) == 50
    assert out.getvalue() == key_file(tmp_path / "k", (32, block[32:64]), (100, block[100:150])).read_bytes()


def test_contradicting_import_changes_nothing(pool, keys, tmp_path):
    pool.import_key(key_file(tmp_path / "k", (128, b"a" * 32)))
    with pytest.raises(DamagedFile, match="contradicts"):
        pool.import_key(key_file(tmp_path / "k", (64, b"n" * 32), (128, b"b" * 32)))
    assert keys.read([KeyRange(BLOCK, 128, 32)]) == b"a" * 32
    assert b"n" * 32 not in on_disk(keys.path)


def test_damaged_key_files_import_nothing(pool, tmp_path):
    path = key_file(tmp_path / "k", (64, b"key"))
    good = path.read_bytes()
    cuts = [good[:length] for length in range(len(good))]
    flips = [good[:i] + bytes([good[i] ^ 1]) + good[i + 1 :] for i in range(len(good))]
    overlapping = key_file(path, (64, b"key"), (65, b"ey")).read_bytes()
    for bad in [*cuts, *flips, good + b"\0", overlapping]:
        path.write_bytes(bad)
        with pytest.raises(Error, match="key file"):
            pool.import_key(path)
    assert pool.status().held_bytes == 0


def test_newer_formats_ask_for_an_upgrade(pool, keys, tmp_path):
    with pytest.raises(Error, match="upgrade ese"):
        pool.import_key(key_file(tmp_path / "k", version=2))
    with closing(sqlite3.connect(keys.path / "ledger.sqlite")) as ledger:
        ledger.execute("PRAGMA user_version = 3")
    with pytest.raises(PoolError, match="upgrade ese"):
        KeyPool.open(keys.path)


def test_part_of_a_lease_is_recognised(keys):
    mine, other = keys.lease(slots=1, pad_bytes=9), keys.lease(pad_bytes=9)
    assert keys.are_whole_leases(mine.slots + mine.pad)
    assert not keys.are_whole_leases([*mine.slots, *mine.pad, other.pad[0]._replace(length=1)])


def test_flipped_bit_in_stored_key(keys):
    first, second = keys.lease(pad_bytes=100), keys.lease(pad_bytes=100)
    (segment,) = keys.path.glob("keys/*")
    stored = bytearray(segment.read_bytes())
    stored[50] ^= 4
    segment.write_bytes(stored)
    with pytest.raises(PoolError, match="damaged or missing key"):
        keys.read(first.pad)
    assert keys.read(second.pad) in stored


@pytest.mark.parametrize("kept", [0, 50, 4096])
def test_corrupt_ledger(keys, kept):
    ledger = keys.path / "ledger.sqlite"
    ledger.write_bytes(ledger.read_bytes()[:kept] + b"\xff" * kept)
    with pytest.raises(PoolError, match="corrupt ledger"):
        KeyPool.open(keys.path)


def test_full_disk_spends_nothing(keys, monkeypatch):
    keys.lease(slots=1)
    before, pwrite = on_disk(keys.path), os.pwrite

    def nearly_full(descriptor, data, position):
        if position >= 1000:
            raise OSError(errno.ENOSPC, "No space left on device")
        return pwrite(descriptor, data[: 1000 - position], position)

    monkeypatch.setattr(os, "pwrite", nearly_full)
    with pytest.raises(PoolError, match="full disk"):
        keys.lease(pad_bytes=2000)
    assert on_disk(keys.path) == before


@pytest.mark.parametrize("restored", ["ledger.sqlite", "keys/*"])
def test_half_restored_pool_neither_reuses_nor_confuses_key(keys, tmp_path, restored):
    first = keys.lease(slots=1).slots
    (file,) = keys.path.glob(restored)
    shutil.copy(file, tmp_path / "backup")
    lost = keys.lease(slots=1).slots
    used = [keys.read(first), keys.read(lost)]
    shutil.copy(tmp_path / "backup", file)
    with KeyPool.open(keys.path) as reopened:
        again = keys_of(reopened)
        assert again.read(again.lease(slots=1).slots) not in used
        assert again.read(first) == used[0]
        with pytest.raises((KeyNotFound, PoolError)):
            again.read(lost)


def test_leases_share_segments_until_they_are_full(keys, monkeypatch):
    monkeypatch.setattr("ese.pool.store.ledger.SEGMENT_BYTES", 5 * (64 + segments.CHECKSUM_BYTES))
    for _ in range(10):
        keys.lease(slots=1)
    assert len(list(keys.path.glob("keys/*"))) == 2


def test_an_old_sqlite_is_named(keys, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 23, 1))
    with pytest.raises(PoolError, match=r"3\.24 or later"):
        KeyPool.open(keys.path)


def test_a_pool_shows_only_its_public_side(pool):
    methods = {"create", "open", "close", "default_path", "create_default", "status", "import_key"}
    methods |= {"fill_from", "stock_level", "abandon", "connect", "physical"}
    assert {name for name in dir(KeyPool) if not name.startswith("_")} == methods
    assert {name for name in dir(pool) if not name.startswith("_")} == methods | {"path", "fed", "source"}
