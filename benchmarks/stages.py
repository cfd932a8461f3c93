"""Each stage of a large product against a ceiling measured beside it. stages.c does the timing."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from ese import _kernels
from measure import Bench
from report import Table, at_most

HERE = Path(__file__).parent
GF2 = HERE.parent / "ext" / "gf2"
CACHE_POINTS_LOG = 14
NOTE = """\
A stage's ceiling is its count of butterflies or XORs at the rates above, or one plain pass over its data if
that is slower. Encoding, decoding and reduction have only the pass, which no arithmetic can reach."""


def build(folder: Path, backend: str) -> Path:
    cc, ceilings, program = ["cc", "-O2", "-Wno-psabi", f"-I{GF2}"], folder / "ceilings.o", folder / "stages"
    # ceilings.c includes the back end for its vector operations, so its copy of the table needs another name.
    borrow = [f'-DBACKEND_SOURCE="backends/{backend}.c"', f"-Dese_{backend}=unused_backend", "-march=native"]
    subprocess.run([*cc, *borrow, "-c", HERE / "ceilings.c", "-o", ceilings], check=True)
    sources = [HERE / "stages.c", GF2.parent / "common.c", *GF2.rglob("*.c")]
    subprocess.run([*cc, "-pthread", *sources, ceilings, "-o", program], check=True)
    return program


def tables(bench: Bench) -> Iterator[Table]:
    backend = _kernels.backend()
    with TemporaryDirectory() as folder:
        program = build(Path(folder), backend)
        for place, points_log in ("in cache", CACHE_POINTS_LOG), ("from memory", 23 if bench.quick else 24):
            output = subprocess.check_output([program, backend, str(points_log)], text=True)
            rows = [json.loads(line) for line in output.splitlines()]
            where = f"{place} (2^{points_log} words), on one thread"
            yield Table(f"Ceilings {where}", [row for row in rows if "stage" not in row])
            stages = [row | at_most(1.5, row["ns a word"] / row["ceiling"]) for row in rows if "stage" in row]
            yield Table(f"Stages {where}", stages, NOTE)
