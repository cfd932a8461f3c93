import json
import os
import random
import shutil
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack
from itertools import count, pairwise
from types import SimpleNamespace

import pytest

import ese
from ese.link import formats
from ese.link.formats import Answer, Offer
from ese.pool import copies, keys_of
from ese.pool.fed.state import state_path
from ese.simulator import Simulator
from pools import stock


@pytest.fixture
def sites(tmp_path):
    with ExitStack() as stack:

        def start(**behaviour):
            managers = stack.enter_context(Simulator(tmp_path / "tls", **behaviour))
            links = []
            for name, site in (("a", managers.a), ("b", managers.b)):
                settings = site.settings.to_json().replace('"one_batch": true', '"one_batch": false')
                pool = stack.enter_context(ese.KeyPool.create(tmp_path / name, settings=settings))
                links.append(stack.enter_context(ese.Link(pool)))
            return links

        yield start


def delivers(sender, receiver):
    return ese.decrypt(ese.encrypt(b"scan", pool=sender.pool), pool=receiver.pool) == b"scan"


@pytest.mark.parametrize(
    "ids", [[str(uuid.UUID(int=171))], [str(uuid.UUID(int=171)).upper()], ["é", "0" * 32]]
)
def test_ids_keep_their_spelling_and_damage_is_refused(ids):
    data = formats.write_manifest(bytes(8), [Offer.of(bytes(16), 128, ids).record()])
    assert formats.read_manifest(data).offers[0].ids() == ids
    for at in range(len(data)):
        for bad in (data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]):
            with pytest.raises(ese.DamagedFile):
                formats.read_manifest(bad)


def test_only_a_true_receipt_makes_key_spendable(sites):
    a, b = sites(keys_per_request=1)
    assert a.fill("2K") >= 2048
    with pytest.raises(ese.UsageError, match="own manifest"):
        a.collect(a.manifest())
    with pytest.raises(ese.DamagedFile):
        a.confirm(formats.write_receipt(a._site, [Answer(block, bytes(16)) for block in a._pending()]))
    assert stock(a.pool.path) == 0
    receipt = b.collect(a.manifest()).receipt
    assert b.collect(a.manifest())[:2] == (receipt, 0)
    assert a.confirm(receipt).key_bytes == stock(a.pool.path) >= 2048
    assert a.confirm(receipt) == (0, 0)
    assert delivers(a, b) and stock(b.pool.path) == 0


def round_trip(sender, receiver, level):
    sender.fill(level)
    return sender.confirm(receiver.collect(sender.manifest()).receipt).key_bytes


@pytest.mark.parametrize("how", ["backup", "copy", "in place"])
def test_just_the_stock_that_a_restored_receiver_lacks_is_given_up(sites, tmp_path, caplog, how):
    a, b = sites()
    (tmp_path / "key").write_bytes(os.urandom(1064))
    kept = a.pool.fill_from(tmp_path / "key", "send") + round_trip(a, b, "3K")
    b.pool.fill_from(tmp_path / "key", "receive")
    restored = tmp_path / "restored"
    copies.backup(b.pool, restored) if how == "backup" else shutil.copytree(b.pool.path, restored)
    assert round_trip(a, b, "6K") and not caplog.text
    if how == "in place":
        restored = shutil.copytree(restored, b.pool.path, dirs_exist_ok=True)
    with ese.KeyPool.open(restored) as pool, ese.Link(pool) as link:
        assert round_trip(a, link, "12K") + kept == stock(a.pool.path) and "restored" in caplog.text
        data = os.urandom(stock(a.pool.path) - 200)
        assert ese.decrypt(ese.encrypt(data, pool=a.pool), pool=pool) == data


