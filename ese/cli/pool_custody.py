"""`ese pool export`, `import`, `log` and `burn`: the key of particular files."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

import click

import ese
from ese.cli.common import LocalPath, complain, open_pool, pool_option, public_option, say
from ese.cli.files import STANDARD, output_for
from ese.text import format_size, quoted, shown

if TYPE_CHECKING:
    from ese.custody import Attempt, ExportRecord, LeaseRecord, VerifiedFile

_Command = TypeVar("_Command", bound=Callable[..., None])
_FILE = LocalPath()
_LEASE_SPAN = re.compile(r"(\d{1,18})(?:-(\d{1,18}))?", re.ASCII)

_file_ids = click.option(
    "--file-id",
    "file_ids",
    multiple=True,
    metavar="HEX",
    help="The file with this id, from `ese inspect` or the log. May be repeated.",
)
_written_to = click.option(
    "--output", type=_FILE, metavar="PATH", help="Every file ever written to PATH, or beneath that folder."
)


def _for_files(command: _Command) -> _Command:
    """`--for A B C`. An option takes one value in click, so the others arrive as arguments."""
    first = click.option(
        "--for",
        "files",
        type=_FILE,
        multiple=True,
        metavar="PATH...",
        help="Encrypted files, or folders of them. Each is verified in full first.",
    )
    return first(click.argument("more_files", type=_FILE, nargs=-1, metavar="")(command))


@click.command()
@_for_files
@click.option(
    "-o",
    "--output",
    type=_FILE,
    required=True,
    metavar="KEYFILE",
    help="The key file, or - for standard output.",
)
@pool_option
@public_option
@click.option("-f", "--force", is_flag=True, help="Replace KEYFILE if it exists.")
def export(
    files: tuple[str, ...],
    more_files: tuple[str, ...],
    output: str,
    directory: Path | None,
    public: str | None,
    force: bool,
) -> None:
    """Write the key of some files, for another pool."""
    from ese.custody import ExportNotLogged

    if not files + more_files:
        raise ese.UsageError("name the encrypted files, or folders of them, with --for")
    name, dst = "standard output" if output == STANDARD else output, output_for(output)
    with open_pool(directory) as keys, warnings.catch_warnings():
        warnings.simplefilter("always", ExportNotLogged)
        warnings.showwarning = lambda message, *_, **__: complain(str(message))
        size = ese.export_key(files + more_files, dst, pool=keys, public=public, force=force)
    click.echo(
        f"Exported {format_size(size)} of key to {shown(name)}. "
        "Keep it secret: whoever holds it can read and forge these files.",
        err=True,
    )


@click.command("import")
@click.argument("keyfile", type=_FILE)
@pool_option
def import_(keyfile: str, directory: Path | None) -> None:
    """Add the key in KEYFILE to the pool. It will only decrypt."""
    with open_pool(directory) as keys:
        added = keys.import_key("/dev/stdin" if keyfile == "-" else keyfile)
    if added:
        click.echo(f"Imported {format_size(added)} of key into {shown(keys.path)}.", err=True)
    else:
        click.echo(f"{shown(keys.path)} already holds all of this key.", err=True)


@click.command()
@pool_option
@_written_to
@_file_ids
@click.option("--exports", "of_exports", is_flag=True, help="List the exports, not the leases.")
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each lease or export.")
def log(
    directory: Path | None, output: str | None, file_ids: tuple[str, ...], of_exports: bool, as_json: bool
) -> None:
    """List the leases: one for each chunk encrypted."""
    from ese.custody import exports, format_ids, leases, uncertain_leases

    with open_pool(directory) as keys:
        if of_exports:
            made = exports(keys, output=output, file_id=file_ids or None)
            lines = (export.to_json() for export in made) if as_json else _export_table(made)
        else:
            granted = leases(keys, output=output, file_id=file_ids or None)
            lines = (lease.to_json() for lease in granted) if as_json else _lease_table(granted)
        for line in lines:
            click.echo(line)
        if output is not None and (unsure := uncertain_leases(keys, output)):
            say(
                f"Not shown: leases {format_ids(unsure)}, which ese 0.1 wrote through a link, "
                "perhaps to this place. See the whole log."
            )


@click.command()
@_for_files
@_written_to
@_file_ids
@click.option("--lease", "spans", multiple=True, metavar="ID", help="Leases from `pool log`: 7, or 7,9-12.")
@click.option("--log", "logged", type=_FILE, metavar="FILE", help="Lines of the sender's `pool log --json`.")
@click.option(
    "--others",
    type=click.Choice(["burn", "keep"]),
    help="What to do with other attempts at the same sources. Default: ask, and fail if they remain.",
)
@pool_option
@public_option
@click.option("-y", "--yes", is_flag=True, help="Burn what is named without asking, but no other attempts.")
def burn(
    files: tuple[str, ...],
    more_files: tuple[str, ...],
    output: str | None,
    file_ids: tuple[str, ...],
    spans: tuple[str, ...],
    logged: str | None,
    others: Literal["burn", "keep"] | None,
    directory: Path | None,
    public: str | None,
    yes: bool,
) -> None:
    """Destroy the key of some files, for good.

    Name the files with --for or, once they are gone, with --output, --file-id or --lease; at a peer site,
    with --log.
    """
    from ese import custody

    ways = [bool(files), output is not None, bool(file_ids), bool(spans), logged is not None]
    if sum(ways) != 1 or (more_files and not files):
        raise ese.UsageError(
            "name what to burn in one way: "
            "--for FILE..., --output PATH, --file-id HEX, --lease ID or --log FILE"
        )
    if others and (spans or logged is not None):
        raise ese.UsageError("--lease and --log burn only what they name; leave out --others")

    with open_pool(directory) as keys:
        ask = _Questions(keys, yes, others)
        try:
            if files:
                size = ese.burn_key(
                    files + more_files, pool=keys, public=public, confirm=ask.files, others=ask.others
                )
            elif logged is not None:
                size = custody.burn_logged(logged, pool=keys, confirm=ask.senders_leases)
            elif spans:
                size = custody.burn_leases(_lease_ids(spans), pool=keys, confirm=ask.single_leases)
            else:
                size = custody.burn_written(
                    pool=keys, output=output, file_id=file_ids or None, confirm=ask.leases, others=ask.others
                )
        except custody.OthersRemain as rest:
            command = _burn_command(keys.path, rest.attempts, yes)
            if others != "keep":
                done = "only the named key was burned" if rest.burned_bytes else "nothing was burned"
                raise ese.Error(
                    f"{done}, and the other attempts above stay readable; burn them with: {command}"
                ) from None
            say(f"Keeping those, which stay readable. To burn them: {command}")
            if not (size := rest.burned_bytes):
                say("Nothing was burned.")
                return
    if logged is not None and not size:
        say(f"{shown(keys.path)} holds none of that key: it was burned already, or never came here.")
        return
    say(f"Burned {format_size(size)} of key." if size else "That key was burned already.")
    say(
        "Only this pool has lost it. Burn it in each backup too (--pool BACKUP), and destroy exports.\n"
        "A peer site, or a pool that imported it, must burn it too: with --for, or --log if the file is gone."
    )


class _Questions:
    """Shows what a burn would destroy, and asks unless an option has answered."""

    def __init__(self, keys: ese.KeyPool, yes: bool, others: str | None) -> None:
        self._keys = keys
        self._yes = yes
        self._others = others

    def files(self, files: Sequence[VerifiedFile]) -> bool:
        lines = [f"  {format_size(file.key_bytes):>10}  {shown(file.path)}" for file in files]
        return self._confirm("these files", [*lines, *_out_of_reach(files)])

    def leases(self, leases: Sequence[LeaseRecord]) -> bool:
        return self._confirm("these leases", _lease_lines(leases))

    def single_leases(self, leases: Sequence[LeaseRecord]) -> bool:
        return self._confirm("these leases", [*_lease_lines(leases), *_left_over(self._keys, leases)])

    def senders_leases(self, leases: Sequence[LeaseRecord]) -> bool:
        return self._confirm("these leases of the sender", _lease_lines(leases))

    def others(self, attempts: Sequence[Attempt]) -> bool:
        say("The pool also holds key for what may be other attempts at the same source:")
        leases = [lease for attempt in attempts for lease in attempt.leases]
        say("\n".join([*map(_attempt_line, attempts), *_out_of_reach(leases)]))
        if self._others or self._yes:
            return self._others == "burn"
        return _ask("A name may have been reused for other data. Burn these too?")

    def _confirm(self, what: str, lines: list[str]) -> bool:
        say("\n".join([f"This destroys the key in {shown(self._keys.path)} for {what}:", *lines]))
        if not (self._yes or _ask("It cannot be undone. Burn?")):
            raise ese.Error("nothing was burned; answer y, or pass --yes, to burn")
        return True


def _lease_ids(spans: Sequence[str]) -> Iterator[int]:
    for span in ",".join(spans).split(","):
        match = _LEASE_SPAN.fullmatch(span.strip())
        if not match or not (ids := range(int(match[1]), int(match[2] or match[1]) + 1)):
            raise ese.UsageError(f"{span!r} names no lease; give ids from `ese pool log`, as in 7 or 7,9-12")
        yield from ids


def _left_over(keys: ese.KeyPool, chosen: Sequence[LeaseRecord]) -> list[str]:
    """Warnings, since burning one chunk's lease does not erase the other chunks."""
    from ese.custody import leases

    ids, files = {lease.id for lease in chosen}, {lease.file_id or lease.output for lease in chosen} - {None}
    spared = {
        f"Other leases of file {each.file_id} will remain; --file-id burns them all."
        if each.file_id
        else f"Other leases of {_output_of(each)} will remain; --output burns them all."
        for each in leases(keys)
        if (each.file_id or each.output) in files and each.held and each.id not in ids
    }
    return sorted(spared)


