"""Any other content. One file cannot show its entropy, so it earns credit only if the user asks for that."""

from fractions import Fraction

from ese import packers
from ese.estimators.interface import Evidence, refusal
from ese.kinds.interface import Context, Examined
from ese.kinds.opaque import MUST_SHRINK_TO, opaque_bytes
from ese.kinds.screening import Screen, is_tar, misleading_content

MARGIN = Fraction(60, 100)

_KIND = "general"
_MOST_OPAQUE = Fraction(1, 5)  # of the packed size; the margin covers less
_LEAST_BYTES = 256  # less can save no key


def why_uncredited(start: memoryview) -> Evidence:
    if is_tar(start):
        return refusal(_KIND, "it is a tar archive", "DICOM and FASTQ files earn theirs with encrypt -r")
    if content := misleading_content(start):
        return refusal(_KIND, f"it is {content}")
    return refusal(_KIND, "ese does not read it as an instrument's output (DICOM or FASTQ)")


class Uncredited:
    """The default: packed, for a one-time pad."""

    in_order = False

    def __init__(self, start: memoryview, job: Context) -> None:
        self._job = job
        self._refusal = why_uncredited(start)

    def skim(self, data: memoryview, offset: int) -> bool:
        return True

    def examine(self, chunk: memoryview, offset: int, last: bool) -> Examined:
        return Examined(packers.pack(chunk, self._job.threads, self._job.buffers), self._refusal)


class General:
    """With --credit-general: all of it counts, unless it may hold far less than a compressor shows."""

    def __init__(self, job: Context) -> None:
        self._job = job
        self._screen = Screen()

    @property
    def in_order(self) -> bool:
        return self._screen.is_tar

    def skim(self, data: memoryview, offset: int) -> bool:
        self._screen.objection(data, offset)
        return True

    def examine(self, chunk: memoryview, offset: int, last: bool) -> Examined:
        packed = packers.pack(chunk, self._job.threads, self._job.buffers)
        return Examined(packed, self._evidence(chunk, offset, len(packed.data)))

    def _evidence(self, chunk: memoryview, offset: int, packed_bytes: int) -> Evidence:
        from ese.estimators.general import ESTIMATORS

        if objection := self._screen.objection(chunk, offset):
            return refusal(_KIND, objection)
        if len(chunk) < _LEAST_BYTES:
            reason = "a chunk is too short to judge"
        elif packed_bytes > MUST_SHRINK_TO * len(chunk):
            reason = "a chunk hardly shrinks"
        elif opaque_bytes(chunk) > _MOST_OPAQUE * packed_bytes:
            reason = "much of a chunk looks compressed or encrypted, perhaps as base64 or hex"
        else:
            trials = [estimator.on(chunk) for estimator in ESTIMATORS]
            return Evidence(_KIND, MARGIN, chunk, sizes={"as packed": packed_bytes}, trials=trials)
        return refusal(_KIND, reason, material=chunk)
