"""Read: cuts the source into chunks. Each is full but the last, and an empty source gives one empty chunk."""

from collections.abc import Iterator
from typing import NamedTuple

from ese.storage.streams import Source, buffer_size
from ese.system.memory import Buffers


class Chunk(NamedTuple):
    data: memoryview
    last: bool


def read_chunks(source: Source, chunk_bytes: int, buffers: Buffers) -> Iterator[Chunk]:
    last = False
    while not last:
        data = source.read(chunk_bytes, buffers)
        last = len(data) < chunk_bytes or source.at_end()
        source.check_unchanged()
        yield Chunk(data, last)


class ChunkCollector:
    """Makes the same chunks from data that is handed over piece by piece."""

    def __init__(self, chunk_bytes: int, buffers: Buffers) -> None:
        self._chunk_bytes = chunk_bytes
        self._buffers = buffers
        self._buffer = buffers.take(0)
        self._filled = 0

    def add(self, data: memoryview) -> Iterator[Chunk]:
        """Yields the chunks that `data` shows not to be the last."""
        while data:
            if self._filled == self._chunk_bytes:
                yield Chunk(self._buffer, last=False)
                self._buffer, self._filled = self._buffers.take(self._chunk_bytes), 0
            elif self._filled == len(self._buffer):
                size = buffer_size(self._chunk_bytes, self._filled + len(data))
                self._buffer = self._buffers.grow(self._buffer, size)
            count = min(len(data), len(self._buffer) - self._filled)
            self._buffer[self._filled : self._filled + count] = data[:count]
            self._filled += count
            data = data[count:]

    def last_chunk(self) -> Chunk:
        return Chunk(self._buffer[: self._filled], last=True)