def _ask(question: str) -> bool:
    try:
        return click.confirm(question, err=True)
    except click.Abort as abort:
        if not isinstance(abort.__context__, EOFError):
            raise
        click.echo(err=True)
        return False


def _lease_table(leases: Iterable[LeaseRecord]) -> Iterator[str]:
    """Each export stands once, under the first lease of its file."""
    yield f"{'lease':>8}  {'time':20}  {'key':>10}  {'state':6}  {'file id':32}  output"
    listed = set()
    for lease in leases:
        yield _lease_line(lease)
        for export in lease.exports:
            if export.id not in listed:
                listed.add(export.id)
                yield f"{'':8}  {export.time:%FT%TZ}  exported to {_destination(export)}"


def _export_table(exports: Iterable[ExportRecord]) -> Iterator[str]:
    yield f"{'time':20}  {'file id':32}  file -> destination"
    yield from map(_export_line, exports)


def _lease_lines(leases: Sequence[LeaseRecord]) -> list[str]:
    return [*map(_lease_line, leases), *_out_of_reach(leases)]


def _out_of_reach(burning: Iterable[LeaseRecord | VerifiedFile]) -> list[str]:
    exports = sorted({export for each in burning for export in each.exports})
    heading = ["A burn cannot reach these exports, and erases their names from the log. Destroy them:"]
    return [*heading, *(f"  {_export_line(export)}" for export in exports)] if exports else []


