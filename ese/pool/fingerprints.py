"""The fingerprints of what a pool has encrypted, by which a repeat earns no credit."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ese.pool.store.database import corrupt_ledger
from ese.pool.store.ledger import Records

_PARAMETERS_A_QUERY = 500
_RECENT_FINGERPRINTS = 1 << 14


class HistoryChanged(Exception):
    """Another job has just encrypted some of the same data. Nothing was spent: size the lease again."""


class FingerprintCheck(NamedTuple):
    """The fingerprints of what a lease will encrypt, each with its level."""

    fingerprints: Mapping[int, int]
    sought: Sequence[int]  # these and any others that were looked up
    seen: Mapping[int, int]  # what `seen` said of those, on which the lease's size rests


def look_up(records: Records, fingerprints: Iterable[int]) -> dict[int, int]:
    """Those that are recorded, each with its level."""
    named = _digests(records, fingerprints)
    digests = list(named)
    seen: dict[int, int] = {}
    for start in range(0, len(digests), _PARAMETERS_A_QUERY):
        some = digests[start : start + _PARAMETERS_A_QUERY]
        for table in ("recent_fingerprints", "fingerprints"):  # the older level stands
            query = f"SELECT digest, level FROM {table} WHERE digest IN ({','.join('?' * len(some))})"
            seen |= {named[digest]: level for digest, level in records.numbers(query, *some)}
    return seen


def record_fingerprints(records: Records, check: FingerprintCheck) -> None:
    """Raises HistoryChanged, and records nothing, if the look-up would now give another answer."""
    if look_up(records, check.sought) != check.seen:
        raise HistoryChanged
    levels = check.fingerprints
    rows = sorted((digest, levels[number]) for digest, number in _digests(records, levels).items())
    # In a long history each digest would rewrite a page of its own, so they go there in bulk.
    records.sql.executemany("INSERT OR IGNORE INTO recent_fingerprints VALUES (?, ?)", rows)
    if records.numbers("SELECT count(*) FROM recent_fingerprints")[0][0] >= _RECENT_FINGERPRINTS:
        records.sql.execute("INSERT OR IGNORE INTO fingerprints SELECT * FROM recent_fingerprints")
        records.sql.execute("DELETE FROM recent_fingerprints")


def _digests(records: Records, fingerprints: Iterable[int]) -> dict[int, int]:
    """From each digest to its fingerprint. Being keyed, the digests of two pools cannot be matched."""
    rows = records.sql.execute("SELECT secret FROM fingerprint_secret").fetchall()
    if len(rows) != 1 or not isinstance(secret := rows[0][0], bytes) or len(secret) != 32:
        raise corrupt_ledger(records.pool)
    keyed, named = hashlib.blake2b(key=secret, digest_size=8), {}
    for number in fingerprints:
        (digest := keyed.copy()).update(number.to_bytes(8))
        named[int.from_bytes(digest.digest()) >> 1] = number
    return named
