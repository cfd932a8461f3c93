"""What files would spend, and profiles fitted to them."""

import os
from collections import defaultdict
from dataclasses import replace
from typing import Unpack

from ese.errors import UsageError
from ese.estimators import profiles
from ese.options import Keywords, check_options
from ese.pipeline.packing import Outline
from ese.pipeline.pools import PoolOrPath
from ese.pipeline.supplies import KeyCounter, outline_chunks
from ese.report import Estimate
from ese.storage.streams import PathOrStream, open_source
from ese.walking import files_in


def estimate(
    path: PathOrStream, *more: PathOrStream, pool: PoolOrPath = None, **options: Unpack[Keywords]
) -> Estimate:
    """What a first encryption of the files and folders would spend in all; `.files` has it by file.

    The keywords are those of `encrypt_file`. `pool` is not opened, since a first encryption takes
    the same key from any pool. A folder stands for its `files_in`.
    """
    sources: list[PathOrStream] = []
    for src in (path, *more):
        sources += files_in(src) if isinstance(src, str | os.PathLike) else [src]
    forecast = Forecast(**options)
    files = [forecast.add(src) for src in sources]
    return replace(files[0] if len(files) == 1 else forecast.total, files=files)


class Forecast:
    """Estimates files one by one, as if they were encrypted in turn with one new pool."""

    def __init__(self, **options: Unpack[Keywords]) -> None:
        checked = check_options(**options)
        self._counter = KeyCounter(checked)
        self.total = Estimate(scheme=checked.scheme)

    def add(self, src: PathOrStream) -> Estimate:
        with open_source(src) as source:
            counted = self._counter.count(source)
        self.total.add(counted)
        return counted


class Calibration:
    """Gathers each file's ratio for each kind of content that earns credit in it."""

    def __init__(self, deviations: float = 1.0, **options: Unpack[Keywords]) -> None:
        checked = check_options(**options)
        if not 0 <= deviations <= 100:
            raise UsageError(f"deviations must be a number from 0 to 100, such as 1, not {deviations}")
        # A ratio earns nothing by itself: that for general data serves only with --credit-general.
        self._options = replace(checked, entropy=None, profile={}, credit_general=True)
        self._deviations = deviations
        self.ratios: dict[str, list[float]] = defaultdict(list)
        self.unused_files = 0  # those that earn no credit, or repeat an earlier one
        self._contents: set[tuple[int, ...]] = set()

    def add(self, src: PathOrStream) -> None:
        sizes: dict[str, list[tuple[int, int]]] = defaultdict(list)
        content = []

        def count(chunk: Outline) -> None:
            assessment = chunk.assessment
            if assessment.quick_bytes and assessment.fingerprints:
                sizes[assessment.kind].append((assessment.least_bytes, assessment.quick_bytes))
                content.append(assessment.fingerprints.whole)

        with open_source(src) as source:
            outline_chunks(source, self._options, count)
        # A copy would narrow the spread, and make the leave-one-out check look too good.
        if not sizes or tuple(content) in self._contents:
            self.unused_files += 1
            return
        self._contents.add(tuple(content))
        for kind, pairs in sizes.items():
            self.ratios[kind].append(sum(least for least, _ in pairs) / sum(quick for _, quick in pairs))

    def fits(self) -> dict[str, profiles.Fit]:
        enough = {kind: ratios for kind, ratios in self.ratios.items() if len(ratios) >= profiles.LEAST_FILES}
        if not enough:
            most = max(map(len, self.ratios.values()), default=0)
            raise UsageError(
                f"a profile needs {profiles.LEAST_FILES} different files of one kind that earn credit, "
                f"and found {most}; name more, or do without a profile"
            )
        return {kind: profiles.fit(ratios, self._deviations) for kind, ratios in enough.items()}

    def profile(self) -> bytes:
        """The content of a file for `profile=`."""
        return profiles.encode(self.fits(), self._deviations)
