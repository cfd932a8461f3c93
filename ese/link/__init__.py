"""Two sites that stock their pools from one link. docs/qkd.md has the steps and the formats.

Each step can be repeated, so a crash strands no key.
"""

import os
import random
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from ese.errors import DamagedFile, KeySeenBefore, UsageError
from ese.keyranges import ID_BYTES
from ese.limits import MAX_MANIFEST_BLOCKS
from ese.link import formats
from ese.link.blocks import BlockBuilder, fetch_block
from ese.link.files import Folder, check_replaceable, contents, write_file
from ese.link.formats import Answer, Offer
from ese.link.notes import LinkNotes, locked_notes
from ese.pool import KeyPool, keys_of
from ese.pool.fed.ownership import warn
from ese.pool.fed.stock import OVERHEAD_BYTES
from ese.pool.store.database import check_not_moved
from ese.sources import KeyGone, KeySource, SourceError, SourceMisconfigured, SourceUnavailable
from ese.storage.files import file_errors
from ese.storage.locks import locked
from ese.system.wiping import wiped
from ese.text import StrPath, format_size, parse_size, shown

_LEAST_BLOCK_BYTES, _MOST_BLOCK_BYTES = 64 << 10, 256 << 10
_LOSSES_MEANING_ONE_BATCH = 2  # one may be a crash or a lost reply
_WRONG_TAGS_ALLOWED = 3
_CHECKED_WITH_A_BLOCK = 2048  # blocks of the stock that the manifest of one block asks about
_CHECK_MINUTES = 10  # after which a sender that draws no key asks about its stock all the same
_IDLE_SECONDS, _OUTAGE_SECONDS = 0.25, 5


class Collection(NamedTuple):
    """What `Link.collect` did."""

    receipt: bytes
    key_bytes: int  # new to the pool
    lost_blocks: int
    failure: SourceError | None  # that stopped it; the receipt answers for the blocks before


class Confirmation(NamedTuple):
    """What `Link.confirm` did."""

    key_bytes: int  # that became spendable
    lost_blocks: int


