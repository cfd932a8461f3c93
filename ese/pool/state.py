"""The user's state directory, for what must stay behind when a pool is copied."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ese.errors import PoolError
from ese.storage.files import explain, make_folder, sync_directory
from ese.text import shown


def state_path() -> Path:
    """The one that this process's environment names."""
    import platformdirs

    return platformdirs.user_state_path("ese").absolute()


def state_paths(remembered: bytes | None) -> list[Path]:
    """Where to look: first where a ledger says, so that another HOME does no harm."""
    paths = [Path(os.fsdecode(remembered))] if remembered else []
    return list(dict.fromkeys([*paths, state_path()]))


@contextmanager
def state_errors(state: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        cause = explain(error) if isinstance(error, OSError) else f"{error}; check its disk"
        raise PoolError(f"cannot keep the record of spent key in {shown(state)}: {cause}") from error


def note_fed_pool() -> None:
    with state_errors(state := state_path()):
        make_folder(state)
        (state / "fed").touch(0o600)
        sync_directory(state)


def has_fed_pool() -> bool:
    with state_errors(state := state_path()):
        return (state / "fed").exists()
