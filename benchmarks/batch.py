"""What a small file costs in a batch, as whole processes on the disk that holds the temporary folder."""

import random
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import ese
from command import ESE, run, write
from measure import Bench, least_seconds
from report import Table, at_most

FILE_BYTES, TURNS = 2000, 3
NOISE = 1.1  # the allowance in "no more" and "no slower"


def seconds_a_file(folder: Path, pool: Path, count: int, turn: int = 0) -> float:
    """Each file is new text, so that it is estimated, fingerprinted and credited."""
    rng, tree = random.Random(f"{pool.name} {count} {turn}"), folder / "tree"
    tree.mkdir()
    for number in range(count):
        (tree / str(number)).write_bytes(bytes(rng.choices(b"ACGT", k=FILE_BYTES)))
    start = perf_counter()
    run(ESE, "encrypt", "-r", tree, "--pool", pool, "--credit-general")
    seconds = perf_counter() - start
    shutil.rmtree(tree)
    return seconds / count


def tables(bench: Bench) -> Iterator[Table]:
    few, many = (100, 600) if bench.quick else (1000, 10_000)
    with TemporaryDirectory() as name:
        folder = Path(name)
        for pool in ("lone", "few", "old", *(f"new{turn}" for turn in range(TURNS))):
            ese.KeyPool.create(folder / pool).close()
        (folder / "one").write_bytes(bytes(random.Random(0).choices(b"ACGT", k=FILE_BYTES)))
        command = ESE, "encrypt", "--credit-general", "--pool", folder / "lone", folder / "one"
        [lone] = least_seconds(partial(write, folder / "one.ese", *command))
        of_few = seconds_a_file(folder, folder / "few", few)
        of_many = seconds_a_file(folder, folder / "old", many)
        turns = [
            [seconds_a_file(folder, folder / pool, 300, turn) for pool in (f"new{turn}", "old")]
            for turn in range(TURNS)
        ]
        new, old = map(min, zip(*turns, strict=True))
    cases = [
        ("one of 300", new, "a lone run", lone, 0.05),
        (f"one of {many:,}", of_many, f"one of {few:,}", of_few, NOISE),
        (f"one of 300, after {many:,}", old, "in a new pool", new, NOISE),
    ]
    rows = [
        {"file": case, "seconds": ours, "against": other, "its seconds": theirs}
        | at_most(most, ours / theirs)
        for case, ours, other, theirs, most in cases
    ]
    yield Table(
        f"Encrypting files of {FILE_BYTES:,} bytes with default options",
        rows,
        f"Batches of 300 take {TURNS} turns, and the least counts. The others run once.",
    )
