"""Each command and public function with default settings, beside `zstd | age` where that does the same."""

import filecmp
import io
import math
import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from unittest.mock import patch

import ese
import untuned
from command import ESE, STORAGE, run
from measure import MB, PATIENCE_SECONDS, ROUNDS, Bench
from report import Row, Table

Steps = Iterator[tuple[str, Callable[[], object]]]

SIZES = {"1 KB": 1000, "5 MB": 5 * MB, "1 GB": 1000 * MB}
KINDS = {
    "FASTQ": untuned.long_reads,
    "CSV": untuned.table,
    "DICOM": untuned.volume,
    "FASTQ.gz": untuned.zipped_reads,
}
SOURCE = Path("../source")
HAS_PEERS = all(map(shutil.which, ("age", "zstd")))


def typed(line: str) -> Callable[[], object]:
    return partial(run, ESE, *line.split())


def round_trip() -> Steps:
    yield "ese pool init", typed("pool init pool")
    yield "ese encrypt", typed(f"encrypt {SOURCE} -o a.ese")
    yield "ese decrypt", typed("decrypt a.ese")
    assert filecmp.cmp(SOURCE, "a", shallow=False)
    if not HAS_PEERS:
        return
    run("age-keygen", "-o", "identity")
    yield "zstd | age", partial(run, "sh", "-c", f"zstd -T0 < {SOURCE} | age -e -i identity > a.age")
    yield "age -d | zstd -d", partial(run, "sh", "-c", "age -d -i identity a.age | zstd -d > b")


def other_commands() -> Steps:
    ese.KeyPool.create("pool").close()
    ese.encrypt_file(SOURCE, "a.ese")
    for name, rest in {
        "verify": "a.ese",
        "decrypt --range": ":512 a.ese -o part",
        "inspect": "a.ese",
        "estimate": SOURCE,
        "plan": f"{SOURCE} --data-rate 1TB/day --key-rate 4Mbit/s",
        "pool status": "",
        "pool log": "",
        "pool export": "--for a.ese -o key",
        "pool init --fed": "--pool other",
        "pool import": "key --pool other",
        "pool backup": "copy",
        "pool burn": "--for a.ese --yes --pool copy",
        "pool move": "moved",
    }.items():
        yield f"ese {name}", typed(f"{name} {rest}")
    size = SOURCE.stat().st_size
    Path("raw").write_bytes(os.urandom(max(size, 4096)))
    yield "ese pool fill --from", typed("pool fill --from raw --role send --pool other")
    for seed in range(3):
        Path(f"third{seed}").write_bytes(untuned.long_reads(max(size // 3, 2000), seed))
    yield "ese calibrate", typed("calibrate third0 third1 third2 -o profile")


def functions() -> Steps:
    def read() -> None:
        with ese.open("a.ese") as file:
            while file.read(io.DEFAULT_BUFFER_SIZE):
                pass

    def write() -> None:
        with SOURCE.open("rb") as source, ese.open("b.ese", "wb", pool="writes") as file:
            shutil.copyfileobj(source, file)

    yield "KeyPool.create", lambda: ese.KeyPool.create("pool").close()
    for name in "bytes", "writes", "batch":  # a pool gives data that it has seen a one-time pad
        ese.KeyPool.create(name).close()
    data, blobs = SOURCE.read_bytes(), []
    yield "encrypt", lambda: blobs.append(ese.encrypt(data, pool="bytes"))
    yield "decrypt", lambda: ese.decrypt(blobs.pop(), pool="bytes")
    yield "encrypt_file", partial(ese.encrypt_file, SOURCE, "a.ese")
    yield "decrypt_file", partial(ese.decrypt_file, "a.ese", "a")
    yield "open, to write", write
    yield "open, to read", read
    yield "verify", partial(ese.verify, "a.ese")
    yield "inspect", partial(ese.inspect, "a.ese")
    yield "estimate", partial(ese.estimate, SOURCE)
    yield "plan", partial(ese.plan, SOURCE, data_rate="1TB/day", key_rate="4Mbit/s")
    for name, paths, more in (
        ("encrypt_files", "a", {"output_dir": "vault"}),
        ("verify_files", "vault/a.ese", {}),
        ("decrypt_files", "vault/a.ese", {}),
    ):
        yield name, partial(finish, getattr(ese, name)(paths, pool="batch", **more))
    yield "export_key", partial(ese.export_key, "a.ese", "key")
    yield "burn_key", partial(ese.burn_key, "a.ese", others="keep")


def finish(results: Iterator[ese.FileResult]) -> None:
    assert all(result.report for result in results)


def least_seconds_of(steps: Callable[[], Steps]) -> dict[str, float]:
    """Each round takes all steps in order, in a folder of its own beside the source."""
    least: dict[str, float] = defaultdict(lambda: math.inf)
    deadline = perf_counter() + PATIENCE_SECONDS
    for _ in range(ROUNDS):
        with (
            TemporaryDirectory(dir=Path.cwd()) as folder,
            chdir(folder),
            patch.dict("os.environ", ESE_POOL=f"{folder}/pool", XDG_STATE_HOME=f"{folder}/state"),
        ):
            for name, work in steps():
                start = perf_counter()
                work()
                least[name] = min(least[name], perf_counter() - start)
        if perf_counter() > deadline:
            break
    return least


def tables(bench: Bench) -> Iterator[Table]:
    trips: list[Row] = []
    others: dict[str, Row] = defaultdict(dict)
    with TemporaryDirectory(dir=STORAGE) as folder, chdir(folder):
        for kind, make in KINDS.items():
            for label, size in list(SIZES.items())[: 2 if bench.quick else None]:
                Path(SOURCE.name).write_bytes(make(size))
                times = least_seconds_of(round_trip)
                others["ese pool init"][label] = times.pop("ese pool init")
                trips.append({"input": f"{kind}, {label}", **times})
                for steps in (other_commands, functions) if kind == "FASTQ" else ():
                    for name, seconds in least_seconds_of(steps).items():
                        others[name][label] = seconds
    note = "" if HAS_PEERS else "Left out: the peers, since age or zstd is not installed."
    yield Table("Whole processes with default settings", trips, note)
    yield Table("The other commands, and the functions, on FASTQ", [{"": k, **v} for k, v in others.items()])
