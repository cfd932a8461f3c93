import io
import multiprocessing
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

import ese
from ese.keyranges import KeyRange
from ese.pool import KeyPool, history, keys_of
from pools import fill

KEY = random.Random(1).randbytes(300_000)
OTHER = random.Random(2).randbytes(100_000)
PAD = {"no_pack": True, "entropy": 0}


@pytest.fixture
def filled(tmp_path):
    def filled(name, key=KEY, role="send", physical=False):
        fill(tmp_path / name, key, role, physical)
        return KeyPool.open(tmp_path / name)

    return filled


def cannot_send(path, cause):
    with KeyPool.open(path) as pool, pytest.raises(ese.PoolExhausted, match=cause):
        ese.encrypt(b"x", pool=pool, wait=True)


def test_two_sites_and_the_whole_need_before_any_spend(filled):
    here, there = filled("a"), filled("b", role="receive")
    blob = ese.encrypt(OTHER, pool=here, chunk="16K", **PAD)
    assert ese.decrypt(blob, pool=there) == ese.decrypt(blob, pool=here) == OTHER
    left = len(KEY) - 5 * 48 - 16 - len(OTHER) - 32 - 7 * 49
    for options in (PAD, {}):
        with pytest.raises(ese.PoolExhausted) as dry:
            ese.encrypt(KEY, pool=here, chunk="64K", **options)
        assert (dry.value.needed, dry.value.available) == (len(KEY) + 32 + 5 * 49, left)
    assert ese.decrypt(ese.encrypt(bytes(left - 81), pool=here, **PAD), pool=there) == bytes(left - 81)


@pytest.mark.parametrize("key", [KEY, KEY + OTHER, KEY[7:], KEY[-999:], KEY[9:99_999]], ids=len)
def test_key_seen_before_is_refused(filled, key):
    filled("a")
    for name, role in [("a", "send"), ("a", "receive"), ("b", "send")]:
        with pytest.raises(ese.KeySeenBefore):
            filled(name, key, role)


def test_a_peer_burns_by_the_senders_log(filled, run, tmp_path):
    here, there = filled("a"), filled("b", role="receive")
    for name in ("gone", "kept"):
        ese.encrypt_file(io.BytesIO(OTHER), tmp_path / name, pool=here, chunk="64K", **PAD)
    log = run("pool", "log", "--pool", "a", "--output", "gone", "--json").stdout
    for text, status in [(log + b"{}", 1), (log + b"\r\n" + log, 0), (log, 0)]:
        (tmp_path / "log").write_bytes(text)
        burn = run("pool", "burn", "--pool", "b", "--log", "log", "--yes")
        assert (burn.returncode, b"not a lease" in burn.stderr) == (status, bool(status)), burn.stderr
    assert there.status().burned_bytes == here.status().spent_bytes // 2
    assert ese.decrypt((tmp_path / "kept").read_bytes(), pool=there) == OTHER
    with pytest.raises(ese.KeyNotFound, match="burned"):
        ese.verify(tmp_path / "gone", pool=there)


def test_the_log_is_whole_across_pages(filled, monkeypatch):
    monkeypatch.setattr(history, "_PAGE_ROWS", 2)
    pool = filled("a")
    for _ in range(5):
        keys_of(pool).lease(slots=1, pad_bytes=50_000)
    logged = [(lease.id, lease.key_bytes) for lease in history.read_leases(pool.path)]
    assert logged == [(number, 50_032) for number in range(1, 6)]


@pytest.mark.parametrize("key", [KEY + KEY[5000:30_000], KEY.hex().encode(), bytes(999), b""], ids=len)
def test_bad_key_adds_nothing(filled, tmp_path, key):
    with pytest.raises(ese.Error, match=r"repeats|not random|0 bytes"):
        filled("a", key)
    assert not list((tmp_path / "a").glob("keys/*"))


def test_a_file_made_elsewhere_stops_sending(filled, tmp_path, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path / "elsewhere"))
        blob = ese.encrypt(b"x", pool=filled("b"))
    pool = filled("a")
    ese.encrypt(b"y", pool=pool)  # the very same ranges
    assert ese.decrypt(blob, pool=pool) == b"x"
    assert "gave up" in caplog.text
    cannot_send(pool.path, "made elsewhere")


def test_imported_key_never_encrypts(filled, tmp_path):
    pool, other = filled("a"), filled("b", OTHER, "receive")
    with (tmp_path / "export").open("wb") as file:
        keys_of(pool).export_ranges(keys_of(pool).lease(pad_bytes=999).pad, file.write)
    other.import_key(tmp_path / "export")
    cannot_fill = pytest.raises(ese.FileError, match="export")
    with cannot_fill:
        other.fill_from(tmp_path / "export", "send")
    with pytest.raises(ese.PoolExhausted):
        keys_of(other).lease(slots=1)


def test_waiting_for_a_receipt_and_the_physical_claim(filled, tmp_path):
    here, there = (KeyPool.create(tmp_path / name, fed=True) for name in "ab")
    block = keys_of(here).stock.add(OTHER, "pending", physical=True)
    keys_of(there).stock.add(OTHER, "receive", physical=True)
    with pytest.raises(ese.DamagedFile):
        keys_of(here).stock.confirm(block, bytes(16))
    with pytest.raises(ese.PoolExhausted, match="pending"):
        ese.encrypt(b"x", pool=here)
    blob = ese.encrypt(
        b"x",
        pool=here,
        wait=lambda *_: keys_of(here).stock.confirm(block, keys_of(there).stock.receipt_tag(block)),
    )
    assert ese.decrypt(blob, pool=there) == b"x"
    filled("a")
    for size, claim in [(9, "unconditional, given t"), (200_000, "computational")]:
        with (tmp_path / "plain").open("w+b") as file:
            file.truncate(size)
            report = ese.encrypt_file(file, tmp_path / claim, pool=here, chunk="16K", **PAD)
        assert report.guarantee == claim


def lease_forever(pool, log):
    def work(_):
        while True:
            lease = keys_of(pool).lease(slots=1, pad_bytes=17)
            for span in lease.slots + lease.pad:
                os.write(log, f"{span.block.hex()} {span.offset} {span.length}\n".encode())

    list(ThreadPoolExecutor(2).map(work, range(2)))


def test_racing_and_killed_processes_share_no_byte(filled, tmp_path):
    pool, delays = filled("a"), random.Random(3)
    log = os.open(tmp_path / "log", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    for _ in range(10):
        fork = multiprocessing.get_context("fork")
        racers = [fork.Process(target=lease_forever, args=(pool, log)) for _ in range(3)]
        for racer in racers:
            racer.start()
        for racer in racers:
            time.sleep(delays.uniform(0.01, 0.06))
            os.kill(racer.pid, signal.SIGKILL)
            racer.join()
    os.close(log)
    rows = map(str.split, (tmp_path / "log").read_text().splitlines())
    spans = sorted(KeyRange(block, int(start), int(size)) for block, start, size in rows)
    assert spans and all(a.block != b.block or a.end <= b.offset for a, b in pairwise(spans))
    assert pool.stock_level().disowned is None


def test_the_command_never_falls_back(filled, run, tmp_path):
    filled("a", role="receive")
    assert run("encrypt", "key", "--pool", "a").returncode == 5
    assert b"fed pool" in run("encrypt", "key").stderr
