"""Reads an open file at an offset of its own, since forked processes share the descriptor's."""

import io
import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer


class PrivateOffset(io.FileIO):
    """A view of a regular file, for `readinto`, `seek` and `tell`. The file stays open, and does not move."""

    def __init__(self, file: io.FileIO, offset: int) -> None:
        super().__init__(file.fileno(), closefd=False)
        self._file = file  # asked each time: once it is closed, its number may be another file's
        self._offset = offset

    def readinto(self, buffer: "WriteableBuffer", /) -> int:
        count = os.preadv(self._file.fileno(), [buffer], self._offset)
        self._offset += count
        return count

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        if whence == os.SEEK_END:
            offset += os.fstat(self._file.fileno()).st_size
        elif whence == os.SEEK_CUR:
            offset += self._offset
        self._offset = offset
        return offset

    def tell(self) -> int:
        return self._offset
