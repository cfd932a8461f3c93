"""`ese encrypt`, `decrypt`, `verify` and `inspect`."""

from __future__ import annotations

from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import click

import ese
from ese import Error, UsageError
from ese.cli.common import LocalPath, examples, open_pool, pool_option, public_option, say
from ese.cli.files import failure_as_json, for_each, input_for
from ese.cli.flags import encryption_options, force_option, json_option, stacked, threads_option
from ese.cli.progress import WaitingLine
from ese.cli.request import Request, with_request
from ese.text import parse_range, shown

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
def encrypt(request: Request, /, **keywords: Any) -> None:
    """Encrypt each FILE to FILE.ese. A FILE of - is standard input."""
    from ese.cli import reports

    if keywords["wait"] and not request.quiet:
        keywords["wait"] = click.get_current_context().with_resource(closing(WaitingLine())).show

    def describe(result: ese.FileResult) -> str:
        if request.recursive:
            return reports.encrypted_briefly(result)
        return reports.encrypted(result, asserted=keywords["entropy"] is not None)

    # Errors come before the default pool is made, so that a mistyped command makes none.
    first_use = request.directory is None and not ese.KeyPool.default_path().exists()
    checked = keywords.copy()
    if checked["profile"] and Path(checked["profile"]).is_fifo():  # which can be read only once
        del checked["profile"]
    ese.check_encryption(**checked)
    if not request.has_stream:
        request.check_any_usable()
    if request.has_stream or request.output is not None:
        src, dst = request.ends(request.target)
        with request.reporting_failure(request.target):
            if first_use:
                force = request.force and not request.resume  # which spares another pool's container
                ese.check_encryption(src, dst, force=force, public=keywords["public"])
    keywords["pool"] = _pool(request.directory, create=True)
    if request.has_stream:
        work = partial(ese.encrypt_file, src, dst, force=request.force, **keywords)
        request.run_one(work, describe, request.target)
    else:
        request.run_batch(partial(ese.encrypt_files, **request.outputs, **keywords), describe, "encrypted")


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
def decrypt(request: Request, /, span: str | None, **keywords: Any) -> None:
    """Decrypt each FILE.ese to FILE. A FILE of - is standard input."""
    from ese.cli.reports import decrypted

    if span is not None:
        parse_range(span)
        if request.output is None and not request.has_stream:  # or a part would get the name of the whole
            raise UsageError("--range gives a part of one file; name its output with -o, or use -o -")
        request.refuse("resume", "scheduler", beside="--range")
    if request.has_stream or request.output is not None:
        src, dst = request.ends(request.target)
    keywords["pool"] = _pool(request.directory)
    if request.has_stream or span is not None:
        work = partial(ese.decrypt_file, src, dst, force=request.force, range=span, **keywords)
        request.run_one(work, decrypted, request.target, whole=span is None)
    else:
        request.run_batch(partial(ese.decrypt_files, **request.outputs, **keywords), decrypted, "decrypted")


@click.command(epilog=examples("ese verify genome.fastq.ese", "ese verify -r --quiet vault"))
@stacked(_inputs, public_option, threads_option, _running)
def verify(request: Request, /, **keywords: Any) -> None:
    """Decrypt and unpack each FILE in full, and write nothing."""
    from ese.cli.reports import verified

    if request.has_stream:
        src, _ = request.ends(None)
        request.run_one(partial(ese.verify, src, pool=_pool(request.directory), **keywords), verified, None)
    else:
        request.run_batch(
            partial(ese.verify_files, pool=_pool(request.directory), **keywords), verified, "verified"
        )


@click.command(epilog=examples("ese inspect --json genome.fastq.ese"))
@_files
@json_option
def inspect(files: tuple[str, ...], as_json: bool) -> None:
    """Show what each FILE says about itself. Needs no key."""
    from ese.cli import reports

    def work(file: str) -> None:
        report = ese.inspect(input_for(file))
        click.echo(reports.as_json(report, file=file) if as_json else reports.inspected(file, report))

    def failed(file: str, error: Error) -> None:
        click.echo(failure_as_json(file, error))

    for_each(files, work, failed if as_json else None)


def _pool(directory: Path | None, create: bool = False) -> ese.KeyPool:
    """Open until the command ends. Only the default pool is ever made here."""
    made_now = create and directory is None and ese.KeyPool.create_default()
    pool = open_pool(directory)
    if made_now:
        say(f"Made a key pool at {shown(pool.path)}. Back it up: without it your encrypted files are lost.")
    return click.get_current_context().with_resource(pool)
