"""Reads a DICOM header, fed piece by piece, as far as the pixel data.

pydicom parses each element's tag and length. It is never shown a value, so it has none to warn of or log,
and sequences are walked here without recursion.
"""

import re
import struct
from collections.abc import Generator
from dataclasses import dataclass
from io import BytesIO
from typing import NamedTuple

from pydicom import uid
from pydicom.datadict import dictionary_has_tag
from pydicom.filereader import data_element_generator
from pydicom.tag import ItemTag, Tag

from ese.content.image import Depth, Image
from ese.limits import MAX_DICOM_ELEMENTS, MAX_DICOM_NESTING, MAX_IMAGE_BYTES

LOSSY = "its image was once lossy-compressed"
DAMAGED = "its image is damaged, or coded in a way that ese cannot read"
_NO_IMAGE = "ese finds no 8-bit or 16-bit pixel data in it"

_PREAMBLE_BYTES = 128
_ELEMENT_BYTES = 12  # the longest tag, VR and length
_VALUE_BYTES = 1024  # the longest value that matters here
_UNDEFINED = 0xFFFFFFFF

_PIXEL_DATA, _META_GROUP, _ITEM_GROUP = int(Tag("PixelData")), 0x0002, ItemTag.group

# Lossy JPEG processes, and video. pydicom has no list of these that includes the retired ones.
_LOSSY_SYNTAX = re.compile(r"1\.2\.840\.10008\.1\.2\.4\.(5[0-69]|6[0-4]|10\d(\.1)?|111)")
_LOSSY_WORDS = re.compile("lossy|irreversible", re.IGNORECASE | re.ASCII)
_LOSSY_PHOTOMETRIC = re.compile("_42[02]|_ICT")  # colour was subsampled or rounded


@dataclass(frozen=True)
class PixelData(Image):
    """An image, and how its file stores it."""

    syntax: str
    start: int  # of the element's value, in the file
    length: int | None  # None if the pixels are compressed
    frames: int
    planar: bool
    swapped: bool
    lossy: bool

    @property
    def stop(self) -> int:
        """Where raw pixels end in the file. The element may go on."""
        return self.start + self.frames * self.frame_bytes


class Deflated(NamedTuple):
    """The rest of the file, from `start`, is one deflate stream."""

    start: int


class Unusable(Exception):
    """There is no image that can earn credit. The message is safe to show: it holds nothing from the file."""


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

    def feed(self, data: memoryview, last: bool) -> PixelData | Deflated | None:
        """None means that more is needed."""
        try:
            while last or self._wanted.stop <= self._offset + len(data):
                start, stop = self._wanted.start - self._offset, self._wanted.stop - self._offset
                earlier = self._tail[start:][: stop - start] if start < 0 else b""
                self._wanted = self._walk.send(earlier + data[max(start, 0) : max(stop, 0)])
        except StopIteration as end:
            found: PixelData | Deflated = end.value
            return found
        self._tail = (self._tail + data[-2 * _VALUE_BYTES :])[-2 * _VALUE_BYTES :]
        self._offset += len(data)
        return None


def _walk() -> Generator[range, bytes, PixelData | Deflated]:
    """Yields the ranges of the file that it needs, and is sent their bytes."""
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
            syntax = _text(values, "TransferSyntaxUID")
            if not in_meta and syntax == uid.DeflatedExplicitVRLittleEndian:
                return Deflated(position)
            # Writers get the transfer syntax wrong, or leave it out, so the bytes decide.
            implicit = not (data[4:6].isalpha() and data[4:6].isupper())
            little = implicit or not (data[0] == 0 and (data[1] != 0 or syntax == uid.ExplicitVRBigEndian))

        element = _element(data, implicit, little)
        position += element.header_bytes
        if element.tag == _PIXEL_DATA and not nesting:
            return _image(values, element, position, little)
        if element.tag >> 16 == _ITEM_GROUP and element.tag != ItemTag:
            implicit = nesting.pop() if nesting else implicit
        elif element.length == _UNDEFINED:
            nesting.append(implicit)
            implicit |= element.vr == "UN"
            if len(nesting) > 2 * MAX_DICOM_NESTING:
                raise Unusable(f"its sequences nest more than {MAX_DICOM_NESTING} deep")
        else:
            if not nesting and dictionary_has_tag(element.tag):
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


def _text(values: dict[int, bytes], keyword: str) -> str:
    return values.get(Tag(keyword), b"").strip(b" \0").decode("latin-1")


def _image(values: dict[int, bytes], pixels: _Element, start: int, little: bool) -> PixelData:
    def number(keyword: str, default: int = 0) -> int:
        value = values.get(Tag(keyword))
        return int.from_bytes(value[:2], "little" if little else "big") if value else default

    allocated = number("BitsAllocated")
    if allocated not in (8, 16):
        raise Unusable(_NO_IMAGE)
    stored = number("BitsStored", allocated)
    shift = number("HighBit", stored - 1) + 1 - stored
    if stored == 0 or not 0 <= shift <= allocated - stored:
        stored, shift = allocated, 0
    frames = _text(values, "NumberOfFrames").removeprefix("+") or "1"
    colours = number("SamplesPerPixel", 1)
    in_colour = colours == 3 or _text(values, "PhotometricInterpretation").startswith("PALETTE")
    radiology = _text(values, "Modality") in ("CR", "DX", "MG", "CT", "MR")
    image = PixelData(
        syntax=_text(values, "TransferSyntaxUID"),
        start=start,
        length=None if pixels.length == _UNDEFINED else pixels.length,
        frames=max(int(frames), 1) if re.fullmatch(r"[0-9]{1,12}", frames) else 0,
        rows=number("Rows"),
        columns=number("Columns"),
        colours=colours,
        planar=number("PlanarConfiguration") == 1 and colours == 3,
        sample_bytes=allocated // 8,
        swapped=not little and (allocated == 16 or pixels.vr == "OW"),
        depth=Depth(stored, shift, number("PixelRepresentation") == 1),
        lossy=_was_lossy(values),
        varied=in_colour or (allocated == 8 and not radiology),
    )
    if image.frame_bytes > MAX_IMAGE_BYTES:
        raise Unusable(f"a frame of its image is over {MAX_IMAGE_BYTES >> 20} MiB")
    size = image.frames * image.frame_bytes
    if image.colours not in (1, 3) or not size or (image.length is not None and image.length < size):
        raise Unusable(LOSSY if image.lossy else DAMAGED)
    return image


def _was_lossy(values: dict[int, bytes]) -> bool:
    return bool(
        _text(values, "LossyImageCompression").strip("0")
        or _text(values, "LossyImageCompressionRatio")
        or _text(values, "LossyImageCompressionMethod")
        or _LOSSY_SYNTAX.fullmatch(_text(values, "TransferSyntaxUID"))
        or _LOSSY_WORDS.search(_text(values, "DerivationDescription"))
        or _LOSSY_PHOTOMETRIC.search(_text(values, "PhotometricInterpretation"))
    )
