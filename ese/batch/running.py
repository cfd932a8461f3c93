"""Runs jobs: small files side by side, and each large one alone, so that memory stays bounded."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import replace
from time import perf_counter

from ese.batch.choosing import FileJob
from ese.batch.results import FileResult
from ese.errors import DamagedKey, Error, PoolError, PoolExhausted
from ese.report import Report
from ese.system.memory import check_room_for_threads
from ese.system.threads import ThreadGroup
from ese.text import shown

SIDE_BY_SIDE = 8  # whatever the cores: small files mostly wait for syncs, and share them
SIDE_BY_SIDE_BYTES = 32 << 20
_QUEUED = 64
_POLL_SECONDS = 0.1  # the system may hand a signal to another thread
_STOP_SECONDS = 0.3

Results = Generator[FileResult, None, None]


def run(
    jobs: Iterable[FileJob | FileResult],
    work: Callable[[FileJob], Report],
    bytes_held: Callable[[FileJob], int | None],
    workers: int = SIDE_BY_SIDE,
) -> Results:
    """Results in the order of `jobs`. `bytes_held` gives None for a job that runs alone.

    A pool that fails or runs dry would fail the other files too, so none is begun after that.
    """
    group, halted = ThreadGroup(), threading.Event()
    queued: deque[tuple[Future[FileResult | None], int]] = deque()

    def attempt(job: FileJob) -> FileResult | None:
        if halted.is_set():
            return None
        start = perf_counter()
        try:
            report = work(job)
        except Error as error:
            if stops_the_run(error):
                halted.set()
            # Their frames hold the file's buffers, and a caller may keep every result.
            error.__traceback__ = error.__cause__ = error.__context__ = None
            return FileResult(job.file, job.output, error=error.about(shown(job.file)))
        return FileResult(job.file, job.output, report, seconds=perf_counter() - start)

    def settle(room: int | None) -> Results:
        """Give what is ready, and wait until `room` more bytes fit. None waits for all."""
        while queued:
            oldest = queued[0][0]
            if oldest.done():
                queued.popleft()
                yield from filter(None, [oldest.result()])
            elif room is None or len(queued) >= max(_QUEUED, workers) or held() + room > SIDE_BY_SIDE_BYTES:
                wait([oldest], _POLL_SECONDS)
            else:
                return

    def held() -> int:
        return sum(weight for _, weight in queued)

    threads = ThreadPoolExecutor(workers, "ese", initializer=group.join)
    try:
        for job in jobs:
            if isinstance(job, FileResult):
                queued.append((Future(), 0))
                queued[-1][0].set_result(
                    replace(job, error=job.error.about(shown(job.file))) if job.error else job
                )
                if stops_the_run(job.error):
                    halted.set()
                yield from settle(0)
            elif (weight := bytes_held(job)) is None or weight > SIDE_BY_SIDE_BYTES // 2:
                yield from settle(None)
                yield from filter(None, [attempt(job)])
            else:
                yield from settle(weight)
                check_room_for_threads(1)
                queued.append((threads.submit(attempt, job), weight))
            if halted.is_set():
                break
        yield from settle(None)
    finally:
        halted.set()
        group.stop()
        wait([future for future, _ in queued], _STOP_SECONDS)  # to remove a draft, or record an output
        threads.shutdown(wait=False)


def stops_the_run(error: Error | None) -> bool:
    return isinstance(error, PoolError | PoolExhausted) and not isinstance(error, DamagedKey)


def raising(results: Results) -> Results:
    """Raises the error that stopped the run, once the files under way have their results."""
    stopped = []
    with closing(results):
        for result in results:
            if stops_the_run(result.error):
                stopped.append(result)
            else:
                yield result
    if stopped and (error := stopped[0].error):
        error.results = stopped
        raise error
