"""Joins a source's small keys into blocks."""

import time

from ese.limits import MAX_KEY_ID_BYTES, MAX_LINK_BLOCK_BYTES, MAX_LINK_BLOCK_KEYS
from ese.pool.fed.stock import OVERHEAD_BYTES
from ese.sources.interface import KeySource, SourceError

_SECONDS = 5  # after which a slow source's block is closed
_WORTH_CLOSING_BYTES = 1024  # with less than this, a dry source is given time
_PAUSE_SECONDS = 0.05


class Gathering:
    """Key drawn for one block. It outlives a failed request, so what had arrived can still be stocked."""

    def __init__(self) -> None:
        self.material = bytearray()
        self.ids: dict[str, None] = {}
        self.batches = 0

    @property
    def is_block(self) -> bool:
        return len(self.material) > OVERHEAD_BYTES

    def gather(self, source: KeySource, size: int) -> None:
        deadline = time.monotonic() + _SECONDS
        while len(self.material) < size and len(self.ids) < MAX_LINK_BLOCK_KEYS // 2:
            drew = self.draw(source, size - len(self.material))
            if time.monotonic() > deadline and (self.is_block or not drew):
                return
            if not drew:
                if not 0 < len(self.material) < _WORTH_CLOSING_BYTES:
                    return
                time.sleep(_PAUSE_SECONDS)

    def draw(self, source: KeySource, size: int) -> bool:
        keys = source.new_keys(size)
        material = b"".join(keys.values())
        if not all(isinstance(name, str) and 0 < len(name.encode()) <= MAX_KEY_ID_BYTES for name in keys):
            raise SourceError(f"the source gave a key id that is not 1 to {MAX_KEY_ID_BYTES} bytes of text")
        if not all(keys.values()) or any(name in self.ids for name in keys):
            raise SourceError("the source gave an empty key, or one key id twice; tell its operator")
        if (
            len(self.material) + len(material) > MAX_LINK_BLOCK_BYTES
            or len(self.ids) + len(keys) > MAX_LINK_BLOCK_KEYS
        ):
            raise SourceError(
                f"the source gave far more than the {size:,} bytes asked for; make it give less"
            )
        self.material += material
        self.ids |= dict.fromkeys(keys)
        self.batches += bool(keys)
        return bool(keys)
