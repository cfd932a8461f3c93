"""Seal and tag: AES-256-GCM, and a one-time Poly1305 over all of that, in one pass over the data."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives.ciphers import AEADCipherContext, Cipher, algorithms, modes
from cryptography.hazmat.primitives.poly1305 import Poly1305

from ese.container.layout import TAG_BYTES, damaged
from ese.errors import DamagedFile
from ese.system.threads import SLICE_BYTES, slices


class SealingKeys(NamedTuple):
    seal: bytearray
    tag: bytearray

    def __repr__(self) -> str:
        return "SealingKeys(…)"


def seal(keys: SealingKeys, nonce: bytes, clear: Sequence[memoryview], secret: Sequence[memoryview]) -> bytes:
    """Encrypt `secret` in place. Returns the two tags, which cover `clear` too."""
    cipher = Cipher(algorithms.AES256(keys.seal), modes.GCM(nonce)).encryptor()
    mac = _authenticate(keys, cipher, clear)
    transform = _in_place(cipher, secret)
    for part in secret:
        for piece in slices(part):
            transform(piece)
            mac.update(piece)
    cipher.finalize()
    mac.update(cipher.tag)
    return cipher.tag + mac.finalize()


def unseal(
    keys: SealingKeys, nonce: bytes, clear: Sequence[memoryview], secret: Sequence[memoryview], tags: bytes
) -> None:
    """Decrypt `secret` in place. If this raises, what the buffers hold must not be used."""
    gcm_tag, one_time_tag = tags[:TAG_BYTES], tags[TAG_BYTES:]
    cipher = Cipher(algorithms.AES256(keys.seal), modes.GCM(nonce, gcm_tag)).decryptor()
    mac = _authenticate(keys, cipher, clear)
    transform = _in_place(cipher, secret)
    for part in secret:
        for piece in slices(part):
            mac.update(piece)
            transform(piece)
    mac.update(gcm_tag)
    try:
        mac.verify(one_time_tag)
        cipher.finalize()
    except (InvalidSignature, InvalidTag):
        raise damaged("damaged or forged, since its tags do not match") from None


def _authenticate(keys: SealingKeys, cipher: AEADCipherContext, clear: Sequence[memoryview]) -> Poly1305:
    mac = Poly1305(keys.tag)
    for part in clear:
        for piece in slices(part):
            cipher.authenticate_additional_data(piece)
            mac.update(piece)
    return mac


def _in_place(cipher: AEADCipherContext, parts: Sequence[memoryview]) -> Callable[[memoryview], None]:
    # Each slice takes a detour within the cache: new versions of `cryptography` refuse an output that
    # overlaps the input, and old ones want a block to spare.
    scratch = memoryview(
        bytearray(min(SLICE_BYTES, max(map(len, parts))) + algorithms.AES256.block_size // 8)
    )

    def transform(piece: memoryview) -> None:
        piece[:] = scratch[: cipher.update_into(piece, scratch)]

    return transform


def _warm_up() -> None:
    """`cryptography` does some things once, under locks that a fork would copy. A fork waits for imports."""
    keys, nonce, parts = SealingKeys(bytearray(32), bytearray(32)), bytes(12), [memoryview(bytearray(1))]
    clear = [memoryview(b"x")]
    for tags in (seal(keys, nonce, clear, parts), bytes(2 * TAG_BYTES)):
        with suppress(DamagedFile):
            unseal(keys, nonce, clear, parts, tags)


_warm_up()
