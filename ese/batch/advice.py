"""Advice on one output of a batch. A bare --force would replace all the others too."""

from pathlib import Path

from ese.storage.files import is_folder
from ese.storage.names import joined
from ese.text import quoted


def just_this(file: str, output: str) -> str:
    """Arguments that make this output anew, and touch no other."""
    folder = joined(Path(output).parent)
    where = f"-o {quoted(output)}" if is_folder(folder) else f"--output-dir {quoted(folder)}"
    return f"`{quoted(file)} {where} --resume --force` and your other options"
