"""Makes a fork safe while other threads use ese: it waits for a quiet moment, and tidies the child."""

import _imp

# Both lock themselves for a fork, and the latest hook runs first. Loaded after ours, they would hold their
# locks against the import that we wait for. Loaded during our wait, they would unlock what they never locked.
import concurrent.futures.thread  # noqa: F401
import logging
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from types import FrameType

_MOST_WAIT_SECONDS = 20  # the import may itself be waiting for the thread that forks
_POLL_SECONDS = 0.002

no_fork = threading.RLock()  # held through whatever a child must not get half of

_this_thread = threading.local()
_tidying: "weakref.WeakKeyDictionary[object, Callable[..., object]]" = weakref.WeakKeyDictionary()


def after_fork(owner: object, tidy: Callable[..., object]) -> None:
    """For as long as `owner` lives, each forked child starts by calling `tidy(owner)`."""
    _tidying[owner] = tidy


def _is_importing(frame: FrameType | None) -> bool:
    """Whether a thread is inside an import that ese began. A child would wait for that module for ever."""
    importing = False
    while frame is not None:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        importing = importing or frame.f_code.co_filename == "<frozen importlib._bootstrap>"
        if package in ("ese", "lazy_loader") and (importing or frame.f_code.co_name == "<module>"):
            return True
        frame = frame.f_back
    return False


def _others_are_importing() -> bool:
    me = threading.get_ident()
    return any(_is_importing(frame) for thread, frame in sys._current_frames().items() if thread != me)


def _before() -> None:
    deadline = time.monotonic() + _MOST_WAIT_SECONDS
    while True:
        with ExitStack() as locks:
            locks.enter_context(no_fork)
            # Its own hook would take this after the import lock, and `logging.config` imports under it.
            if logging_lock := getattr(logging, "_lock", None):
                logging_lock.acquire()
                locks.callback(_release_unless_reset, logging_lock)
            _imp.acquire_lock()  # no import begins from here on
            locks.callback(_imp.release_lock)
            if not _others_are_importing() or time.monotonic() > deadline:
                _this_thread.locks = locks.pop_all()
                return
        time.sleep(_POLL_SECONDS)


def _release_unless_reset(lock: threading.Lock) -> None:
    with suppress(RuntimeError):
        lock.release()


def _release() -> None:
    # There are none if Ctrl-C ended the wait, or if the fork began before this module was loaded.
    getattr(_this_thread, "locks", ExitStack()).close()


def _after_in_child() -> None:
    with ExitStack() as steps:  # each runs, even if another fails
        steps.callback(_release)
        for owner, tidy in list(_tidying.items()):
            steps.callback(tidy, owner)


os.register_at_fork(before=_before, after_in_parent=_release, after_in_child=_after_in_child)
