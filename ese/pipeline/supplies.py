"""Counts the key that files would take, and refuses a file that the stock or the public file cannot cover."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ese.container.layout import LABEL_BYTES
from ese.container.public import VettedPublicFile
from ese.estimators.credit import Credit
from ese.keyranges import SLOT_BYTES
from ese.options import PUBLIC_STRING, Options
from ese.pipeline.chunks import read_chunks
from ese.pipeline.packing import ChunkPacker, Outline, PackedChunk
from ese.pool import Keys
from ese.report import Estimate
from ese.schemes import choose_padding, public_bytes
from ese.storage.files import file_errors
from ese.storage.streams import Source
from ese.system.memory import Buffers

_AHEAD_BYTES = 256 << 20  # of the source, held in memory as packed chunks
_AHEAD_CHUNKS = 4096
_SAMPLES, _SAMPLE_BYTES = 128, 32 << 10
_PROJECTION_SLACK = 1.1  # a file's start only roughly predicts the rest


class KeyCounter:
    """Counts key as if files were encrypted in turn with one new pool, or with `pool` as it stands."""

    def __init__(self, options: Options, pool: Keys | None = None) -> None:
        self._pool = pool
        self._options = options
        self._history: dict[int, int] = {}
        self._public = None if options.public is None else VettedPublicFile(options.public)

    def count(self, source: Source) -> Estimate:
        estimate, add = self.begin(source.name)
        outline_chunks(source, self._options, add)
        return estimate

    def begin(self, name: str) -> tuple[Estimate, Callable[[Outline], None]]:
        """A file's estimate, and the function that adds each of its chunks to that."""
        scheme, history, credit = self._options.scheme, self._history, Credit()
        estimate = Estimate(file=name, scheme=scheme, key_bytes=SLOT_BYTES)

        def add(chunk: Outline) -> None:
            nonlocal credit
            if self._pool:
                history.update(self._pool.seen(chunk.assessment.sought()))
            credit = chunk.assessment.credit(history, credit)
            for fingerprint, level in chunk.assessment.levels().items():
                history.setdefault(fingerprint, level)
            padding = choose_padding(scheme, chunk.packed_bytes, credit.entropy_bits, self._options.security)
            if self._public:
                self._public.check_not_input(chunk.start_digest)
                self._public.grow_to(public_bytes(scheme, padding.field))
            estimate.count_credit(chunk.assessment, credit)
            estimate.chunks += 1
            estimate.source_bytes += chunk.source_bytes
            estimate.packed_bytes += chunk.packed_bytes
            estimate.pad_key_bytes += padding.key_bytes
            estimate.key_bytes += SLOT_BYTES + LABEL_BYTES + padding.key_bytes

        return estimate, add


def outline_chunks(source: Source, options: Options, take: Callable[[Outline], None]) -> None:
    buffers = Buffers()

    def finish(chunk: PackedChunk) -> None:
        take(chunk.outline)
        buffers.give_back(chunk.content.packed)

    ChunkPacker(options, buffers).run(read_chunks(source, options.chunk, buffers), finish)


def check_supplies(
    source: Source, pool: Keys, options: Options, pack_ahead: Callable[[int], Sequence[Outline]]
) -> None:
    """Call this before a file's first lease.

    `pack_ahead` packs that many of the first chunks, and keeps them to encrypt. A longer file is judged
    by those and by samples of the rest, and is packed a second time only if they leave it in doubt.
    """
    size = source.size
    if size is None or size <= options.chunk:  # one lease is all or nothing by itself
        return
    stock = _stock(pool, options)
    most = size + SLOT_BYTES + -(-size // options.chunk) * (SLOT_BYTES + LABEL_BYTES)
    short_public = _public_may_run_out(options)
    if not short_public and (stock is None or stock >= most):
        return

    counted, add = KeyCounter(options, pool).begin(source.name)
    for outline in pack_ahead(min(_AHEAD_CHUNKS, max(1, _AHEAD_BYTES // options.chunk))):
        add(outline)
    if (seen := counted.source_bytes) < size and (whole := source.again()):
        # The rest is taken to cost no less than the start, and more if it packs worse.
        worse = max(1.0, _packed_share(whole, seen, size) / _packed_share(whole, 0, seen))
        projected = _PROJECTION_SLACK * counted.key_bytes * (1 + worse * (size - seen) / seen)
        if short_public or (stock is not None and projected > stock):
            whole.seek(0)
            counted = KeyCounter(options, pool).count(whole)
    if (stock := _stock(pool, options)) is not None and counted.key_bytes > stock:
        raise pool.stock.exhausted(counted.key_bytes, stock, pool.stock.level().pending_bytes)


def _packed_share(source: Source, start: int, stop: int) -> float:
    """How much is left of that span after packing, roughly: from samples, with a quick codec."""
    import zstandard

    size = min(_SAMPLE_BYTES, stop - start)
    places = {start + (stop - start - size) * number // (_SAMPLES - 1) for number in range(_SAMPLES)}
    return sum(len(zstandard.compress(source.read_at(place, size), 1)) for place in places) / (
        len(places) * size
    )


def _stock(pool: Keys, options: Options) -> int | None:
    """None if it sets no bound. A pool that may not send says so at the first lease."""
    if not pool.fed or options.wait:
        return None
    level = pool.stock.level()
    return None if level.disowned else level.stock_bytes


def _public_may_run_out(options: Options) -> bool:
    if options.public is None:
        return False
    _, field = choose_padding(PUBLIC_STRING, options.chunk, 8 * options.chunk, options.security)
    with file_errors(options.public, "read"):
        return Path(options.public).stat().st_size < public_bytes(PUBLIC_STRING, field)
