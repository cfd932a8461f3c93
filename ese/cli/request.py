"""What `encrypt`, `decrypt` and `verify` share: which files to take, how to run them, and what to show."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, fields
from functools import wraps
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any

import click

import ese
from ese import Error, FileError, UsageError
from ese.cli.common import say
from ese.cli.files import (
    STANDARD,
    failure_as_json,
    for_each,
    input_for,
    input_name,
    is_standard_input,
    is_stream,
    output_for,
)
from ese.cli.progress import Display
from ese.cli.summary import Notes, tally
from ese.text import shown

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from ese import FileResult, Report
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

        def look(file: str) -> None:
            if os.path.isdir(file):  # noqa: PTH112  # this one never raises
                raise FileError(f"{shown(file)} is a folder; use -r for the files in it")
            ese.check_encryption(file)

        if not any(self.recursive or not Path(file).is_dir() for file in filter(os.path.exists, self.files)):
            for_each(self.files, look, lambda file, error: self._show_failure(file, error, self.output))

    @contextmanager
    def reporting_failure(self, output: str | None) -> Iterator[None]:
        """An error in the block is that of the one job."""
        try:
            yield
        except Error as error:
            self._show_failure(self.files[0], error, output)
            raise

    def run_one(
        self, work: Callable[..., Report], describe: Describe, output: str | None, whole: bool = True
    ) -> None:
        """`work` is a function of the API for one file, which lacks only its `progress`."""
        file, start = self.files[0], perf_counter()
        with self.reporting_failure(output), closing(Display(self.quiet)) as display:
            if whole and display.total:
                with suppress(OSError):
                    display.total(os.stat(0 if is_standard_input(file) else file).st_size)  # noqa: PTH116
            try:
                report = work(progress=display.progress)
            except Error as error:
                raise error.about(shown(input_name(file))) from None
        self._show(ese.FileResult(file, output, report, seconds=perf_counter() - start), describe, display)
        self._show_notes()

    def run_batch(
        self, work: Callable[..., Generator[FileResult, None, None]], describe: Describe, verb: str
    ) -> None:
        """`work` is a function of the API for many files. Exits with the status of the first that failed."""

        def showing_failures(results: Iterable[FileResult]) -> Iterator[FileResult]:
            for result in results:
                if result.error and self.as_json:
                    display.echo(failure_as_json(result.file, result.error, result.output), err=False)
                yield result

        with ExitStack() as stack:
            stack.callback(self._show_notes)
            display = stack.enter_context(closing(Display(self.quiet)))
            results = work(
                self.files,
                recursive=self.recursive,
                progress=display.progress,
                total=display.total,
                executor=self._executor(),
            )
            try:
                status = tally(
                    showing_failures(stack.enter_context(closing(results))),
                    lambda result: self._show(result, describe, display),
                    display,
                    verb,
                    many=self.recursive or len(self.files) > 1,
                    quiet=self.quiet,
                )
            except Error as error:
                list(showing_failures(error.results))
                raise
        click.get_current_context().exit(status)

    @property
    def outputs(self) -> dict[str, Any]:
        """The keywords that say where a batch writes."""
        return {name: getattr(self, name) for name in ("output", "output_dir", "force", "resume")}

    def _show_failure(self, file: str, error: Error, output: str | None) -> None:
        if self.as_json:
            click.echo(failure_as_json(file, error, output), err=output == STANDARD)

    def _show(self, result: FileResult, describe: Describe, display: Display) -> None:
        from ese.cli import reports

        if self.as_json:
            assert result.report is not None
            names = {"file": result.file} | ({} if result.output is None else {"output": result.output})
            display.echo(reports.as_json(result.report, **names), err=False)
        elif not self.quiet:
            display.echo(describe(result), err=result.output is not None)
            if isinstance(result.report, ese.EncryptionReport):
                self.notes.add(input_name(result.file), result.report.notes)

    def _show_notes(self) -> None:
        for line in self.notes.lines():
            say(line)

    def _executor(self) -> Executor | None:
        if self.scheduler is None:
            return None
        import logging

        logging.disable()  # Dask logs a traceback for each task that an error or a signal cuts off
        return click.get_current_context().with_resource(ese.dask_executor(self.scheduler))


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