def test_exchange_finds_all_that_is_missing_of_a_stock_too_large_to_list(sites, tmp_path, monkeypatch):
    monkeypatch.setattr(ese.link, "_CHECKED_WITH_A_BLOCK", 4)
    monkeypatch.setattr(ese.link, "_MOST_BLOCK_BYTES", 1024)
    monkeypatch.setattr(ese.link, "random", random.Random(0))
    (a, b), folder = sites(), tmp_path / "shared"
    folder.mkdir()
    round_trip(a, b, "2K")
    shutil.copytree(b.pool.path, tmp_path / "night")
    round_trip(a, b, "10K")
    shutil.copytree(tmp_path / "night", b.pool.path, dirs_exist_ok=True)
    with ese.KeyPool.open(b.pool.path) as pool, ese.Link(pool) as b:
        for _ in range(20):
            a.exchange(folder, "12K"), b.exchange(folder, 0)
        assert stock(a.pool.path) >= 12 << 10
        data = os.urandom(stock(a.pool.path) - 200)
        assert ese.decrypt(ese.encrypt(data, pool=a.pool), pool=pool) == data


def test_a_receipt_from_the_wrong_copy_only_withholds_stock(sites, tmp_path):
    a, b = sites()
    shutil.copytree(b.pool.path, tmp_path / "night")
    before = round_trip(a, b, "2K")
    stale = b.collect(a.manifest()).receipt
    with ese.KeyPool.open(tmp_path / "night") as pool, ese.Link(pool) as wrong:
        a.confirm(wrong.collect(a.manifest()).receipt)
    a.confirm(stale)
    assert stock(a.pool.path) == 0
    assert before + round_trip(a, b, "4K") == stock(a.pool.path) and delivers(a, b)


