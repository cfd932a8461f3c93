"""Gathers the notes of a run, so that each is shown once however many files it concerns."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from ese.text import shown


class Notes:
    def __init__(self) -> None:
        self._firsts: dict[str, tuple[str, str]] = {}
        self._counts: Counter[str] = Counter()

    def add(self, file: str, notes: Iterable[str]) -> None:
        for note in notes:
            gist = re.sub(r"\d+%", "%", note)  # advice differs in its figure from file to file
            self._firsts.setdefault(gist, (file, note))
            self._counts[gist] += 1

    def lines(self) -> Iterator[str]:
        for gist, (file, note) in self._firsts.items():
            others = self._counts[gist] - 1
            more = f" and {others:,} other file{'s' * (others > 1)}" if others else ""
            yield f"Note on {shown(file)}{more}: {note}"
