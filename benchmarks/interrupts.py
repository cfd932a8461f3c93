"""How soon the command answers Ctrl-C in each stage of one large chunk. Fails if any takes over a second.

The command runs with a hook that reports the start of each stage. A first run goes to its end, and gives each
stage's length and the longest time for which no signal handler could run. Later runs are interrupted in the
middle of a stage. The time is from the signal until the process is gone.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from importlib import import_module
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
sys.path += [str(ROOT / "scripts"), str(ROOT / "tests/support")]

LIMIT_SECONDS = 1
KINDS = ("general", "fastq", "dicom", "wait")
STAGES = {
    "read": "storage.streams.Source.read",
    "pack": "pipeline.packing.ChunkPacker.pack",
    "estimate": "pipeline.packing.ChunkPacker.assess",
    "lease": "pipeline.encryption.Encryptor._lease",
    "pad": "pipeline.encryption.Encryptor._build",
    "open": "pipeline.decryption.Decryptor._open",
    "unpack": "pipeline.decryption.Decryptor._unpack",
    "write": "storage.streams.Sink.write",
}
BRIEF_SECONDS = 0.05  # a call this short may be over before the signal comes


def hooked_command(args: list[str]) -> None:
    from ese.cli import main

    def reporting(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def run(*args: object) -> object:
            os.write(1, f"{stage}\n".encode())
            start = time.monotonic()
            result = function(*args)
            os.write(1, f"{stage} {time.monotonic() - start}\n".encode())
            return result

        return run

    for stage, path in STAGES.items():
        module, owner_name, name = path.rsplit(".", 2)
        owner = getattr(import_module(f"ese.{module}"), owner_name)
        setattr(owner, name, reporting(stage, getattr(owner, name)))
    beats = [time.monotonic()]
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job inherits "ignore"
    signal.signal(signal.SIGALRM, lambda *_: beats.append(time.monotonic()))
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    try:
        main(args)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        print("deaf", max(map(float.__sub__, beats[1:], beats)))


def start(args: list[str]) -> "subprocess.Popen[str]":
    command = [sys.executable, __file__, "hooked", *args]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def interrupt(args: list[str], stage: str, call: int, delay: float) -> float:
    before = set(Path().iterdir())
    with start(args) as process:
        assert process.stdout and process.stderr
        starts = (line for line in process.stdout if line.strip() == stage)
        for _ in range(call + 1):
            next(starts)
        time.sleep(delay)
        tasks = Path(f"/proc/{process.pid}/task")
        children = [pid for path in tasks.glob("*/children") for pid in path.read_text().split()]
        sent = time.monotonic()
        process.send_signal(signal.SIGINT)
        status, seconds = process.wait(), time.monotonic() - sent
        errors = process.stderr.read()
    assert status == 130 and errors.endswith("ese: interrupted\n") and "Traceback" not in errors, errors
    assert not any(Path(f"/proc/{pid}/exe").exists() for pid in children), "a child is left"
    assert set(Path().iterdir()) == before, "a file is left"
    return seconds


def make_source(kind: str, size: int) -> bytes:
    import synthetic_fastq
    from dicom_samples import dicom, picture
    from samples import bases

    if kind == "fastq":
        return synthetic_fastq.make(size)[:size]
    if kind == "dicom":
        return dicom([picture(1024, 1024, seed=seed) for seed in range((size >> 21) - 1)])
    return b"".join(bases(1 << 20, seed) for seed in range(size >> 20))


def measure(kind: str, size: int, stages: list[str]) -> list[float]:
    import ese

    def fresh_pool(fed: bool = False) -> list[str]:  # or the data would count as a repeat
        with ese.KeyPool.create(tempfile.mkdtemp(dir="."), fed=fed) as pool:
            return ["--pool", str(pool.path)]

    def show(what: str, seconds: float) -> None:
        print(f"{kind:8} {what:28} {seconds:.2f} s", flush=True)
        times.append(seconds)

    times: list[float] = []
    Path("source").write_bytes(make_source(kind, size))
    encrypt = ["encrypt", "source", "--chunk", str(size), "--credit-general"]
    if kind == "wait":
        show("encrypt --wait", interrupt([*encrypt, *fresh_pool(fed=True), "--wait"], "lease", 0, 1))
        return times
    pool = fresh_pool()
    for job in (encrypt, ["decrypt", "encrypted"]):
        with start([*job, *pool, "-o", f"{job[0]}ed"]) as process:
            lines, errors = process.communicate()
        assert process.returncode == 0, errors
        calls: dict[str, list[float]] = {}
        for name, *seconds in map(str.split, lines.splitlines()):
            calls.setdefault(name, []).extend(map(float, seconds))
        show(f"{job[0]}, longest deaf time", *calls.pop("deaf"))
        for stage, lengths in calls.items():
            if stage in stages and (longest := max(lengths)) > BRIEF_SECONDS:
                args = [*job, *(fresh_pool() if job is encrypt else pool), "-o", "output"]
                show(f"{job[0]}, {stage}", interrupt(args, stage, lengths.index(longest), longest / 3))
    return times


def main() -> None:
    from ese.text import parse_size

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chunk", default="512M")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=list(STAGES))
    args = parser.parse_args()
    times = []
    for kind in args.kinds:
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            os.environ["XDG_STATE_HOME"] = scratch
            times += measure(kind, parse_size(args.chunk), args.stages)
    if max(times) > LIMIT_SECONDS:
        sys.exit(f"Ctrl-C took {max(times):.2f} s")


if __name__ == "__main__":
    if sys.argv[1:2] == ["hooked"]:
        hooked_command(sys.argv[2:])
    else:
        main()
