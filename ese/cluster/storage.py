"""What the coordinator and the workers reach by path: a file to read, and a folder to work in."""

import os
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self, cast

from ese.errors import FileError, UsageError
from ese.pipeline.packing import Outline
from ese.storage.files import Version, file_errors
from ese.storage.scratch import work_folder
from ese.storage.streams import Source, open_source
from ese.text import shown


def read_at(path: Path, offset: int, size: int) -> memoryview:
    with open_source(path) as source:
        return source.read_at(offset, size)


class SharedFile(NamedTuple):
    """An input, as the coordinator found it."""

    path: Path
    version: Version

    @classmethod
    def of(cls, source: Source) -> Self:
        if source.version is None:
            raise UsageError(f"{shown(source.name)} is not a file that workers can read; use no cluster")
        return cls(Path(source.name).resolve(), source.version)

    @contextmanager
    def open(self) -> Iterator[Source]:
        with open_source(self.path) as source:
            yield source
            source.check_unchanged(since=self.version)

    def read(self, offset: int, size: int) -> memoryview:
        with self.open() as source:
            return source.read_at(offset, size)


class Survey(NamedTuple):
    """What packing a chunk showed. Its hashes would confirm a guess at the data, so it stays in the pool."""

    outline: Outline
    digest: bytes
    worker: str | None  # the address of the one that holds the packed chunk


class Workspace(NamedTuple):
    """One encryption's folder in the pool. It holds surveys, X, claims and sealed frames, but no data."""

    path: Path

    @classmethod
    @contextmanager
    def inside(cls, pool: Path) -> Iterator[Self]:
        with work_folder(pool) as path:
            yield cls(path)

    @property
    def public(self) -> Path:
        return self.path / "public"

    def frame(self, nonce: bytes) -> Path:
        return self.path / f"{nonce.hex()}.frame"

    def check_open(self) -> None:
        """Ends the tasks of an encryption that is over, and those of a worker that lacks the storage."""
        if not self.path.is_dir():
            pool = shown(self.path.parent)
            raise FileError(f"a worker cannot see the pool {pool}; mount it at that path on every machine")

    def save(self, name: str, survey: Survey) -> None:
        self._create(self.path / name, [pickle.dumps(survey)])

    def load(self, name: str) -> Survey:
        with file_errors(self.path, "read"):
            return cast(Survey, pickle.loads((self.path / name).read_bytes()))

    def add_public(self, data: memoryview) -> None:
        with file_errors(self.path, "write in"), self.public.open("ab") as file:
            file.write(data)

    def claim(self, nonce: bytes) -> bool:
        """True for exactly one caller, ever: the one that may use the lease with this nonce."""
        return self._create(self.frame(nonce).with_suffix(".claim"), [])

    def deliver(self, nonce: bytes, parts: list[bytes | memoryview]) -> bool:
        """Store a sealed frame, unless it has been called off."""
        path = self.frame(nonce)
        return self._create(path, parts) and self._create(path.with_suffix(".done"), [])

    def is_delivered(self, nonce: bytes) -> bool:
        with file_errors(self.path, "read"):
            return self.frame(nonce).with_suffix(".done").exists()

    def cancel(self, nonce: bytes) -> bool:
        """True if no byte of this frame has left its worker. Then none ever will."""
        return self._create(self.frame(nonce), [])

    def discard(self, survey: str, nonce: bytes) -> None:
        """Free the space of a frame that is in the output. Its claim stays."""
        with file_errors(self.path, "write in"):
            (self.path / survey).unlink()
            self.frame(nonce).unlink()

    def _create(self, path: Path, parts: list[bytes | memoryview]) -> bool:
        with file_errors(self.path, "write in"):
            try:
                descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            except FileExistsError:
                return False
            with os.fdopen(descriptor, "wb") as file:
                file.writelines(parts)
        return True
