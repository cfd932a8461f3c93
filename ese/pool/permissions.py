"""Keeps a pool usable by its owner after root has worked on it."""

import os
from contextlib import suppress
from pathlib import Path


def give_to_folders_owner(path: Path, folder: Path | None = None) -> None:
    """What a command makes under sudo would otherwise be closed to the pool's own user."""
    if os.geteuid() == 0 and (owned := (folder or path.parent).stat()).st_uid != path.lstat().st_uid:
        with suppress(PermissionError):  # a file server may not trust root
            os.lchown(path, owned.st_uid, owned.st_gid)
