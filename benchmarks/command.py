"""The command as whole processes, on memory-backed storage."""

import filecmp
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from measure import GIB, MB, MIB, QUICK, Bench, least_seconds, yardstick
from report import Row, Table, at_least, at_most, for_backend

ESE = Path(sys.executable).with_name("ese")
STORAGE = Path("/dev/shm")
PAPER_SCHEME = "--scheme", "public-string"
LONG_KEY_FILE_BYTES, SHORT_KEY_FILE_BYTES, CHUNK_BYTES = 60 * MB, GIB, 512 * MIB
PAPER_ENTROPY = 0.043 / 0.049


def run(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(done.args)} failed: {done.stderr}")
    return done.stdout


def write(output: Path, *command: object) -> None:
    """Each run starts without its output, so that all pay alike for freeing and filling it."""
    output.unlink(missing_ok=True)
    run(*command[:-1], "-o", output, command[-1])


class Files:
    """A random file and a fresh pool in `folder`, and the commands that go there and back."""

    def __init__(self, folder: str, size: int, entropy: float, *options: object) -> None:
        self.plain, self.sealed, self.back, pool = (
            Path(folder, name) for name in ("a", "a.ese", "b", "pool")
        )
        np.random.default_rng(0).bit_generator.random_raw(size // 8).tofile(self.plain)
        run(ESE, "pool", "init", "--pool", pool)
        self.encrypt = ESE, "encrypt", "--pool", pool, "--no-pack", "--entropy", entropy, *options, self.plain
        self.decrypt = ESE, "decrypt", "--pool", pool, self.sealed

    def seconds(self) -> dict[str, float]:
        [encrypt] = least_seconds(partial(write, self.sealed, *self.encrypt))
        [decrypt] = least_seconds(partial(write, self.back, *self.decrypt))
        if not filecmp.cmp(self.plain, self.back, shallow=False):
            sys.exit("ese decrypt gave back a different file")
        return {"encrypt": encrypt, "decrypt": decrypt}


def against_gf2x(bench: Bench) -> Iterator[Row]:
    with TemporaryDirectory(dir=STORAGE) as folder:
        times = Files(folder, LONG_KEY_FILE_BYTES, 0.875, *PAPER_SCHEME).seconds()
    theirs = yardstick(bench.theirs(LONG_KEY_FILE_BYTES, LONG_KEY_FILE_BYTES // 8))
    for verb, ours in times.items():
        row = {"command": verb, "ese": ours, "yardstick": theirs}
        yield row | at_least(for_backend(5, 4), theirs and theirs / ours)


def against_age(size: int) -> Iterator[Row]:
    if not shutil.which("age"):
        yield {"command": "age", "left out": "age is not installed"}
        return
    with TemporaryDirectory(dir=STORAGE) as folder:
        files, identity = Files(folder, size, 1), Path(folder, "identity")
        ours = files.seconds()
        run("age-keygen", "-o", identity)
        for verb, source, output in (
            ("encrypt", files.plain, files.sealed),
            ("decrypt", files.sealed, files.back),
        ):
            [theirs] = least_seconds(partial(write, output, "age", f"--{verb}", "-i", identity, source))
            yield {"command": verb, "ese": ours[verb], "age": theirs, **at_least(1, theirs / ours[verb])}


def peak_memory() -> Iterator[Row]:
    # A child of this large process would inherit its peak, so a small one stands between.
    if not shutil.which("time"):
        yield {"command": "time", "left out": "GNU time is not installed"}
        return
    with TemporaryDirectory(dir=STORAGE) as folder:
        files, log = (
            Files(folder, 4 * CHUNK_BYTES, PAPER_ENTROPY, "--chunk", CHUNK_BYTES, *PAPER_SCHEME),
            Path(folder, "peak"),
        )
        for output, command in (files.sealed, files.encrypt), (files.back, files.decrypt):
            write(output, "time", "-f", "%M", "-o", log, *command)
            peak = 1024 * int(log.read_text())
            yield {"command": command[1], "peak, MiB": peak // MIB, **at_most(8, peak / CHUNK_BYTES)}


def tables(bench: Bench) -> Iterator[Table]:
    title = "60 MB with public-string and --no-pack --entropy 0.875, against gf2x's multiplication alone"
    yield Table(title, list(against_gf2x(bench)))
    title = "1 GiB with --no-pack --entropy 1, against age"
    yield Table(title, [QUICK] if bench.quick else list(against_age(SHORT_KEY_FILE_BYTES)))
    title = "Peak memory over four chunks of 512 MiB, with the paper's scheme and key ratio, in chunks"
    yield Table(title, [QUICK] if bench.quick else list(peak_memory()))
    ours, theirs = least_seconds(
        partial(run, ESE, "--help"), partial(run, sys.executable, "-c", "import numpy")
    )
    row = {"ese --help": ours, "import numpy": theirs, **at_most(1.5, ours / theirs)}
    yield Table("Start-up", [row], "numpy starts no OpenBLAS threads here.")
