"""`ese encrypt`, `decrypt`, `verify` and `inspect`."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import click

from ese.cli import batch
from ese.cli.common import examples, open_pool, pool_option, public_option, say
from ese.cli.flags import encryption_options, force_option, json_option, stacked, threads_option
from ese.cli.progress import Display
from ese.cli.request import Request, with_request
from ese.errors import UsageError
from ese.options import Keywords, check_options, check_threads
from ese.system.sizes import parse_range

if TYPE_CHECKING:
    from ese.batch import FileResult
    from ese.pool import KeyPool
    from ese.report import Report

_PATH = click.Path(readable=False)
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
    from ese.flow.encryption import encrypt_stream
    from ese.system.streams import open_sink, open_source

    if keywords.get("wait") and not request.quiet:
        keywords["wait"] = click.get_current_context().with_resource(closing(WaitingLine())).show
    options = check_options(**keywords)

    def describe(result: FileResult) -> str:
        return reports.encrypted_briefly(result) if request.recursive else reports.encrypted(result, options)

    def one(display: Display) -> Report:
        with (
            open_source(batch.input_for(request.files[0])) as source,
            open_sink(batch.output_for(request.target), force=request.force, source=source) as sink,
        ):
            pool, size = _pool(request.directory, create=True), source.known_size()
            display.expect(lambda: size)
            return encrypt_stream(source, sink, pool, options, display.progress)

    if request.is_one_stream:
        request.run_one(one, describe, request.target)
    else:
        batch.check_any_usable(request.files, request.recursive)
        pool = _pool(request.directory, create=True)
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
        if not request.is_one_stream:  # or a part would stand under the name of the whole
            raise UsageError("--range gives a part of one file; name its output with -o, or use -o -")
    pool = _pool(request.directory)

    def one(display: Display) -> Report:
        with batch.watched_input(request.files[0], display, whole=span is None) as src:
            dst, force = batch.output_for(request.target), request.force
            return decrypt_file(src, dst, pool=pool, public=public, force=force, threads=threads, range=span)

    if request.is_one_stream:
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
    pool = _pool(request.directory)

    def one(display: Display) -> Report:
        with batch.watched_input(request.files[0], display) as src:
            return api.verify(src, pool=pool, public=public, threads=threads)

    if request.is_one_stream:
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

    batch.for_each(files, work)


def _pool(directory: Path | None, create: bool = False) -> KeyPool:
    """Open until the command ends. Only the default pool is ever made here."""
    from ese.pool import default_pool
    from ese.system.files import shown

    pool, made_now = default_pool(create) if directory is None else (open_pool(directory), False)
    if made_now:
        say(f"Made a key pool at {shown(pool.path)}. Back it up: without it your encrypted files are lost.")
    return click.get_current_context().with_resource(pool)
