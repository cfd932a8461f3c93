"""Reads a DICOM header, fed piece by piece, as far as the pixel data.

pydicom parses each element's tag and length. It is never shown a value, so it has none to warn of or log,
and sequences are walked here without recursion.
"""

import re
import struct
from collections.abc import Generator
from io import BytesIO
from typing import NamedTuple

from pydicom.filereader import data_element_generator

from ese.limits import MAX_DICOM_ELEMENTS, MAX_DICOM_NESTING, MAX_IMAGE_BYTES
from ese.packers.dicom_pixels import Depth

LOSSY = "its image was once lossy-compressed"
DAMAGED = "its image is damaged, or coded in a way that ese cannot read"
_NO_IMAGE = "ese finds no 8-bit or 16-bit pixel data in it"

_PREAMBLE_BYTES = 128
_ELEMENT_BYTES = 12  # the longest tag, VR and length
_VALUE_BYTES = 1024  # the longest value that matters here
_UNDEFINED = 0xFFFFFFFF

_ITEM_GROUP, _ITEM = 0xFFFE, 0xFFFEE000
_META_GROUP = 0x0002
_SYNTAX, _MODALITY, _DERIVATION, _PIXEL_DATA = 0x00020010, 0x00080060, 0x00082111, 0x7FE00010
_COLOURS, _PHOTOMETRIC, _PLANAR, _FRAMES = 0x00280002, 0x00280004, 0x00280006, 0x00280008
_ROWS, _COLUMNS = 0x00280010, 0x00280011
_ALLOCATED, _STORED, _HIGH_BIT, _SIGNED = 0x00280100, 0x00280101, 0x00280102, 0x00280103
_LOSSY, _LOSSY_RATIO, _LOSSY_METHOD = 0x00282110, 0x00282112, 0x00282114
_WANTED = {
    _SYNTAX,
    _MODALITY,
    _DERIVATION,
    _LOSSY,
    _LOSSY_RATIO,
    _LOSSY_METHOD,
    *range(_COLOURS, _SIGNED + 1),
}

_STANDARD = "1.2.840.10008.1.2"
_BIG_ENDIAN, _DEFLATED = f"{_STANDARD}.2", f"{_STANDARD}.1.99"
# Lossy JPEG processes, and video.
_LOSSY_SYNTAX = re.compile(re.escape(_STANDARD) + r"\.4\.(5[0-69]|6[0-4]|10\d(\.1)?|111)")
_LOSSY_WORDS = re.compile(rb"lossy|irreversible", re.IGNORECASE)
_LOSSY_PHOTOMETRIC = re.compile(rb"_42[02]|_ICT")  # colour was subsampled or rounded


class Image(NamedTuple):
    """All that a chunk needs to know of its file."""

    syntax: str
    start: int  # of the pixel data's value, in the file
    length: int | None  # None if the pixels are compressed
    frames: int
    rows: int
    columns: int
    colours: int
    planar: bool
    sample_bytes: int
    swapped: bool
    depth: Depth
    lossy: bool
    varied: bool  # in colour, or 8-bit and not a radiograph, CT or MR: it may hold text and drawings

    @property
    def frame_bytes(self) -> int:
        return self.rows * self.columns * self.colours * self.sample_bytes

    @property
    def stop(self) -> int:
        """Where raw pixels end in the file. The element may go on."""
        return self.start + self.frames * self.frame_bytes


class Deflated(NamedTuple):
    """The rest of the file, from `start`, is one deflate stream."""

    start: int


class Unusable(Exception):
    """There is no image that can earn credit. The message is fit to show: it holds nothing from the file."""


class _Element(NamedTuple):
    tag: int
    vr: str | None
    header_bytes: int
    length: int


class HeaderReader:
    """Keeps only the last few bytes, so a header may span any number of chunks."""

    def __init__(self) -> None:
        self._walk = _walk()
        self._wanted = next(self._walk)
        self._tail = b""
        self._offset = 0

    def feed(self, data: memoryview, last: bool) -> Image | Deflated | None:
        """None means that more is needed."""
        try:
            while last or self._wanted.stop <= self._offset + len(data):
                start, stop = self._wanted.start - self._offset, self._wanted.stop - self._offset
                earlier = self._tail[start:][: stop - start] if start < 0 else b""
                self._wanted = self._walk.send(earlier + data[max(start, 0) : max(stop, 0)])
        except StopIteration as end:
            found: Image | Deflated = end.value
            return found
        self._tail = (self._tail + data[-2 * _VALUE_BYTES :])[-2 * _VALUE_BYTES :]
        self._offset += len(data)
        return None


