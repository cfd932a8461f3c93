"""Fuzzes the targets of targets.py with atheris, each in a process of its own.

A failing input is saved in build/fuzz/. To try it again: run.py TARGET --replay FILE.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import atheris

ROOT = Path(__file__).resolve().parent.parent
FINDINGS = ROOT / "build" / "fuzz"
sys.path += [str(ROOT / "fuzz"), str(ROOT / "tests/support")]


def fuzz(name: str, scratch: Path, seconds: int, replay: str | None) -> None:
    with atheris.instrument_imports(include=["ese"]):
        from targets import TARGETS

        seeds, check = TARGETS[name](scratch)
        for seed in seeds:  # loads the modules that wait until they are needed
            check(seed)
    (corpus := scratch / "corpus").mkdir()
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)
    limits = [f"-max_total_time={seconds}", "-timeout=20", "-rss_limit_mb=2048", "-print_final_stats=1"]
    atheris.Setup([name, *limits, f"-artifact_prefix={FINDINGS}/{name}-", replay or str(corpus)], check)
    atheris.Fuzz()


def passes(name: str, options: list[str]) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        result = subprocess.run(
            [sys.executable, __file__, name, "--scratch", scratch, *options],
            env=os.environ | {"XDG_STATE_HOME": scratch},
            stderr=subprocess.PIPE,
            errors="replace",
        )
    if result.returncode:
        print(result.stderr[-3000:], f"{name}: FAILED", sep="\n", flush=True)
    else:
        runs = sum(map(int, re.findall(r"number_of_executed_units: (\d+)", result.stderr)))
        print(f"{name}: {runs:,} executions, no fault", flush=True)
    return not result.returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="TARGET", help="default: all")
    parser.add_argument("--seconds", type=int, default=20, help="for each target")
    parser.add_argument("--replay", metavar="FILE")
    parser.add_argument("--scratch", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.scratch:
        fuzz(args.names[0], args.scratch, args.seconds, args.replay)
    from targets import TARGETS

    FINDINGS.mkdir(parents=True, exist_ok=True)
    options = ["--seconds", str(args.seconds), *(["--replay", args.replay] if args.replay else [])]
    sys.exit(sum(not passes(name, options) for name in args.names or TARGETS))


if __name__ == "__main__":
    main()
