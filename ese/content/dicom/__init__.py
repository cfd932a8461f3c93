"""A DICOM file's chunks. Only pixels earn credit, and none do if the image was ever lossy or is damaged."""

import zlib

import numpy as np

from ese.content.codecs import Context, Packed, Packer
from ese.content.dicom import frames
from ese.content.dicom.header import DAMAGED, LOSSY, Deflated, HeaderReader, PixelData, Unusable
from ese.content.image import Raster, jpeg_ls, rank
from ese.content.image.evidence import LARGER_CHUNK, evidence_for, no_credit
from ese.content.kind import Examined, Kind
from ese.errors import DamagedFile
from ese.estimators.interface import Evidence
from ese.limits import MAX_IMAGE_BYTES
from ese.system.memory import check_not_zlib_shortage

_TOO_LITTLE = no_credit("a chunk holds too little of its image to judge", LARGER_CHUNK)
_NO_PIXELS = no_credit("a chunk holds tags but no pixels")

# A codec that sees less of a frame than this has no time to adapt, and overstates its entropy.
_LEAST_PART_ROWS = 32
_LEAST_PART_BYTES = 64 << 10
_MANY_FRAMES = 16


class Dicom(Kind):
    in_order = True

    def __init__(self, context: Context, assess: bool) -> None:
        super().__init__(context)
        self._assess = assess
        self._header = HeaderReader()
        self._content: PixelData | Deflated | None = None

    def skim(self, data: memoryview, offset: int) -> bool:
        try:
            self._content = self._header.feed(data, last=False)
        except Unusable as reason:
            self._refusal = no_credit(str(reason))
        return self._content is not None or self._refusal is not None

    def examine(self, chunk: memoryview, offset: int, last: bool) -> Examined:
        general = self._pack_general(chunk)
        try:
            if self._refusal is None:
                self._content = content = self._content or self._header.feed(chunk, last)
                if isinstance(content, PixelData) and content.length is not None:
                    return self._raw(content, chunk, offset, last, general)
                if content is not None and self._assess:
                    data = chunk[max(content.start - offset, 0) :]
                    if isinstance(content, Deflated):
                        return Examined(general, self._deflated(data, last))
                    return Examined(general, self._encapsulated(content, data, last))
        except Unusable as reason:
            self._refusal = no_credit(str(reason))
        return Examined(general, self._refusal or _NO_PIXELS)

    def _raw(self, image: PixelData, chunk: memoryview, offset: int, last: bool, packed: Packed) -> Examined:
        refused = no_credit(LOSSY) if image.lossy else _TOO_LITTLE
        raster = _whole_rows(image, offset, len(chunk), last)
        if raster is None:
            holds_pixels = image.start < offset + len(chunk) and offset < image.stop
            return Examined(packed, refused if holds_pixels else _NO_PIXELS)

        ranked = rank(raster.read(chunk), image.depth)
        coded, pixel_bytes = jpeg_ls.pack(chunk, raster, ranked, self._context)
        if len(coded) < len(packed.data) and self._restores(memoryview(coded), chunk):
            packed = self._shorter(packed, Packed(Packer.DICOM, memoryview(coded)))

        size = raster.stop - raster.start
        small_part = size < image.frame_bytes and (raster.rows < _LEAST_PART_ROWS or size < _LEAST_PART_BYTES)
        if image.lossy or small_part:
            return Examined(packed, refused)
        first_row = (offset + raster.start - image.start) * raster.rows // size
        sizes = {"as packed": pixel_bytes}
        return Examined(packed, evidence_for(image, ranked, sizes, self._context.threads, first_row))

    def _restores(self, packed: memoryview, chunk: memoryview) -> bool:
        restored = self._context.buffers.take(len(chunk))
        try:
            jpeg_ls.unpack_into(packed, restored, self._context)
            return np.array_equal(restored, chunk)
        except DamagedFile:
            return False
        finally:
            self._context.buffers.give_back(restored)

    def _encapsulated(self, image: PixelData, data: memoryview, last: bool) -> Evidence:
        if image.lossy:
            raise Unusable(LOSSY)
        streams = list(dict.fromkeys(frames.codestreams(image, data, last)))
        del streams[min(image.frames, MAX_IMAGE_BYTES // image.frame_bytes) :]
        if not streams:
            return _TOO_LITTLE if data else _NO_PIXELS
        samples = np.concatenate([frames.decode(image, stream) for stream in streams], axis=1)
        sizes = {"as received": sum(map(len, streams))}
        return evidence_for(image, rank(samples, image.depth), sizes, self._context.threads)

    def _deflated(self, data: memoryview, last: bool) -> Evidence:
        if not last:
            self._refusal = _TOO_LITTLE
            return _TOO_LITTLE
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        try:
            content = memoryview(inflater.decompress(data, MAX_IMAGE_BYTES))
        except zlib.error as error:
            check_not_zlib_shortage(error)
            raise Unusable(DAMAGED) from None
        image = HeaderReader().feed(content, last=True) if inflater.eof else None
        if not isinstance(image, PixelData) or image.length is None:
            raise Unusable(DAMAGED)
        if image.lossy:
            raise Unusable(LOSSY)
        raster = _whole_rows(image, 0, len(content), last=True)
        if raster is None:
            return _TOO_LITTLE
        ranked = rank(raster.read(content), image.depth)
        return evidence_for(image, ranked, {"as received": len(data)}, self._context.threads)


def _whole_rows(image: PixelData, offset: int, size: int, last: bool) -> Raster | None:
    """The rows that lie whole in `size` bytes from `offset` of the file."""
    if last and offset + size < image.stop:
        raise Unusable(DAMAGED)
    line_bytes = image.columns * image.sample_bytes
    colours, run, rows = image.colours, 1, 1  # of the smallest unit that can be coded
    if image.planar:
        whole = offset <= image.start and image.stop <= offset + size
        if whole or size >= _MANY_FRAMES * image.frame_bytes:
            run, rows = image.rows * image.columns, image.rows
        else:
            colours = 1  # too much would be left over, so the planes are coded as grey rows
    if image.swapped and rows * colours * line_bytes % 2:
        rows *= 2
    unit = rows * colours * line_bytes
    first = -(-max(offset - image.start, 0) // unit)
    count = (min(offset + size, image.stop) - image.start) // unit - first
    if count <= 0:
        return None
    start = image.start + first * unit - offset
    return Raster(start, count * rows, image.columns, colours, run, image.sample_bytes, image.swapped)
