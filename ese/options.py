"""The options of a job, checked before any key is spent."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple, TypedDict

from ese import limits
from ese.errors import UsageError
from ese.storage.names import check_not_url
from ese.text import format_size, parse_size

if TYPE_CHECKING:
    from ese.estimators.outside import Command
    from ese.text import StrPath

DEFAULT_CHUNK = "64M"
DEFAULT_SECURITY = 128
PUBLIC_STRING, SMALL_BIAS = "public-string", "small-bias"
SCHEMES = (PUBLIC_STRING, SMALL_BIAS)  # a header stores the position in this list, counted from 1

Ratio = float | str | Fraction
Wait = bool | Callable[[int, int], object]  # a function is told the bytes needed and available
Progress = Callable[[int, int], object]  # is told of further bytes of input, and of key


class Keywords(TypedDict, total=False):
    """The command's options, as the API takes them."""

    chunk: int | str
    scheme: str | None
    public: StrPath | None
    physical: bool
    security: int
    threads: int | None
    entropy: Ratio | None
    credit_general: bool
    profile: StrPath | None
    estimators: Sequence[str | Sequence[str]]
    margin: Ratio | None
    no_pack: bool
    wait: Wait


class ReadOptions(NamedTuple):
    """What reading a container takes, beside a pool."""

    public: StrPath | None
    threads: int | None


@dataclass(frozen=True)
class Options:
    chunk: int
    scheme: str
    public: StrPath | None
    physical: bool
    security: int
    threads: int | None
    entropy: Fraction | None
    credit_general: bool
    profile: Mapping[str, Fraction]
    estimators: Sequence[Command]
    margin: Fraction | None
    no_pack: bool
    wait: Wait

    @property
    def reading(self) -> ReadOptions:
        return ReadOptions(self.public, self.threads)

    def asserted_bits(self, packed_bytes: int) -> int:
        """The entropy that `entropy` asserts for a chunk, less the margin."""
        return int((self.entropy or 0) * (1 - (self.margin or 0)) * 8 * packed_bytes)


def check_options(
    *,
    chunk: int | str = DEFAULT_CHUNK,
    scheme: str | None = None,
    public: StrPath | None = None,
    physical: bool = False,
    security: int = DEFAULT_SECURITY,
    threads: int | None = None,
    entropy: Ratio | None = None,
    credit_general: bool = False,
    profile: StrPath | None = None,
    estimators: Sequence[str | Sequence[str]] = (),
    margin: Ratio | None = None,
    no_pack: bool = False,
    wait: Wait = False,
) -> Options:
    chunk = parse_size(chunk)
    if not limits.MIN_CHUNK_BYTES <= chunk <= limits.MAX_CHUNK_BYTES:
        least, most = format_size(limits.MIN_CHUNK_BYTES), format_size(limits.MAX_CHUNK_BYTES)
        raise UsageError(f"chunk must be from {least} to {most}, not {chunk} bytes; try {DEFAULT_CHUNK}")
    if scheme is not None and scheme not in SCHEMES:
        raise UsageError(f"there is no scheme {scheme!r}; use {' or '.join(SCHEMES)}")
    if public is not None and scheme == SMALL_BIAS:
        raise UsageError("the small-bias scheme uses no public string; leave out --public or --scheme")
    if entropy is not None and (profile is not None or estimators):
        raise UsageError(
            "--entropy replaces the estimate, so it excludes --profile and --estimator; give one"
        )
    return Options(
        chunk=chunk,
        scheme=(scheme or SMALL_BIAS) if public is None else PUBLIC_STRING,
        public=_public(public),
        physical=_flag("physical", physical),
        security=_integer("security", security, limits.MIN_SECURITY, limits.MAX_SECURITY),
        threads=_threads(threads),
        entropy=_ratio("entropy", entropy),
        credit_general=_flag("credit_general", credit_general),
        profile={} if profile is None else _profile(profile),
        estimators=_commands(estimators) if estimators else (),
        margin=_ratio("margin", margin),
        no_pack=no_pack,
        wait=wait,
    )


def check_reading(public: StrPath | None, threads: int | None) -> ReadOptions:
    return ReadOptions(_public(public), _threads(threads))


def _threads(threads: int | None) -> int | None:
    return None if threads is None else _integer("threads", threads, 1, limits.MAX_THREADS)


def _public(public: StrPath | None) -> StrPath | None:
    if public is not None and not isinstance(public, str | os.PathLike):
        raise UsageError(f"public must be the path of a file, not {type(public).__name__}")
    if public is not None:
        check_not_url(public)
    return public


def _profile(path: StrPath) -> Mapping[str, Fraction]:
    from ese.estimators.profiles import read_ratios

    check_not_url(path)
    return read_ratios(path)


def _commands(commands: Sequence[str | Sequence[str]]) -> list[Command]:
    from ese.estimators.outside import Command

    return [Command.parse(command) for command in ([commands] if isinstance(commands, str) else commands)]


def _flag(name: str, value: bool) -> bool:
    """For options that weaken a claim, where "no" must not count as true."""
    if not isinstance(value, bool):
        raise UsageError(f"{name} must be True or False, not {value!r}")
    return value


def _integer(name: str, value: int, least: int, most: int) -> int:
    if not isinstance(value, int) or not least <= value <= most:
        raise UsageError(f"{name} must be a whole number from {least} to {most}, not {value!r}")
    return value


def _ratio(name: str, value: Ratio | None) -> Fraction | None:
    if value is None:
        return None
    try:
        # By way of its decimal form, so that 0.1 is a tenth and not the nearest binary fraction.
        ratio = value if isinstance(value, Fraction) else Fraction(repr(float(value)))
    except (TypeError, ValueError, OverflowError):
        ratio = None
    if ratio is None or not 0 <= ratio <= 1:
        raise UsageError(f"{name} must be a number from 0 to 1, such as 0.875, not {value!r}")
    return ratio
