"""Names, sizes, rates and durations as people type and read them."""

import os
import re
import shlex
import sys
from fractions import Fraction

from ese.errors import UsageError

StrPath = str | os.PathLike[str]
ByteRange = str | tuple[int | str | None, int | str | None]

_PREFIXES = "KMGT"
_SIZE = re.compile(r"(\d{1,20}(?:\.\d{1,20})?) ?(?:([KMGT])(?:i?B|i)?|B)?", re.IGNORECASE | re.ASCII)


def shown(path: StrPath) -> str:
    """A name that is safe on a terminal: control characters and undecodable bytes are escaped."""
    name = os.fsencode(path).decode(errors="backslashreplace")
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in name) or "''"


def quoted(word: str) -> str:
    """One argument for a shell, with no character that a terminal would act on."""
    word = f"./{word}" if word.startswith("-") else word
    if shown(word) == word:
        return shlex.quote(word)
    escaped = (chr(b) if 32 <= b < 127 and b not in b"'\\" else f"\\{b:03o}" for b in os.fsencode(word))
    return f"$'{''.join(escaped)}'"


def parse_size(size: int | str) -> int:
    """The bytes in `4096`, `"512M"`, `"512MiB"` or `"1.5g"`, rounded down."""
    if isinstance(size, int) and not isinstance(size, bool) and size >= 0:
        return size
    if isinstance(size, str) and (match := _SIZE.fullmatch(size.strip())):
        number, prefix = Fraction(match[1]), match[2]
        if prefix:
            return int(number * (1024 << 10 * _PREFIXES.index(prefix.upper())))
        if number.denominator == 1:
            return int(number)
    raise UsageError(f"{size!r} is not a size; give whole bytes or a number with K, M, G or T, such as 512M")


def parse_range(span: ByteRange) -> tuple[int, int]:
    """The start and stop of `"1M:2M"`, `"1M:"`, `":512"` or a pair of sizes, where None is an open end."""
    ends = [end.strip() or None for end in span.split(":")] if isinstance(span, str) else span
    if not isinstance(ends, tuple | list) or len(ends) != 2:
        raise UsageError(f"{span!r} is not a range; give A:B with B excluded, such as 1M:2M, 1M: or :512")
    start = 0 if ends[0] is None else parse_size(ends[0])
    stop = max(start, sys.maxsize) if ends[1] is None else parse_size(ends[1])
    if stop < start:
        raise UsageError(f"the range {span!r} ends before it starts; B in A:B is an offset, not a length")
    return start, stop


def format_size(size: int) -> str:
    """`1536` as `"1.5 KiB"`."""
    if size < 1024:
        return f"{size} B"
    power = 1
    while power < len(_PREFIXES) and round(size / 1024**power, 1) >= 1024:
        power += 1
    return f"{size / 1024**power:.1f} {_PREFIXES[power - 1]}iB"


DAY_SECONDS = 86_400

_NUMBER = r"(?P<number>\d{1,20}(?:\.\d{1,20})?)"
_SECONDS = {
    name: seconds
    for seconds, names in {
        1: "s sec second seconds",
        60: "min minute minutes",
        3600: "h hour hours",
        DAY_SECONDS: "d day days",
        7 * DAY_SECONDS: "week weeks",
    }.items()
    for name in names.split()
}
_TIME = rf"(?P<time>(?i:{'|'.join(_SECONDS)}))"
_DECIMAL_PREFIXES = "kMGTP"
# A lone b is refused: people write "mb/s" for both.
_RATE = re.compile(
    rf"{_NUMBER} ?(?:(?P<prefix>(?i:[{_DECIMAL_PREFIXES}]))(?P<binary>i)?)?"
    rf"(?:(?:(?P<bits>(?i:bits?))|B|(?i:bytes?)) ?/ ?{_TIME}|(?P<bps>bps))",
    re.ASCII,
)
_DURATION = re.compile(rf"{_NUMBER} ?{_TIME}", re.ASCII)


def parse_rate(rate: str) -> Fraction:
    """The bytes a second in `"10MB/s"`, `"80 Mbit/s"`, `"4kbps"` or `"2TiB/day"`. MB is 10^6 bytes."""
    if not (isinstance(rate, str) and (match := _RATE.fullmatch(rate.strip()))):
        raise UsageError(
            f"{rate!r} is not a clear rate; write B for bytes or bit for bits, and the time, "
            "as in 10MB/s, 4Mbit/s or 500GB/day"
        )
    power = 1 + _DECIMAL_PREFIXES.lower().index(match["prefix"].lower()) if match["prefix"] else 0
    scale: int = (1024 if match["binary"] else 1000) ** power
    units_a_byte = 8 if match["bits"] or match["bps"] else 1
    return Fraction(match["number"]) * scale / units_a_byte / _SECONDS[(match["time"] or "s").lower()]


def parse_duration(duration: str) -> Fraction:
    """The seconds in `"90min"`, `"8h"` or `"2 days"`."""
    if not (isinstance(duration, str) and (match := _DURATION.fullmatch(duration.strip()))):
        raise UsageError(f"{duration!r} is not a duration; give a number with s, min, h or d, such as 8h")
    return Fraction(match["number"]) * _SECONDS[match["time"].lower()]


def format_decimal(amount: float, unit: str = "B") -> str:
    """`760_000` as `"760 kB"`, to three digits."""
    for prefix in ("", *_DECIMAL_PREFIXES):
        if amount < 999.5 or prefix == _DECIMAL_PREFIXES[-1]:
            break
        amount /= 1000
    return f"{amount:.3g} {prefix}{unit}"


def format_rate(bytes_per_second: float) -> str:
    return f"{format_decimal(bytes_per_second)}/s ({format_decimal(8 * bytes_per_second, 'bit')}/s)"


def format_duration(seconds: float) -> str:
    for name in ("days", "h", "min"):
        if seconds >= 2 * _SECONDS[name]:
            return f"{seconds / _SECONDS[name]:,.1f}".removesuffix(".0") + f" {name}"
    return f"{seconds:.0f} s"
