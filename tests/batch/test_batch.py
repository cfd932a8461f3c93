import fcntl
import gc
import json
import os
import pty
import struct
import subprocess
import sys
import termios
import threading
from itertools import pairwise
from pathlib import Path

import pytest

import ese
from ese import Skip
from ese.batch import running
from ese.batch.choosing import FileJob
from ese.pool import keys_of
from ese.system.memory import Buffers
from samples import bases, fastq, noise

NAMES = ["a b", "new\nline", "-dash", os.fsdecode(b"\xff\xfe"), "deep/er/x", "plain.ese"]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(folder, names):
    for seed, name in enumerate(names):
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(bases(2000, seed))


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()}


def outcomes(results):
    return {r.file: r.skipped or (type(r.error) if r.error else "done") for r in results}


def encrypt(paths, pool, **options):
    return outcomes(ese.encrypt_files(paths, pool=pool, recursive=True, **options))


def test_a_tree_goes_there_and_back_past_a_bad_file(run, pool):
    make("tree", NAMES)
    there = run("encrypt", "-r", "tree", "--output-dir", "vault", "--pool", pool.path)
    assert (there.returncode, there.stdout, there.stderr.count(b"\n")) == (0, b"", len(NAMES) + 2)
    assert b"6 files encrypted" in there.stderr
    assert b"\r" not in there.stderr
    Path("vault/0.ese").write_bytes(b"junk")
    back = run("decrypt", "-rq", "vault", "--output-dir", "back", "--pool", pool.path)
    assert (back.returncode, back.stderr.count(b"\n")) == (3, 1)
    assert contents("back") == contents("tree")
    assert b"1 failed" in run("verify", "-r", "vault", "--pool", pool.path).stderr


def test_what_a_walk_passes_over():
    make(".", ["tree/a", "outside/secret", "tree/out/old"])
    Path("tree/file").symlink_to("../outside/secret")
    Path("tree/folder").symlink_to("../outside")
    os.mkfifo("tree/fifo")
    with ese.KeyPool.create("tree/keys") as pool:
        ese.encrypt_file("tree/a", "tree/b.ese", pool=pool)
        assert encrypt("tree/", pool, output_dir="tree/out") == {
            "tree/a": "done",
            "tree/b.ese": "done",
            "tree/fifo": Skip.SPECIAL,
            "tree/file": Skip.LINK,
            "tree/folder": Skip.LINK,
            "tree/keys": Skip.POOL,
            "tree/out": Skip.OUTPUT_FOLDER,
        }


@pytest.mark.parametrize("output_dir", [None, "tree"])
def test_only_a_mirror_takes_the_containers_in_a_tree(pool, output_dir):
    make("tree", ["a"])
    encrypt("tree", pool)
    assert encrypt("tree", pool, output_dir=output_dir, resume=True) == {
        "tree/a": Skip.FINISHED,
        "tree/a.ese": Skip.ENCRYPTED,
    }
    encrypt("tree", pool, output_dir="vault")
    list(ese.decrypt_files("vault", pool=pool.path, recursive=True, output_dir="back"))
    assert contents("back") == contents("tree")


def test_archiving_again_takes_only_what_is_new(run):
    make("t", ["a"])
    run("encrypt", "-r", "t", "--output-dir", "vault")
    make("t/new", ["b"])
    again = run("encrypt", "-r", "t", "--output-dir", "vault", "--resume")
    assert again.returncode == 0 and b"1 file encrypted" in again.stderr and b"1 skipped" in again.stderr
    refused = run("encrypt", "-r", "t", "--output-dir", "vault")
    assert refused.returncode == 1 and b"--resume" in refused.stderr
    verified = run("verify", "-r", "vault", "--json").stdout.splitlines()
    assert [json.loads(line)["file"] for line in verified] == ["vault/a.ese", "vault/new/b.ese"]


@pytest.mark.parametrize("job", [ese.verify_files, ese.decrypt_files])
@pytest.mark.parametrize("names", [[], ["a"]])
def test_an_archive_without_containers_is_an_error(pool, job, names):
    Path("t").mkdir()
    make("t", names)
    assert outcomes(job("t", pool=pool, recursive=True))["t"] is ese.FileError


