"""Finds any frame of a container that can seek, by the links in the frames' heads.

Nothing here is authenticated, so a link is only a hint: the caller trusts a frame by its tags and its number.
Each step must land on the number that it expects, which bounds every walk.
"""

from typing import NamedTuple

from ese.container.frames import Frame
from ese.container.layout import FRAME_LENGTH, HEADER_BYTES, Head, damaged
from ese.container.reader import OUT_OF_ORDER, ContainerReader, located
from ese.errors import DamagedFile
from ese.storage.streams import Source

_MOST_STEPS_FORWARD = 8


class FramePlace(NamedTuple):
    offset: int
    head: Head

    @property
    def number(self) -> int:
        return self.head.links.number

    @property
    def end(self) -> int:
        return self.offset + self.head.frame_bytes


class FrameFinder:
    def __init__(self, source: Source, reader: ContainerReader) -> None:
        self._source = source
        self._reader = reader
        self._size = source.measure()
        with located(source.name):
            self.last = self._latest = self._find_last()

    def find(self, number: int) -> FramePlace:
        """Reads one head for the next frame, and of the order of log²(frames) at worst."""
        with located(self._source.name, number):
            place = self._start_for(number)
            while place.number < number:
                place = self._numbered(self._at(place.end), place.number + 1)
            while place.number > number:
                skip = place.number & (place.number - 1)
                if skip >= number:
                    place = self._numbered(self._at(place.head.links.skip_offset), skip)
                else:
                    place = self._before(place)
        self._latest = place
        return place

    def carriers(self, place: FramePlace, start: int, stop: int) -> list[FramePlace]:
        """The earlier frames that add bytes `start` to `stop` of X, in order."""
        found = []
        with located(self._source.name, place.number):
            while (links := place.head.links).public_start > start:
                place = self._at(links.public_offset)
                first, added = place.head.links.public_start, place.head.public_bytes
                if not added or first + added != links.public_start:
                    raise damaged(OUT_OF_ORDER)
                if first < stop:
                    found.append(place)
        return found[::-1]

    def read(self, place: FramePlace) -> Frame:
        with located(self._source.name, place.number):
            self._source.seek(place.offset + place.head.head_bytes)
            return self._reader.read_rest(place.head)

    def _start_for(self, number: int) -> FramePlace:
        if number == self.last.number:
            return self.last
        if 0 <= number - self._latest.number <= _MOST_STEPS_FORWARD:
            return self._latest
        if number <= _MOST_STEPS_FORWARD:
            return self._numbered(self._at(HEADER_BYTES), 0)
        return self.last

    def _find_last(self) -> FramePlace:
        try:
            last = self._ending_at(self._size)
        except DamagedFile:
            raise damaged("cut short, damaged at its end, or followed by more data") from None
        if not last.head.last:
            raise damaged("cut short")
        # A frame does not state its own offset, but an odd one states that of the frame before it.
        # So two steps back show whether bytes were lost or added on the way here.
        place = self._numbered(last, last.number)
        for _ in range(min(2, last.number)):
            place = self._before(place)
        return last

    def _before(self, place: FramePlace) -> FramePlace:
        before = self._numbered(self._ending_at(place.offset), place.number - 1)
        if place.number % 2 and place.head.links.skip_offset != before.offset:
            raise damaged(OUT_OF_ORDER)
        return before

    def _ending_at(self, end: int) -> FramePlace:
        self._source.seek(end - FRAME_LENGTH.size)
        place = self._at(end - self._reader.read_length())
        if place.end != end:
            raise damaged(OUT_OF_ORDER)
        return place

    def _at(self, offset: int) -> FramePlace:
        if not HEADER_BYTES <= offset < self._size:
            raise damaged(OUT_OF_ORDER)
        self._source.seek(offset)
        return FramePlace(offset, self._reader.read_head())

    @staticmethod
    def _numbered(place: FramePlace, number: int) -> FramePlace:
        if place.number != number or (number == 0) != (place.offset == HEADER_BYTES):
            raise damaged(OUT_OF_ORDER)
        return place
