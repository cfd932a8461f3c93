"""The log: the leases that a pool has granted, and the exports that it has made."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from itertools import groupby
from operator import index
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ese.errors import DamagedFile, FileError, UsageError
from ese.keyranges import KeyRange, check_nameable, key_bytes
from ese.pool.store.database import Database, corrupt_ledger, is_upgraded
from ese.pool.store.ledger import ERASED, SourceDigests
from ese.storage.files import file_errors
from ese.text import StrPath, shown

_PAGE_ROWS = 1000
_MOST_LINE_BYTES = 16 << 20

# A spent range is burned whole, so its first byte tells whether it is held.
_QUERY = """
SELECT id, time, output, {added_in_format_2}, block, start, length,
       (SELECT piece.start + piece.length FROM pieces AS piece
        WHERE piece.block = spent.block AND piece.start <= spent.start
        ORDER BY piece.start DESC LIMIT 1) > start
FROM (SELECT * FROM leases WHERE id >= ? ORDER BY id LIMIT ?) CROSS JOIN spent ON lease = id
ORDER BY id, block, start
"""
_EXPORTS_OF_LEASES = """
SELECT DISTINCT lease, exports.* FROM spent
CROSS JOIN exported ON exported.block = spent.block
                   AND exported.start >= spent.start AND exported.start < spent.start + spent.length
CROSS JOIN exports ON exports.id = export
WHERE lease BETWEEN ? AND ? ORDER BY exports.id
"""


class ExportRecord(NamedTuple):
    """One file's key, written to a key file."""

    id: int
    time: datetime
    destination: str | None  # None for a pipe or a buffer, and once erased
    file: str | None  # where the container lay
    file_id: str
    erased: bool  # whether a burn has taken the names

    def to_json(self) -> str:
        return json.dumps(_facts(self))


class LeaseRecord(NamedTuple):
    """The key of one chunk."""

    id: int
    time: datetime
    output: str | None  # None for a pipe or a buffer, and once burned
    ranges: list[KeyRange]
    held: list[KeyRange]  # those not burned
    erased_output: bytes | None = None  # the digests that a burn leaves of `output`
    file_id: str | None = None  # in hex. Format 1 has none, and its `output` is not resolved.
    source: SourceDigests | None = None
    exports: Sequence[ExportRecord] = ()

    @property
    def key_bytes(self) -> int:
        return key_bytes(self.ranges)

    @property
    def erased(self) -> bool:
        return bool(self.erased_output)

    def to_json(self) -> str:
        return json.dumps(
            {
                "id": self.id,
                "time": f"{self.time:%FT%TZ}",
                "key_bytes": self.key_bytes,
                "burned": not self.held,
                "output": self.output,
                "file_id": self.file_id,
                "exports": list(map(_facts, self.exports)),
                "key_ranges": [[span.block.hex(), span.offset, span.length] for span in self.ranges],
            }
        )


_Record = TypeVar("_Record", LeaseRecord, ExportRecord)


def read_leases(pool: Path) -> Iterator[LeaseRecord]:
    return _all(_read_leases, pool)


def read_exports(pool: Path) -> Iterator[ExportRecord]:
    """Also those of key that the pool only received."""
    return _all(_read_exports, pool)


def _all(read: Callable[[Database, Path, int, int], list[_Record]], pool: Path) -> Iterator[_Record]:
    """Oldest first. They are read a page at a time, so that a slow reader holds up no one."""
    with closing(Database(pool)) as database:
        first = 0
        while page := read(database, pool, first, _PAGE_ROWS):
            yield from page
            first = page[-1].id + 1


def find_leases(pool: Path, ids: Iterable[int]) -> Iterator[LeaseRecord]:
    with closing(Database(pool)) as database:
        for number in ids:
            found = _read_leases(database, pool, number, 1)
            if not found or found[0].id != number:
                raise UsageError(f"the pool {shown(pool)} has no lease {number}; see `ese pool log`")
            yield found[0]


