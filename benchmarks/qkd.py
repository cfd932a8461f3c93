"""Fed pools on the simulator, with 256-bit keys at 128 a request: filling, and a large stock."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import ese
from command import ESE, run
from ese.pool import keys_of
from ese.simulator import Simulator
from measure import Bench, least_seconds
from report import Table, at_least, at_most

KEY_BYTES, FEW_KEYS, MANY_KEYS, QUICK_KEYS = 32, 20_000, 2_000_000, 60_000


def stock(pools: list[ese.KeyPool], size: int) -> dict[str, float]:
    """Seconds for each step."""
    with ese.Link(pools[0]) as sender, ese.Link(pools[1]) as receiver:
        start = time.perf_counter()
        sender.fill(size)
        filled = time.perf_counter()
        sender.confirm(receiver.collect(sender.manifest()).receipt)
        return {"fill": filled - start, "fill, collect and confirm": time.perf_counter() - start}


def disk_bytes(pool: ese.KeyPool) -> int:
    return sum(512 * file.stat().st_blocks for file in pool.path.rglob("*"))


def tables(bench: Bench) -> Iterator[Table]:
    many = QUICK_KEYS if bench.quick else MANY_KEYS
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        stack.enter_context(patch.dict("os.environ", XDG_STATE_HOME=str(folder), XDG_DATA_HOME=str(folder)))
        link = stack.enter_context(Simulator(folder / "tls", capacity=2 * many))
        senders = []
        for count in (FEW_KEYS, many):
            pools = [
                stack.enter_context(ese.KeyPool.create(folder / name, settings=site.settings.to_json()))
                for name, site in ((f"a{count}", link.a), (f"b{count}", link.b))
            ]
            seconds = stock(pools, count * KEY_BYTES)
            senders.append(pools[0])
        size = many * KEY_BYTES
        rates = [{"step": step} | at_least(4, 8e-6 * size / took) for step, took in seconds.items()]
        yield Table(f"Mbit/s for {many:,} keys, with the simulator in the same process", rates)
        disks = zip(("sender", "receiver"), map(disk_bytes, pools), strict=True)
        yield Table("Disk over key", [{"pool": name} | at_most(2, used / size) for name, used in disks])
        works = {
            "a lease": [partial(keys_of(pool).lease, slots=2, pad_bytes=1024) for pool in senders],
            "status, in process": [pool.stock_level for pool in senders],
            "ese pool status": [partial(run, ESE, "pool", "status", "--pool", pool.path) for pool in senders],
        }
        rows = []
        for name, both in works.items():
            small, large = least_seconds(*both)
            row = {"work": name, f"{FEW_KEYS:,} keys": small, f"{many:,} keys": large}
            rows.append(row | at_most(2, large / small))
        yield Table("Seconds, by the keys in stock", rows)
