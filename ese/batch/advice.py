"""Advice on one output of a batch. A bare --force would replace all the others too."""

import shlex
from pathlib import Path

from ese.system.files import is_folder, shown
from ese.system.paths import joined


def just_this(file: str, output: str) -> str:
    """Arguments that make this output anew, and touch no other."""
    folder = joined(Path(output).parent)
    where = f"-o {_quoted(output)}" if is_folder(folder) else f"--output-dir {_quoted(folder)}"
    return f"`{_quoted(file)} {where} --resume --force` and your other options"


def _quoted(path: str) -> str:
    if path.startswith("-"):
        path = f"./{path}"
    if shown(path) == path:
        return shlex.quote(path)
    return "$'" + shown(path.replace("\\", "\\\\").replace("'", "\\'")) + "'"
