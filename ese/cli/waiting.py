"""What `encrypt --wait` shows while a pool is dry."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, NoReturn

from ese.cli.common import say
from ese.text import format_size

if TYPE_CHECKING:
    from tqdm import tqdm


class WaitingLine:
    """One line when a run first waits, and on a terminal a bar of the stock against a chunk's need."""

    def __init__(self) -> None:
        self._bar: tqdm[NoReturn] | None = None
        self._lock = threading.Lock()  # files wait side by side

    def show(self, needed: int, available: int) -> None:
        with self._lock:
            self._show(needed, available)

    def _show(self, needed: int, available: int) -> None:
        from tqdm import tqdm

        if self._bar is None:
            say(
                f"Waiting for key: {format_size(needed)} is needed, and {format_size(available)} is in stock."
            )
            self._bar = tqdm(
                desc="key", initial=available, unit="B", unit_scale=True, leave=False, disable=None
            )
        self._bar.total = needed
        self._bar.update(available - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
