"""Computes each frame's back-pointers, which let a reader seek."""

from ese.container.layout import HEADER_BYTES, Head, Links


class Chain:
    """Follows the frames of a file in order. `links` is what the next one must state."""

    def __init__(self) -> None:
        self.links = Links(number=0, skip_offset=0, public_offset=0, public_start=0)
        self._offset = HEADER_BYTES
        self._skip_targets: dict[int, int] = {}  # offsets by frame number; one for each bit at most

    def advance(self, head: Head) -> None:
        number, _, public_offset, public_start = self.links
        self._skip_targets[number] = self._offset
        target = (number + 1) & number
        self._skip_targets = {known: at for known, at in self._skip_targets.items() if known <= target}
        self.links = Links(
            number=number + 1,
            skip_offset=self._skip_targets[target],
            public_offset=self._offset if head.public_bytes else public_offset,
            public_start=public_start + head.public_bytes,
        )
        self._offset += head.frame_bytes
