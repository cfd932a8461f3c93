"""Runs the stages of a job side by side, a thread for each, on a bounded number of chunks.

The caller's thread only reads and waits, so it is always free to answer Ctrl-C.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from queue import SimpleQueue
from typing import Any, Self, TypeVar

from ese.system.memory import check_room_for_threads

SLICE_BYTES = 512 << 10  # stays in cache from one pass over it to the next

_HAND_OFF_BYTES = 512 << 10  # a smaller chunk is done sooner than it is passed between threads
_IN_FLIGHT_BYTES = 256 << 20
_INTERRUPT_GRACE_SECONDS = 0.1

_this_thread = threading.local()

Stage = Callable[[Any], object]
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class _Stopped(Exception):
    """Unwinds a stage whose pipeline has stopped."""


def slices(buffer: memoryview, size: int = SLICE_BYTES) -> Iterator[memoryview]:
    """Cut long work into short steps. In a stage, the work ends at the next step once the pipeline stops."""
    for start in range(0, len(buffer), size):
        check_stopped()
        yield buffer[start : start + size]


def check_stopped() -> None:
    if (stopped := getattr(_this_thread, "stopped", None)) and stopped.is_set():
        raise _Stopped


def pause(seconds: float) -> None:
    """Sleep. In a stage, the work ends as soon as the pipeline stops."""
    if getattr(_this_thread, "stopped", threading.Event()).wait(seconds):
        raise _Stopped


def side_by_side(function: Callable[[_Item], _Result], items: Sequence[_Item], threads: int) -> list[_Result]:
    """Map on threads. In a stage, no more items are begun once the pipeline stops."""

    def collect(results: Iterator[_Result]) -> list[_Result]:
        done = []
        for _ in items:
            check_stopped()
            done.append(next(results))
        return done

    if min(len(items), threads) <= 1:
        return collect(map(function, items))
    check_room_for_threads(min(len(items), threads))
    executor = ThreadPoolExecutor(threads, "ese")
    try:
        return collect(executor.map(function, items))
    finally:
        executor.shutdown(cancel_futures=True)


@contextmanager
def on_stop(cancel: Callable[[], object]) -> Iterator[None]:
    """In a stage, `cancel` is called from another thread if the pipeline is left during the block."""
    cancels: list[Callable[[], object]] = getattr(_this_thread, "cancels", [])
    cancels.append(cancel)
    try:
        pause(0)  # it may have stopped already
        yield
    finally:
        cancels.remove(cancel)


class ThreadGroup:
    """Threads that each run whole jobs, stage after stage, and that stop as a pipeline's do."""

    def __init__(self) -> None:
        self._stopped = threading.Event()
        self._cancels: list[Callable[[], object]] = []

    def join(self) -> None:
        _this_thread.stopped, _this_thread.cancels, _this_thread.in_group = self._stopped, self._cancels, True

    def stop(self) -> None:
        self._stopped.set()
        for cancel in self._cancels.copy():
            cancel()


class Pipeline:
    """Passes each item through the stages, in order. A stage's first error stops them all."""

    def __init__(self, *stages: Stage) -> None:
        self._stages = stages
        self._queues: list[SimpleQueue[object]] = [SimpleQueue() for _ in stages]
        self._threads: list[threading.Thread] = []
        self._stopped = threading.Event()
        self._cancels: list[Callable[[], object]] = []
        self._progress = threading.Condition()
        self._in_flight = 0
        self._process = os.getpid()
        self._error: BaseException | None = None

    def put(self, item: object, size: int, first_stage: int = 0) -> None:
        """Start on an item of `size` bytes, and return when there is room for another.

        To stay in order, items that skip stages must come before all that do not.
        """
        if not self._threads:
            if size < _HAND_OFF_BYTES or hasattr(_this_thread, "in_group"):
                for stage in self._stages[first_stage:]:
                    check_stopped()
                    item = stage(item)
                return
            self._start()
        with self._progress:
            self._in_flight += 1
        self._queues[first_stage].put(item)
        enough = min(len(self._stages) + 1, _IN_FLIGHT_BYTES // max(size, 1))
        self._wait_until_fewer_than(max(2, enough))

    def drain(self) -> None:
        """Return when every item has left the last stage."""
        self._wait_until_fewer_than(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """Stop, and drop whatever was not drained."""
        if os.getpid() != self._process:  # a fork has none of the threads, and must not cancel their work
            return
        self._stopped.set()
        for cancel in self._cancels.copy():
            cancel()
        for queue in self._queues:
            queue.put(None)
        # A multiplication cannot be cut short. An interrupt leaves it behind, and its result is dropped.
        interrupted = error is not None and not isinstance(error, Exception)
        for thread in self._threads:
            thread.join(_INTERRUPT_GRACE_SECONDS / len(self._threads) if interrupted else None)
        # Both lead back here, and such a cycle would keep the job's buffers until the next collection.
        del self._stages
        self._error = None

    def _start(self) -> None:
        for stage, ends in zip(self._stages, pairwise([*self._queues, None]), strict=True):
            check_room_for_threads(1)
            thread = threading.Thread(target=self._work, args=(stage, *ends), name="ese", daemon=True)
            thread.start()
            self._threads.append(thread)

    def _wait_until_fewer_than(self, items: int) -> None:
        with self._progress:
            # The system may hand a signal to another thread, and then only a time-out wakes this one.
            while self._error is None and self._in_flight >= items:
                self._progress.wait(_INTERRUPT_GRACE_SECONDS)
            if self._error is not None:
                raise self._error

    def _work(self, stage: Stage, inbox: SimpleQueue[object], outbox: SimpleQueue[object] | None) -> None:
        _this_thread.stopped, _this_thread.cancels = self._stopped, self._cancels
        try:
            while (item := inbox.get()) is not None and not self._stopped.is_set():
                item = stage(item)
                if outbox is not None:
                    outbox.put(item)
                else:
                    with self._progress:
                        self._in_flight -= 1
                        self._progress.notify()
                del item
        except BaseException as error:
            with self._progress:
                self._error = self._error or error
                self._stopped.set()
                self._progress.notify()
