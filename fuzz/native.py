"""Fuzzes the C targets in this folder with clang's libFuzzer, under AddressSanitizer and UBSan.

A failing input is saved in build/fuzz/. To try it again: build/fuzz/TARGET FILE.
"""

import argparse
import random
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from ese import _codecs

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "fuzz"
SOURCES = [ROOT / "ext/common.c", *ROOT.glob("ext/codecs/*.c"), *ROOT.glob("ext/estimate/*.c")]
CLANG = ["clang", "-O1", "-g", "-DESE_SANITIZED", f"-I{ROOT}/ext", "-fno-sanitize-recover=all"]
CLANG += ["-fsanitize=fuzzer,address,undefined"]


def texts() -> list[bytes]:
    """FASTQ in each layout that the coder knows."""
    rng = random.Random(0)

    def records(layout: str, letters: str, length: int) -> bytes:
        fields = (
            (number, *("".join(rng.choices(symbols, k=length)) for symbols in (letters, "FFFFFF:,")))
            for number in range(95, 125)
        )
        return "".join(layout.format(*each) for each in fields).encode()

    plain = records("@run.{0} lane:1:{0}/1\n{1}\n+\n{2}\n", "ACGT", 36)
    return [
        plain,
        plain[20:-20].replace(b"\n", b"\r\n"),
        records("@r{0}\n{1}\n+r{0}\n{2}\n\n", "AAAACCGUUUnNa", 30),
        records("@{0:05}\n{1}\n{1}\n+\n{2}\n{2}\n", "A", 20),
    ]


def coded(text: bytes) -> bytes:
    parts = _codecs.fastq_pack(text, bytearray(4 * len(text)))
    assert parts
    return struct.pack("<2H", len(text), len(parts[1])) + parts[1] + parts[0]


def passes(name: str, seeds: list[bytes], seconds: int) -> bool:
    objects = [BUILD / f"{source.stem}.o" for source in SOURCES]
    subprocess.run([*CLANG, ROOT / "fuzz" / f"{name}.c", *objects, "-o", BUILD / name], check=True)
    limits = [f"-max_total_time={seconds}", "-timeout=20", "-print_final_stats=1"]
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds):
            Path(corpus, str(number)).write_bytes(seed)
        command = [str(BUILD / name), *limits, f"-artifact_prefix={BUILD}/{name}-", corpus]
        result = subprocess.run(command, stderr=subprocess.PIPE, errors="replace")
    if result.returncode:
        print(result.stderr[-5000:], f"{name}: FAILED", sep="\n", flush=True)
    else:
        (runs,) = re.findall(r"number_of_executed_units: (\d+)", result.stderr)
        print(f"{name}: {int(runs):,} executions, no fault", flush=True)
    return not result.returncode


def main() -> None:
    seeds = {
        "fastq_decoder": [coded(text) for text in texts()],
        "fastq_round_trip": [*texts(), b"@a name with no bases\n"],
        "fingerprints": [*texts(), 3 * random.Random(0).randbytes(2000)],
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="TARGET", help="default: all")
    parser.add_argument("--seconds", type=int, default=20, help="for each target")
    args = parser.parse_args()
    BUILD.mkdir(parents=True, exist_ok=True)
    subprocess.run([*CLANG, "-c", *SOURCES], cwd=BUILD, check=True)
    sys.exit(sum(not passes(name, seeds[name], args.seconds) for name in args.names or seeds))


if __name__ == "__main__":
    main()