@pytest.mark.parametrize("paths", [["d/a", "d/a.ese"], ["d/a.ese", "d/a"], ["d"]])
def test_an_input_is_never_an_output(pool, paths):
    make("d", ["a", "a.ese"])
    assert encrypt(paths, pool, force=True) == {"d/a": ese.UsageError, "d/a.ese": "done"}
    assert Path("d/a.ese").read_bytes() == bases(2000, 1)
    assert pool.status().leases == 1


def test_one_output_has_one_input(pool):
    make(".", ["x/a", "y/a"])
    found = encrypt(["x/a", "y/a", "./x/a"], pool, output_dir="out", force=True)
    assert found == {"x/a": "done", "y/a": ese.UsageError, "./x/a": Skip.REPEATED}
    assert pool.status().leases == 1


def test_nothing_is_written_through_a_link(pool):
    make(".", ["tree/a", "victim"])
    Path("tree/a.ese").symlink_to("../victim")
    assert encrypt("tree", pool, force=True)["tree/a"] is ese.FileError
    assert Path("victim").read_bytes() == bases(2000, 1)


def test_resume_skips_only_outputs_that_match(pool):
    make("t", ["same", "touched", "swapped", "cut", "gone", "burned", "edited", "grown"])
    encrypt("t", pool, output_dir="o")
    make("t", ["unrecorded", "new"])
    ese.encrypt_file("t/unrecorded", "o/unrecorded.ese", pool=pool)
    os.utime("t/touched", ns=(1, 1))
    before = Path("t/edited").stat()
    Path("t/edited").write_bytes(noise(2000))
    os.utime("t/edited", ns=(before.st_atime_ns, before.st_mtime_ns))
    Path("t/grown").write_bytes(Path("t/grown").read_bytes() + b"A")
    Path("o/swapped.ese").write_bytes(Path("o/same.ese").read_bytes())
    os.truncate("o/cut.ese", 500)
    Path("o/gone.ese").unlink()
    keys_of(pool).burn_ranges(ese.inspect("o/burned.ese").key_ranges)
    stale = ["t/swapped", "t/cut", "t/burned", "t/edited", "t/grown", "t/touched", "t/unrecorded"]
    leases = pool.status().leases
    expected = {"t/gone": Skip.MOVED, "t/new": "done"}
    expected |= dict.fromkeys(["t/same"], Skip.FINISHED)
    assert encrypt("t", pool, output_dir="o", resume=True) == expected | dict.fromkeys(stale, ese.FileError)
    assert pool.status().leases == leases + 1
    redone = encrypt("t", pool, output_dir="o", resume=True, force=True)
    assert {file for file, outcome in redone.items() if outcome == "done"} == {*stale, "t/gone"}
    for outcome in ("done", Skip.FINISHED):
        results = ese.decrypt_files("o", pool=pool, recursive=True, output_dir="b", resume=True)
        assert set(outcomes(results).values()) == {outcome}
    assert contents("b") == contents("t")


def test_a_match_is_recorded_and_not_decrypted_again(pool, monkeypatch):
    make("t", ["a"])
    encrypt("t", pool)
    Path("t/a").chmod(0o400)
    assert encrypt("t", pool, resume=True)["t/a"] == Skip.FINISHED
    monkeypatch.delattr("ese.batch.resuming.Decryptor")
    assert encrypt("t", pool, resume=True)["t/a"] == Skip.FINISHED


def test_a_finished_or_failed_file_leaves_no_buffers_to_the_collector(pool):
    Path("t").mkdir()
    Path("t/a").write_bytes(bases(1 << 20))
    gc.collect()
    gc.disable()
    try:
        assert encrypt("t", pool) == {"t/a": "done"}
        os.truncate("t/a.ese", Path("t/a.ese").stat().st_size - 1)
        (result,) = ese.verify_files("t/a.ese", pool=pool)
        assert isinstance(result.error, ese.DamagedFile)
        assert not any(type(thing) is Buffers for thing in gc.get_objects())
    finally:
        gc.enable()


