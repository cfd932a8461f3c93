"""What `encrypt`, `decrypt` and `verify` share: which files to take, how to run them, and what to show."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, fields
from functools import wraps
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any

import click

from ese.cli.batch import (
    STANDARD,
    failure_as_json,
    for_each,
    input_for,
    input_name,
    is_standard_input,
    is_stream,
    output_for,
)
from ese.cli.common import say
from ese.cli.notes import Notes
from ese.cli.progress import Display
from ese.errors import Error, UsageError

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from ese.batch import FileResult
    from ese.batch.jobs import Batch
    from ese.batch.plan import Naming
    from ese.batch.running import Results
    from ese.pool import KeyPool
    from ese.report import Report
    from ese.storage.streams import PathOrStream

    Describe = Callable[[FileResult], str]


@dataclass(frozen=True)
class Request:
    """The fields are the command's parameters, but for `notes`."""

    files: tuple[str, ...]
    directory: Path | None
    recursive: bool
    scheduler: str | None
    quiet: bool
    as_json: bool
    output: str | None = None
    output_dir: str | None = None
    resume: bool = False
    force: bool = False
    notes: Notes = field(default_factory=Notes)

    def __post_init__(self) -> None:
        if self.output is not None:
            if len(self.files) > 1 or self.recursive:
                raise UsageError("-o names the output of one file; for more, name a folder with --output-dir")
            if not is_stream(self.output) and _names_a_folder(self.output):
                raise UsageError("-o names a file; to write into a folder, use --output-dir")
            self.refuse("output_dir", beside="-o")
        if self.has_stream:
            if len(self.files) > 1:
                raise UsageError("standard input can be read only once, and alone; name - and no other FILE")
            self.refuse("recursive", "output_dir", "resume", "scheduler", beside="standard input or output")

    def refuse(self, *options: str, beside: str) -> None:
        for name in options:
            if getattr(self, name):
                raise UsageError(f"--{name.replace('_', '-')} does not go with {beside}; leave one out")

    @property
    def has_stream(self) -> bool:
        """Whether this is one job that reads standard input or writes to a descriptor, and so no batch."""
        writes_one = self.output is not None and is_stream(self.output)
        return writes_one or any(map(is_standard_input, self.files))

    @property
    def target(self) -> str:
        """The output of the one job."""
        return STANDARD if self.output is None else self.output

    def ends(self, output: str | None) -> tuple[PathOrStream, PathOrStream]:
        """The one job's input and output. Ask before opening the pool, which takes free descriptors."""
        from ese.storage.streams import check_names

        with self.reporting_failure(output):
            dst = STANDARD if output is None else output_for(output)
            check_names(src := input_for(self.files[0]))
            return src, dst

    def check_any_usable(self) -> None:
        """So a mistyped command makes no pool."""
        from ese.batch.plan import file_status
        from ese.storage.files import file_errors, is_folder

        def look(file: str) -> None:
            with file_errors(file, "read"):
                file_status(file)

        if not any(self.recursive or not is_folder(file) for file in filter(os.path.exists, self.files)):
            for_each(self.files, look, lambda file, error: self._show_failure(file, error, self.output))

    @contextmanager
    def reporting_failure(self, output: str | None) -> Iterator[None]:
        """An error in the block is that of the one job."""
        try:
            yield
        except Error as error:
            self._show_failure(self.files[0], error, output)
            raise

    def run_one(self, work: Callable[[Display], Report], describe: Describe, output: str | None) -> None:
        from ese.batch import FileResult
        from ese.batch.running import about

        start = perf_counter()
        with self.reporting_failure(output), closing(Display(self.quiet)) as display:
            try:
                report = work(display)
            except Error as error:
                raise about(input_name(self.files[0]), error) from None
        self._show(
            FileResult(self.files[0], output, report, seconds=perf_counter() - start), describe, display
        )
        self._show_notes()

    def run_batch(
        self, pool: KeyPool, naming: Naming, work: Callable[[Batch], Results], describe: Describe, verb: str
    ) -> None:
        """Exits with the status of the first file that failed."""
        from ese.batch.jobs import Batch
        from ese.batch.plan import Plan
        from ese.batch.running import raising
        from ese.cli.tally import tally

        files, recursive, output_dir, output = self.files, self.recursive, self.output_dir, self.output
        with ExitStack() as stack:
            stack.callback(self._show_notes)
            display = stack.enter_context(closing(Display(self.quiet)))
            executor = self._executor()
            jobs = Batch(
                files,
                pool,
                recursive,
                display.progress,
                executor,
                output_dir,
                self.force,
                self.resume,
                output,
            )
            display.expect(Plan(files, naming, pool.path, recursive, output_dir, output).input_bytes)
            status = tally(
                raising(self._showing_failures(work(jobs), display)),
                lambda result: self._show(result, describe, display),
                display,
                verb,
                many=recursive or len(files) > 1,
                quiet=self.quiet,
            )
        click.get_current_context().exit(status)

    def _showing_failures(self, results: Results, display: Display) -> Results:
        with closing(results):
            for result in results:
                if result.error and self.as_json:
                    display.echo(failure_as_json(result.file, result.error, result.output), err=False)
                yield result

    def _show_failure(self, file: str, error: Error, output: str | None) -> None:
        if self.as_json:
            click.echo(failure_as_json(file, error, output), err=output == STANDARD)

    def _show(self, result: FileResult, describe: Describe, display: Display) -> None:
        from ese.cli import reports
        from ese.report import EncryptionReport

        if self.as_json:
            assert result.report is not None
            names = {"file": result.file} | ({} if result.output is None else {"output": result.output})
            display.echo(reports.as_json(result.report, **names), err=False)
        elif not self.quiet:
            display.echo(describe(result), err=result.output is not None)
            if isinstance(result.report, EncryptionReport):
                self.notes.add(input_name(result.file), result.report.notes)

    def _show_notes(self) -> None:
        for line in self.notes.lines():
            say(line)

    def _executor(self) -> Executor | None:
        if self.scheduler is None:
            return None
        import logging

        from ese.cluster import dask_executor

        logging.disable()  # Dask logs a traceback for each task that an error or a signal cuts off
        return click.get_current_context().with_resource(dask_executor(self.scheduler))


def with_request(command: Callable[..., None]) -> Callable[..., None]:
    """Passes a command those of its parameters that make a `Request` as one, first."""

    @wraps(command)
    def gather(**given: Any) -> None:
        shared = {each.name: given.pop(each.name) for each in fields(Request) if each.name in given}
        command(Request(**shared), **given)

    return gather


def _names_a_folder(path: str) -> bool:
    from ese.storage.files import file_errors

    with file_errors(path, "write"):
        return path.endswith("/") or Path(path).is_dir()
