"""Leases, exports and attempts as text, for `ese pool log` and `burn`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ese.text import format_size, quoted, shown

if TYPE_CHECKING:
    from ese.custody import Attempt, Claim
    from ese.pool.history import ExportRecord, LeaseRecord


def lease_table(leases: Iterable[LeaseRecord]) -> Iterator[str]:
    """Each export stands once, under the first lease of its file."""
    yield f"{'lease':>8}  {'time':20}  {'key':>10}  {'state':6}  {'file id':32}  output"
    listed = set()
    for lease in leases:
        yield _lease_line(lease)
        for export in lease.exports:
            if export.id not in listed:
                listed.add(export.id)
                yield f"{'':8}  {export.time:%FT%TZ}  exported to {_destination(export)}"


def export_table(exports: Iterable[ExportRecord]) -> Iterator[str]:
    yield f"{'time':20}  {'file id':32}  file -> destination"
    yield from map(_export_line, exports)


def doomed(leases: Sequence[LeaseRecord]) -> list[str]:
    return [*map(_lease_line, leases), *out_of_reach(leases)]


def out_of_reach(burning: Iterable[LeaseRecord | Claim]) -> list[str]:
    exports = sorted({export for each in burning for export in each.exports})
    heading = ["A burn cannot reach these exports, and erases their names from the log. Destroy them:"]
    return [*heading, *(f"  {_export_line(export)}" for export in exports)] if exports else []


def attempt_line(attempt: Attempt) -> str:
    size, output = format_size(attempt.key_bytes), output_of(attempt.leases[0])
    return f"  {attempt.time:%FT%TZ}  {size:>10}  {attempt.label:32}  {output}"


def burn_command(pool: Path, attempts: Sequence[Attempt], yes: bool) -> str:
    from ese.custody.finding import id_spans

    if all(attempt.file_id for attempt in attempts):
        what = " ".join(f"--file-id {attempt.file_id}" for attempt in attempts)
    else:
        what = f"--lease {id_spans(lease for attempt in attempts for lease in attempt.leases)}"
    return f"ese pool burn --pool {quoted(str(pool))} {what}{' --yes' if yes else ''}"


def output_of(lease: LeaseRecord) -> str:
    return _name(lease.output, bool(lease.erased_output))


def _lease_line(lease: LeaseRecord) -> str:
    size, state = format_size(lease.key_bytes), "held" if lease.held else "burned"
    file = f"{lease.file_id or '-':32}  {output_of(lease)}"
    return f"{lease.id:8}  {lease.time:%FT%TZ}  {size:>10}  {state:6}  {file}"


def _export_line(export: ExportRecord) -> str:
    file = _name(export.file, export.erased)
    return f"{export.time:%FT%TZ}  {export.file_id}  {file} -> {_destination(export)}"


def _destination(export: ExportRecord) -> str:
    return _name(export.destination, export.erased)


def _name(path: str | None, erased: bool) -> str:
    return shown(path) if path else "(erased)" if erased else "(no name)"
