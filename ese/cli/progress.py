"""The bars of progress and of waiting for key, which only a terminal gets."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import click

from ese.cli.common import say
from ese.system.memory import check_room_for_threads
from ese.text import format_size

if TYPE_CHECKING:
    from tqdm import tqdm


class Display:
    """Prints lines, and keeps a bar of speed, time left and key spent below them."""

    def __init__(self, quiet: bool) -> None:
        self._bar = None
        self._lock = threading.Lock()
        self._key_bytes = self._total = 0
        self.progress: Callable[[int, int], None] | None = None
        self.total: Callable[[int], None] | None = None
        if not quiet and sys.stderr is not None and sys.stderr.isatty():
            from tqdm import tqdm

            check_room_for_threads(1)  # its monitor
            self._bar = tqdm(unit="B", unit_scale=True, unit_divisor=1024, leave=False, dynamic_ncols=True)
            self.progress, self.total = self._advance, self._add_to_total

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
