"""Shows the results of a batch as they come, and sums them up."""

from collections import Counter
from collections.abc import Callable
from contextlib import closing
from time import perf_counter

from ese.batch import FileResult, Skip
from ese.batch.advice import just_this
from ese.batch.running import Results
from ese.cli.progress import Display
from ese.report import EncryptionReport
from ese.text import format_size, shown

_ROUTINE = {Skip.FINISHED, Skip.ENCRYPTED, Skip.NOT_ENCRYPTED}  # too many to list


def tally(
    results: Results, show: Callable[[FileResult], None], display: Display, verb: str, many: bool, quiet: bool
) -> int:
    """Returns the exit status of the first file that failed."""
    start = perf_counter()
    status = done = failed = source_bytes = key_bytes = 0
    skipped: Counter[Skip] = Counter()
    first_moved = None
    try:
        with closing(results):
            for result in results:
                if result.error:
                    display.echo(f"ese: {result.error}")
                    failed, status = failed + 1, status or result.error.exit_status
                elif result.skipped:
                    skipped[result.skipped] += 1
                    if result.skipped in (Skip.FINISHED, Skip.MOVED):
                        display.pass_over(result.file)
                    if result.skipped == Skip.MOVED:
                        first_moved = first_moved or result
                    elif not quiet and not (many and result.skipped in _ROUTINE):
                        display.echo(f"{shown(result.file)}: skipped, {result.skipped}")
                elif result.report:
                    show(result)
                    done += 1
                    source_bytes += result.report.source_bytes
                    if isinstance(result.report, EncryptionReport):
                        key_bytes += result.report.key_bytes
    finally:
        display.close()
        if first_moved:  # even if quiet: the output may have been lost, not shipped
            display.echo(_moved(first_moved, skipped[Skip.MOVED] - 1))
        if many and not quiet:
            spent = f", with {format_size(key_bytes)} of key" if key_bytes else ""
            parts = [
                f"{done:,} file{'s' * (done != 1)} {verb} in {perf_counter() - start:.1f} s: "
                f"{format_size(source_bytes)}{spent}",
                *(f"{count:,} skipped ({reason})" for reason, count in skipped.items()),
            ]
            display.echo("; ".join([*parts, f"{failed:,} failed"] if failed else parts))
    return status


def _moved(first: FileResult, others: int) -> str:
    output = str(first.output)
    more = f" and {others:,} other output{'s' * (others > 1)}" if others else ""
    return (
        f"{shown(output)}{more}: {Skip.MOVED}, so no key was spent; "
        f"to make just this one again, run with {just_this(first.file, output)}"
    )
