"""One Dask worker against two, each a process with one thread, on synthetic FASTQ."""

import time
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import ese
from measure import MB, MIB, Bench
from report import Table, at_least

READ_BASES, CHUNK, FILE_BYTES = 150, 8 * MIB, 4 * MIB


def fastq(size: int, seed: int) -> bytes:
    random, count = np.random.default_rng(seed), size // (2 * READ_BASES + 16)
    bases, scores = (
        random.choice(np.frombuffer(letters, np.uint8), (count, READ_BASES))
        for letters in (b"ACGT", b"FFFFF:,#")
    )
    return b"".join(
        b"@run.%d\n%s\n+\n%s\n" % (n, bases[n].tobytes(), scores[n].tobytes()) for n in range(count)
    )


def start(workers: int, folder: Path, stack: ExitStack) -> Executor:
    distributed = import_module("distributed")
    cluster = distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        local_directory=folder / "dask",
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    client = stack.enter_context(distributed.Client(stack.enter_context(cluster), set_as_default=False))
    client.run(
        lambda: [import_module(name).__name__ for name in ("ese.cluster.tasks", "ese.content.reads.codec")]
    )
    executor: Executor = client.get_executor(pure=False)
    return executor


def seconds(files: list[Path], executor: Executor) -> dict[str, float]:
    """With a new pool, since repeats would earn no credit."""
    with TemporaryDirectory() as folder, ese.KeyPool.create(Path(folder, "pool")) as pool:
        began = time.perf_counter()
        made = list(ese.encrypt_files(files, pool=pool, output_dir=folder, executor=executor, chunk=CHUNK))
        encrypted = time.perf_counter()
        checked = list(ese.verify_files([str(each.output) for each in made], pool=pool, executor=executor))
        verified = time.perf_counter()
    for result in made + checked:
        if result.error:
            raise result.error
    return {"encrypt": encrypted - began, "verify": verified - encrypted}


def tables(bench: Bench) -> Iterator[Table]:
    count = 8 if bench.quick else 64
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        small, large = [folder / f"{seed}.fastq" for seed in range(count)], folder / "large.fastq"
        with large.open("wb") as whole:
            for seed, path in enumerate(small):
                path.write_bytes(data := fastq(FILE_BYTES, seed))
                whole.write(data)
        size = large.stat().st_size / MB
        executors = [start(workers, folder, stack) for workers in (1, 2)]
        rows = []
        for name, files in {"one file": [large], f"{count} files": small}.items():
            one, two = (seconds(files, executor) for executor in executors)
            rows += [
                {"input": name, "work": work, "one worker": size / one[work], "two": size / two[work]}
                | at_least(None if bench.quick else 1.6, one[work] / two[work])
                for work in one
            ]
    note = "One run of each. The scheduler and the coordinator share the workers' cores."
    yield Table(f"MB/s on a local Dask cluster, for {size:.0f} MB of FASTQ", rows, note)
