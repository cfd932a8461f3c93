"""Kinds of content, told apart by a file's first bytes. Each decides how to pack and what earns credit."""

import re

from ese.content import general, gzip, reads
from ese.content.codecs import Context
from ese.content.kind import NOT_ASSESSED, Kind
from ese.system.memory import check_room_for_numpy

# Here, because the `dicom` package is slow to import.
_DICOM_OPENING = re.compile(
    rb"(.{128})?DICM"
    rb"|\x02\0[\0-\x02\x10]\0(UL|OB|UI|[\x02-\x40]\0\0\0)"  # file meta information
    rb"|\x08\0[\0-\x20]\0(UL|CS|DA|TM|UI|SH|.\0\0\0)"  # a bare data set
    rb"|\0\x08\0[\0-\x20](UL|CS|DA|TM|UI|SH)",  # the same, big-endian
    re.DOTALL,
)


def recognise(start: memoryview, context: Context, assess: bool = True, credit_general: bool = False) -> Kind:
    """`start` is the file's first chunk, which may be empty or as short as 1 KiB.

    Without `assess` only packed chunks are wanted, so costly evidence may be left out.
    """
    if _DICOM_OPENING.match(start):
        check_room_for_numpy()
        from ese.content.dicom import Dicom

        return Dicom(context, assess)
    unzipped = gzip.unzipped_start(start)
    if reads.holds_fastq(unzipped) and (credit_general or reads.is_fastq(unzipped)):
        return gzip.GzippedFastq(context, None if assess else NOT_ASSESSED)
    if reads.holds_fastq(start):
        # An archive or a log that holds reads packs best as FASTQ, but is general data all the same.
        earns = credit_general or reads.is_fastq(start)
        return reads.Fastq(context, None if earns else general.why_uncredited(start))
    return general.General(context) if credit_general else Kind(context, general.why_uncredited(start))
