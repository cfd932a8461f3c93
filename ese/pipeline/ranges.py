"""Decrypts only the chunks that are asked for.

Beside those, the frames that carry their X and the last frame have their tags checked, and no more.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

from ese.container.frames import Frame
from ese.container.seeking import FrameFinder
from ese.options import Progress, ReadOptions
from ese.pipeline.decryption import Decryptor
from ese.pool import Keys
from ese.report import Report
from ese.schemes import public_bytes
from ese.storage.streams import Source
from ese.system.threads import Pipeline

_CACHED_CHUNKS = 2  # so that stepping to and fro over a boundary decrypts nothing again


class RangeDecryptor(Decryptor):
    """If the source can seek, a file that is cut or extended is refused at once. Drop this after an error."""

    def __init__(
        self, source: Source, pool: Keys, options: ReadOptions, progress: Progress | None = None
    ) -> None:
        super().__init__(source, pool, options, progress)
        self._chunk_bytes = self._reader.header.chunk_bytes
        self._trusted_public = 0  # how much of X, from its start, has passed its frames' tags
        self._cache: deque[tuple[int, memoryview]] = deque()
        self._in_order = self.chunks()
        self._finder = FrameFinder(source, self._reader) if source.can_seek() else None
        self.size: int | None = None  # of the source; None on a pipe
        if self._finder:
            last = self._finder.last
            self._check_tags(self._finder.read(last))
            self.size = last.number * self._chunk_bytes + last.head.source_bytes

    def run_range(self, start: int, stop: int, write: Callable[[memoryview], object]) -> Report:
        """Pass those bytes to `write`. The report counts the frames decrypted and the bytes passed."""
        report, written = Report(), 0
        stop = stop if self.size is None else min(stop, self.size)
        numbers = range(start // self._chunk_bytes, -(-stop // self._chunk_bytes) if start < stop else 0)

        def write_part(chunk: memoryview) -> None:
            nonlocal written
            part = chunk[(start + written) % self._chunk_bytes :][: stop - start - written]
            write(part)
            written += len(part)
            self._buffers.give_back(chunk)

        self._decrypt(numbers, write_part, report)
        report.source_bytes = written
        return report

    def bytes_from(self, position: int) -> memoryview:
        """To the end of their chunk, and valid until the next call. A pipe must be read in order."""
        number, skipped = divmod(position, self._chunk_bytes)
        if self.size is not None and position >= self.size:
            return memoryview(b"")
        for cached, chunk in self._cache:
            if cached == number:
                return chunk[skipped:]
        if self._finder is None:
            self._cache = deque([(number, next(self._in_order, memoryview(b"")))])
        else:
            if len(self._cache) == _CACHED_CHUNKS:
                self._buffers.give_back(self._cache.popleft()[1])
            self._decrypt(range(number, number + 1), lambda new: self._cache.append((number, new)), Report())
        return self._cache[-1][1][skipped:]

    def close(self) -> None:
        self._in_order.close()
        self._cache.clear()

    def _decrypt(self, numbers: range, take: Callable[[memoryview], object], report: Report) -> None:
        with Pipeline(self._open, self._unpack, take) as pipeline:
            if self._finder:
                frames = self._sought(self._finder, numbers, pipeline)
            else:
                frames = self._sifted(numbers, pipeline)
            self._feed(pipeline, frames, report)

    def _sought(self, finder: FrameFinder, numbers: Iterable[int], pipeline: Pipeline) -> Iterator[Frame]:
        for number in numbers:
            place = finder.find(number)
            used = public_bytes(self._reader.header.scheme, place.head.field)
            needed = min(used, place.head.links.public_start)
            if needed > self._trusted_public:
                pipeline.drain()  # frames under way may add to X
                for carrier in finder.carriers(place, self._trusted_public, needed):
                    self._check_tags(finder.read(carrier))
            yield finder.read(place)

    def _sifted(self, numbers: range, pipeline: Pipeline) -> Iterator[Frame]:
        """A pipe is read to its end, since only that shows it to be whole."""
        for frame in self._reader.frames():
            head = frame.head
            if head.links.number in numbers:
                yield frame
            elif head.last or (head.public_bytes and head.links.number < numbers.stop):
                pipeline.drain()
                self._check_tags(frame)
            else:
                self._buffers.give_back(frame.body)

    def _check_tags(self, frame: Frame) -> None:
        self._unseal(frame)
        self._buffers.give_back(frame.body)

    def _unseal(self, frame: Frame) -> None:
        super()._unseal(frame)
        if frame.head.links.public_start == self._trusted_public:
            self._trusted_public += frame.head.public_bytes
