"""Which copy of a fed pool may send, and what the others are told."""

import hashlib
import os
import shutil
import sqlite3
import struct
import time
from contextlib import closing, suppress
from fcntl import ioctl

import pytest

import ese
import pools
from ese.pool import KeyPool, copies
from ese.pool.fed import handover, ownership, stamps
from ese.pool.fed.state import state_path
from faulty import with_fault
from places import FIXTURES
from pools import copy_over, send, stock
from samples import noise

STOCK = 20_000 - 64


def fill(path, seed):
    pools.fill(path, noise(20_000, seed))


@pytest.fixture
def path(fed):
    """Where `fed` lies. It is closed, since these tests replace its files."""
    fed.close()
    return fed.path


def contents(folder):
    files = [file for file in folder.rglob("*") if file.is_file() and "journal" not in file.name]
    return {file: file.read_bytes() for file in files if file.suffix != ".lock"}


def refuses(path, cause):
    """To send, fill or move, and changes nothing."""
    before = contents(path), contents(state_path())
    with KeyPool.open(path) as pool:
        assert cause in pool.stock_level().disowned
        for attempt in (
            lambda: ese.encrypt(b"x", pool=pool, wait=True),
            lambda: fill(path, "refused"),
            lambda: copies.move(pool, path.parent / "moved"),
        ):
            with pytest.raises(ese.PoolExhausted, match=f"{cause}.*ese pool abandon"):
                attempt()
    assert (contents(path), contents(state_path())) == before and not (path.parent / "moved").exists()


@pytest.fixture(params=["generations", "change times"])
def identities(request, monkeypatch):
    if request.param == "change times":
        monkeypatch.setattr(stamps, "_GET_GENERATION", 0)


def test_another_home_just_works(path, run, tmp_path):
    (tmp_path / "more").write_bytes(noise(1064, 1))
    env = os.environ | {"HOME": str(tmp_path / "cron"), "XDG_STATE_HOME": "", "ESE_POOL": "fed"}
    for command in ("encrypt more", "pool fill --from more --role send", "pool move new"):
        assert run(*command.split(), env=env).returncode == 0
    shutil.rmtree(tmp_path / "cron")
    assert stock(tmp_path / "new") == STOCK - 1145 + 1000 and send(tmp_path / "new")


def test_raw_key_is_known_again_under_either_home(path, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path / "cron"))
        fill(path, 1)
        KeyPool.create(tmp_path / "second", fed=True).close()
        with pytest.raises(ese.KeySeenBefore):
            fill(tmp_path / "second", 1)
    with pytest.raises(ese.KeySeenBefore):
        fill(tmp_path / "second", 0)


@pytest.mark.parametrize("abandoned", [False, True])
def test_a_restored_pool_starts_anew_where_its_record_lay(path, tmp_path, monkeypatch, abandoned):
    shutil.copytree(path, tmp_path / "backup")
    fill(path, 1), send(path)
    copy_over(tmp_path / "backup", path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "cron"))
    if abandoned:
        with KeyPool.open(path) as pool:
            pool.abandon()
    with pytest.raises(ese.KeySeenBefore):
        fill(path, 1)
    fill(path, 2)
    shutil.rmtree(tmp_path / "cron")
    assert stock(path) == STOCK


def test_abandoning_ends_a_move_that_broke_off(path):
    (path / "moved").touch()
    with KeyPool.open(path) as pool:
        pool.abandon()
    fill(path, 1)
    assert send(path)


def test_an_unmounted_state_directory_is_a_refusal(path, tmp_path):
    state_path().rename(tmp_path / "away")
    refuses(path, "is missing")
    assert not state_path().exists()
    (tmp_path / "away").rename(state_path())
    assert stock(path) == STOCK and send(path)


def test_a_state_directory_at_a_new_path_is_found_and_remembered(path, tmp_path, monkeypatch):
    state_path().parent.rename(tmp_path / "volume")
    with monkeypatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path / "volume"))
        send(path)
    assert stock(path) == STOCK - 100


