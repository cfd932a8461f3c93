"""What a batch says about each file."""

from dataclasses import dataclass
from pathlib import Path

from ese.errors import Error
from ese.report import Report
from ese.storage.files import is_folder
from ese.storage.names import joined
from ese.text import quoted
from ese.walking import Skip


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

    def redo_advice(self) -> str:
        """The command's arguments that make this output anew. A bare --force would replace all others too."""
        output = str(self.output)
        folder = joined(Path(output).parent)
        where = f"-o {quoted(output)}" if is_folder(folder) else f"--output-dir {quoted(folder)}"
        return f"`{quoted(self.file)} {where} --resume --force` and your other options"
