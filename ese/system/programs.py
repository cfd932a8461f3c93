"""Starts other programs, so that a fork of this process neither blocks nor disturbs them."""

import subprocess
from collections.abc import Sequence
from typing import Any

from ese.system.forks import after_fork, no_fork
from ese.text import StrPath


def start_piped(words: Sequence[StrPath], **options: Any) -> "subprocess.Popen[bytes]":
    """Its input and output are pipes, and its messages are dropped."""
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    with no_fork:  # Popen waits for a pipe to close, which a forked child would keep open
        process = subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=nowhere, **options)
        after_fork(process, _disown)
    return process


def _disown(process: Any) -> None:
    """Runs in a fork, where the program still belongs to the parent."""
    # Close the raw files, since their buffers may be locked, or hold bytes that the parent will send.
    process.stdin.raw.close()
    process.stdout.raw.close()
    process.returncode = 0  # so that Popen does not wait for it, kill it or warn of it
