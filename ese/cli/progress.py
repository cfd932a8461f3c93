"""The progress bar, which only a terminal gets."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ese.system.memory import check_room_for_threads
from ese.text import format_size

if TYPE_CHECKING:
    from ese.pipeline.encryption import Progress


class Display:
    """Prints lines, and keeps a bar of speed, time left and key spent below them."""

    def __init__(self, quiet: bool) -> None:
        self._bar = None
        self._lock = threading.Lock()
        self._key_bytes = self._total = 0
        self.progress: Progress | None = None
        if not quiet and sys.stderr is not None and sys.stderr.isatty():
            from tqdm import tqdm

            check_room_for_threads(2)  # its monitor, and our count
            self._bar = tqdm(unit="B", unit_scale=True, unit_divisor=1024, leave=False, dynamic_ncols=True)
            self.progress = self._advance

    def expect(self, total: Callable[[], int | None]) -> None:
        """Work starts at once, while the total is counted on the side."""
        if self._bar is not None:
            threading.Thread(target=lambda: self._add_to_total(total() or 0), daemon=True).start()

    def pass_over(self, file: str) -> None:
        """A file that was counted needs no work."""
        if self._bar is not None:
            with suppress(OSError):
                self._add_to_total(-Path(file).stat().st_size)

    def _add_to_total(self, size: int) -> None:
        with self._lock:
            self._total += size
            if self._bar is not None:
                self._bar.total = self._total if self._total > 0 else None

    def echo(self, text: str, err: bool = True) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.clear()
            click.echo(text, err=err)
            if self._bar is not None:
                self._bar.refresh()

    def close(self) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.close()
            self._bar = None

    def _advance(self, input_bytes: int, key_bytes: int) -> None:
        with self._lock:
            if self._bar is not None:
                self._key_bytes += key_bytes
                if self._key_bytes:
                    self._bar.set_postfix_str(f"key {format_size(self._key_bytes)}", refresh=False)
                self._bar.update(input_bytes)
