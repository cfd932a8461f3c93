"""Profiles: for each kind of content, a ratio that stands in for the slow estimators."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from fractions import Fraction
from pathlib import Path
from statistics import fmean, stdev

from ese.errors import UsageError
from ese.limits import MAX_PROFILE_BYTES
from ese.storage.files import file_errors
from ese.text import StrPath, shown

LEAST_FILES = 3  # with one left out, the rest still have a standard deviation

_FORMAT, _VERSION = "ese-profile", 1
_SCALE = 10**6


@dataclass(frozen=True)
class Fit:
    """A file's ratio is its least size by any estimator, over its least size without the slow ones."""

    ratio: float
    mean: float
    deviation: float
    files: int
    too_high: int  # files whose own ratio is below the one fitted to the others
    worst_excess: float  # the most by which that was so, as a share of the fitted ratio


def fit(ratios: Sequence[float], deviations: float) -> Fit:
    count, mean, deviation = len(ratios), fmean(ratios), stdev(ratios)

    def rule(mean: float, deviation: float) -> float:
        return max(0, math.floor((mean - deviations * deviation) * _SCALE)) / _SCALE

    excesses = []
    for ratio in ratios:
        others = mean - (ratio - mean) / (count - 1)
        squares = deviation**2 * (count - 1) - (ratio - mean) * (ratio - others)
        fitted = rule(others, math.sqrt(max(0, squares) / (count - 2)))
        if fitted > ratio:
            excesses.append(1 - ratio / fitted)
    return Fit(rule(mean, deviation), mean, deviation, count, len(excesses), max(excesses, default=0))


def encode(fits: dict[str, Fit], deviations: float) -> bytes:
    kinds = {kind: asdict(fitted) for kind, fitted in sorted(fits.items())}
    profile = {"format": _FORMAT, "version": _VERSION, "deviations": deviations, "kinds": kinds}
    return json.dumps(profile, indent=2).encode() + b"\n"


def read_ratios(path: StrPath) -> dict[str, Fraction]:
    with file_errors(path, "read"), Path(path).open("rb") as file:
        text = file.read(MAX_PROFILE_BYTES + 1)
    try:
        profile = json.loads(text) if len(text) <= MAX_PROFILE_BYTES else {}
        known, version = profile["format"] == _FORMAT, profile["version"]
        if known and version == _VERSION:
            ratios = {kind: fitted["ratio"] for kind, fitted in profile["kinds"].items()}
            if all(type(ratio) in (int, float) and 0 <= ratio <= 1 for ratio in ratios.values()):
                return {kind: Fraction(repr(ratio)) for kind, ratio in ratios.items()}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        known = False
    problem = "is a profile of another version" if known and version != _VERSION else "is not a valid profile"
    fix = "upgrade ese, or make one" if known and version != _VERSION else "make one"
    raise UsageError(f"{shown(path)} {problem}; {fix} with `ese calibrate`")
