"""`ese encrypt`, `decrypt`, `verify` and `inspect`."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import click

from ese.cli import batch
from ese.cli.common import LocalPath, examples, open_pool, pool_option, public_option, say
from ese.cli.flags import encryption_options, force_option, json_option, stacked, threads_option
from ese.cli.progress import Display
from ese.cli.request import Request, with_request
from ese.errors import Error, UsageError
from ese.options import Keywords, check_options, check_threads
from ese.text import parse_range

if TYPE_CHECKING:
    from ese.batch import FileResult
    from ese.pool import KeyPool
    from ese.report import Report
    from ese.storage.streams import PathOrStream
    from ese.text import StrPath

_PATH = LocalPath()
_files = click.argument("files", nargs=-1, required=True, type=_PATH, metavar="FILE...")
_inputs = stacked(
    _files,
    click.option("-r", "--recursive", is_flag=True, help="Take the files in folders, at any depth."),
    pool_option,
)
_outputs = stacked(
    click.option("-o", "--output", type=_PATH, metavar="OUT", help="Write here; - is standard output."),
    click.option("--output-dir", type=_PATH, metavar="DIR", help="Mirror the outputs under DIR."),
    click.option("--resume", is_flag=True, help="Skip files that the pool records as finished."),
    force_option,
)
_running = stacked(
    click.option(
        "--scheduler", metavar="ADDRESS", help="Work on this Dask cluster, which is then trusted with key."
    ),
    click.option("-q", "--quiet", is_flag=True, help="Show only errors, and what --json asks for."),
    json_option,
    with_request,
)


@click.command(
    epilog=examples(
        "ese encrypt --chunk 512M genome.fastq",
        "ese encrypt -r studies --output-dir vault --resume    # takes only what is new",
        "tar c letters | ese encrypt - -o letters.tar.ese",
    )
)
@stacked(_inputs, _outputs, encryption_options, _running)
def encrypt(request: Request, /, **keywords: Unpack[Keywords]) -> None:
    """Encrypt each FILE to FILE.ese. A FILE of - is standard input."""
    from ese.batch.plan import ENCRYPTING
    from ese.cli import reports
    from ese.cli.waiting import WaitingLine
    from ese.outputs import check_output
    from ese.pipeline.encryption import encrypt_stream
    from ese.pool import keys_of
    from ese.storage.streams import open_sink, open_source

    if keywords.get("wait") and not request.quiet:
        keywords["wait"] = click.get_current_context().with_resource(closing(WaitingLine())).show
    options = check_options(**keywords)

    def describe(result: FileResult) -> str:
        return reports.encrypted_briefly(result) if request.recursive else reports.encrypted(result, options)

    def one(display: Display) -> Report:
        with open_source(src) as source:
            check_output(dst, keys_of(pool), options.public, request.force)
            with open_sink(dst, force=request.force, source=source) as sink:
                size = source.known_size()
                display.expect(lambda: size)
                return encrypt_stream(source, sink, keys_of(pool), options, display.progress)

    if not request.has_stream:
        request.check_any_usable()
    if request.has_stream or request.output is not None:
        src, dst = request.ends(request.target)
        with request.reporting_failure(request.target):
            _check_first_use(request, src, dst, options.public)
    pool = _pool(request.directory, create=True)
    if request.has_stream:
        request.run_one(one, describe, request.target)
    else:
        request.run_batch(pool, ENCRYPTING, lambda files: files.encrypt(options), describe, "encrypted")


@click.command(
    epilog=examples(
        "ese decrypt genome.fastq.ese",
        "ese decrypt -r vault --output-dir restored",
        "ese decrypt genome.fastq.ese --range 1G:1.5G -o part.fastq",
        "ese decrypt letters.tar.ese -o - | tar x",
    )
)
@stacked(_inputs, _outputs, public_option, threads_option)
@click.option(
    "--range",
    "span",
    metavar="A:B",
    help="Only source bytes A to B, B excluded: 1G:2G, 1G: or :4K. Needs -o.",
)
@_running
def decrypt(request: Request, span: str | None, public: str | None, threads: int | None) -> None:
    """Decrypt each FILE.ese to FILE. A FILE of - is standard input."""
    from ese.api import decrypt_file
    from ese.batch.plan import DECRYPTING
    from ese.cli.reports import decrypted

    check_threads(threads)
    if span is not None:
        parse_range(span)
        if request.output is None and not request.has_stream:  # or a part would get the name of the whole
            raise UsageError("--range gives a part of one file; name its output with -o, or use -o -")
        request.refuse("resume", "scheduler", beside="--range")
    if request.has_stream or request.output is not None:
        _, dst = request.ends(request.target)
    pool = _pool(request.directory)

    def one(display: Display) -> Report:
        with batch.watched_input(request.files[0], display, whole=span is None) as src:
            force = request.force
            return decrypt_file(src, dst, pool=pool, public=public, force=force, threads=threads, range=span)

    if request.has_stream or span is not None:
        request.run_one(one, decrypted, request.target)
    else:
        request.run_batch(
            pool, DECRYPTING, lambda files: files.decrypt(public, threads), decrypted, "decrypted"
        )


@click.command(epilog=examples("ese verify genome.fastq.ese", "ese verify -r --quiet vault"))
@stacked(_inputs, public_option, threads_option, _running)
def verify(request: Request, public: str | None, threads: int | None) -> None:
    """Decrypt and unpack each FILE in full, and write nothing."""
    from ese import api
    from ese.batch.plan import VERIFYING
    from ese.cli.reports import verified

    check_threads(threads)
    if request.has_stream:
        request.ends(None)
    pool = _pool(request.directory)

    def one(display: Display) -> Report:
        with batch.watched_input(request.files[0], display) as src:
            return api.verify(src, pool=pool, public=public, threads=threads)

    if request.has_stream:
        request.run_one(one, verified, None)
    else:
        request.run_batch(pool, VERIFYING, lambda files: files.verify(public, threads), verified, "verified")


@click.command(epilog=examples("ese inspect --json genome.fastq.ese"))
@_files
@json_option
def inspect(files: tuple[str, ...], as_json: bool) -> None:
    """Show what each FILE says about itself. Needs no key."""
    from ese import api
    from ese.cli import reports

    def work(file: str) -> None:
        report = api.inspect(batch.input_for(file))
        click.echo(reports.as_json(report, file=file) if as_json else reports.inspected(file, report))

    def failed(file: str, error: Error) -> None:
        click.echo(batch.failure_as_json(file, error))

    batch.for_each(files, work, failed if as_json else None)


def _check_first_use(request: Request, src: PathOrStream, dst: PathOrStream, public: StrPath | None) -> None:
    """Meet the job's errors before the default pool is made, so that a mistyped command makes none."""
    from ese.outputs import check_output
    from ese.pool import KeyPool
    from ese.storage.files import check_readable, check_writable, is_folder
    from ese.storage.streams import check_not_source, status_of

    if request.directory is not None or is_folder(KeyPool.default_path()):
        return
    if isinstance(src, str):
        check_readable(src)
    check_not_source(dst, status_of(src))
    check_output(dst, None, public, request.force and not request.resume)
    if isinstance(dst, str):
        check_writable(dst, request.force)


def _pool(directory: Path | None, create: bool = False) -> KeyPool:
    """Open until the command ends. Only the default pool is ever made here."""
    from ese.pool import KeyPool
    from ese.text import shown

    made_now = create and directory is None and KeyPool.create_default()
    pool = open_pool(directory)
    if made_now:
        say(f"Made a key pool at {shown(pool.path)}. Back it up: without it your encrypted files are lost.")
    return click.get_current_context().with_resource(pool)
