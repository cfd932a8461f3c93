"""What a sender has learnt about its link. Losing it costs some key at worst, so it is not in the ledger."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path

from ese.keyranges import ID_BYTES
from ese.link.formats import SITE_BYTES
from ese.pool.store.database import LINK_NOTES
from ese.storage.files import file_errors, new_file
from ese.storage.locks import give_to_folders_owner, locked
from ese.text import shown

_LOCK = "link.lock"


@dataclass
class LinkNotes:
    site: str = field(default_factory=lambda: os.urandom(SITE_BYTES).hex())  # tells own files from the peer's
    one_batch: bool | None = None  # None until the manager has shown it, or the operator has said
    probe: str | None = None  # a pending block of several batches, whose receipt would show that they survive
    heard: int = 0  # the minute of the latest receipt
    losses: int = 0  # blocks lost while `one_batch` was unknown
    wrong_tags: dict[str, int] = field(default_factory=dict)  # by pending block


@contextmanager
def locked_notes(pool: Path, report: Callable[[str], object]) -> Iterator[LinkNotes]:
    """Changes are saved when the block ends."""
    path = pool / LINK_NOTES
    with file_errors(path, "update"), locked(pool / _LOCK):
        notes, saved = LinkNotes(), None
        with suppress(FileNotFoundError):
            if read := _parse(path.read_bytes()):
                notes, saved = read, asdict(read)
            else:
                report(f"{shown(path)} was damaged, and is made anew; no key is lost")
        yield notes
        if asdict(notes) != saved:
            with new_file(path, force=True) as file:
                file.write(json.dumps(asdict(notes)).encode())
            give_to_folders_owner(path)


def _parse(data: bytes) -> LinkNotes | None:
    with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
        stored = json.loads(data)
        notes = LinkNotes(
            **{each.name: stored[each.name] for each in fields(LinkNotes) if each.name in stored}
        )
        if (
            _is_hex(stored["site"], SITE_BYTES)
            and (notes.probe is None or _is_hex(notes.probe, ID_BYTES))
            and isinstance(notes.one_batch, bool | None)
            and all(
                isinstance(count, int) for count in (notes.heard, notes.losses, *notes.wrong_tags.values())
            )
        ):
            return notes
    return None


def _is_hex(text: str, size: int) -> bool:
    return bool(re.fullmatch("[0-9a-f]{2}" * size, text))
