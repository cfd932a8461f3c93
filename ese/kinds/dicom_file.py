"""A DICOM file's chunks. Only pixels earn credit, and none do if the image was ever lossy or is damaged."""

import zlib
from contextlib import suppress

import numpy as np

from ese import _kernels, packers
from ese.errors import DamagedFile
from ese.estimators.interface import Evidence
from ese.kinds import dicom_frames
from ese.kinds.dicom_evidence import Picture, evidence_for, no_credit
from ese.kinds.dicom_header import DAMAGED, LOSSY, Deflated, HeaderReader, Image, Unusable
from ese.kinds.interface import Context, Examined
from ese.limits import MAX_IMAGE_BYTES
from ese.packers import Packed, Packer, dicom
from ese.packers.dicom_pixels import Raster, rank
from ese.system.memory import check_not_zlib_shortage

_TOO_LITTLE = no_credit("a chunk holds too little of its image to judge", "a larger --chunk needs less key")
_NO_PIXELS = no_credit("a chunk holds tags but no pixels")

# A codec that sees less of an image than this has no time to learn it, and overstates.
_LEAST_PART_ROWS = 32
_LEAST_PART_BYTES = 64 << 10
_MANY_FRAMES = 16


class Dicom:
    in_order = True

    def __init__(self, job: Context) -> None:
        self._job = job
        self._threads = job.threads or _kernels.default_threads()
        self._header = HeaderReader()
        self._content: Image | Deflated | None = None
        self._refusal: Evidence | None = None

    def skim(self, data: memoryview, offset: int) -> bool:
        try:
            self._content = self._header.feed(data, last=False)
        except Unusable as reason:
            self._refusal = no_credit(str(reason))
        return self._content is not None or self._refusal is not None

    def examine(self, chunk: memoryview, offset: int, last: bool) -> Examined:
        general = Examined(packers.pack(chunk, self._job.threads, self._job.buffers))
        try:
            if self._refusal is None:
                self._content = content = self._content or self._header.feed(chunk, last)
                if isinstance(content, Image) and content.length is not None:
                    return self._raw(content, chunk, offset, last, general.packed)
                if content is not None and self._job.assess:
                    data = chunk[max(content.start - offset, 0) :]
                    if isinstance(content, Deflated):
                        return general._replace(evidence=self._deflated(data, last))
                    return general._replace(evidence=self._encapsulated(content, data, last))
        except Unusable as reason:
            self._refusal = no_credit(str(reason))
        return general._replace(evidence=self._refusal or _NO_PIXELS)

    def _raw(self, image: Image, chunk: memoryview, offset: int, last: bool, general: Packed) -> Examined:
        raster = _whole_rows(image, offset, len(chunk), last)
        if raster is None:
            holds_pixels = image.start < offset + len(chunk) and offset < image.stop
            return Examined(
                general, (no_credit(LOSSY) if image.lossy else _TOO_LITTLE) if holds_pixels else _NO_PIXELS
            )

        ranked = rank(raster.read(chunk), image.depth)
        coded = dicom.pack(chunk, raster, ranked, self._threads)
        packed = general
        if len(coded.data) < len(general.data) and self._restores(coded.data, chunk):
            packed = Packed(Packer.DICOM, memoryview(bytearray(coded.data)))
            if general.data is not chunk:
                self._job.buffers.give_back(general.data)

        size = raster.stop - raster.start
        if image.lossy:
            return Examined(packed, no_credit(LOSSY))
        if size < image.frame_bytes and (raster.rows < _LEAST_PART_ROWS or size < _LEAST_PART_BYTES):
            return Examined(packed, _TOO_LITTLE)
        first_row = (offset + raster.start - image.start) * raster.rows // size
        picture = Picture(ranked, first_row, coded.pixel_bytes)
        return Examined(packed, evidence_for(image, picture, self._threads))

    def _restores(self, packed: bytes, chunk: memoryview) -> bool:
        restored = self._job.buffers.take(len(chunk))
        try:
            with suppress(DamagedFile):
                dicom.unpack_into(memoryview(packed), restored, self._threads)
                return np.array_equal(restored, chunk)
            return False
        finally:
            self._job.buffers.give_back(restored)

    def _encapsulated(self, image: Image, data: memoryview, last: bool) -> Evidence:
        if image.lossy:
            raise Unusable(LOSSY)
        streams = list(dict.fromkeys(dicom_frames.codestreams(image, data, last)))
        del streams[min(image.frames, MAX_IMAGE_BYTES // image.frame_bytes) :]
        if not streams:
            return _TOO_LITTLE if data else _NO_PIXELS
        samples = np.concatenate([dicom_frames.decode(image, stream) for stream in streams], axis=1)
        picture = Picture(rank(samples, image.depth), received_bytes=sum(map(len, streams)))
        return evidence_for(image, picture, self._threads)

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
        if not isinstance(image, Image) or image.length is None:
            raise Unusable(DAMAGED)
        if image.lossy:
            raise Unusable(LOSSY)
        raster = _whole_rows(image, 0, len(content), last=True)
        if raster is None:
            return _TOO_LITTLE
        picture = Picture(rank(raster.read(content), image.depth), received_bytes=len(data))
        return evidence_for(image, picture, self._threads)


def _whole_rows(image: Image, offset: int, size: int, last: bool) -> Raster | None:
    """The rows that lie whole in `size` bytes from `offset` of the file."""
    if last and offset + size < image.stop:
        raise Unusable(DAMAGED)
    line_bytes = image.columns * image.sample_bytes
    colours, run, rows = image.colours, 1, 1  # of the least unit that can be coded
    if image.planar:
        if (
            offset <= image.start and image.stop <= offset + size
        ) or size >= _MANY_FRAMES * image.frame_bytes:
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
