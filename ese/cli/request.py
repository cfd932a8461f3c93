"""What `encrypt`, `decrypt` and `verify` share: which files to take, how to run them, and what to show."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, fields
from functools import wraps
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any

import click

from ese.cli.batch import STANDARD, input_name
from ese.cli.common import say
from ese.cli.notes import Notes
from ese.cli.progress import Display
from ese.errors import UsageError

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from ese.batch import FileResult
    from ese.batch.jobs import Batch
    from ese.batch.plan import Naming
    from ese.batch.running import Results
    from ese.pool import KeyPool
    from ese.report import Report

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
        if not self.is_one_stream:
            return
        if self.output is not None and (len(self.files) > 1 or self.recursive):
            raise UsageError("-o names the output of one file; for more, name a folder with --output-dir")
        if self.output is not None and self.output != STANDARD and _names_a_folder(self.output):
            raise UsageError("-o names a file; to write into a folder, use --output-dir")
        if len(self.files) > 1:
            raise UsageError("standard input can be read only once, and alone; name - and no other FILE")
        for name in ("recursive", "output_dir", "resume", "scheduler"):
            if getattr(self, name):
                flag = f"--{name.replace('_', '-')}"
                raise UsageError(f"{flag} does not go with -o or standard input; leave one out")

    @property
    def is_one_stream(self) -> bool:
        """Whether this is one job with a named output or a pipe, and not a batch."""
        return self.output is not None or STANDARD in self.files

    @property
    def target(self) -> str:
        """The output of the one stream."""
        return STANDARD if self.output is None else self.output

    def run_one(self, work: Callable[[Display], Report], describe: Describe, output: str | None) -> None:
        from ese.batch import FileResult

        start = perf_counter()
        with closing(Display(self.quiet)) as display:
            report = work(display)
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
        from ese.cli.tally import tally

        files, recursive, output_dir = self.files, self.recursive, self.output_dir
        with ExitStack() as stack:
            stack.callback(self._show_notes)
            display = stack.enter_context(closing(Display(self.quiet)))
            executor = self._executor()
            batch = Batch(
                files, pool, recursive, display.progress, executor, output_dir, self.force, self.resume
            )
            display.expect(Plan(files, naming, pool.path, recursive, output_dir).input_bytes)
            status = tally(
                work(batch),
                lambda result: self._show(result, describe, display),
                display,
                verb,
                many=recursive or len(files) > 1,
                quiet=self.quiet,
            )
        click.get_current_context().exit(status)

    def _show(self, result: FileResult, describe: Describe, display: Display) -> None:
        from ese.cli import reports
        from ese.report import EncryptionReport

        if self.as_json:
            assert result.report is not None
            names = {"file": result.file} | ({} if result.output is None else {"output": result.output})
            display.echo(reports.as_json(result.report, **names), err=result.output == STANDARD)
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
    from ese.system.files import file_errors

    with file_errors(path, "write"):
        return path.endswith("/") or Path(path).is_dir()