def _attempt_line(attempt: Attempt) -> str:
    size, output = format_size(attempt.key_bytes), _output_of(attempt.leases[0])
    return f"  {attempt.time:%FT%TZ}  {size:>10}  {attempt.label:32}  {output}"


def _burn_command(pool: Path, attempts: Sequence[Attempt], yes: bool) -> str:
    from ese.custody import format_ids

    if all(attempt.file_id for attempt in attempts):
        what = " ".join(f"--file-id {attempt.file_id}" for attempt in attempts)
    else:
        what = f"--lease {format_ids(lease for attempt in attempts for lease in attempt.leases)}"
    return f"ese pool burn --pool {quoted(str(pool))} {what}{' --yes' if yes else ''}"


def _output_of(lease: LeaseRecord) -> str:
    return _name(lease.output, lease.erased)


def _lease_line(lease: LeaseRecord) -> str:
    size, state = format_size(lease.key_bytes), "held" if lease.held else "burned"
    file = f"{lease.file_id or '-':32}  {_output_of(lease)}"
    return f"{lease.id:8}  {lease.time:%FT%TZ}  {size:>10}  {state:6}  {file}"


def _export_line(export: ExportRecord) -> str:
    file = _name(export.file, export.erased)
    return f"{export.time:%FT%TZ}  {export.file_id}  {file} -> {_destination(export)}"


def _destination(export: ExportRecord) -> str:
    return _name(export.destination, export.erased)


def _name(path: str | None, erased: bool) -> str:
    return shown(path) if path else "(erased)" if erased else "(no name)"