class Link:
    """One site's end of a key link: a fed pool and its source. Use it in `with`, one for each thread.

    The source is the one that the pool was opened with, or else the key manager in its settings. The sender
    calls `fill` and `manifest`, the receiver `collect`, and the sender `confirm`; `exchange` does all four.
    `report` is told of each problem that does not stop the work, and by default logs it to "ese".
    """

    def __init__(self, pool: KeyPool, report: Callable[[str], object] = warn) -> None:
        self._report = report
        self.pool, self._stock = pool, keys_of(pool).stock
        self._builder = BlockBuilder()
        self._opened = ExitStack()
        with locked_notes(pool.path, report) as notes:
            self._site = bytes.fromhex(notes.site)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._opened.close()

    @cached_property
    def _source(self) -> KeySource:
        if self.pool.source is not None:
            return self.pool.source
        from ese.sources.etsi import Etsi014, Settings

        if (settings := self._stock.settings) is None:
            raise UsageError(
                f"the pool {shown(self.pool.path)} has no key manager; "
                "use `ese pool fill --from FILE`, or give it one with `ese pool connect`"
            )
        return self._opened.enter_context(Etsi014(Settings.from_json(settings)))

    @property
    def one_batch(self) -> bool | None:
        """Whether a new batch destroys one that the peer has not collected. None until that is known."""
        told = getattr(self._source, "one_batch", False)
        with locked_notes(self.pool.path, self._report) as notes:
            return True if told else notes.one_batch

    def relearn(self) -> None:
        """Forget what the source has shown of `one_batch`, and find out again."""
        with locked_notes(self.pool.path, self._report) as notes:
            notes.one_batch, notes.probe, notes.losses = None, None, 0

    def fill(self, level: int | str, progress: Callable[[int], object] | None = None) -> int:
        """Draw until stock and pending key reach `level`, or the source is dry. Returns the bytes added.

        They are pending until `confirm`. `progress` is told the size of each block once it is stored.
        """
        wanted, total = parse_size(level), 0
        while added := self._fill_block(wanted):
            total += added
            if progress:
                progress(added)
        return total

    def keep_filled(self, level: int | str, manifest: StrPath) -> None:
        """Fill until interrupted, and keep the file `manifest` up to date. Outages are only reported."""
        self.check_manifest_path(manifest)
        listed: set[bytes] = set()

        def publish(*_: object) -> None:
            nonlocal listed
            pending = set(self._pending())
            if pending - listed or (pending and not Path(manifest).exists()):
                listed = pending
                write_file(manifest, self.manifest())

        def step() -> int:
            try:
                return self.fill(level, publish)
            finally:  # a block that was cut short is pending too
                publish()

        self._repeat(step)

    def _repeat(self, step: Callable[[], int]) -> None:
        while True:
            try:
                if not step():
                    time.sleep(_IDLE_SECONDS)
            except SourceMisconfigured:
                raise
            except SourceError as error:
                self._report(str(error))
                time.sleep(_OUTAGE_SECONDS)

    def _fill_block(self, wanted: int) -> int:
        if not wanted:
            return 0
        with self._locked("fill"):
            self._stock.make_ready(self._report)
            held, one_batch = self._stock.level(), self.one_batch
            short = wanted - held.stock_bytes - held.pending_bytes
            if short <= 0 or (one_batch and held.pending_bytes):
                return 0
            size = OVERHEAD_BYTES + min(max(short, min(wanted, _LEAST_BLOCK_BYTES)), _MOST_BLOCK_BYTES)
            try:
                if one_batch:
                    self._builder = BlockBuilder()
                    if self._builder.draw(self._source, size) and not self._builder.is_block:
                        raise SourceUnavailable(
                            f"the source keeps one batch, and gave one of {OVERHEAD_BYTES} bytes or less, "
                            "which makes no block; ask for larger keys, or more in a request"
                        )
                else:
                    self._builder.gather(self._source, size)
            finally:
                added = self._close_block()
        return added

    def _pending(self) -> dict[bytes, bytes]:
        """Each block that waits for its receipt, with a record of the keys that make it."""
        return {block.id: block.key_ids for block in self._stock.pending()}

    def manifest(self) -> bytes:
        """The list of all pending blocks, for the peer's `collect`. It holds no secret."""
        return self._manifest(self._pending().values(), MAX_MANIFEST_BLOCKS)

    def write_manifest(self, path: StrPath) -> bool:
        """Write it to a file, unless it would list no block at all. Returns whether it did."""
        self.check_manifest_path(path)
        if lists_blocks := bool(self._pending() or self._stock.confirmed()):
            write_file(path, self.manifest())
        return lists_blocks

    def check_manifest_path(self, path: StrPath) -> None:
        """Raise now if `write_manifest` would refuse `path`."""
        check_replaceable(path, formats.MANIFEST, self.pool)

    def _manifest(self, records: Iterable[bytes], most_checked: int) -> bytes:
        """It also asks whether the peer still holds the stock, which a restore there may have lost."""
        stocked = self._stock.confirmed()
        if len(stocked) > most_checked:
            # A restore loses the newest blocks. Each that is found missing brings a manifest with new picks.
            half = most_checked // 2
            stocked = random.sample(stocked[:-half], half) + stocked[-half:]
        return formats.write_manifest(self._site, records, stocked)

    def abandon(self) -> int:
        """Destroy all pending key, for when its receipts will never come. Returns the number of blocks."""
        self._check_owns_pending()
        return sum(map(self._stock.drop, self._pending()))

    def collect(self, manifest: bytes | StrPath, output: StrPath | None = None) -> Collection:
        """Fetch the key of the peer's manifest, which will only decrypt, and make its receipt.

        The receipt is also written to `output`. Send it even if the result has a `failure`, then call
        this again for the rest.
        """
        if output is not None:
            check_replaceable(output, formats.RECEIPT, self.pool)
        sender, offers, stocked = formats.read_manifest(contents(manifest))
        if sender == self._site or any(self._stock.role(o.block) not in (None, "received") for o in offers):
            raise UsageError("this is the pool's own manifest; the other site must collect it")
        answers: list[Answer] = []
        added, failure = 0, None
        for offer in offers:
            with self._locked("collect"):
                try:
                    if not self._stock.role(offer.block):
                        with wiped(fetch_block(self._source, offer)) as material:
                            self._stock.add(material, "receive", physical=self._source.physical)
                        added += offer.size - OVERHEAD_BYTES
                    answers.append(Answer(offer.block, self._stock.receipt_tag(offer.block)))
                except (KeyGone, KeySeenBefore) as error:
                    self._report(f"block {offer.block.hex()} is lost: {error}")
                    answers.append(Answer(offer.block, None))
                except SourceError as error:
                    failure = error
                    break
        if failure and not answers:
            raise failure
        lost = sum(answer.tag is None for answer in answers)
        missing = self._stock.not_received(stocked)
        receipt = formats.write_receipt(self._site, answers, missing, sorted({*stocked} - {*missing}))
        if output is not None:
            write_file(output, receipt)
        return Collection(receipt, added, lost, failure)

    def confirm(self, receipt: bytes | StrPath) -> Confirmation:
        """Make spendable the blocks that the peer proves it holds, and drop those that it lost.

        A wrong tag raises DamagedFile, after the other blocks are dealt with. Stock that the peer no
        longer holds, as after a restore, is withheld and reported.
        """
        _, answers, missing, held = formats.read_receipt(contents(receipt))
        if answers and all(self._stock.role(answer.block) in (None, "received") for answer in answers):
            raise UsageError(
                "this receipt is for another pool; confirm it at the site that wrote the manifest"
            )
        self._check_owns_pending()
        confirmed, lost, forged = 0, 0, None
        with locked_notes(self.pool.path, self._report) as notes:
            sizes = {block.id: block.key_bytes for block in self._stock.pending()}
            # Only the true peer has a pending block's tag, and a receipt that comes twice has none.
            is_new = any(block in sizes and self._stock.is_tag_of(block, tag) for block, tag in answers)
            self._follow_peer(missing, held if is_new else [])
            notes.heard = _minute()
            for block, tag in answers:
                try:
                    if tag is None:
                        lost += self._stock.drop(block)
                    elif self._stock.confirm(block, tag):
                        confirmed += sizes.get(block, 0)
                        if notes.one_batch is None and notes.probe == block.hex():
                            notes.one_batch = False
                    notes.wrong_tags.pop(block.hex(), None)
                except DamagedFile as error:
                    forged = error
                    self._count_wrong_tag(block, notes)
            self._note_losses(lost, notes)
        if forged:
            raise forged
        return Confirmation(confirmed, lost)

    def exchange(self, folder: StrPath, level: int | str) -> int:
        """One round in both directions, through a `folder` that both sites see. Call it repeatedly.

        It confirms receipts, answers manifests, and draws at most one block towards `level`.
        Returns that block's bytes, or 0 if there is nothing to draw just now.
        """
        keys_of(self.pool).check_output(os.fspath(folder))
        wanted, files = parse_size(level), Folder(folder, self._site, self._report)
        if wanted:
            self._stock.make_ready(self._report)
        self._check_owns_pending()
        files.take_receipts(self.confirm)
        try:
            files.answer_manifests(lambda manifest: self.collect(manifest).receipt)
            # Until it is known that batches survive, more blocks on their way may only be more to lose.
            return 0 if self.one_batch is None and self._is_probing() else self._fill_block(wanted)
        finally:
            files.offer_blocks(
                self._pending() or self._stock_query_if_due(),
                lambda record: self._manifest(filter(None, [record]), _CHECKED_WITH_A_BLOCK),
            )

    def keep_exchanging(self, folder: StrPath, level: int | str) -> None:
        """Call `exchange` until interrupted. Outages are only reported."""
        self._repeat(lambda: self.exchange(folder, level))

    def _check_owns_pending(self) -> None:
        """A pool that cannot show its right to pending key leaves that key, and its receipts, alone."""
        if self._pending():
            self._stock.make_ready(self._report)

    def _follow_peer(self, missing: list[bytes], held: list[bytes]) -> None:
        withheld, put_back = self._stock.follow_peer(missing, held) if missing or held else (0, 0)
        if withheld:
            self._report(
                f"the other site's pool was restored or replaced, so {format_size(withheld)} of stock that "
                "it lacks is withheld; if a file fails there, send its key with `ese pool export`"
            )
        if put_back:
            self._report(
                f"the other site holds {format_size(put_back)} of withheld key, which is in stock again"
            )

    def _stock_query_if_due(self) -> dict[bytes, bytes]:
        """Stands in for a pending block, so that a manifest with no record goes out."""
        with locked_notes(self.pool.path, self._report) as notes:
            due = abs(_minute() - notes.heard) > _CHECK_MINUTES
        return {bytes(ID_BYTES): b""} if due and self._stock.confirmed() else {}

    def _is_probing(self) -> bool:
        """Whether the block that will show if batches survive still waits for its receipt."""
        pending = self._pending()
        with locked_notes(self.pool.path, self._report) as notes:
            return bytes.fromhex(notes.probe or "") in pending

    def _close_block(self) -> int:
        built = self._builder
        if not built.is_block:
            return 0
        self._builder = BlockBuilder()
        offer = Offer.of(bytes(built.material[:ID_BYTES]), len(built.material), list(built.ids))
        with wiped(built.material) as material:
            self._stock.add(material, "pending", physical=self._source.physical, key_ids=offer.record())
        with locked_notes(self.pool.path, self._report) as notes:
            if notes.one_batch is None and built.batches > 1:
                notes.probe = offer.block.hex()
        return offer.size - OVERHEAD_BYTES

    def _count_wrong_tag(self, block: bytes, notes: LinkNotes) -> None:
        """A block that the peer holds wrongly would otherwise count towards the level for ever."""
        notes.wrong_tags[block.hex()] = notes.wrong_tags.get(block.hex(), 0) + 1
        if notes.wrong_tags[block.hex()] >= _WRONG_TAGS_ALLOWED:
            del notes.wrong_tags[block.hex()]
            self._stock.drop(block)

    def _note_losses(self, lost: int, notes: LinkNotes) -> None:
        if lost:
            self._report(f"the other site could not collect {lost} of the blocks, so they were dropped")
        if notes.one_batch is None:
            notes.losses += lost
            if notes.losses >= _LOSSES_MEANING_ONE_BATCH:
                notes.one_batch = True
                self._report(
                    "the key manager seems to keep only one batch, so each fill now waits for its receipt; "
                    "`ese pool fill --relearn` tries it again"
                )

    @contextmanager
    def _locked(self, step: str) -> Iterator[None]:
        with ExitStack() as lock:
            with file_errors(self.pool.path, "lock"):
                check_not_moved(self.pool.path)  # before the source hands out key that cannot be kept
                lock.enter_context(locked(self.pool.path / f"{step}.lock"))
            yield


def _minute() -> int:
    return int(time.time()) // 60
