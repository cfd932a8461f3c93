"""Recognises DICOM, with or without a preamble. What reads it is slow to import, and waits until needed."""

import re

from ese.kinds.interface import Context, Kind
from ese.system.memory import check_room_for_numpy

_OPENINGS = (
    rb"(.{128})?DICM",
    rb"\x02\0[\0-\x02\x10]\0(UL|OB|UI|[\x02-\x40]\0\0\0)",  # file meta information
    rb"\x08\0[\0-\x20]\0(UL|CS|DA|TM|UI|SH|.\0\0\0)",  # a bare data set
    rb"\0\x08\0[\0-\x20](UL|CS|DA|TM|UI|SH)",  # the same, big-endian
)
_OPENING = re.compile(b"|".join(_OPENINGS), re.DOTALL)


def recognise(start: memoryview, job: Context) -> Kind | None:
    if not _OPENING.match(start):
        return None
    check_room_for_numpy()
    from ese.kinds.dicom_file import Dicom

    return Dicom(job)
