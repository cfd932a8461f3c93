"""Manifests and receipts as files."""

from pathlib import Path

from ese.errors import FileError
from ese.limits import MAX_MANIFEST_BYTES
from ese.link.formats import kind_of
from ese.storage.files import file_errors, new_file
from ese.storage.names import descriptor_named
from ese.text import StrPath, shown

_MODE = 0o666  # less the umask: there is no secret in them, and another user may carry them


def read_file(path: StrPath) -> bytes:
    with file_errors(path, "read"), Path(path).open("rb") as file:
        data = bytearray()
        while len(data) <= MAX_MANIFEST_BYTES and (piece := file.read(1 << 20)):
            data += piece
            if not kind_of(bytes(data[:64])):
                break
        return bytes(data)


def check_replaceable(path: StrPath, kind: str) -> None:
    """A manifest or receipt can always be written again, so a newer may replace it. Nothing else may go."""
    if descriptor_named(path):
        return
    with file_errors(path, "write"):
        if not Path(path).parent.is_dir() or Path(path).is_dir():
            raise FileError(f"cannot write {shown(path)}; name a file in a folder that exists")
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                if (start := file.read(64)) and kind_of(start) != kind:
                    raise FileError(f"{shown(path)} exists and is not a {kind}; choose another name with -o")


def write_file(path: StrPath, data: bytes, *, replace: bool = True) -> None:
    with new_file(path, force=replace, mode=_MODE) as file, file_errors(path, "write"):
        file.write(data)
