"""Destroying key: that of files, of leases in the log, or of another pool's log lines."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from ese.custody.finding import (
    Attempt,
    FileIds,
    OthersRemain,
    Place,
    by_file,
    file_ids,
    held_by,
    leases,
    related_leases,
    uncertain_leases,
)
from ese.custody.verifying import VerifiedFile, containers, ranges_of, verified
from ese.errors import DamagedFile, UsageError
from ese.keyranges import KeyRange, key_bytes, union
from ese.pipeline.pools import PoolOrPath, using_pool
from ese.pool import KeyPool, keys_of
from ese.pool.history import ExportRecord, LeaseRecord, find_exports, find_leases, read_log
from ese.text import StrPath, shown
from ese.walking import Paths

ConfirmLeases = Callable[[Sequence[LeaseRecord]], bool] | None
Others = Literal["burn", "keep"] | Callable[[Sequence[Attempt]], bool] | None


def burn_key(
    paths: Paths,
    *,
    pool: PoolOrPath = None,
    public: StrPath | None = None,
    confirm: Callable[[Sequence[VerifiedFile]], bool] | None = None,
    others: Others = None,
) -> int:
    """Destroy the key of `paths`, unless `confirm` says no. Returns the bytes of key destroyed.

    `others` decides on other attempts at the same sources: "burn", "keep", or a function that is shown
    them and returns true to burn them. If they are neither burned nor kept by choice, this raises
    `OthersRemain` after burning `paths`.
    """
    _check_others(others)
    with using_pool(pool) as pool:
        files, named = [], []
        for file in verified(containers(paths), pool, public):
            own = list(find_leases(pool.path, keys_of(pool).lease_ids(file.ranges)))
            ranges = union([*file.ranges, *_spent_on_same_file(pool, own)])
            files.append(file._replace(ranges=ranges, exports=_exports_of(pool, ranges)))
            named += own
        if confirm is not None and not confirm(files):
            return 0
        return _burn_with_others(pool, ranges_of(files), related_leases(pool, named), others)


def burn_written(
    *,
    pool: KeyPool,
    output: StrPath | None = None,
    file_id: FileIds | None = None,
    confirm: ConfirmLeases = None,
    others: Others = None,
) -> int:
    """As `burn_key`, for the files that `leases` finds by `output` or by `file_id`."""
    _check_others(others)
    if output is not None and file_id is None:
        named, unsure = _written_to(pool, output), uncertain_leases(pool, output)
        if not (named or unsure):
            raise UsageError(
                f"this pool wrote nothing to {shown(output)}; give the path that `ese pool log` shows"
            )
    elif file_id is not None and output is None:
        named, unsure = _with_ids(pool, file_ids(file_id)), []
    else:
        raise UsageError("name what to burn in one way: output or file_id")
    chosen = [lease for lease in named if lease.held]
    if chosen and confirm is not None and not confirm(chosen):
        return 0
    return _burn_with_others(pool, held_by(chosen), [*related_leases(pool, named), *unsure], others)


def burn_leases(ids: Iterable[int], *, pool: KeyPool, confirm: ConfirmLeases = None) -> int:
    """Destroy what is left of these leases, unless `confirm` says no. Returns the bytes of key destroyed."""
    return _burn_held(find_leases(pool.path, ids), pool, confirm)


def burn_logged(log: StrPath, *, pool: KeyPool, confirm: ConfirmLeases = None) -> int:
    """As `burn_leases`, for lines of another pool's `pool log --json`, which are taken on trust."""

    def held_here(lease: LeaseRecord) -> LeaseRecord:
        if not keys_of(pool).are_whole_leases(lease.ranges):
            raise DamagedFile(
                f"lease {lease.id} in {shown(log)} names key that this pool sends with; ask for the log again"
            )
        return lease._replace(held=keys_of(pool).held(lease.ranges), exports=_exports_of(pool, lease.ranges))

    return _burn_held(map(held_here, read_log(log)), pool, confirm)


def _check_others(others: Others) -> None:
    if others not in (None, "burn", "keep") and not callable(others):
        raise UsageError(f"others must be 'burn', 'keep', a function or None, not {others!a}")


def _spent_on_same_file(pool: KeyPool, own: Iterable[LeaseRecord]) -> list[KeyRange]:
    """With the key of frames that a cluster lost and made again, which the file does not name."""
    ids = {lease.file_id for lease in own}  # the ledger's, since a forged file can state any id
    keys = keys_of(pool)
    return keys.held([span for each in ids if each for span in keys.leased_for(bytes.fromhex(each))])


def _exports_of(pool: KeyPool, ranges: list[KeyRange]) -> list[ExportRecord]:
    return find_exports(pool.path, keys_of(pool).export_ids(ranges))


def _written_to(pool: KeyPool, output: StrPath) -> list[LeaseRecord]:
    place, found = Place(output), list(leases(pool, output=output))
    literal = [lease for lease in found if place.has_by_name(lease)]
    linked = [lease for lease in found if not place.has_by_name(lease)]
    if linked and any(lease.file_id for lease in literal) and held_by(found):
        here, there = (", ".join(file.label for file in by_file(some)) for some in (literal, linked))
        raise UsageError(
            f"{shown(output)} is ambiguous: it was the place of {here}, and a link now leads it to that of "
            f"{there}; choose with --file-id or --lease"
        )
    return found


def _with_ids(pool: KeyPool, ids: set[str]) -> list[LeaseRecord]:
    found = list(leases(pool, file_id=ids))
    if unknown := ids.difference(lease.file_id for lease in found):
        raise UsageError(
            f"this pool's log has no file {min(unknown)}; check the id or, if ese 0.1 or another pool "
            "wrote the file, use --for, --output or --log"
        )
    return found


def _burn_with_others(
    pool: KeyPool, named: list[KeyRange], related: list[LeaseRecord], others: Others
) -> int:
    attempts = by_file(related)
    if attempts and (others(attempts) if callable(others) else others == "burn"):
        return _burn(pool, union([*named, *held_by(related)]))
    size = _burn(pool, named)
    if attempts and others != "keep":
        names = ", ".join(f"{a.label} ({shown(a.output) if a.output else 'no name'})" for a in attempts)
        raise OthersRemain(
            f"only the named key is burned, and what may be other attempts at its source stay readable: "
            f"{names}; burn them with ese.custody.burn_leases, and next time pass others='burn' or 'keep'",
            attempts,
            size,
        )
    return size


def _burn_held(named: Iterable[LeaseRecord], pool: KeyPool, confirm: ConfirmLeases) -> int:
    chosen = list({tuple(lease.held): lease for lease in named if lease.held}.values())
    if not chosen or (confirm is not None and not confirm(chosen)):
        return 0
    return _burn(pool, held_by(chosen))


def _burn(pool: KeyPool, ranges: list[KeyRange]) -> int:
    if ranges:
        keys_of(pool).burn_ranges(ranges)
    return key_bytes(ranges)
