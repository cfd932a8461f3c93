"""What a run says about its files as a whole: notes, each shown once, and the sums of a batch."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from time import perf_counter

import ese
from ese.cli.progress import Display
from ese.text import format_size, shown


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


def tally(
    results: Iterable[ese.FileResult],
    show: Callable[[ese.FileResult], None],
    display: Display,
    verb: str,
    many: bool,
    quiet: bool,
) -> int:
    """Returns the exit status of the first file that failed."""
    start = perf_counter()
    status = done = failed = source_bytes = key_bytes = 0
    skipped: Counter[ese.Skip] = Counter()
    routine = {ese.Skip.FINISHED, ese.Skip.ENCRYPTED, ese.Skip.NOT_ENCRYPTED}  # too many to list
    first_moved = None
    try:
        for result in results:
            if result.error:
                display.echo(f"ese: {result.error}")
                failed, status = failed + 1, status or result.error.exit_status
            elif result.skipped:
                skipped[result.skipped] += 1
                if result.skipped in (ese.Skip.FINISHED, ese.Skip.MOVED):
                    display.pass_over(result.file)
                if result.skipped == ese.Skip.MOVED:
                    first_moved = first_moved or result
                elif not quiet and not (many and result.skipped in routine):
                    display.echo(f"{shown(result.file)}: skipped, {result.skipped}")
            elif result.report:
                show(result)
                done += 1
                source_bytes += result.report.source_bytes
                if isinstance(result.report, ese.EncryptionReport):
                    key_bytes += result.report.key_bytes
    finally:
        display.close()
        if first_moved:  # even if quiet: the output may have been lost, not shipped
            display.echo(_moved(first_moved, skipped[ese.Skip.MOVED] - 1))
        if many and not quiet:
            spent = f", with {format_size(key_bytes)} of key" if key_bytes else ""
            parts = [
                f"{done:,} file{'s' * (done != 1)} {verb} in {perf_counter() - start:.1f} s: "
                f"{format_size(source_bytes)}{spent}",
                *(f"{count:,} skipped ({reason})" for reason, count in skipped.items()),
            ]
            display.echo("; ".join([*parts, f"{failed:,} failed"] if failed else parts))
    return status


def _moved(first: ese.FileResult, others: int) -> str:
    more = f" and {others:,} other output{'s' * (others > 1)}" if others else ""
    return (
        f"{shown(str(first.output))}{more}: {ese.Skip.MOVED}, so no key was spent; "
        f"to make just this one again, run with {first.redo_advice()}"
    )
