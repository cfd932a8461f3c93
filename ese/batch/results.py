"""What a batch says about each file."""

from dataclasses import dataclass
from enum import StrEnum

from ese.errors import Error
from ese.report import Report


class Skip(StrEnum):
    """Why something was passed over."""

    FINISHED = "finished earlier"
    MOVED = "finished earlier and moved away"
    ENCRYPTED = "encrypted already"
    NOT_ENCRYPTED = "not named .ese"
    REPEATED = "met before in this run"
    LINK = "a symbolic link"
    SPECIAL = "not a regular file"
    DRAFT = "an unfinished output"
    POOL = "the key pool"
    OUTPUT_FOLDER = "the output folder"


@dataclass(frozen=True)
class FileResult:
    """What a batch did with one `file`. Exactly one of `report`, `error` and `skipped` is set.

    `skipped` is a string that gives the reason, such as "finished earlier" or "a symbolic link".
    """

    file: str
    output: str | None = None
    report: Report | None = None
    error: Error | None = None
    skipped: Skip | None = None
    seconds: float = 0.0
