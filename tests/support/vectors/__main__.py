"""Writes the vectors and their index to a folder, then gives each to `ese` under a cap on memory and time."""

import json
import os
import re
import resource
import signal
import sys
import tempfile
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its buffers for each core would count towards the cap

import ese
from ese.estimators.profiles import read_ratios
from ese.keyranges import KeyRange
from ese.link.formats import read_manifest, read_receipt
from ese.pool import keys_of
from vectors import containers, forge, others, streams

MEMORY_BYTES = 128 << 20  # above what the process holds before the first vector
PROCESSOR_SECONDS = 3  # for each vector


def write(folder):
    (folder / "pool").mkdir(parents=True, exist_ok=True)
    (folder / "pool/public.bin").write_bytes(forge.PUBLIC)
    (folder / "pool/held.key").write_bytes(forge.pool_key())
    (folder / "pool/burned.key").write_bytes(forge.key_file([forge.record(forge.BURNED, 32, 4096)]))
    index = {}
    for name, data, cause, error in (
        each for group in (containers, streams, others) for each in group.vectors()
    ):
        assert name not in index
        (folder / name).write_bytes(data)
        index[name] = cause and {"error": error, "cause": cause}
    (folder / "index.json").write_text(json.dumps(index, indent=1) + "\n")
    return index


def cap_memory():
    if sys.platform != "linux":
        print("skipped: the cap on memory needs Linux")
        return
    held = int(re.search(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[1]) << 10
    resource.setrlimit(resource.RLIMIT_DATA, (held + MEMORY_BYTES, held + MEMORY_BYTES))


def out_of_time(*_):
    raise TimeoutError


def failures(folder, index, pool, output):
    readers = {
        ".ese": lambda path: ese.decrypt_file(
            path, output, pool=pool, public=folder / "pool/public.bin", threads=2
        ),
        ".key": pool.import_key,
        ".manifest": lambda path: read_manifest(path.read_bytes()),
        ".receipt": lambda path: read_receipt(path.read_bytes()),
        ".json": read_ratios,
    }
    for name, expected in index.items():
        path, error = folder / name, None
        signal.setitimer(signal.ITIMER_PROF, PROCESSOR_SECONDS)
        try:
            readers[path.suffix](path)
        except Exception as raised:
            error = type(raised).__name__, str(raised).replace(str(path), "")
        signal.setitimer(signal.ITIMER_PROF, 0)
        if expected:
            right = error and error[0] == expected["error"] and re.search(expected["cause"], error[1])
            right = right and "\n" not in error[1] and not any(output.parent.iterdir())
        else:
            right = error is None
        if not right:
            yield f"{name}: expected {expected}, got {error}"
        output.unlink(missing_ok=True)


def main(folder):
    index = write(folder)
    with tempfile.TemporaryDirectory() as scratch, ese.KeyPool.create(Path(scratch, "pool")) as pool:
        for keys in (folder / "pool").glob("*.key"):
            pool.import_key(keys)
        keys_of(pool).burn_ranges([KeyRange(forge.BURNED, 64, 4096 - 32)])
        Path(scratch, "out").mkdir()
        signal.signal(signal.SIGPROF, out_of_time)
        cap_memory()
        failed = list(failures(folder, index, pool, Path(scratch, "out", "plaintext")))
    negative = sum(map(bool, index.values()))
    print(
        *failed,
        f"{negative} negative vectors, {len(index) - negative} controls, {len(failed)} failed",
        sep="\n",
    )
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
