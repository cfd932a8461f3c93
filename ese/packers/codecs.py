"""Loads the libraries behind `imagecodecs`."""

import imagecodecs

from ese.system.memory import check_room

_LIBRARY_BYTES = 16 << 20


def load_codecs(*functions: str) -> None:
    """Call on import, which a fork waits for: `imagecodecs` loads under a lock that a fork would copy."""
    for name in functions:
        check_room(_LIBRARY_BYTES)  # it would hide the failure, and never try again
        getattr(imagecodecs, name)
