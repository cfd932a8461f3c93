"""Tells paths from URLs, which ese cannot open."""

import os
import re
from pathlib import PurePath

from ese.errors import UsageError

# One slash is enough, because `Path` turns s3://bucket into s3:/bucket.
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)(:[A-Za-z0-9+.-]*)*:/")


def check_not_url(path: str | os.PathLike[str]) -> None:
    """Call this on a path as the user gave it: `Path` drops the ./ that marks a folder named `s3:`."""
    if url := _URL.match(os.fsdecode(path)):  # only the scheme is shown, as the rest may hold a password
        raise UsageError(
            f"{url[1]}://... is a URL, which ese cannot open; "
            "name a local path or use a pipe, and put ./ before a folder that has such a name"
        )


def looks_like_url(path: str | os.PathLike[str]) -> bool:
    return bool(_URL.match(os.fsdecode(path)))


def joined(*parts: str | os.PathLike[str]) -> str:
    """As `Path` joins and tidies them, but never so that the result looks like a URL."""
    path = str(PurePath(*parts))
    return f"./{path}" if looks_like_url(f"{path}/") else path
