"""Kinds of content, known by a file's first bytes. Each says how a chunk packs and what earns credit."""

from collections.abc import Callable

from ese.kinds import dicom, fastq, general, gzip
from ese.kinds.interface import Context, Kind

# Each gets the file's first chunk, which may be empty or as short as 1 KiB. The first to answer wins.
_RECOGNISERS: list[Callable[[memoryview, Context], Kind | None]] = [
    dicom.recognise,
    gzip.recognise,
    fastq.recognise,
]


def recognise(start: memoryview, job: Context) -> Kind:
    for recogniser in _RECOGNISERS:
        if kind := recogniser(start, job):
            return kind
    return general.General(job) if job.assess_general else general.Uncredited(start, job)
