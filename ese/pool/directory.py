"""Telling a pool's directory from any other, and making one."""

from pathlib import Path

from ese.errors import PoolError
from ese.pool import stock_records
from ese.pool.database import DRAFT, LEDGER, LOCK, create_database, pool_error, pool_errors
from ese.pool.ledger import SCHEMA, upgrade
from ese.pool.segments import Segments
from ese.pool.state import note_fed_pool
from ese.storage.files import explain, is_file, make_folder
from ese.storage.locks import locked
from ese.text import shown


def is_pool(path: Path) -> bool:
    has_key = any(Segments(path).directory.glob("*.key"))  # first: in a new pool, key follows the ledger
    if (path / LEDGER).exists():
        return True
    if has_key:
        raise pool_error(path, f"has lost its {LEDGER}; restore the pool from a backup")
    return False


def make_pool(path: Path, fed: bool = False) -> bool:
    """Make a pool unless there is one. Among racing callers exactly one gets True."""
    try:
        if is_pool(path):
            return False
        make_folder(path)
        if {entry.name for entry in path.iterdir()} - {LOCK, DRAFT, "lost+found"}:
            if is_pool(path):
                return False
            raise PoolError(f"{shown(path)} holds other files; name a new or empty directory for the pool")
        if path.stat().st_mode & 0o077:
            path.chmod(0o700)
        with pool_errors(path, writing=True), locked(path / LOCK):
            if is_pool(path):
                return False
            if fed:
                note_fed_pool()
            create_database(path, SCHEMA + stock_records.SCHEMA + fed * stock_records.FED, upgrade)
    except OSError as error:
        raise PoolError(f"cannot make a key pool at {shown(path)}: {explain(error)}") from error
    return True


def looks_like_pool(folder: str) -> bool:
    """For a walk through folders: it never raises, and takes no other program's ledger for ours."""
    return all(is_file(Path(folder, name)) for name in (LEDGER, LOCK))