def test_another_machine_is_a_refusal(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(ownership, "machine_id", lambda: "another")
        refuses(path, "another machine")
    assert stock(path) == STOCK


def test_another_user_is_a_refusal(path, monkeypatch):
    def denied(path):
        raise PermissionError

    with monkeypatch.context() as patch:
        patch.setattr(stamps, "_identities", denied)
        refuses(path, "this user may not read")
    assert stock(path) == STOCK


@pytest.mark.skipif(os.getuid() != 0, reason="needs root")
def test_root_leaves_what_it_makes_to_the_pools_user(tmp_path):
    KeyPool.create(path := tmp_path / "pool", fed=True).close()

    def files():
        return [file for folder in (path, state_path()) for file in (folder, *folder.rglob("*"))]

    for file in files():
        os.chown(file, 1234, 1234)
    fill(path, 0), send(path)
    with KeyPool.open(path) as pool:
        ese.Link(pool)
    assert [file for file in files() if file.stat().st_uid != 1234] == []


def test_a_copy_never_sends_and_abandoning_it_spares_the_original(path, run, tmp_path):
    copy = shutil.copytree(path, tmp_path / "copy")
    refuses(copy, "is a copy")
    assert b"Gave up 19.5 KiB" in run("pool", "abandon", "--pool", "copy").stderr
    fill(copy, 1)
    assert stock(copy) == stock(path) == STOCK
    assert send(copy)[0].block != send(path)[0].block


def test_no_backup_revives_abandoned_stock(path, tmp_path):
    shutil.copytree(path, tmp_path / "backup")
    with KeyPool.open(path) as pool:
        assert (pool.abandon(), pool.abandon(), pool.stock_level().disowned) == (STOCK, 0, None)
    copy_over(tmp_path / "backup", path)
    refuses(path, "is missing")


def test_a_later_spend_is_proof_and_giving_up_is_never_silent(path, run, tmp_path):
    shutil.copytree(path, tmp_path / "backup")
    send(path)
    (tmp_path / "more").write_bytes(noise(1064, 1))
    for command, status in [("encrypt more", 5), ("pool fill --from more --role send", 0)]:
        copy_over(tmp_path / "backup", path)
        result = run(*command.split(), "--pool", "fed")
        assert result.returncode == status and b"key was spent after" in result.stderr
    assert stock(path) == 1000


@pytest.mark.parametrize("how", ["in place", "replaced", "renamed", "hard links", "links and copy"])
def test_a_pool_restored_with_its_state_directory_does_not_send(identities, path, tmp_path, how):
    send(path)
    shutil.copytree(path, tmp_path / "backup")
    saved = shutil.copytree(
        state_path(), tmp_path / "state", copy_function=os.link if "links" in how else shutil.copy2
    )
    plain = shutil.copytree(state_path(), tmp_path / "plain")
    send(path)
    copy_over(tmp_path / "backup", path)
    if how != "in place":
        shutil.rmtree(state_path())
    (copy_over if how in ("in place", "replaced") else os.rename)(saved, state_path())
    if how == "links and copy":
        copy_over(plain, state_path())
    with pytest.raises(ese.PoolExhausted):
        send(path)


def test_a_restored_state_directory_alone_proves_no_spend(path, tmp_path):
    shutil.copytree(state_path(), tmp_path / "saved")
    send(path)
    state_path().rename(tmp_path / "true")
    (tmp_path / "saved").rename(state_path())
    refuses(path, "restored or altered")
    shutil.rmtree(state_path())
    (tmp_path / "true").rename(state_path())
    assert stock(path) == STOCK - 100


def generation_of(path):
    with suppress(OSError), path.open("rb") as file:
        generation = ioctl(file, 0x80087601, bytes(8))
        return path.stat().st_ino.to_bytes(8) + generation if any(generation) else b""
    return b""


def test_a_chown_keeps_the_stock_where_inodes_have_generations(path, tmp_path):
    time.sleep(0.02)  # the file system's clock moves in ticks
    shutil.copytree(state_path(), tmp_path / "links", copy_function=os.link)
    for file in [*state_path().rglob("*"), *path.rglob("*")]:
        os.chown(file, os.getuid(), -1)
        os.utime(file)
    assert stock(path) == (STOCK if generation_of(path / "ledger.sqlite") else 0)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_history_that_a_crash_left_unused_cannot_return(path, tmp_path):
    number, crashed = 0, 0
    while True:
        shutil.copytree(path, before := tmp_path / f"before{number}")
        if not with_fault(lambda: send(path, 1), "kill", number):
            break
        assert stock(path)
        shutil.copytree(path, after := tmp_path / f"after{number}")
        copy_over(before, path)
        if stock(path):
            crashed += stock(path) != stock_on_record(after)
            send(path, 2)
            shutil.copytree(path, latest := tmp_path / f"latest{number}")
            copy_over(after, path)
            assert not stock(path)
            after = latest
        copy_over(after, path)
        number += 1
    assert crashed


def stock_on_record(path):
    with closing(sqlite3.connect(path / "ledger.sqlite")) as ledger:
        return ledger.execute("SELECT stock FROM feed").fetchone()[0]


def write_format_1_record(token, name):
    """As docs/pools.md specifies it."""
    state_path().mkdir(parents=True, exist_ok=True)
    (marker := state_path() / f"{token.hex()}.marker").touch()
    marker.with_suffix(".stamp").write_bytes(name + struct.pack(">Q", time.time_ns()) + generation_of(marker))


@pytest.fixture
def old(tmp_path):
    """The frozen sender of format 1, as if it had been filled here."""
    pool = shutil.copytree(FIXTURES / "sender", tmp_path / "old")
    with closing(sqlite3.connect(pool / "ledger.sqlite")) as ledger, ledger:
        place = ownership.machine_id(), str((pool / "ledger.sqlite").stat().st_ino)
        ledger.execute("UPDATE owner SET machine = ?, inode = ?", place)
        write_format_1_record(*ledger.execute("SELECT token, stamp FROM owner").fetchone())
    return pool


def test_a_pool_of_format_1_keeps_its_stock(old, tmp_path, monkeypatch):
    whole, backup = stock_on_record(old), shutil.copytree(old, tmp_path / "backup")
    with monkeypatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path / "cron"))
        refuses(old, "is missing")
    assert stock(old) == whole > 200 and send(old)
    assert not list(state_path().glob("*.stamp"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "cron"))
    assert send(old) and stock(old) == whole - 200
    monkeypatch.delenv("XDG_STATE_HOME")
    copy_over(backup, old)
    assert not stock(old)