def find_exports(pool: Path, ids: Iterable[int]) -> list[ExportRecord]:
    with closing(Database(pool)) as database:
        return [export for number in sorted(ids) for export in _read_exports(database, pool, number, 1)]


def _read_leases(database: Database, pool: Path, first: int, count: int) -> list[LeaseRecord]:
    with database.transaction(writing=False) as connection:
        upgraded = is_upgraded(connection)
        query = _QUERY.format(added_in_format_2="file_id, source" if upgraded else "NULL, NULL")
        rows = connection.execute(query, (first, count)).fetchall()
        exported = []
        if upgraded and rows:
            exported = connection.execute(_EXPORTS_OF_LEASES, (first, rows[-1][0])).fetchall()
    with _decoding(pool):
        exports = defaultdict(list)
        for lease, *row in exported:
            exports[lease].append(_export(*row))
        leases = []
        for (number, seconds, output, file_id, source), group in groupby(rows, lambda row: row[:5]):
            spans = {KeyRange(*row[5:8]): row[8] for row in group}
            leases.append(
                LeaseRecord(
                    id=number,
                    time=datetime.fromtimestamp(seconds, UTC),
                    output=_name(output),
                    ranges=list(spans),
                    held=[span for span, is_held in spans.items() if is_held],
                    erased_output=output if _is_erased(output) else None,
                    file_id=file_id and bytes.hex(file_id),
                    source=source and SourceDigests.decode(source),
                    exports=exports[number],
                )
            )
        return leases


def _read_exports(database: Database, pool: Path, first: int, count: int) -> list[ExportRecord]:
    with database.transaction(writing=False) as connection:
        query = "SELECT * FROM exports WHERE id >= ? ORDER BY id LIMIT ?"
        rows = connection.execute(query, (first, count)).fetchall() if is_upgraded(connection) else []
    with _decoding(pool):
        return [_export(*row) for row in rows]


def _export(
    number: int, seconds: int, destination: bytes | None, file: bytes | None, file_id: bytes
) -> ExportRecord:
    time, erased = datetime.fromtimestamp(seconds, UTC), _is_erased(destination) or _is_erased(file)
    return ExportRecord(number, time, _name(destination), _name(file), bytes.hex(file_id), erased)


def _facts(export: ExportRecord) -> dict[str, Any]:
    return export._asdict() | {"time": f"{export.time:%FT%TZ}"}


def _is_erased(name: bytes | None) -> bool:
    return isinstance(name, bytes) and name.startswith(ERASED)


def _name(stored: bytes | None) -> str | None:
    return os.fsdecode(stored) if stored and not _is_erased(stored) else None


@contextmanager
def _decoding(pool: Path) -> Iterator[None]:
    """SQLite does not notice a damaged value."""
    try:
        yield
    except (TypeError, ValueError, OverflowError, OSError):
        raise corrupt_ledger(pool) from None


def read_log(path: StrPath) -> Iterator[LeaseRecord]:
    """The leases of another pool, from lines of `LeaseRecord.to_json`. Their `held` is empty."""
    with file_errors(path, "read"), Path(path).open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(_MOST_LINE_BYTES), b""), 1):
            try:
                if line.strip():
                    yield _from_json(line)
            except (ValueError, TypeError, KeyError, RecursionError, DamagedFile):
                raise FileError(
                    f"line {number} of {shown(path)} is not a lease; give lines from `ese pool log --json`"
                ) from None


def _from_json(line: bytes) -> LeaseRecord:
    facts = json.loads(line)
    ranges = [
        KeyRange(bytes.fromhex(block), index(at), index(size)) for block, at, size in facts["key_ranges"]
    ]
    for span in ranges:
        check_nameable(span)
    output = None if facts["output"] is None else os.fsdecode(os.fsencode(facts["output"]))
    file_id = None if facts.get("file_id") is None else bytes.fromhex(facts["file_id"]).hex()
    time = datetime.fromisoformat(facts["time"])
    return LeaseRecord(index(facts["id"]), time, output, ranges, [], file_id=file_id)
