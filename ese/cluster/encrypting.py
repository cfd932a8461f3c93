"""The coordinator's side of one encryption: lease in order, and join the workers' frames in order."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from copy import deepcopy
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from ese.cluster.storage import Workspace, read_at
from ese.cluster.tasks import Encryption
from ese.cluster.workers import TaskResult, Workers
from ese.container.chain import Chain
from ese.container.layout import Head
from ese.errors import Error
from ese.estimators.credit import Assessment, Credit
from ese.estimators.interface import no_credit_note
from ese.options import SMALL_BIAS, Options
from ese.pipeline.encryption import ContainerWriter
from ese.pipeline.packing import Outline
from ese.pipeline.supplies import check_supplies
from ese.pool import Keys
from ese.storage.streams import Source
from ese.text import shown

_MOST_LOSSES = 3  # of one frame; each costs its key
_LOST = no_credit_note("a chunk was encrypted again after its worker was lost")


class _Attempt(NamedTuple):
    survey: str
    outline: Outline
    credit: Credit
    head: Head
    future: Future[TaskResult[bool]]


class ClusterEncryptor:
    def __init__(
        self, job: Encryption, workspace: Workspace, workers: Workers, pool: Keys, writer: ContainerWriter
    ) -> None:
        self._job = job
        self._workspace = workspace
        self._workers = workers
        self._pool = pool
        self._writer = writer
        self._leaser = writer.leaser
        self._leased = Chain()
        self._written = Chain()
        self._attempts: deque[_Attempt] = deque()  # the frames between those two
        self._shared_public_bytes = 0

    def run(self, source: Source, options: Options) -> None:
        surveys, credit = self._surveys(), Credit()
        ahead: list[str] = []

        def pack_ahead(count: int) -> list[Outline]:
            ahead.extend(islice(surveys, count))
            return [self._workspace.load(survey).outline for survey in ahead]

        check_supplies(source, self._pool, options, pack_ahead)
        for number, survey in enumerate(chain(ahead, surveys)):
            outline, _, worker = self._workspace.load(survey)
            head, credit = self._leaser.lease(outline, self._leased.links, credit)
            self._attempts.append(self._start(survey, outline, credit, head, worker))
            self._leased.advance(head)
            # Frame 0's lease holds the file's key, so no other frame starts until that one is safe.
            most = 0 if number == 0 or outline.last else self._workers.window
            while self._attempts and (len(self._attempts) > most or self._attempts[0].future.done()):
                self._write_next()

    def _surveys(self) -> Iterator[str]:
        job = self._job
        step = job.chunks if job.needs_order() else 1
        ahead: deque[Future[TaskResult[list[str]]]] = deque()
        for number in range(0, job.chunks, step):
            ahead.append(
                self._workers.submit(partial(job.survey, self._workspace, range(number, number + step)))
            )
            while len(ahead) > self._workers.window:
                yield from self._workers.result(ahead.popleft())
        for future in ahead:
            yield from self._workers.result(future)

    def _start(
        self, survey: str, outline: Outline, credit: Credit, head: Head, near: str | None = None
    ) -> _Attempt:
        if more := self._leaser.public_for(head)[self._shared_public_bytes :]:
            self._workspace.add_public(more)
            self._shared_public_bytes += len(more)
        header = self._leaser.header
        key = self._pool.locate(head.tag_key, [header.seal_key, *head.pad_key])
        future = self._workers.submit(
            partial(self._job.seal, self._workspace, survey, header, head, key), near
        )
        return _Attempt(survey, outline, credit, head, future)

    def _write_next(self) -> None:
        losses = 0
        while not self._workers.result(self._attempts[0].future):
            if (losses := losses + 1) == _MOST_LOSSES:
                raise Error(
                    f"workers were lost {losses} times on one chunk of {shown(self._job.source.path)}; "
                    "give them more memory, or use a smaller --chunk"
                )
            self._replace_first()
        survey, outline, credit, head, _ = self._attempts.popleft()
        frame = read_at(self._workspace.frame(head.nonce), 0, head.frame_bytes)
        self._writer.write(head, [frame], outline, credit)
        self._workspace.discard(survey, head.nonce)
        self._written.advance(head)

    def _replace_first(self) -> None:
        """A new frame may differ in length. Then the later ones whose links it moves are replaced too."""
        self._leased = deepcopy(self._written)
        for position, attempt in enumerate(list(self._attempts)):
            if position == 0 or attempt.head.links != self._leased.links:
                self._attempts[position] = self._again(attempt)
            self._leased.advance(self._attempts[position].head)

    def _again(self, lost: _Attempt) -> _Attempt:
        credit = lost.credit
        unseen = self._workspace.cancel(lost.head.nonce)
        # Two public-string pads over one X differ by X·(k + k′), which tells nothing of the data.
        # The sum of two small-bias pads gives both away, so the second must be a one-time pad.
        if not unseen and self._leaser.header.scheme == SMALL_BIAS:
            credit = Credit(repeated_bits=credit.repeated_bits + credit.entropy_bits, note=_LOST)
        settled = lost.outline._replace(assessment=Assessment(credit.entropy_bits))
        head, _ = self._leaser.lease(settled, self._leased.links, Credit())
        return self._start(lost.survey, lost.outline, credit, head)