def test_a_dry_pool_stops_the_batch_and_wastes_nothing(run, stocked):
    Path("t").mkdir()
    for number in range(40):
        Path(f"t/{number}").write_bytes(noise(4000, number))
    with stocked(physical=False) as pool:
        stopped = run("encrypt", "-rq", "t", "--pool", pool.path)
        assert (stopped.returncode, stopped.stderr.count(b"\n")) == (5, 1)
        ranges = sorted(span for file in Path("t").glob("*.ese") for span in ese.inspect(file).key_ranges)
        assert all(a.end <= b.offset for a, b in pairwise(ranges))
        assert sum(span.length for span in ranges) == pool.status().spent_bytes > 60_000
        keys_of(pool).stock.add(os.urandom(1 << 18), "send", physical=False)
        assert ese.FileError not in encrypt("t", pool, resume=True).values()
        assert pool.status().leases == 40


def test_copies_side_by_side_earn_credit_once(pool):
    Path("t").mkdir()
    for number in range(12):
        Path(f"t/{number}").write_bytes(fastq(100))
    assert sum(r.report.entropy_bits > 0 for r in ese.encrypt_files("t", pool=pool, recursive=True)) == 1
    assert all(r.report for r in ese.verify_files(Path("t").glob("*.ese"), pool=pool))


def test_the_bytes_under_way_are_bounded():
    most, held, sums = running.SIDE_BY_SIDE_BYTES, {}, []
    sizes = {str(n): size for n, size in enumerate([most // 3] * 8 + [4 * most, 1, 1])}

    def work(job):
        held[job.file] = sizes[job.file]
        threading.Event().wait(0.01)
        sums.append(sum(held.copy().values()))
        del held[job.file]
        return ese.Report()

    jobs = [FileJob(name, None, None, name, None) for name in sizes]
    assert [r.file for r in running.run(jobs, work, lambda job: sizes[job.file], 8)] == list(sizes)
    assert [total for total in sums if total > most] == [4 * most]


def test_a_terminal_gets_progress_with_the_key_spent(run, pool):
    make("t", ["a", "b"])
    controller, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 120, 0, 0))
    assert run("encrypt", "-r", "t", "--pool", pool.path, stderr=terminal).returncode == 0
    shown = os.read(controller, 1 << 16)
    os.close(controller)
    os.close(terminal)
    assert b"B/s, key " in shown


def test_a_signal_ends_files_that_wait_side_by_side(stocked):
    Path("t").mkdir()
    for number in range(4):
        Path(f"t/{number}").write_bytes(noise(600_000, number))
    with stocked(physical=False) as pool:
        command = [sys.executable, "-m", "ese", "encrypt", "-r", "t", "--wait", "--pool", pool.path]
        with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
            assert b"Waiting" in process.stderr.readline()
            process.terminate()
            assert process.wait(30) == 143
            assert b"Traceback" not in process.stderr.read()
    assert sorted(contents("t")) == list("0123")


def test_an_estimate_counts_what_a_batch_takes():
    make(".", ["tree/a", "tree/plain.ese", "tree/.ese-notes.tmp", "tree/.ese-0123abcd.tmp", "outside"])
    Path("tree/link").symlink_to("../outside")
    ese.KeyPool.create("tree/keys").close()
    ese.encrypt(b"x", pool=ese.KeyPool.create("tree/another pool"))
    Path("tree/old.ese").write_bytes(ese.encrypt(b"x", pool="tree/keys"))
    estimate = ese.estimate("tree")
    results = ese.encrypt_files("tree", pool="tree/keys", recursive=True, threads=1)
    spent = {result.file: result.report.key_bytes for result in results if result.report}
    assert sorted(spent) == ["tree/.ese-notes.tmp", "tree/a", "tree/plain.ese"]
    assert {file.file: file.key_bytes for file in estimate.files} == spent


def test_damaged_key_fails_only_its_file(pool):
    make("tree", "abc")
    encrypt("tree", pool, output_dir="vault", threads=1)
    (segment,) = pool.path.glob("keys/*.key")
    key = bytearray(segment.read_bytes())
    key[40] ^= 1
    segment.write_bytes(key)
    bad, *others = ese.decrypt_files("vault", pool=pool, recursive=True, output_dir="back", threads=1)
    assert isinstance(bad.error, ese.PoolError) and "vault/a.ese" in str(bad.error)
    assert len(others) == 2 and contents("back") == {name: contents("tree")[name] for name in "bc"}
