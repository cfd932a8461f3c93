"""One site's steps: fill, collect and confirm. Each can be repeated, so a crash strands nothing."""

import random
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import NamedTuple, Self

from ese.errors import DamagedFile, KeySeenBefore, UsageError
from ese.keyranges import ID_BYTES
from ese.limits import MAX_MANIFEST_BLOCKS
from ese.link import formats
from ese.link.folder import Folder
from ese.link.formats import Answer, Offer
from ese.link.gathering import Gathering
from ese.link.memory import Memory, remembered
from ese.pool import KeyPool, keys_of
from ese.pool.fed.ownership import warn
from ese.pool.fed.stock import OVERHEAD_BYTES
from ese.pool.store.database import check_not_moved
from ese.sources.interface import KeyGone, KeySource, SourceError, SourceMisconfigured, SourceUnavailable
from ese.storage.files import file_errors
from ese.storage.locks import locked
from ese.system.wiping import wiped
from ese.text import StrPath, format_size, parse_size, shown

_LEAST_BLOCK_BYTES, _MOST_BLOCK_BYTES = 64 << 10, 256 << 10
_LOSSES_THAT_TELL = 2  # one may be a crash or a lost reply
_WRONG_TAGS_ALLOWED = 3
_CHECKED_WITH_A_BLOCK = 2048  # blocks of the stock that the manifest of one block asks about
_CHECK_MINUTES = 10  # after which a sender that draws no key asks about its stock all the same
_RETRY_PAUSES = (0.1, 0.5, 2, 5)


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
        self._gathering = Gathering()
        self._opened = ExitStack()
        with remembered(pool.path, report) as memory:
            self._site = bytes.fromhex(memory.site)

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
        with remembered(self.pool.path, self._report) as memory:
            return True if told else memory.one_batch

    def relearn(self) -> None:
        """Forget what the source has shown of `one_batch`, and find out again."""
        with remembered(self.pool.path, self._report) as memory:
            memory.one_batch, memory.probe, memory.losses = None, None, 0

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

    def _fill_block(self, wanted: int) -> int:
        if not wanted:
            return 0
        with self._alone("fill"):
            self._stock.make_ready(self._report)
            held, one_batch = self._stock.level(), self.one_batch
            short = wanted - held.stock_bytes - held.pending_bytes
            if short <= 0 or (one_batch and held.pending_bytes):
                return 0
            size = OVERHEAD_BYTES + min(max(short, min(wanted, _LEAST_BLOCK_BYTES)), _MOST_BLOCK_BYTES)
            try:
                if one_batch:
                    self._gathering = Gathering()
                    if self._gathering.draw(self._source, size) and not self._gathering.is_block:
                        raise SourceUnavailable(
                            f"the source keeps one batch, and gave one of {OVERHEAD_BYTES} bytes or less, "
                            "which makes no block; ask for larger keys, or more in a request"
                        )
                else:
                    self._gathering.gather(self._source, size)
            finally:
                added = self._close_block()
        return added

    def _pending(self) -> dict[bytes, bytes]:
        """Each block that waits for its receipt, with a record of the keys that make it."""
        return {block.id: block.key_ids for block in self._stock.pending()}

    def manifest(self) -> bytes:
        """The list of all pending blocks, for the peer's `collect`. It holds no secret."""
        return self._manifest(self._pending().values(), MAX_MANIFEST_BLOCKS)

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
        self._check_may_settle()
        return sum(map(self._stock.drop, self._pending()))

    def collect(self, manifest: bytes) -> Collection:
        """Fetch the key of the peer's manifest, which will only decrypt, and make its receipt.

        Send the receipt even if the result has a `failure`, then call this again for the rest.
        """
        sender, offers, stocked = formats.read_manifest(manifest)
        if sender == self._site or any(self._stock.role(o.block) not in (None, "received") for o in offers):
            raise UsageError("this is the pool's own manifest; the other site must collect it")
        answers: list[Answer] = []
        added, failure = 0, None
        for offer in offers:
            with self._alone("collect"):
                try:
                    if not self._stock.role(offer.block):
                        with wiped(self._fetch(offer)) as material:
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
        return Collection(receipt, added, lost, failure)

    def confirm(self, receipt: bytes) -> Confirmation:
        """Make spendable the blocks that the peer proves it holds, and drop those that it lost.

        A wrong tag raises DamagedFile, after the other blocks are settled. Stock that the peer no
        longer holds, as after a restore, is withheld and reported.
        """
        _, answers, missing, held = formats.read_receipt(receipt)
        if answers and all(self._stock.role(answer.block) in (None, "received") for answer in answers):
            raise UsageError(
                "this receipt is for another pool; confirm it at the site that wrote the manifest"
            )
        self._check_may_settle()
        confirmed, lost, forged = 0, 0, None
        with remembered(self.pool.path, self._report) as memory:
            sizes = {block.id: block.key_bytes for block in self._stock.pending()}
            # Only the true peer has a pending block's tag, and a receipt that comes twice has none.
            is_new = any(block in sizes and self._stock.is_tag_of(block, tag) for block, tag in answers)
            self._follow_peer(missing, held if is_new else [])
            memory.heard = _minute()
            for block, tag in answers:
                try:
                    if tag is None:
                        lost += self._stock.drop(block)
                    elif self._stock.confirm(block, tag):
                        confirmed += sizes.get(block, 0)
                        if memory.one_batch is None and memory.probe == block.hex():
                            memory.one_batch = False
                    memory.wrong_tags.pop(block.hex(), None)
                except DamagedFile as error:
                    forged = error
                    self._doubt(block, memory)
            self._note_losses(lost, memory)
        if forged:
            raise forged
        return Confirmation(confirmed, lost)

    def exchange(self, folder: StrPath, level: int | str) -> int:
        """One round in both directions, through a `folder` that both sites see. Call it repeatedly.

        It confirms receipts, answers manifests, and draws at most one block towards `level`.
        Returns that block's bytes, or 0 if there is nothing to draw just now.
        """
        wanted, files = parse_size(level), Folder(folder, self._site, self._report)
        if wanted:
            self._stock.make_ready(self._report)
        self._check_may_settle()
        files.take_receipts(self.confirm)
        try:
            files.answer_manifests(lambda manifest: self.collect(manifest).receipt)
            # Until it is known that batches survive, more blocks on their way may only be more to lose.
            return 0 if self.one_batch is None and self._is_probing() else self._fill_block(wanted)
        finally:
            files.offer_blocks(
                self._pending() or self._check_if_due(),
                lambda record: self._manifest(filter(None, [record]), _CHECKED_WITH_A_BLOCK),
            )

    def _check_may_settle(self) -> None:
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

    def _check_if_due(self) -> dict[bytes, bytes]:
        """Stands in for a pending block, so that a manifest with no record goes out."""
        with remembered(self.pool.path, self._report) as memory:
            due = abs(_minute() - memory.heard) > _CHECK_MINUTES
        return {bytes(ID_BYTES): b""} if due and self._stock.confirmed() else {}

    def _is_probing(self) -> bool:
        pending = self._pending()
        with remembered(self.pool.path, self._report) as memory:
            return bytes.fromhex(memory.probe or "") in pending

    def _close_block(self) -> int:
        gathered = self._gathering
        if not gathered.is_block:
            return 0
        self._gathering = Gathering()
        offer = Offer.of(bytes(gathered.material[:ID_BYTES]), len(gathered.material), list(gathered.ids))
        with wiped(gathered.material) as material:
            self._stock.add(material, "pending", physical=self._source.physical, key_ids=offer.record())
        with remembered(self.pool.path, self._report) as memory:
            if memory.one_batch is None and gathered.batches > 1:
                memory.probe = offer.block.hex()
        return offer.size - OVERHEAD_BYTES

    def _fetch(self, offer: Offer) -> bytearray:
        """A source keeps what arrived before a passing failure, so it is asked again while that lasts."""
        ids, pauses = offer.ids(), list(_RETRY_PAUSES)
        while True:
            try:
                keys = self._source.keys_by_id(ids)
                break
            except SourceUnavailable:
                if not pauses:
                    raise
                time.sleep(pauses.pop(0))
            except SourceMisconfigured:
                raise
            except SourceError as error:  # whatever was in a bad reply has been handed out
                raise KeyGone(str(error)) from None
        if not all(name in keys for name in ids):
            raise KeyGone("the source lacks some of its keys; the sender must fill again")
        material = bytearray().join(keys[name] for name in ids)
        if not OVERHEAD_BYTES < len(material) == offer.size or material[:ID_BYTES] != offer.block:
            raise KeyGone("the source has other key under its ids; check that both sites are on one link")
        return material

    def _doubt(self, block: bytes, memory: Memory) -> None:
        """A block that the peer holds wrongly would otherwise count towards the level for ever."""
        memory.wrong_tags[block.hex()] = memory.wrong_tags.get(block.hex(), 0) + 1
        if memory.wrong_tags[block.hex()] >= _WRONG_TAGS_ALLOWED:
            del memory.wrong_tags[block.hex()]
            self._stock.drop(block)

    def _note_losses(self, lost: int, memory: Memory) -> None:
        if lost:
            self._report(f"the other site could not collect {lost} of the blocks, so they were dropped")
        if memory.one_batch is None:
            memory.losses += lost
            if memory.losses >= _LOSSES_THAT_TELL:
                memory.one_batch = True
                self._report(
                    "the key manager seems to keep only one batch, so each fill now waits for its receipt; "
                    "`ese pool fill --relearn` tries it again"
                )

    @contextmanager
    def _alone(self, step: str) -> Iterator[None]:
        with ExitStack() as lock:
            with file_errors(self.pool.path, "lock"):
                check_not_moved(self.pool.path)  # before the source hands out key that cannot be kept
                lock.enter_context(locked(self.pool.path / f"{step}.lock"))
            yield


def _minute() -> int:
    return int(time.time()) // 60
