"""Whether a link's key rate covers a flow of data."""

import math
from fractions import Fraction
from typing import NamedTuple, Unpack

from ese.errors import UsageError
from ese.options import Keywords
from ese.storage.streams import PathOrStream
from ese.text import DAY_SECONDS, parse_duration, parse_rate

_KEY_RATIOS = Fraction(1, 10**15), Fraction(1000)  # tiny files take more key than their size


class Plan(NamedTuple):
    """Whether a link keeps up with the data, and what an outage needs. Amounts are bytes, not bits."""

    key_ratio: float  # key for each byte of data
    data_bytes_per_second: float
    link_bytes_per_second: float
    key_bytes_per_second: float  # what the data spends
    keeps_up: bool
    most_data_bytes_per_day: int
    outage_seconds: float
    outage_stock_bytes: int
    refill_seconds: float | None  # to regain that stock while the data flows; None if it never is
    notes: tuple[str, ...] = ()  # on the sample


def plan(
    *paths: PathOrStream,
    data_rate: str,
    key_rate: str,
    key_ratio: float | str | None = None,
    outage: str = "1d",
    **options: Unpack[Keywords],
) -> Plan:
    """Plan for data like `paths`, or with a known `key_ratio`. Rates name their unit, as in "4Mbit/s"."""
    data, link, seconds = parse_rate(data_rate), parse_rate(key_rate), parse_duration(outage)
    if bool(paths) == (key_ratio is not None):
        raise UsageError("give either sample files or --key-ratio, to say how much key the data takes")
    ratio, notes = _measured_ratio(paths, options) if key_ratio is None else (_stated_ratio(key_ratio), [])
    spend = ratio * data
    stock = math.ceil(spend * seconds)
    return Plan(
        key_ratio=float(ratio),
        data_bytes_per_second=float(data),
        link_bytes_per_second=float(link),
        key_bytes_per_second=float(spend),
        keeps_up=spend <= link,
        most_data_bytes_per_day=math.floor(link * DAY_SECONDS / ratio),
        outage_seconds=float(seconds),
        outage_stock_bytes=stock,
        refill_seconds=float(stock / (link - spend)) if spend < link else None,
        notes=tuple(notes),
    )


def _measured_ratio(paths: tuple[PathOrStream, ...], options: Keywords) -> tuple[Fraction, list[str]]:
    from ese.estimating import estimate

    total = estimate(*paths, **options)
    if not total.source_bytes:
        raise UsageError("the sample holds no data; name files like those that you will send")
    return Fraction(total.key_bytes, total.source_bytes), total.notes


def _stated_ratio(stated: float | str) -> Fraction:
    text = str(stated).strip()
    key, _, data = text.removesuffix("%").partition("/")
    try:
        # Through float, which bounds the exponent, and its shortest digits, which keep 0.1 exact.
        ratio = Fraction(repr(float(key))) / Fraction(repr(float(data or 1)))
    except (ValueError, ZeroDivisionError):
        ratio = Fraction(0)
    if text.endswith("%"):
        ratio /= 100
    if not _KEY_RATIOS[0] <= ratio <= _KEY_RATIOS[1]:
        raise UsageError(
            f"{stated!r} is not a key ratio; give the key for each byte of data, as in 0.125, 12.5% or 1/8"
        )
    return ratio
