"""Faults around the real command. Each must end in one clear line, with no file lost and no key used twice.

The suite tries a sample of the crash points. `make faults` sets ESE_FAULTS=all, and tries every one.
"""

import ctypes
import fcntl
import io
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import pytest

import ese
from ese.container.layout import FIXED_HEAD_BYTES, HEADER_BYTES, Head, Header
from ese.pool import keys_of
from samples import bases, fastq, noise

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these faults are staged with Linux's tools")

EVERYTHING = os.environ.get("ESE_FAULTS") == "all"
DATA, EARLIER, OLD = bases(1500), bases(1500, 1), b"the output that was there"
WRITES = "/^(p?write(64)?|f(data)?sync|ftruncate|(link|unlink|rename|mkdir|rmdir)(at2?)?)$"
PR_CAPBSET_DROP, CAP_DAC_OVERRIDE = 24, 1


class Site:
    """A pool, a source, a file that was encrypted earlier, and an old output for a job to replace."""

    def __init__(self, folder, kind, job, data=DATA, earlier=EARLIER, pool=None, outputs=None):
        self.job, self.data, self.earlier = job, data, earlier
        self.pool, self.outputs = pool or folder / "pool", outputs or folder / "outputs"
        self.source, self.stored, self.output = folder / "source", folder / "stored", self.outputs / "output"
        self.outputs.mkdir(parents=True, exist_ok=True)
        self.source.write_bytes(data)
        self.output.write_bytes(OLD)
        with ese.KeyPool.create(self.pool, fed=kind == "fed") as pool:
            if pool.fed:
                keys_of(pool).stock.add(os.urandom(4 * len(data) + 2 * len(earlier)), "send", physical=False)
            self.stored.write_bytes(
                ese.encrypt(earlier, pool=pool, chunk=max(1024, len(earlier) // 8), entropy=0)
            )

    def command(self, *options, output=None):
        source = (
            [self.stored]
            if self.job == "decrypt"
            else [self.source, "--chunk", max(1024, len(self.data) // 8)]
        )
        words = [self.job, *source, "--pool", self.pool, "--force", "-o", output or self.output, *options]
        return [sys.executable, "-B", "-m", "ese", *map(str, words)]

    def run(self, **keywords):
        return subprocess.run(self.command(), capture_output=True, timeout=60, **keywords)

    def start(self, *options, output=None):
        return subprocess.Popen(
            self.command(*options, output=output),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            preexec_fn=heed_ctrl_c,
        )

    def check_untouched(self):
        assert list(self.outputs.iterdir()) == [self.output]
        assert self.output.read_bytes() == OLD

    def check_recovers(self, released=b""):
        """Outputs are old or whole, old files open, and a retry shares no key with what was released."""
        containers = [self.stored.read_bytes(), released]
        with ese.KeyPool.open(self.pool) as pool:
            for path in self.outputs.iterdir():
                assert path == self.output or self.output.read_bytes() == OLD
                if (found := path.read_bytes()) == OLD:
                    continue
                if self.job == "encrypt":
                    containers.append(found)
                    assert ese.decrypt(found, pool=pool) == self.data
                else:
                    assert found == self.earlier
            assert ese.decrypt(containers[0], pool=pool) == self.earlier
            ese.encrypt_file(self.source, self.output, pool=pool, force=True, entropy=0)
            containers.append(self.output.read_bytes())
            assert ese.decrypt(containers[-1], pool=pool) == self.data == self.source.read_bytes()
        assert list(self.outputs.iterdir()) == [self.output]
        spans = sorted(span for container in containers for span in key_named_in(container))
        assert all(a.block != b.block or a.end <= b.offset for a, b in pairwise(spans))


def key_named_in(container):
    """Also in a last frame that is cut short."""
    file = io.BytesIO(container)
    with suppress(ese.DamagedFile):
        header = Header.decode(file.read(HEADER_BYTES))
        yield header.seal_key
        while len(fixed := file.read(FIXED_HEAD_BYTES)) == FIXED_HEAD_BYTES:
            rest = file.read(Head.rest_bytes(fixed, header))
            head = Head.decode(fixed, rest, header)
            yield from (head.tag_key, *head.pad_key)
            file.seek(head.frame_bytes - len(fixed) - len(rest), os.SEEK_CUR)


def heed_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job inherits "ignore"


def check_says(status, errors, expected, words):
    assert status == expected, errors
    [line] = errors.decode().strip().splitlines()
    assert line.startswith("ese: ")
    assert words in line


def check_fails(result, words):
    check_says(result.returncode, result.stderr, 1, words)


def check_ends(process, status, words):
    try:
        check_says(process.wait(20), process.stderr.read(), status, words)
    finally:
        process.kill()


def wait_until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("it never happened")


def is_blocked(process, where):
    return any(where in path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/wchan"))


def is_running(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


JOBS = [(kind, job) for kind in ("local", "fed") for job in ("encrypt", "decrypt")]
each_job = pytest.mark.parametrize(("kind", "job"), JOBS)
# Where the pool plays no part, the suite tries each job and each kind once.
some_jobs = pytest.mark.parametrize(("kind", "job"), JOBS if EVERYTHING else JOBS[1:3])


needs_strace = pytest.mark.skipif(
    not shutil.which("strace") and "CI" not in os.environ, reason="needs strace"
)


def traced(command, folder, *options):
    trace = ["strace", "-qq", "-o", folder / "trace", "-e", f"trace={WRITES}", *options]
    return subprocess.run([*trace, *command], capture_output=True, timeout=60)


def fault_points(command, folder):
    """Runs it, and gives each call that changes the disk, with its count among those of its name."""
    assert traced(command, folder).returncode == 0
    counts, points = Counter(), []
    for line in (folder / "trace").read_text().splitlines():
        if (call := line.partition("(")[0]).isidentifier():
            counts[call] += 1
            if not line.startswith("write(2,"):
                points.append((call, counts[call]))
    assert points
    return points


@needs_strace
@pytest.mark.parametrize(
    "fault", ["signal=KILL", "signal=TERM", "error=ENOSPC"] if EVERYTHING else ["signal=KILL"]
)
@pytest.mark.parametrize(
    ("kind", "job", "output"),
    [(kind, job, None) for kind, job in JOBS] + [("local", "encrypt", "-"), ("fed", "encrypt", "-")],
)
def test_a_fault_at_any_write_sync_link_or_rename(tmp_path, capsys, kind, job, output, fault):
    points = fault_points(Site(tmp_path / "whole", kind, job).command(output=output), tmp_path)
    if not EVERYTHING:
        renames = [point for point in points if point[0].startswith("rename")]
        points = [*random.Random(kind + job).sample(points, 1), *renames]
    for number, (call, count) in enumerate(points):
        site = Site(tmp_path / f"{number}-{call}-{count}", kind, job)
        result = traced(site.command(output=output), tmp_path, "-e", f"inject={call}:{fault}:when={count}")
        if fault == "signal=KILL":
            assert result.returncode == -signal.SIGKILL
        else:
            assert list(site.outputs.iterdir()) == [site.output]
            if fault == "signal=TERM":
                check_says(result.returncode, result.stderr, 143, "SIGTERM")
            elif result.returncode:  # some steps are only tidying, which may fail
                check_fails(result, "disk")
            else:
                assert output or site.output.read_bytes() != OLD
        site.check_recovers(result.stdout)
    if EVERYTHING:
        with capsys.disabled():
            print(f" {len(points)} points: {fault}, {job} to a {'pipe' if output else 'file'}, {kind} pool")


@needs_strace
@pytest.mark.parametrize("fault", ["signal=KILL", "error=ENOSPC", "error=EIO"])
def test_a_move_that_meets_a_fault_is_run_again_and_keeps_the_stock(tmp_path, fault):
    def move(number):
        words = ["move", tmp_path / str(number + 1), "--pool", tmp_path / str(number)]
        return [sys.executable, "-B", "-m", "ese", "pool", *words]

    def stock(number):
        with ese.KeyPool.open(tmp_path / str(number)) as pool:
            return pool.stock_level().stock_bytes

    with ese.KeyPool.create(tmp_path / "0", fed=True) as pool:
        keys_of(pool).stock.add(noise(1080), "send", physical=False)
    subprocess.run(move(0), check=True, capture_output=True)  # the first also makes an address
    points = fault_points(move(1), tmp_path)
    for number, (call, count) in enumerate(
        points if EVERYTHING else random.Random(fault).sample(points, 2), 2
    ):
        result = traced(move(number), tmp_path, "-e", f"inject={call}:{fault}:when={count}")
        if result.returncode:
            assert b"Traceback" not in result.stderr, (call, count)
            again = subprocess.run(move(number), capture_output=True)
            assert again.returncode == 0, (call, count, again.stderr)
        assert (stock(number), stock(number + 1)) == (0, 1000), (call, count)


@pytest.fixture
def small_disk(tmp_path):
    """A folder, and a function that leaves it no room and gives the keywords to run a command with."""
    (disk := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=2m", "none", disk]
    if subprocess.run(mount, capture_output=True).returncode:
        yield disk, lambda: {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))}
        return

    def fill():
        with pytest.raises(OSError, match="No space"):
            (disk / "filler").write_bytes(bytes(4 << 20))
        return {}

    yield disk, fill
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize(
    ("kind", "job", "full"),
    [(*job, "outputs") for job in JOBS] + [("local", "encrypt", "pool"), ("fed", "encrypt", "pool")],
)
def test_a_full_disk(tmp_path, small_disk, kind, job, full):
    disk, fill = small_disk
    site = Site(tmp_path, kind, job, noise(40_000), noise(40_000, 1), **{full: disk / full})
    result = site.run(**fill())
    if (kind, full, result.returncode) != ("fed", "pool", 0):  # its ledger may have room to spare
        check_fails(result, "disk" if disk.is_mount() else "")
        site.check_untouched()
    (disk / "filler").unlink(missing_ok=True)
    site.check_recovers()


@some_jobs
def test_a_closed_pipe(tmp_path, kind, job):
    site = Site(tmp_path, kind, job, noise(200_000), noise(200_000, 1))
    with site.start(output="-") as process:
        released = process.stdout.read(1000)
        process.stdout.close()
        check_ends(process, 1, "broken pipe")
    site.check_recovers(released)


@each_job
def test_a_read_only_ledger_only_decrypts(tmp_path, kind, job):
    site = Site(tmp_path, kind, job)
    (site.pool / "ledger.sqlite").chmod(0o400)
    result = site.run(
        preexec_fn=lambda: ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE)
    )  # for root
    if job == "encrypt":
        check_fails(result, "read-only")
        site.check_untouched()
    else:
        assert (result.returncode, site.output.read_bytes()) == (0, EARLIER)
    for path in site.pool.glob("ledger.sqlite*"):
        path.chmod(0o600)
    site.check_recovers()


@each_job
def test_a_corrupt_ledger(tmp_path, kind, job):
    site = Site(tmp_path, kind, job)
    good = (ledger := site.pool / "ledger.sqlite").read_bytes()
    ledger.write_bytes(good[:4096] + noise(len(good) - 4096))
    check_fails(site.run(), "corrupt ledger")
    site.check_untouched()
    ledger.write_bytes(good)
    site.check_recovers()


@pytest.mark.parametrize(("kind", "job"), JOBS[1:])  # a local pool encrypts with new key
def test_a_flipped_bit_in_stored_key(tmp_path, kind, job):
    site = Site(tmp_path, kind, job)
    [segment] = site.pool.glob("keys/*.key")
    good = segment.read_bytes()
    segment.write_bytes(good[:100] + bytes([good[100] ^ 1]) + good[101:])
    check_fails(site.run(), "damaged or missing key")
    site.check_untouched()
    segment.write_bytes(good)
    site.check_recovers()


@some_jobs
def test_a_source_that_is_rewritten_while_it_is_read(tmp_path, kind, job):
    site = Site(tmp_path, kind, job, noise(200_000), noise(200_000, 1))
    source = site.source if job == "encrypt" else site.stored
    good = source.read_bytes()
    with site.start(output="-") as process:
        released = process.stdout.read(1000)  # the rest does not fit the pipe, so the command waits
        with source.open("r+b") as file:
            file.write(good[:-1000] + bytes(1000))
        released += process.stdout.read()
        check_ends(process, *((1, "changed while") if job == "encrypt" else (3, "good copy")))
    if job == "encrypt":
        with pytest.raises(ese.DamagedFile, match="cut short"):
            ese.inspect(io.BytesIO(released))
    else:
        assert site.earlier.startswith(released)
    source.write_bytes(good)
    site.check_recovers(released)


@pytest.mark.parametrize("change", ["rewritten", "deleted"])
def test_a_source_that_keeps_its_size_and_time(pool, tmp_path, change):
    class Meddling(io.BufferedReader):
        def readinto(self, buffer):
            if self.tell() == 1024 and change == "deleted":
                source.unlink()
            elif self.tell() == 1024:
                source.write_bytes(EARLIER)
                os.utime(source, ns=(0, 0))
            return super().readinto(buffer)

    (source := tmp_path / "source").write_bytes(DATA)
    os.utime(source, ns=(0, 0))
    time.sleep(0.02)  # the file system's clock moves in ticks
    with Meddling(io.FileIO(source)) as file:
        if change == "deleted":
            ese.encrypt_file(file, tmp_path / "output", pool=pool, chunk=1024)
            assert ese.decrypt((tmp_path / "output").read_bytes(), pool=pool) == DATA
        else:
            with pytest.raises(ese.FileError, match="changed while"):
                ese.encrypt_file(file, tmp_path / "output", pool=pool, chunk=1024)


def test_ctrl_c_while_the_command_loads(tmp_path):
    (tmp_path / "click.py").write_text("import signal; signal.raise_signal(signal.SIGINT)")
    result = subprocess.run(
        [sys.executable, "-m", "ese", "--help"],
        env=os.environ | {"PYTHONPATH": f"{tmp_path}{os.pathsep}{os.environ.get('PYTHONPATH', tmp_path)}"},
        capture_output=True,
        preexec_fn=heed_ctrl_c,
        timeout=60,
    )
    assert (result.returncode, result.stderr) == (-signal.SIGINT, b"")


@some_jobs
def test_ctrl_c_while_nothing_reads_the_output(tmp_path, kind, job):
    site = Site(
        tmp_path, kind, job, *((noise(5 << 20), EARLIER) if job == "encrypt" else (DATA, noise(5 << 20)))
    )
    os.mkfifo(fifo := tmp_path / "fifo")
    with site.start(output=fifo) as process, fifo.open("rb") as reader:
        reader.read(1000)
        wait_until(lambda: is_blocked(process, "pipe_w"))
        process.send_signal(signal.SIGINT)
        check_ends(process, 130, "interrupted")
    site.check_recovers()


def test_ctrl_c_while_another_process_holds_the_ledger(tmp_path):
    site = Site(tmp_path, "local", "encrypt", noise(5 << 20))
    with site.start(output="-") as process, (site.pool / "ledger.lock").open("rb") as lock:
        process.stdout.read(1000)
        fcntl.flock(lock, fcntl.LOCK_EX)
        os.set_blocking(process.stdout.fileno(), False)
        wait_until(lambda: process.stdout.read() is None and is_blocked(process, "lock_"))
        process.send_signal(signal.SIGINT)
        check_ends(process, 130, "interrupted")
    site.check_recovers()


def test_sigterm_while_waiting_for_key(tmp_path):
    site = Site(tmp_path, "fed", "encrypt")
    site.source.write_bytes(noise(20_000))
    with site.start("--wait") as process:
        assert b"Waiting for key" in process.stderr.readline()
        process.terminate()
        check_ends(process, 143, "SIGTERM")
    site.check_untouched()


def slow_estimator(pid_file):
    """Its work is done by a child of its own, as in a shell script."""
    return f"sh -c 'sleep 60 & echo $! > {pid_file}.new; mv {pid_file}.new {pid_file}; wait'"


def test_sigterm_ends_an_outside_estimator(tmp_path):
    site = Site(tmp_path, "local", "encrypt", bases(5 << 20))
    with site.start("--credit-general", "--estimator", slow_estimator(pid := tmp_path / "pid")) as process:
        wait_until(pid.exists)
        process.terminate()
        check_ends(process, 143, "SIGTERM")
    wait_until(lambda: not is_running(int(pid.read_text())))
    site.check_untouched()


def test_a_python_callers_interrupt_leaves_nothing_running(pool, tmp_path):
    class Interrupted(io.BytesIO):
        def readinto(self, buffer):
            if self.tell() > 1 << 20:
                wait_until(pid.exists)
                raise KeyboardInterrupt
            return super().readinto(buffer)

    pid, source = tmp_path / "pid", Interrupted(fastq(15_000))
    with pytest.raises(KeyboardInterrupt):
        ese.encrypt_file(source, tmp_path / "output", pool=pool, chunk="1M", estimators=[slow_estimator(pid)])
    wait_until(lambda: not is_running(int(pid.read_text())))
    wait_until(lambda: not any(thread.name.startswith("ese") for thread in threading.enumerate()))
    assert (pool.status().leases, list(tmp_path.iterdir())) == (0, [pid])
    assert ese.decrypt(ese.encrypt(DATA, pool=pool), pool=pool) == DATA
