"""The record, outside a ledger, of which version of that ledger is the latest.

A stamp is an empty directory, which no backup can keep by a hard link. The ledger holds its name, and an
identity that no copy of it can have. Each spend replaces the stamp before its key is used, so a restored
ledger names one that is gone, or of which only a copy is left.
"""

import fcntl
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from ese.errors import PoolError
from ese.pool.fed.state import state_errors
from ese.storage.files import make_folder, sync_directory
from ese.storage.locks import give_to_folders_owner, locked
from ese.text import shown

NAME_BYTES = 16

_FILE_NAME = re.compile(r"([0-9]+)-[0-9a-f]{32}")
_GET_GENERATION = 0x80087601  # Linux's FS_IOC_GETVERSION
_NUMBER_BYTES = 8
_SECOND_NS = 10**9
_COARSEST_CLOCK_SECONDS = 2


class Stamp(NamedTuple):
    name: bytes
    serial: int = 0  # counts the stamps of one ledger; 0 stands for a record of pool format 1
    identity: bytes = b""
    previous: bytes = b""  # format 1 only: the name that a crash may have left in the record


class StampStatus(Enum):
    LATEST = auto()
    OUTDATED = auto()  # a later version of the ledger has spent key
    MISSING = auto()
    RESTORED = auto()  # the record is a copy, or older than the ledger, so it proves nothing


class Stamps:
    """Those of the ledger that holds `token`."""

    def __init__(self, state: Path, token: bytes) -> None:
        self.state = state
        self._folder = state / token.hex()
        self._format_1 = self._folder.with_suffix(".stamp"), self._folder.with_suffix(".marker")

    def find(self, stamp: Stamp) -> StampStatus:
        """Writes nothing, and may raise OSError."""
        with suppress(FileNotFoundError, NotADirectoryError):
            if not stamp.serial:
                return self._find_format_1(stamp)
            return (
                StampStatus.LATEST
                if stamp.identity in _identities(self._path(stamp))
                else StampStatus.RESTORED
            )
        if not (serials := self._serials().values()):
            return StampStatus.MISSING
        return StampStatus.OUTDATED if max(serials) > stamp.serial else StampStatus.RESTORED

    @contextmanager
    def replacing(self, current: Stamp | None) -> Iterator[Stamp]:
        """Gives a new stamp to commit. Only if the block ends cleanly do the others stop counting."""
        with state_errors(self.state):
            make_folder(self._folder)
            give_to_folders_owner(self._folder)
            with locked(self._folder / "lock"):
                # Under the lock, since a cloned disk can hold a ledger that passes for the same one.
                if current and self.find(current) != StampStatus.LATEST:
                    raise PoolError(f"the record of spent key in {shown(self.state)} just changed; try again")
                stamp = self._create(current.serial + 1 if current else 1)
                yield stamp
                self.remove(keeping=stamp)

    def remove(self, keeping: Stamp | None = None) -> None:
        with state_errors(self.state):
            if others := self._serials().keys() - {keeping and self._path(keeping)}:
                for path in others:
                    path.rmdir()
                sync_directory(self._folder)
            with suppress(FileNotFoundError):
                record, marker = self._format_1
                os.close(os.open(record, os.O_WRONLY | os.O_TRUNC | os.O_NOFOLLOW))  # for its hard links
                marker.unlink(missing_ok=True)
                record.unlink()
                sync_directory(self.state)

    def revoke_if_unused(self) -> bool:
        """Make sure that no ledger can use these stamps, unless one has finished replacing the first."""
        with state_errors(self.state), suppress(FileNotFoundError), locked(self._folder / "lock"):
            serials = self._serials()
            if 1 in serials.values() and max(serials.values()) <= 2:
                self.remove(keeping=self._create(1))  # one that no ledger names, so this can be repeated
                return True
        return False

    def _path(self, stamp: Stamp) -> Path:
        return self._folder / f"{stamp.serial}-{stamp.name.hex()}"

    def _serials(self) -> dict[Path, int]:
        with suppress(FileNotFoundError, NotADirectoryError):
            names = ((path, _FILE_NAME.fullmatch(path.name)) for path in self._folder.iterdir())
            return {path: int(match[1]) for path, match in names if match}
        return {}

    def _create(self, serial: int) -> Stamp:
        path = self._path(stamp := Stamp(os.urandom(NAME_BYTES), serial))
        path.mkdir(0o700)
        give_to_folders_owner(path)
        identity, *weaker = _identities(path)
        if not weaker and path.stat().st_ctime_ns % _SECOND_NS == 0:
            time.sleep(_COARSEST_CLOCK_SECONDS)  # or a copy could get the same inode in the same tick
        sync_directory(self._folder)
        return stamp._replace(identity=identity)

    def format_1_name(self) -> bytes:
        """The name in a record of pool format 1, or nothing."""
        with suppress(FileNotFoundError):
            return self._format_1[0].read_bytes()[:NAME_BYTES]
        return b""

    def _find_format_1(self, stamp: Stamp) -> StampStatus:
        """That record holds a name, the time when it was written, and the identity of a marker file."""
        record, marker = self._format_1
        data = record.read_bytes()
        name, rest = data[:NAME_BYTES], data[NAME_BYTES:]
        written, identity = rest[:_NUMBER_BYTES], rest[_NUMBER_BYTES:]
        genuine = record.stat().st_ctime_ns <= int.from_bytes(written) + _SECOND_NS
        if identity:  # only where the file system tells generations
            # The marker was replaced before the record was written, so a crash can part the two.
            genuine &= name == stamp.previous != stamp.name
            with suppress(FileNotFoundError):
                genuine |= identity in _identities(marker)
        if not genuine:
            return StampStatus.RESTORED
        return StampStatus.LATEST if name in (stamp.name, stamp.previous) else StampStatus.OUTDATED


def _identities(path: Path) -> list[bytes]:
    """What tells this very inode from a copy, best first.

    An inode's number comes back, but not with the generation that the file system gave it, and both outlast
    a chown. No program can set a change time either, but a chown moves that.
    """
    descriptor, generation = os.open(path, os.O_RDONLY), b""
    try:
        status = os.fstat(descriptor)
        with suppress(OSError):
            generation = fcntl.ioctl(descriptor, _GET_GENERATION, bytes(_NUMBER_BYTES))
    finally:
        os.close(descriptor)
    inode = status.st_ino.to_bytes(_NUMBER_BYTES)
    by_time = b"%b@%d" % (inode, status.st_ctime_ns)
    return [inode + generation, by_time] if any(generation) else [by_time]
