"""A file's public string X: drawn here and carried by the frames, or read from a file that both ends hold."""

import hashlib
import io
from pathlib import Path
from typing import Self

import xxhash

from ese.container.layout import Head, Header
from ese.errors import PublicFileError
from ese.storage.files import Version, file_errors
from ese.system.memory import allocate
from ese.system.threads import slices
from ese.text import StrPath, shown

_NAMING_BYTES = 256  # the header's digest covers these, since it is written before X's length is known
_FIRST_CHECK_BYTES = 64 << 10
_NAME_THE_RIGHT_ONE = "name the file that was given to `ese encrypt --public`"


class PublicString:
    """An X that the frames carry, as far as it is known. It only grows, so threads may hold a prefix."""

    def __init__(self) -> None:
        self._buffer = allocate(0)
        self._length = 0

    def prefix(self, size: int) -> memoryview:
        return self._buffer[:size]

    def grow_to(self, size: int) -> None:
        if size > self._length:
            from ssl import RAND_bytes  # several times faster than the kernel's generator

            for piece in slices(self._append(size - self._length)):
                piece[:] = RAND_bytes(len(piece))

    def part_for(self, head: Head, carried: memoryview) -> memoryview:
        """The bytes that a frame adds to X, given those that it carries. This may keep their buffer."""
        if head.links.public_start != self._length:  # a reader that seeks meets frames in any order
            return carried
        if self._length:
            self._append(len(carried))[:] = carried
        else:
            self._buffer, self._length = carried, len(carried)
        return carried

    def _append(self, size: int) -> memoryview:
        start, stop = self._length, self._length + size
        if stop > len(self._buffer):
            longer = allocate(stop + stop // 4)
            longer[:start] = self._buffer[:start]
            self._buffer = longer
        self._length = stop
        return self._buffer[start:stop]


class PublicFile(PublicString):
    """An X from outside. Each byte is read once, when first needed, and that copy is checked and used."""

    def __init__(self, path: StrPath) -> None:
        super().__init__()
        self._path = path
        self._label = f"the public file {shown(path)}"
        with file_errors(path, "read the public file"):
            version = Version.of(Path(path).stat())
        if version is None:
            raise PublicFileError(
                f"{self._label} is not a regular file, and decrypting needs the same bytes again; "
                "save them to a file and name that"
            )
        self._version, self.size = version, version.size

    @classmethod
    def named_in(cls, header: Header, path: StrPath | None) -> Self:
        if path is None:
            raise PublicFileError("it was encrypted with a public file; name that file with --public")
        public = cls(path)
        if public.digest() != header.public_digest:
            raise PublicFileError(f"{public._label} is not the one used to encrypt it; {_NAME_THE_RIGHT_ONE}")
        return public

    def digest(self) -> bytes:
        self.grow_to(_NAMING_BYTES)
        return start_digest(self.prefix(_NAMING_BYTES))

    def part_digest(self, start: int, size: int) -> bytes:
        # This only tells an altered X from a damaged container. The tags cover the bytes themselves.
        return xxhash.xxh3_128_digest(self._buffer[start : start + size]) if size else b""

    def part_for(self, head: Head, carried: memoryview) -> memoryview:
        start, stop = head.links.public_start, head.links.public_start + head.public_bytes
        self.grow_to(stop)
        if self.part_digest(start, head.public_bytes) != head.public_digest:
            raise PublicFileError(
                f"{self._label} is not the one used to encrypt it: it starts alike, but was altered within "
                f"bytes {start} to {stop - 1}; get a good copy of the public file"
            )
        return self._buffer[start:stop]

    def grow_to(self, size: int) -> None:
        start = self._length
        if size <= start:
            return
        if size > self.size:
            raise PublicFileError(
                f"{self._label} is too short: it has {self.size} bytes and {size} are needed; "
                + self._when_short()
            )
        with file_errors(self._path, "read the public file"), io.FileIO(self._path) as file:
            file.seek(start)
            for piece in slices(self._append(size - start)):
                while piece:
                    if not (count := file.readinto(piece)):
                        raise self._changed()
                    piece = piece[count:]

    def _when_short(self) -> str:
        return f"{_NAME_THE_RIGHT_ONE}, whole"

    def _changed(self) -> PublicFileError:
        return PublicFileError(f"{self._label} changed while it was in use; try again once it is complete")


class VettedPublicFile(PublicFile):
    """A public file to encrypt with. Whatever is read of it must look random."""

    def __init__(self, path: StrPath) -> None:
        from ese.system.randomness import RandomnessCheck

        super().__init__(path)
        self._randomness = RandomnessCheck()
        self.grow_to(max(_NAMING_BYTES, min(self.size, _FIRST_CHECK_BYTES)))

    def grow_to(self, size: int) -> None:
        start = self._length
        super().grow_to(size)
        if flaw := self._randomness.flaw(self._buffer[start : self._length]):
            raise PublicFileError(
                f"{self._label} is not random: {flaw}; give raw bytes from a random generator"
            )

    def check_not_input(self, chunk_start: bytes) -> None:
        """`chunk_start` is the `start_digest` of a chunk of the input."""
        if chunk_start == self.digest():
            raise PublicFileError(
                f"{self._label} is the input itself, or a copy of it; give random bytes that have nothing "
                "to do with the data"
            )

    def check_unchanged(self) -> None:
        """Otherwise the container might need bytes that no file holds any more."""
        with file_errors(self._path, "read the public file"):
            now = Version.of(Path(self._path).stat())
        if not self._version.is_same_file(now) or self._version.has_changed(now):
            raise self._changed()

    def _when_short(self) -> str:
        return "give a longer one, or use a smaller --chunk or --scheme small-bias"


def start_digest(data: memoryview) -> bytes:
    return hashlib.sha256(data[:_NAMING_BYTES]).digest()
