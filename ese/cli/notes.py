"""Gathers the notes of a run, so that each is shown once however many files it concerns."""

from collections import Counter
from collections.abc import Iterable, Iterator

from ese.system.files import shown


class Notes:
    def __init__(self) -> None:
        self._first_files: dict[str, str] = {}
        self._counts: Counter[str] = Counter()

    def add(self, file: str, notes: Iterable[str]) -> None:
        for note in notes:
            self._first_files.setdefault(note, file)
            self._counts[note] += 1

    def lines(self) -> Iterator[str]:
        for note, file in self._first_files.items():
            others = self._counts[note] - 1
            more = f" and {others:,} other file{'s' * (others > 1)}" if others else ""
            yield f"Note on {shown(file)}{more}: {note}"
