"""Runs a function in a child process, with one fault at its n-th step that changes the disk."""

import errno
import os
import sqlite3
import traceback
from functools import partial
from itertools import count

import ese

FAULTS = ("kill", "full disk", "error after the step")
_STEPS = ("fsync", "open", "pwrite", "mkdir", "rmdir", "link", "unlink", "rename", "replace")
_UNREACHED, _STRUCK, _CRASHED = 0, 1, 2


def with_fault(function, fault, number):
    """Whether the function got as far as that step. It may raise only `ese.Error`."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (_UNREACHED, _STRUCK)
        return status == _STRUCK
    steps, status = count(), _UNREACHED

    def step(real, *args, **keywords):
        nonlocal status
        if next(steps) != number:
            return real(*args, **keywords)
        status = _STRUCK
        if fault == "kill":
            os._exit(status)
        if fault == "full disk":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real(*args, **keywords)
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    class Connection(sqlite3.Connection):
        def commit(self):
            step(super().commit)

        def __exit__(self, *error):
            return step(super().__exit__, *error)

    try:
        os.fsync = int  # nothing here loses the page cache, and syncs are slow
        for name in _STEPS:
            setattr(os, name, partial(step, getattr(os, name)))
        sqlite3.connect = partial(sqlite3.connect, factory=Connection)
        function()
    except ese.Error:
        pass
    except BaseException:
        traceback.print_exc()
        status = _CRASHED
    os._exit(status)
