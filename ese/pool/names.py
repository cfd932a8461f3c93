"""What the ledger keeps of a file's name: its real path, or digests that find it again."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path, PurePath
from typing import NamedTuple, Self

ERASED = b"\0"  # starts no path
_DIGEST_BYTES = 16
_UNKNOWN = bytes(_DIGEST_BYTES)


def real_name(path: str | None) -> str | None:
    """Where a file that is written to `path` now will lie. A pipe or a device has no such place."""
    if path is None:
        return None
    with suppress(OSError):
        if Path(path).exists() and not Path(path).is_file():
            return None
    return os.path.realpath(path)


def digest(text: str) -> bytes:
    return hashlib.sha256(os.fsencode(text)).digest()[:_DIGEST_BYTES]


def erased_name(logged: str) -> bytes:
    """What a burn leaves of a name: enough to find it by its path or a folder above, not to read it."""
    path = PurePath(os.path.normpath(logged))  # not resolved: a link may lead elsewhere by now
    return ERASED + b"".join(digest(str(each)) for each in (path, *path.parents))


def digests_in(erased: bytes) -> list[bytes]:
    """That of the path, then those of its folders. Format 1 kept only the first."""
    return [erased[at : at + _DIGEST_BYTES] for at in range(len(ERASED), len(erased), _DIGEST_BYTES)]


class SourceDigests(NamedTuple):
    """Recognises a source after an edit (`path`) or a rename (`status`). Neither depends on its content."""

    path: bytes | None  # None for a file that came open, such as standard input
    status: bytes

    @classmethod
    def of(cls, real_path: str | None, version: str) -> Self:
        return cls(None if real_path is None else digest(real_path), digest(version))

    @classmethod
    def decode(cls, stored: bytes) -> Self:
        path = stored[:_DIGEST_BYTES]
        return cls(None if path == _UNKNOWN else path, stored[_DIGEST_BYTES:])

    def encode(self) -> bytes:
        return (self.path or _UNKNOWN) + self.status
