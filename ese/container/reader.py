"""Reads a container from front to back, and checks all that can be checked without key."""

from collections.abc import Iterator
from contextlib import contextmanager

from ese.container.chain import Chain
from ese.container.frames import Frame
from ese.container.layout import (
    FIXED_HEAD_BYTES,
    FRAME_LENGTH,
    HEADER_BYTES,
    LABEL_BYTES,
    TAG_BYTES,
    Head,
    Header,
    damaged,
)
from ese.errors import DamagedFile, KeyNotFound, PublicFileError
from ese.storage.streams import Source
from ese.system.memory import Buffers
from ese.text import shown

OUT_OF_ORDER = "its frames are out of order, or one is missing"


@contextmanager
def located(name: str, frame: int | None = None) -> Iterator[None]:
    """Make errors about a container say where they arose."""
    try:
        yield
    except (DamagedFile, KeyNotFound, PublicFileError) as error:
        place = f", frame {frame}" if frame else ""
        raise type(error)(f"{shown(name)}{place}: {error}") from None


class ContainerReader:
    def __init__(self, source: Source, buffers: Buffers) -> None:
        self._source = source
        self._buffers = buffers
        self._chain = Chain()
        self._ended = False
        with located(source.name):
            self.header = Header.decode(bytes(source.read(HEADER_BYTES, buffers)))

    def frames(self) -> Iterator[Frame]:
        while not self._ended:
            with located(self._source.name, self._chain.links.number):
                frame = self.read_rest(self._begin_frame())
                self._end_frame(frame.head)
            yield frame

    def heads(self) -> Iterator[Head]:
        """The frames' heads alone. The rest is passed over."""
        while not self._ended:
            with located(self._source.name, self._chain.links.number):
                head = self._begin_frame()
                rest = head.carried_bytes + LABEL_BYTES + head.packed_bytes + 2 * TAG_BYTES
                self._source.skip(rest, self._buffers)
                self._check_length(head)
                self._end_frame(head)
            yield head

    def read_head(self) -> Head:
        """The head at the source's position, whatever frame that may be."""
        fixed = bytes(self._read(FIXED_HEAD_BYTES))
        return Head.decode(fixed, bytes(self._read(Head.rest_bytes(fixed, self.header))), self.header)

    def read_rest(self, head: Head) -> Frame:
        """The frame whose head ends at the source's position."""
        public = self._read(head.carried_bytes)
        label = self._read(LABEL_BYTES)
        body = self._read(head.packed_bytes)
        tags = bytes(self._read(2 * TAG_BYTES))
        self._check_length(head)
        return Frame(head, public, label, body, tags)

    def read_length(self) -> int:
        return int(FRAME_LENGTH.unpack(self._read(FRAME_LENGTH.size))[0])

    def _check_length(self, head: Head) -> None:
        if self.read_length() != head.frame_bytes:
            raise damaged("damaged, since a frame does not end with its length")

    def _begin_frame(self) -> Head:
        head = self.read_head()
        if head.links != self._chain.links:
            raise damaged(OUT_OF_ORDER)
        return head

    def _end_frame(self, head: Head) -> None:
        if head.last and not self._source.at_end():
            raise damaged("there is more data after its last frame")
        self._chain.advance(head)
        self._ended = head.last

    def _read(self, size: int) -> memoryview:
        data = self._source.read(size, self._buffers)
        if len(data) < size:
            raise damaged("cut short")
        return data
