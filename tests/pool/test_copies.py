import io
import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import count

import pytest

import ese
from ese import custody
from ese.pool import copies, keys_of
from ese.pool.fed import handover
from ese.pool.fed.state import state_path
from faulty import FAULTS, with_fault
from pools import sends


def test_a_backup_is_private_and_decrypts(run, pool, tmp_path):
    blob = ese.encrypt(b"kept", pool=pool)
    assert run("pool", "backup", "copy", "--pool", pool.path).returncode == 0
    assert not any(path.stat().st_mode & 0o077 for path in [tmp_path / "copy", *tmp_path.glob("copy/**/*")])
    with ese.KeyPool.open(tmp_path / "copy") as copy:
        later = ese.encrypt(b"later", pool=copy)
        assert [ese.decrypt(each, pool=copy) for each in (blob, later)] == [b"kept", b"later"]
    assert b"not empty" in run("pool", "backup", "copy", "--pool", pool.path).stderr
    assert b"inside the pool" in run("pool", "backup", pool.path / "x", "--pool", pool.path).stderr


def test_backups_are_consistent_while_others_lease_and_burn(pool, tmp_path):
    kept, stop = [ese.encrypt(b"kept", pool=pool)], threading.Event()

    def churn():
        while not stop.is_set():
            kept.append(ese.encrypt(b"kept", pool=pool))
            keys_of(pool).burn_ranges(ese.inspect(io.BytesIO(ese.encrypt(b"burned", pool=pool))).key_ranges)

    with ThreadPoolExecutor() as threads:
        churning = threads.submit(churn)
        try:
            for name in "abcdef":
                before = list(kept)
                assert copies.backup(pool, tmp_path / name).damaged_bytes == 0
                with ese.KeyPool.open(tmp_path / name) as copy:
                    assert {ese.decrypt(blob, pool=copy) for blob in before} == {b"kept"}
                    held = [span for lease in custody.leases(copy) for span in lease.held]
                    assert len(keys_of(copy).read(held)) == copy.status().held_bytes
        finally:
            stop.set()
        churning.result()


def test_damage_is_reported_and_the_rest_is_saved(run, pool, tmp_path):
    ese.encrypt(b"spoilt", pool=pool)
    blob = ese.encrypt(b"sound", pool=pool)
    with next(pool.path.glob("keys/*")).open("r+b") as file:
        file.write(os.urandom(16))
    result = run("pool", "backup", "copy", "--pool", pool.path)
    assert (result.returncode, b"damaged" in result.stderr) == (1, True)
    with ese.KeyPool.open(tmp_path / "copy") as copy:
        assert ese.decrypt(blob, pool=copy) == b"sound"


def test_a_backup_owns_nothing_and_a_move_takes_the_stock(run, fed, tmp_path):
    copies.backup(fed, tmp_path / "backup")
    blob = ese.encrypt(b"kept", pool=fed)
    stock = fed.stock_level().stock_bytes
    assert run("pool", "move", "new", "--pool", "fed").returncode == 0
    assert json.loads(run("pool", "status", "--json", "--pool", "new").stdout)["stock_bytes"] == stock
    assert b"it was moved" in run("pool", "status", "--pool", "fed").stdout
    assert [name for name in ("fed", "backup", "new") if sends(tmp_path / name)] == ["new"]
    for name in ("fed", "backup", "new"):
        with ese.KeyPool.open(tmp_path / name) as copy:
            assert ese.decrypt(blob, pool=copy) == b"kept"


def test_a_carried_copy_is_adopted_once_and_only_at_its_address(run, fed, tmp_path, monkeypatch):
    there = os.environ | {"XDG_STATE_HOME": str(tmp_path / "there")}
    address = run("pool", "address", env=there).stdout.decode()
    assert b"not an address" in run("pool", "move", "usb", "--to", address[1:], "--pool", "fed").stderr
    assert run("pool", "move", "usb", "--to", address.upper(), "--pool", "fed").returncode == 0
    assert b"this machine" in run("pool", "adopt", "--pool", "usb").stderr
    monkeypatch.setenv("XDG_STATE_HOME", there["XDG_STATE_HOME"])
    assert not sends(tmp_path / "usb")
    shutil.copytree(tmp_path / "usb", tmp_path / "new")
    assert [run("pool", "adopt", "--pool", name).returncode for name in ("new", "usb", "fed")] == [0, 1, 1]
    assert [name for name in ("fed", "usb", "new") if sends(tmp_path / name)] == ["new"]


