"""The pool under racing threads and processes, kill -9 and another user's rights."""

import itertools
import multiprocessing
import os
import shutil
import signal
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ese.errors import KeyNotFound, PoolError
from ese.pool import KeyPool, keys_of
from pools import on_disk

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
forks = multiprocessing.get_context("fork")


def start(work):
    process = forks.Process(target=work, daemon=True)
    process.start()
    return process


def exit_code(process):
    process.join(60)
    return process.exitcode


def spend(pool):
    lease = keys_of(pool).lease(slots=1, pad_bytes=40)
    ranges = lease.slots + lease.pad
    return ranges, bytes(keys_of(pool).read(ranges))


def test_racing_processes_make_one_default_pool(tmp_path, monkeypatch):
    monkeypatch.setattr(KeyPool, "default_path", lambda: tmp_path / "data/ese/pool")
    barrier, results = forks.Barrier(6), forks.Queue()

    def work():
        barrier.wait()
        made_now, pool = KeyPool.create_default(), KeyPool.open(KeyPool.default_path())
        results.put((made_now, *spend(pool)))

    assert [exit_code(each) for each in [start(work) for _ in range(6)]] == [0] * 6
    outcomes = [results.get() for _ in range(6)]
    assert sum(made_now for made_now, _, _ in outcomes) == 1
    with KeyPool.open(KeyPool.default_path()) as pool:
        assert all(keys_of(pool).read(ranges) == key for _, ranges, key in outcomes)


def test_forks_and_threads_share_one_open_pool(tmp_path):
    results = forks.Queue()
    with KeyPool.create(tmp_path / "p") as pool, ThreadPoolExecutor(3) as threads:
        running = [threads.submit(spend, pool) for _ in range(60)]
        children = [start(lambda: results.put([spend(pool) for _ in range(15)])) for _ in range(4)]
        spent = [each for _ in children for each in results.get(timeout=60)]
        spent += [future.result() for future in running]
        assert [exit_code(child) for child in children] == [0] * 4
        assert len({key for _, key in spent}) == pool.status().leases == 120
        assert all(keys_of(pool).read(ranges) == key for ranges, key in spent)


def test_reading_while_neighbouring_key_is_burned(tmp_path):
    with KeyPool.create(tmp_path / "p") as pool:
        *burned, kept = keys_of(pool).lease(slots=20).slots
        key = keys_of(pool).read_slot(kept)
        burner = start(lambda: [keys_of(pool).burn_ranges([slot]) for slot in burned])
        while burner.is_alive():
            assert keys_of(pool).read_slot(kept) == key
        assert exit_code(burner) == 0


def test_kill_in_a_stream_of_leases_loses_none_that_returned(tmp_path):
    KeyPool.create(tmp_path / "p").close()
    spent = []
    for delay in range(12):
        receiver, sender = forks.Pipe(duplex=False)

        def work(sender=sender, delay=delay):
            pool = KeyPool.open(tmp_path / "p")
            sender.send(spend(pool))
            signal.signal(signal.SIGALRM, signal.SIG_DFL)  # dies like kill -9, even inside SQLite
            signal.setitimer(signal.ITIMER_REAL, 0.001 + 0.0007 * delay)
            while True:
                sender.send(spend(pool))

        assert exit_code(start(work)) == -signal.SIGALRM
        while receiver.poll():
            spent.append(receiver.recv())
    with KeyPool.open(tmp_path / "p") as pool:
        assert len({key for _, key in spent}) == len(spent) <= pool.status().leases
        assert all(keys_of(pool).read(ranges) == key for ranges, key in spent)


def crashes(original, work):
    """Copies of a pool in which `work` was killed before its first write or sync, its second, and so on."""
    for step in itertools.count():
        copy = shutil.copytree(original, original.with_name(f"crash{step}"))

        def killed(step=step, copy=copy):
            calls = itertools.count()

            def deadly(call):
                return lambda *args: os.kill(os.getpid(), 9) if next(calls) == step else call(*args)

            os.pwrite, os.fsync = deadly(os.pwrite), deadly(os.fsync)
            work(KeyPool.open(copy))

        code = exit_code(start(killed))
        assert code in (0, -9)
        with KeyPool.open(copy) as pool:
            yield pool
        if code == 0:
            assert step > 3
            return


def test_killed_burn_is_all_or_nothing_and_spares_neighbours(tmp_path):
    with KeyPool.create(tmp_path / "p") as pool:
        slots = keys_of(pool).lease(slots=3).slots
        left, middle, right = map(keys_of(pool).read_slot, slots)
    outcomes = set()
    for pool in crashes(tmp_path / "p", lambda pool: keys_of(pool).burn_ranges([slots[1]])):
        assert keys_of(pool).read(slots[::2]) == left + right
        assert on_disk(pool.path).count(left) == 1
        try:
            assert keys_of(pool).read_slot(slots[1]) == middle
            outcomes.add("kept")
        except KeyNotFound:
            assert middle not in on_disk(pool.path)
            outcomes.add("burned")
    assert outcomes == {"kept", "burned"}


def test_killed_import_leaves_no_stray_key(tmp_path):
    with KeyPool.create(tmp_path / "sender") as sender, (tmp_path / "k").open("wb") as file:
        ranges, key = spend(sender)
        keys_of(sender).export_ranges(ranges, file.write)
    KeyPool.create(tmp_path / "p").close()
    for pool in crashes(tmp_path / "p", lambda pool: pool.import_key(tmp_path / "k")):
        pool.import_key(tmp_path / "k")
        assert keys_of(pool).read(ranges) == key
        assert on_disk(pool.path).count(key) == 1


def test_read_only_pool_decrypts_and_does_not_lease():
    with tempfile.TemporaryDirectory() as folder:  # pytest's own folders are closed to other users
        with KeyPool.create(Path(folder, "p")) as pool:
            ranges, key = spend(pool)
        for path in [Path(folder), *Path(folder).rglob("*")]:
            path.chmod(0o555 if path.is_dir() else 0o444)

        def work():
            if os.getuid() == 0:  # root ignores modes
                os.setuid(65534)
            with KeyPool.open(pool.path) as frozen:
                assert keys_of(frozen).read(ranges) == key
                with pytest.raises(PoolError, match="read-only"):
                    keys_of(frozen).lease(slots=1)

        assert exit_code(start(work)) == 0
