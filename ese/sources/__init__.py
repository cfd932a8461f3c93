"""Where a fed pool's key comes from, and the ways in which that can fail. Nothing here knows of pools."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from ese.errors import Error


class KeySource(Protocol):
    """One site's end of a link that gives two sites the same key, each of them once."""

    @property
    def physical(self) -> bool:
        """Whether the key comes from a physical source. A plain attribute will do."""

    def new_keys(self, size: int) -> Mapping[str, bytes]:
        """One batch of fresh keys by id, of up to about `size` bytes. Empty if there are none just now."""

    def keys_by_id(self, ids: Sequence[str]) -> Mapping[str, bytes]:
        """All of the keys that the peer drew under these ids, however many."""


class SourceError(Error):
    """A key source failed. Raised as it stands for a reply that cannot be trusted."""


class SourceUnavailable(SourceError):
    """The source is busy or out of reach: try again."""


class SourceMisconfigured(SourceError):
    """The settings or certificates are wrong: trying again will not help."""


class KeyGone(SourceError):
    """The source no longer has key that the peer drew, and never will."""


class UnprintedKeys(Mapping[str, bytes]):
    """Keys by id that do not show when printed."""

    def __init__(self, keys: Mapping[str, bytes]) -> None:
        self._keys = keys

    def __getitem__(self, key_id: str) -> bytes:
        return self._keys[key_id]

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def __repr__(self) -> str:
        return f"<{len(self)} keys>"
