"""The coordinator's side of one decryption: walk the heads, and tell workers where the key lies."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from functools import partial

from ese.cluster.tasks import Decryption, Placed
from ese.cluster.workers import TaskResult, Workers
from ese.container.layout import HEADER_BYTES, Head
from ese.container.reader import ContainerReader, located
from ese.errors import DamagedFile, KeyNotFound
from ese.pipeline.decryption import check_key_was_not_reused
from ese.pool import Keys


def open_frames(job: Decryption, reader: ContainerReader, workers: Workers, pool: Keys) -> Iterator[Head]:
    """Yields each head once its frame has passed every check."""
    running: deque[tuple[Head, Future[TaskResult[None]]]] = deque()

    def finish(leaving: int) -> Iterator[Head]:
        while len(running) > leaving:
            head, future = running.popleft()
            try:
                workers.result(future)
            except BaseException:
                running.clear()
                raise
            check_key_was_not_reused(reader.header, head, pool)
            yield head

    offset = HEADER_BYTES
    carriers: tuple[Placed, ...] = ()
    try:
        for head in reader.heads():
            frame = Placed(head, offset + len(head.encode()))
            offset += head.frame_bytes
            with located(job.name, head.links.number):
                key = pool.locate(head.tag_key, [reader.header.seal_key, *head.pad_key])
            running.append((head, workers.submit(partial(job.open, frame, carriers, key))))
            if head.public_bytes:
                carriers += (frame,)
            # No frame may use a part of X until the frame that adds it has verified.
            yield from finish(0 if head.public_bytes else workers.window)
    except (DamagedFile, KeyNotFound):
        yield from finish(0)  # a fault in an earlier frame comes first
        raise
    yield from finish(0)