def test_a_restored_state_directory_does_not_adopt_again(fed, tmp_path):
    copies.move(fed, tmp_path / "usb", handover.own_address())
    shutil.copytree(state_path(), tmp_path / "saved")
    with ese.KeyPool.open(shutil.copytree(tmp_path / "usb", tmp_path / "new")) as new:
        copies.adopt(new)
    assert sends(tmp_path / "new")
    shutil.copytree(tmp_path / "saved", state_path(), dirs_exist_ok=True)
    with ese.KeyPool.open(tmp_path / "usb") as carrier, pytest.raises(ese.PoolError, match="no stock"):
        copies.adopt(carrier)


def test_the_old_copy_takes_no_key_that_would_be_deleted_with_it(pool, fed, tmp_path):
    with pytest.raises(ese.PoolError, match="not empty"):
        copies.move(pool, tmp_path)
    (tmp_path / "a.ese").write_bytes(blob := ese.encrypt(b"kept", pool=pool))
    custody.export_key([tmp_path / "a.ese"], tmp_path / "a.key", pool=pool)
    (tmp_path / "key").write_bytes(os.urandom(999))
    copies.move(pool, tmp_path / "new")
    copies.move(fed, tmp_path / "new-fed")
    for add_key in (
        lambda: ese.encrypt(b"later", pool=pool),
        lambda: fed.import_key(tmp_path / "a.key"),
        lambda: fed.fill_from(tmp_path / "key", "receive"),
    ):
        with pytest.raises(ese.PoolError, match="was moved"):
            add_key()
    with pytest.raises(ese.PoolExhausted, match="use the new copy"):
        ese.encrypt(b"later", pool=fed)
    assert ese.decrypt(blob, pool=pool) == b"kept" and sends(tmp_path / "new")


def test_burning_a_lease_spares_the_stock(fed):
    ese.encrypt(b"burned", pool=fed)
    stock = fed.stock_level().stock_bytes
    assert custody.burn_leases([1], pool=fed) == fed.status().spent_bytes
    assert fed.stock_level().stock_bytes == stock
    assert ese.decrypt(ese.encrypt(b"next", pool=fed), pool=fed) == b"next"


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("carried", [False, True])
def test_after_any_fault_in_a_move_a_second_try_leaves_one_owner(fed, tmp_path, fault, carried):
    blob = ese.encrypt(b"kept", pool=fed)
    stock, old = fed.stock_level().stock_bytes, fed.path
    to = handover.own_address() if carried else None
    stride = 1 if os.environ.get("ESE_FAULTS") == "all" else 3

    def move():
        if not (carried and (new / "ledger.sqlite").exists()):  # then only `adopt` is run again
            with ese.KeyPool.open(old) as pool:
                assert copies.move(pool, new, to).damaged_bytes == 0
        with ese.KeyPool.open(new) as pool:
            copies.adopt(pool)

    for number in count(FAULTS.index(fault) % stride, stride):
        new = tmp_path / str(number)
        struck = with_fault(move, fault, number)
        move()
        with ese.KeyPool.open(new) as pool:
            assert (pool.stock_level().stock_bytes, ese.decrypt(blob, pool=pool)) == (stock, b"kept")
        assert not sends(old)
        old = new
        if not struck:
            break
    assert number > 50 and sends(new)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_if_a_destination_fails_in_its_adoption_exactly_one_copy_gets_the_stock(fed, tmp_path):
    def adopt(path):
        with ese.KeyPool.open(path) as pool:
            copies.adopt(pool)

    old, winners = fed.path, set()
    for number in count(0, 2):
        first, second = tmp_path / f"first{number}", tmp_path / f"second{number}"
        with ese.KeyPool.open(old) as pool:
            copies.move(pool, first)
            struck = with_fault(partial(adopt, first), "kill", number)
            copies.move(pool, second)
        with suppress(ese.PoolError):
            adopt(second)
        [old] = filter(sends, (first, second))
        winners.add(old == first)
        if not struck:
            break
    assert winners == {False, True}


def test_released_stock_goes_to_any_place_at_one_address_and_is_adopted_once(run, fed, tmp_path):
    stock, there = fed.stock_level().stock_bytes, handover.own_address(tmp_path / "there")
    copies.move(fed, tmp_path / "lost")
    with pytest.raises(ese.PoolError, match="another address"):
        copies.move(fed, tmp_path / "elsewhere", there)
    with ese.KeyPool.open(tmp_path / "lost") as lost:
        with pytest.raises(ese.PoolExhausted, match="ese pool adopt"):
            lost.fill_from(tmp_path / "key", "send")
        assert [run("pool", "move", "new", "--pool", "fed").returncode for _ in range(2)] == [0, 0]
        with pytest.raises(ese.PoolError, match="another copy adopted"):
            copies.adopt(lost)
    assert json.loads(run("pool", "status", "--json", "--pool", "new").stdout)["stock_bytes"] == stock
