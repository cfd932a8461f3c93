"""Sends tasks to an executor, and keeps the workers' exceptions, which may hold data, out of it."""

import os
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, wait
from contextlib import contextmanager
from typing import Generic, NamedTuple, TypeVar, cast

from ese.cluster.dask import placement
from ese.errors import Error
from ese.system.threads import check_stopped

_POLL_SECONDS = 0.1
_TASKS_A_WORKER = 2  # one that runs, and one that waits

_Result = TypeVar("_Result")


class TaskResult(NamedTuple, Generic[_Result]):
    worker: str
    result: _Result | None = None
    failure: tuple[type[Error], str] | None = None


def _run(task: Callable[[], _Result], unique: bytes) -> TaskResult[_Result]:
    """`unique` keeps an executor from answering with the result of an equal, earlier task."""
    worker = f"{socket.gethostname()}/{os.getpid()}/{threading.get_ident()}"
    try:
        return TaskResult(worker, task())
    except Error as error:
        return TaskResult(worker, failure=(type(error), str(error)))
    except Exception as error:
        cause = f"a worker failed with {type(error).__name__}; run this file without a cluster to see why"
        return TaskResult(worker, failure=(Error, cause))


@contextmanager
def _executor_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise Error(
            f"the cluster failed with {type(error).__name__}; check that its workers run this version "
            "of ese and have enough memory, then run again with --resume"
        ) from error


class Workers:
    """An executor, shared by the threads that coordinate one file each."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._seen: set[str] = set()
        self._files: list[int] = []  # how many tasks each file under way could run at once
        self._room = threading.Condition()

    @property
    def _width(self) -> int:
        """How many tasks keep all workers busy. An executor does not tell, so this grows as they answer."""
        return _TASKS_A_WORKER * max(1, len(self._seen))

    @property
    def window(self) -> int:
        """One file's share of the width."""
        return max(_TASKS_A_WORKER, self._width // max(1, len(self._files)))

    @contextmanager
    def sharing(self, tasks: int) -> Iterator[None]:
        """Begin a file once those under way leave workers idle. More would only crowd the caches."""
        with self._room:
            while sum(self._files) >= self._width:
                self._room.wait(_POLL_SECONDS)
                check_stopped()
            self._files.append(tasks)
        try:
            yield
        finally:
            with self._room:
                self._files.remove(tasks)
                self._room.notify()

    def submit(self, task: Callable[[], _Result], near: str | None = None) -> Future[TaskResult[_Result]]:
        with _executor_errors():
            submit: Callable[..., Future[TaskResult[_Result]]] = self._executor.submit
            return submit(_run, task, os.urandom(16), **placement(self._executor, near))

    def result(self, future: Future[TaskResult[_Result]]) -> _Result:
        check_stopped()
        while not (future.done() or wait([future], _POLL_SECONDS).done):
            check_stopped()
        with _executor_errors():
            worker, result, failure = future.result()
        if worker not in self._seen:
            with self._room:
                self._seen.add(worker)
                self._room.notify_all()
        if failure:
            kind, message = failure
            raise kind(message)
        return cast(_Result, result)