def test_a_record_of_format_1_that_was_copied_at_once_does_not_count(old, tmp_path):
    if not generation_of(old / "ledger.sqlite"):
        pytest.skip("format 1 cannot tell on this file system")
    shutil.copytree(state_path(), tmp_path / "saved")
    shutil.rmtree(state_path())
    (tmp_path / "saved").rename(state_path())
    refuses(old, "restored or altered")


def test_a_move_that_format_1_began_is_adopted(old):
    write_format_1_record(bytes(16), secret := noise(16))
    name = hashlib.blake2s(ownership.machine_id().encode(), key=secret, person=b"address").hexdigest()
    address = handover.own_address()
    assert address.startswith(name[:16])
    (old / "move.ticket").write_bytes((ticket := noise(32)) + b"1234")
    with closing(sqlite3.connect(old / "ledger.sqlite")) as ledger, ledger:
        digest = hashlib.sha256(ticket + address.encode()).digest()
        ledger.execute("UPDATE owner SET reason = 'it was moved', ticket = ?, inode = '1'", (digest,))
    with KeyPool.open(old) as pool:
        copies.adopt(pool)
    assert send(old) and handover.own_address() == address


def test_the_digests_of_key_that_format_1_kept_are_erased(old):
    digests = noise(30_000)
    with closing(sqlite3.connect(state_path() / "marks.sqlite")) as marks:
        marks.executescript(
            """PRAGMA journal_mode = PERSIST;
            CREATE TABLE samples (digests); CREATE TABLE sample_secret (secret);
            CREATE TABLE marks (mark, token); INSERT INTO marks VALUES (1, 2)"""
        )
        for _ in range(30):
            with marks:
                marks.execute("INSERT INTO samples VALUES (?)", (digests[:900],))
        KeyPool.open(old).close()
        assert marks.execute("SELECT * FROM marks").fetchall() == [(1, 2)]
    assert not any(digests[:16] in file.read_bytes() for file in state_path().iterdir())
