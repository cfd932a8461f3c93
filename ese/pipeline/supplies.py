"""Refuses a file before its first lease if the stock, or the public file, would run out half way."""

from functools import cache
from pathlib import Path

from ese.container.layout import LABEL_BYTES
from ese.keyranges import SLOT_BYTES
from ese.options import PUBLIC_STRING, Options
from ese.pool import Keys
from ese.schemes import choose_padding, public_bytes
from ese.storage.files import file_errors
from ese.storage.streams import Source


def check_supplies(source: Source, pool: Keys, options: Options) -> None:
    size = source.known_size()
    if size is None or size <= options.chunk:  # one lease is all or nothing by itself
        return

    @cache
    def forecast() -> int:
        """The key that the file needs. This raises if the public file is too short."""
        from ese.pipeline.estimation import Forecast

        with source.previewed() as stream:
            return Forecast(options, after=pool).add(stream).key_bytes

    if _public_may_run_out(options):
        forecast()
    if not pool.fed or options.wait:
        return
    whole_chunks, rest = divmod(size, options.chunk)
    overhead = SLOT_BYTES + (whole_chunks + bool(rest)) * (SLOT_BYTES + LABEL_BYTES)
    level = pool.stock.level()
    if level.disowned or level.stock_bytes >= overhead + size:
        return
    if options.no_pack and options.entropy is not None:
        whole, last = (
            choose_padding(options.scheme, count, options.asserted_bits(count), options.security).key_bytes
            for count in (options.chunk, rest)
        )
        needed = overhead + whole_chunks * whole + last
    else:
        needed = forecast()
        level = pool.stock.level()
    if needed > level.stock_bytes and not level.disowned:  # of which the first lease tells
        raise pool.stock.exhausted(needed, level.stock_bytes, level.pending_bytes)


def _public_may_run_out(options: Options) -> bool:
    if options.public is None:
        return False
    _, field = choose_padding(PUBLIC_STRING, options.chunk, 8 * options.chunk, options.security)
    with file_errors(options.public, "read"):
        return Path(options.public).stat().st_size < public_bytes(PUBLIC_STRING, field)