def test_a_sender_at_its_level_asks_now_and_then(sites, tmp_path, monkeypatch):
    (a, b), folder = sites(), tmp_path / "shared"
    folder.mkdir()
    shutil.copytree(b.pool.path, tmp_path / "night")
    before = round_trip(a, b, "2K")
    assert not a.exchange(folder, "2K") and not list(folder.iterdir())
    monkeypatch.setattr(ese.link, "_minute", lambda: int(time.time()) // 60 + 12)
    with ese.KeyPool.open(tmp_path / "night") as pool, ese.Link(pool) as restored:
        a.exchange(folder, "2K"), restored.exchange(folder, 0)
        assert stock(a.pool.path) == before and a.exchange(folder, "2K") and stock(a.pool.path) == 0


def test_a_pool_without_its_record_draws_no_key_and_leaves_the_folder_alone(sites, tmp_path):
    (a, b), folder = sites(), tmp_path / "shared"
    folder.mkdir()
    drawn = a.exchange(folder, "4K")
    b.exchange(folder, 0)
    files, away = list(folder.iterdir()), state_path().rename(tmp_path / "away")
    for step in (
        lambda: a.exchange(folder, "8K"),
        lambda: a.exchange(folder, 0),
        lambda: a.fill("8K"),
        a.abandon,
    ):
        with pytest.raises(ese.PoolExhausted, match="missing"):
            step()
    assert list(folder.iterdir()) == files and not a._builder.material
    away.rename(state_path())
    a.exchange(folder, 0)
    assert stock(a.pool.path) == drawn


@pytest.mark.parametrize(
    "change",
    [{"site": "zz"}, {"site": 5}, {"probe": "x"}, {"losses": None}, {"wrong_tags": []}, b"[", b"\xff"],
)
def test_a_spoilt_link_file_costs_one_line(sites, caplog, change):
    a, b = sites()
    before, file = round_trip(a, b, "2K"), a.pool.path / "link.json"
    file.write_bytes(
        change if isinstance(change, bytes) else json.dumps(json.loads(file.read_text()) | change).encode()
    )
    with ese.Link(a.pool) as again:
        assert before + round_trip(again, b, "4K") == stock(a.pool.path)
    assert caplog.text.count("\n") == 1 and "link.json was damaged" in caplog.text


def moved(link, place):
    copies.move(link.pool, carrier := place.with_suffix(".usb"))
    copies.adopt(pool := ese.KeyPool.open(shutil.copytree(carrier, place)))
    return ese.Link(pool)


def test_moves_and_whole_copies_of_a_receiver_keep_the_stock(sites, tmp_path, caplog):
    a, b = sites()
    total = 0
    for turn in (1, 2, 3):
        with a, b:
            total += round_trip(a, b, 4096 * turn)
            a, b = moved(a, tmp_path / f"a{turn}"), moved(b, tmp_path / f"b{turn}")
    with a, ese.Link(ese.KeyPool.open(shutil.copytree(b.pool.path, tmp_path / "copy"))) as copy:
        assert total + round_trip(a, copy, "32K") == stock(a.pool.path) and not caplog.text


def test_a_lost_block_does_not_hold_up_the_rest(sites):
    a, b = sites()
    a.fill("4K"), a.fill("8K")
    b._source.keys_by_id(formats.read_manifest(a.manifest()).offers[0].ids()[:1])
    assert a.confirm(b.collect(a.manifest()).receipt).lost_blocks == 1
    assert not a._pending() and delivers(a, b)


@pytest.mark.parametrize("quirks", [[], ["one-batch"]])
def test_exchange_survives_files_that_come_twice(sites, tmp_path, quirks):
    a, b = sites(quirks=quirks)
    (folder := tmp_path / "shared").mkdir()
    for _ in range(8):
        for link in (a, b):
            link.exchange(folder, "12K")
            shutil.copytree(folder, tmp_path / "late", dirs_exist_ok=True)
    levels = stock(a.pool.path), stock(b.pool.path)
    assert min(levels) >= 12 << 10
    shutil.copytree(tmp_path / "late", folder, dirs_exist_ok=True)
    for link in (a, b, a, b):
        link.exchange(folder, "12K")
    assert (stock(a.pool.path), stock(b.pool.path)) == levels and not list(folder.iterdir())
    assert a.one_batch is bool(quirks) and delivers(a, b) and delivers(b, a)


def test_the_steps_by_hand(sites, run):
    a, b = sites()
    for step in ("fill --level 8K --pool a", "collect ese.manifest --pool b", "confirm ese.receipt --pool a"):
        assert run("pool", *step.split()).returncode == 0
    assert delivers(a, b)


WORKER = """
import os, sys, ese.api
with ese.KeyPool.open(sys.argv[1]) as pool, ese.Link(pool) as link:
    print(flush=True)
    while True:
        link.exchange("shared", "8K")
        try:
            ese.encrypt_file("plain", f"out/{sys.argv[1]}-{os.urandom(8).hex()}.ese", pool=pool)
        except ese.PoolExhausted:
            pass
"""


def test_racing_killed_and_restored_sites_never_reuse_or_strand_key(sites, tmp_path):
    a, b = sites()
    plain, chance = os.urandom(3000), random.Random(0)
    (tmp_path / "plain").write_bytes(plain)
    for name in ("shared", "out"):
        (tmp_path / name).mkdir()
    for link in (a, b, a, b):
        link.exchange(tmp_path / "shared", "8K")
    shutil.copytree(a.pool.path, tmp_path / "backup")
    for _ in range(3):
        command = [sys.executable, "-c", WORKER]
        workers = [
            subprocess.Popen([*command, name], cwd=tmp_path, stdout=subprocess.PIPE) for name in "aabb"
        ]
        try:
            for worker in workers:
                worker.stdout.readline()
            time.sleep(0.5)
            for worker in chance.sample(workers, len(workers)):
                time.sleep(chance.uniform(0, 0.2))
                worker.kill()
        finally:
            for worker in workers:
                worker.kill()
                worker.communicate()
        assert [worker.returncode for worker in workers] == [-9] * 4
    for link in (a, b) * 6:
        link.exchange(tmp_path / "shared", "8K")
    for name, link in (("a", a), ("b", b)):
        ese.encrypt_file(tmp_path / "plain", tmp_path / f"out/{name}-last.ese", pool=link.pool)
    with ese.KeyPool.open(tmp_path / "backup") as restored, pytest.raises(ese.PoolExhausted):
        ese.encrypt(b"scan", pool=restored)
    spans = []
    for file in (tmp_path / "out").glob("*.ese"):
        assert ese.decrypt(file.read_bytes(), pool=(b if file.name[0] == "a" else a).pool) == plain
        spans += map(tuple, ese.inspect(file).key_ranges)
    for (block, start, length), (next_block, next_start, _) in pairwise(sorted(spans)):
        assert block != next_block or start + length <= next_start


def test_a_rivals_receipt_that_comes_and_goes_is_no_error(sites, tmp_path, monkeypatch):
    def beaten(source, name, **options):
        if str(name).endswith(".receipt"):
            raise FileExistsError
        link(source, name, **options)

    (a, b), link = sites(), os.link
    (shared := tmp_path / "shared").mkdir()
    a.exchange(shared, "8K")
    [manifest] = shared.iterdir()
    monkeypatch.setattr(os, "link", beaten)
    b.exchange(shared, "8K")
    assert not manifest.exists()
    assert not list(shared.glob("*.receipt"))


def test_the_third_wrong_tag_drops_the_block(sites):
    a, _ = sites()
    a.fill("2K")
    (block,) = a._pending()
    for role in ("pending", "pending", "dropped"):
        with pytest.raises(ese.DamagedFile):
            a.confirm(formats.write_receipt(a._site, [Answer(block, bytes(16))]))
        assert keys_of(a.pool).stock.role(block) == role


def test_an_outage_in_mid_block_loses_nothing(sites, monkeypatch):
    a, b = sites(keys_per_request=8)
    for link in (a, b):
        calls = count()

        def flaky(name, *body, calls=calls, call=link._source._connection.call):
            if name != "status" and next(calls) == 3:
                raise ese.SourceUnavailable("down")
            return call(name, *body)

        monkeypatch.setattr(link._source._connection, "call", flaky)
    with pytest.raises(ese.SourceUnavailable):
        a.fill("2K")
    a.confirm(b.collect(a.manifest()).receipt)
    assert stock(a.pool.path) == 3 * 8 * 32 - 80
    a.fill("2K")
    a.confirm(b.collect(a.manifest()).receipt)
    assert stock(a.pool.path) >= 2048 and delivers(a, b)


def test_manifests_and_receipts_as_files(sites, tmp_path):
    a, b = sites()
    manifest, receipt, other = tmp_path / "manifest", tmp_path / "receipt", tmp_path / "other"
    other.write_text("mine")
    assert not a.write_manifest(manifest) and not manifest.exists()
    a.fill("2K")
    assert a.write_manifest(manifest)
    for write in (a.write_manifest, a.check_manifest_path, lambda path: b.collect(manifest, path)):
        with pytest.raises(ese.FileError, match="exists and is not a"):
            write(other)
    with pytest.raises(ese.UsageError, match="inside the pool"):
        a.write_manifest(a.pool.path / "manifest")
    assert other.read_text() == "mine" and not b.pool.stock_level().received_bytes
    assert b.collect(manifest, receipt).receipt == receipt.read_bytes()
    assert a.confirm(receipt).key_bytes >= 2048 and delivers(a, b)


def test_filling_continuously_outlasts_an_outage(sites, tmp_path, monkeypatch, caplog):
    a, b = sites()
    failures, draw = [ese.SourceUnavailable("down")], a._source.new_keys

    def new_keys(size):
        if failures:
            raise failures.pop()
        return draw(size)

    def sleep(seconds):
        if a._pending():
            raise KeyboardInterrupt

    monkeypatch.setattr(a._source, "new_keys", new_keys)
    monkeypatch.setattr("ese.link.time", SimpleNamespace(sleep=sleep, time=time.time))
    with pytest.raises(KeyboardInterrupt):
        a.keep_filled("2K", tmp_path / "manifest")
    assert "down" in caplog.text
    assert a.confirm(b.collect(tmp_path / "manifest").receipt).key_bytes >= 2048


def test_connecting_gives_a_fed_pool_a_key_manager(fed, pool, simulator):
    fed.connect(simulator.a.settings.to_json())
    with ese.Link(fed) as link:
        assert link.fill("32K")
    with pytest.raises(ese.PoolError, match="is local"):
        pool.connect(simulator.a.settings.to_json())
