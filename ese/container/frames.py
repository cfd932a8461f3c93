"""Pad, seal and tag one frame, and undo that. Neither needs anything from other frames but X."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, Protocol

from ese import _kernels
from ese.container.layout import FRAME_LENGTH, LABEL_BYTES, Head, Header
from ese.container.sealing import SealingKeys, seal, unseal
from ese.keyranges import KeyRange
from ese.schemes import apply_pad
from ese.system.wiping import wiped


class FrameKeys(Protocol):
    """Gives the key bytes that a frame names, each time in a new buffer that is wiped after use."""

    def read(self, ranges: Iterable[KeyRange]) -> bytearray: ...
    def read_slot(self, slot: KeyRange) -> bytearray: ...
    def read_tag_key(self, slot: KeyRange) -> bytearray: ...


class Content(NamedTuple):
    """What a frame hides."""

    packed: memoryview
    packer: int
    source_bytes: int
    checksum: bytes


class Frame(NamedTuple):
    head: Head
    public: memoryview  # the bytes of X that this frame adds; as read, only those that it carries
    label: memoryview
    body: memoryview
    tags: bytes

    def parts(self) -> list[bytes | memoryview]:
        """The frame's bytes, in the file's order."""
        carried = self.public[: self.head.carried_bytes]
        return [self.head.encode(), carried, self.label, self.body, self.tags + _length(self.head)]


def build_frame(
    header: Header,
    head: Head,
    content: Content,
    public: memoryview,
    key_reader: FrameKeys,
    threads: int | None,
) -> Frame:
    """Turn the content's buffer into a frame's body. `public` is X from its start, as long as the field."""
    label = memoryview(bytearray([content.packer]) + content.checksum)
    body = content.packed
    added = public[head.links.public_start :]
    _pad(header, head, label, body, public, key_reader, threads)
    with _keys(header, head, key_reader) as keys:
        tags = seal(keys, head.nonce, _clear(header, head, added), [label, body])
    return Frame(head, added, label, body, tags)


def unseal_frame(header: Header, frame: Frame, key_reader: FrameKeys) -> None:
    """Check both tags, and unseal the label and the body in place."""
    head, added, label, body, tags = frame
    with _keys(header, head, key_reader) as keys:
        unseal(keys, head.nonce, _clear(header, head, added), [label, body], tags)


def unpad_frame(
    header: Header, frame: Frame, public: memoryview, key_reader: FrameKeys, threads: int | None
) -> Content:
    """Turn an unsealed frame's body back into the content."""
    head, _, label, body, _ = frame
    _pad(header, head, label, body, public, key_reader, threads)
    return Content(body, label[0], head.source_bytes, bytes(label[1:]))


def _pad(
    header: Header,
    head: Head,
    label: memoryview,
    body: memoryview,
    public: memoryview,
    key_reader: FrameKeys,
    threads: int | None,
) -> None:
    with wiped(memoryview(key_reader.read(head.pad_key))) as key:
        # The label would let an unbounded attacker confirm a guess, so it gets a one-time pad.
        _kernels.xor(label, key[:LABEL_BYTES], label)
        apply_pad(header.scheme, body, key[LABEL_BYTES:], public, head.field, threads)


@contextmanager
def _keys(header: Header, head: Head, key_reader: FrameKeys) -> Iterator[SealingKeys]:
    with (
        wiped(key_reader.read_slot(header.seal_key)) as seal_key,
        wiped(key_reader.read_tag_key(head.tag_key)) as tag,
    ):
        yield SealingKeys(seal_key, tag)


def _clear(header: Header, head: Head, added: memoryview) -> list[memoryview]:
    # Decoding accepts one encoding only, so these are the literal bytes of the file.
    return [memoryview(header.encode() + head.encode() + _length(head)), added]


def _length(head: Head) -> bytes:
    return FRAME_LENGTH.pack(head.frame_bytes)
