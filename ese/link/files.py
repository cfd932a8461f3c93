"""Manifests and receipts as files: named by the user, or passed through a shared folder."""

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ese.errors import DamagedFile, FileError, UsageError
from ese.limits import MAX_MANIFEST_BYTES
from ese.link.formats import MANIFEST, RECEIPT, kind_of
from ese.pool import KeyPool, keys_of
from ese.storage.files import NameTaken, file_errors, new_file
from ese.storage.names import descriptor_named
from ese.text import StrPath, shown

_MODE = 0o666  # less the umask: there is no secret in them, and another user may carry them
_NAME = re.compile(rf"([0-9a-f]{{16}})-([0-9a-f]{{32}})\.({MANIFEST}|{RECEIPT})")
_ASK_AGAIN_SECONDS = 600
_STALE_SECONDS = 24 * 3600


def read_file(path: StrPath) -> bytes:
    with file_errors(path, "read"), Path(path).open("rb") as file:
        data = bytearray()
        while len(data) <= MAX_MANIFEST_BYTES and (piece := file.read(1 << 20)):
            data += piece
            if not kind_of(bytes(data[:64])):
                break
        return bytes(data)


def contents(given: bytes | StrPath) -> bytes:
    return read_file(given) if isinstance(given, str | os.PathLike) else given


def check_replaceable(path: StrPath, kind: str, pool: KeyPool) -> None:
    """A manifest or receipt can always be written again, so a newer may replace it. Nothing else may go."""
    keys_of(pool).check_output(os.fspath(path))
    if descriptor_named(path):
        return
    with file_errors(path, "write"):
        if not Path(path).parent.is_dir() or Path(path).is_dir():
            raise FileError(f"cannot write {shown(path)}; name a file in a folder that exists")
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                if (start := file.read(64)) and kind_of(start) != kind:
                    raise FileError(f"{shown(path)} exists and is not a {kind}; choose another name with -o")


def write_file(path: StrPath, data: bytes, *, replace: bool = True) -> None:
    with new_file(path, force=replace, mode=_MODE) as file, file_errors(path, "write"):
        file.write(data)


class Folder:
    """One that both sites see.

    Each block has its own two files, SENDER-BLOCK.manifest and SENDER-BLOCK.receipt, and a name always stands
    for the same question or answer. So a file may arrive late or twice, and a lost one is written again.
    """

    def __init__(self, path: StrPath, site: bytes, report: Callable[[str], object]) -> None:
        self._path, self._site, self._report = Path(path), site.hex(), report

    def take_receipts(self, confirm: Callable[[bytes], object]) -> None:
        for file, sender, _ in self._files(RECEIPT):
            if sender == self._site:
                if self._use(file, confirm):
                    _remove(file.with_suffix(f".{MANIFEST}"))
                    _remove(file)
            elif _age(file) > _STALE_SECONDS:  # not every sync carries the sender's deletions
                _remove(file)

    def answer_manifests(self, receipt_for: Callable[[bytes], bytes]) -> None:
        for file, sender, _ in self._files(MANIFEST):
            if sender == self._site:
                continue

            def answer(manifest: bytes, file: Path = file) -> None:
                _publish(file.with_suffix(f".{RECEIPT}"), receipt_for(manifest))

            if self._use(file, answer):
                _remove(file)

    def offer_blocks(self, pending: Mapping[bytes, bytes], manifest_of: Callable[[bytes], bytes]) -> None:
        """`pending` has each waiting block's record, of which `manifest_of` makes a manifest."""
        listed = {block: file for file, sender, block in self._files(MANIFEST) if sender == self._site}
        for block, record in pending.items():
            file = self._path / f"{self._site}-{block.hex()}.{MANIFEST}"
            # A new time makes a sync send it again, in case it or its receipt was lost on the way.
            due = listed.pop(block.hex(), None) is None or _age(file) > _ASK_AGAIN_SECONDS
            if due and not file.with_suffix(f".{RECEIPT}").exists():
                _publish(file, manifest_of(record))
        for file in listed.values():
            _remove(file)

    def _files(self, kind: str) -> Iterator[tuple[Path, str, str]]:
        with file_errors(self._path, "read the folder"):
            files = sorted(self._path.iterdir())
        for file in files:
            match = _NAME.fullmatch(file.name)
            if match and match[3] == kind and file.is_file() and not file.is_symlink():
                yield file, match[1], match[2]

    def _use(self, file: Path, step: Callable[[bytes], object]) -> bool:
        """Whether the file is done with. A bad one stays for a while, since a sync may be writing it."""
        try:
            data = read_file(file)
        except FileError as error:
            if file.exists():
                self._report(str(error))
            return False
        try:
            step(data)
        except (DamagedFile, UsageError) as error:
            self._report(f"{shown(file)}: {error}")
            return _age(file) > _ASK_AGAIN_SECONDS
        return True


def _publish(file: Path, data: bytes) -> None:
    """Others write here, so never through a link of theirs."""
    _remove(file)
    with suppress(NameTaken):  # another process has just written the same, and it may be taken already
        write_file(file, data, replace=False)


def _remove(file: Path) -> None:
    with file_errors(file, "remove"):
        file.unlink(missing_ok=True)


def _age(file: Path) -> float:
    with suppress(OSError):
        return time.time() - file.stat().st_mtime
    return 0
