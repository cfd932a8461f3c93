"""Joins a source's small keys into blocks: new ones for the sender, and the same ones for the receiver."""

import time
from collections.abc import Mapping
from contextlib import suppress

from ese.keyranges import ID_BYTES
from ese.limits import MAX_KEY_ID_BYTES, MAX_LINK_BLOCK_BYTES, MAX_LINK_BLOCK_KEYS
from ese.link.formats import Offer
from ese.pool.fed.stock import OVERHEAD_BYTES
from ese.sources import KeyGone, KeySource, SourceError, SourceMisconfigured, SourceUnavailable

_SECONDS = 5  # after which a slow source's block is closed
_WORTH_CLOSING_BYTES = 1024  # with less than this, a dry source is given time
_PAUSE_SECONDS = 0.05
_RETRY_PAUSES = (0.1, 0.5, 2, 5)


class BlockBuilder:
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


def fetch_block(source: KeySource, offer: Offer) -> bytearray:
    """The bytes of a block that the peer drew."""
    ids = offer.ids()
    try:
        keys = _keys_by_id(source, ids)
    except (SourceUnavailable, SourceMisconfigured):
        raise
    except SourceError as error:  # whatever was in a bad reply has been handed out
        raise KeyGone(str(error)) from None
    if not all(name in keys for name in ids):
        raise KeyGone("the source lacks some of its keys; the sender must fill again")
    material = bytearray().join(keys[name] for name in ids)
    if not OVERHEAD_BYTES < len(material) == offer.size or material[:ID_BYTES] != offer.block:
        raise KeyGone("the source has other key under its ids; check that both sites are on one link")
    return material


def _keys_by_id(source: KeySource, ids: list[str]) -> Mapping[str, bytes]:
    """A source keeps what arrived before a passing failure, so it is asked again while that lasts."""
    for pause in _RETRY_PAUSES:
        with suppress(SourceUnavailable):
            return source.keys_by_id(ids)
        time.sleep(pause)
    return source.keys_by_id(ids)