def _walk() -> Generator[range, bytes, Image | Deflated]:
    """Yields the places that it wants to read, and is sent their bytes."""
    opening = yield range(_PREAMBLE_BYTES + 4)
    position = len(opening) if opening[_PREAMBLE_BYTES:] == b"DICM" else 4 * opening.startswith(b"DICM")
    values: dict[int, bytes] = {}
    in_meta, implicit, little = True, False, True
    nesting: list[bool] = []  # for each open sequence or item, whether VRs were implicit outside it

    for _ in range(MAX_DICOM_ELEMENTS):
        data = yield range(position, position + _ELEMENT_BYTES)
        if len(data) < _ELEMENT_BYTES:
            raise Unusable(_NO_IMAGE)
        if in_meta:
            in_meta = int.from_bytes(data[:2], "little") == _META_GROUP
            if not in_meta and _text(values, _SYNTAX) == _DEFLATED:
                return Deflated(position)
            # Writers get the transfer syntax wrong, or leave it out, so the bytes decide.
            implicit = not (data[4:6].isalpha() and data[4:6].isupper())
            little = implicit or not (
                data[0] == 0 and (data[1] != 0 or _text(values, _SYNTAX) == _BIG_ENDIAN)
            )

        element = _element(data, implicit, little)
        position += element.header_bytes
        if element.tag == _PIXEL_DATA and not nesting:
            return _image(values, element, position, little)
        if element.tag >> 16 == _ITEM_GROUP and element.tag != _ITEM:
            implicit = nesting.pop() if nesting else implicit
        elif element.length == _UNDEFINED:
            nesting.append(implicit)
            implicit |= element.vr == "UN"
            if len(nesting) > 2 * MAX_DICOM_NESTING:
                raise Unusable(f"its sequences nest more than {MAX_DICOM_NESTING} deep")
        else:
            if not nesting and element.tag in _WANTED:
                values[element.tag] = yield range(position, position + min(element.length, _VALUE_BYTES))
            position += element.length
    raise Unusable(f"its header has more than {MAX_DICOM_ELEMENTS:,} elements")


def _element(data: bytes, implicit: bool, little: bool) -> _Element:
    if data[:2] == _ITEM_GROUP.to_bytes(2, "little" if little else "big"):
        # Items and delimiters never have a VR. pydicom would swallow an item's end.
        group, number, length = struct.unpack_from("<HHI" if little else ">HHI", data)
        return _Element(group << 16 | number, None, 8, length)
    source = BytesIO(data)
    found = []

    def note(tag: int, vr: str | None, length: int) -> bool:
        found.append(_Element(int(tag), vr, source.tell(), length))
        return True

    next(data_element_generator(source, implicit, little, stop_when=note), None)
    return found[0]


def _text(values: dict[int, bytes], tag: int) -> str:
    return values.get(tag, b"").strip(b" \0").decode("latin-1")


def _image(values: dict[int, bytes], pixels: _Element, start: int, little: bool) -> Image:
    def number(tag: int, default: int = 0) -> int:
        return int.from_bytes(values[tag][:2], "little" if little else "big") if values.get(tag) else default

    allocated = number(_ALLOCATED)
    if allocated not in (8, 16):
        raise Unusable(_NO_IMAGE)
    stored = number(_STORED, allocated)
    shift = number(_HIGH_BIT, stored - 1) + 1 - stored
    if stored == 0 or not 0 <= shift <= allocated - stored:
        stored, shift = allocated, 0
    frames = _text(values, _FRAMES).removeprefix("+") or "1"
    colour = number(_COLOURS) == 3 or _text(values, _PHOTOMETRIC).startswith("PALETTE")
    image = Image(
        syntax=_text(values, _SYNTAX),
        start=start,
        length=None if pixels.length == _UNDEFINED else pixels.length,
        frames=max(int(frames), 1) if re.fullmatch(r"[0-9]{1,12}", frames) else 0,
        rows=number(_ROWS),
        columns=number(_COLUMNS),
        colours=number(_COLOURS, 1),
        planar=number(_PLANAR) == 1 and number(_COLOURS) == 3,
        sample_bytes=allocated // 8,
        swapped=not little and (allocated == 16 or pixels.vr == "OW"),
        depth=Depth(stored, shift, number(_SIGNED) == 1),
        lossy=_was_lossy(values),
        varied=colour or (allocated == 8 and _text(values, _MODALITY) not in ("CR", "DX", "MG", "CT", "MR")),
    )
    if image.frame_bytes > MAX_IMAGE_BYTES:
        raise Unusable(f"a frame of its image is over {MAX_IMAGE_BYTES >> 20} MiB")
    size = image.frames * image.frame_bytes
    if image.colours not in (1, 3) or not size or (image.length is not None and image.length < size):
        raise Unusable(LOSSY if image.lossy else DAMAGED)
    return image


def _was_lossy(values: dict[int, bytes]) -> bool:
    return bool(
        _text(values, _LOSSY).strip("0")
        or _text(values, _LOSSY_RATIO)
        or _text(values, _LOSSY_METHOD)
        or _LOSSY_SYNTAX.fullmatch(_text(values, _SYNTAX))
        or _LOSSY_WORDS.search(values.get(_DERIVATION, b""))
        or _LOSSY_PHOTOMETRIC.search(values.get(_PHOTOMETRIC, b""))
    )
