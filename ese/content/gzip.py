"""FASTQ in gzip or BGZF. The file is kept as it came, and credited on the quality scores inside."""

from collections.abc import Iterator
from contextlib import suppress

from zlib_ng import zlib_ng  # ISA-L is faster still, but refuses a header that arrives in pieces

from ese import _codecs
from ese.content import reads
from ese.content.codecs import Context
from ese.content.kind import Examined, Kind
from ese.estimators.interface import Evidence, refusal
from ese.limits import MAX_GZIP_EXPANSION
from ese.system.memory import check_not_zlib_shortage
from ese.system.threads import slices

_GZIP_ONLY = 16 + zlib_ng.MAX_WBITS
_STEP_BYTES = 8 << 10  # deflate expands 1032 times at most, so one step gives 8 MiB at most
_PIECE_BYTES = 4 << 20
_LONGEST_RECORD_BYTES = 16 << 20
_MOST_SCORES_PER_BYTE = 6  # memory follows the chunk; scores past this earn nothing
_LEAST_SAMPLE_BYTES = 64 << 10
_SAVING_WORTH_A_NOTE = 0.2

_DAMAGED = "from some point its gzip stream is damaged, cut short or not gzip", "check it with gzip -t"
_TOO_DENSE = f"it unzips to over {MAX_GZIP_EXPANSION} times its size", "unzip it first"


class _Refused(Exception):
    """Carries the reason why a stream earns no more credit, and the fix."""


class _Inflater:
    """Unzips any number of members, from input that is cut anywhere."""

    def __init__(self) -> None:
        self._member = zlib_ng.decompressobj(_GZIP_ONLY)
        self._allowance = reads.SNIFF_BYTES
        self.between_members = True

    def inflate(self, data: memoryview) -> Iterator[bytes]:
        for step in slices(data, _STEP_BYTES):
            self._allowance += MAX_GZIP_EXPANSION * len(step)
            rest = bytes(step)
            while rest := rest.lstrip(b"\0") if self.between_members else rest:  # gzip allows zero padding
                try:
                    content = self._member.decompress(rest)
                except zlib_ng.error as error:  # type: ignore[misc]  # its stub declares an instance
                    check_not_zlib_shortage(error)
                    raise _Refused(*_DAMAGED) from None
                rest, self.between_members = self._member.unused_data, self._member.eof
                if self.between_members:
                    self._member = zlib_ng.decompressobj(_GZIP_ONLY)
                yield content
                self._allowance -= len(content)
                if self._allowance < 0:
                    raise _Refused(*_TOO_DENSE)


def unzipped_start(start: memoryview) -> memoryview:
    """Enough of the content to recognise it. It is empty if the file is not gzip."""
    content = bytearray()
    if bytes(start[:3]) == b"\x1f\x8b\x08":
        with suppress(_Refused):
            for piece in _Inflater().inflate(start[: reads.SNIFF_BYTES]):
                content += piece
                if len(content) >= reads.SNIFF_BYTES:
                    break
    return memoryview(content)


class GzippedFastq(Kind):
    in_order = True

    def __init__(self, context: Context, refusal: Evidence | None) -> None:
        super().__init__(context, refusal)
        self._inflater = _Inflater()
        self._advice: str | None = None

    def examine(self, chunk: memoryview, offset: int, last: bool) -> Examined:
        packed = self._pack_general(chunk)
        try:
            return Examined(packed, self._refusal or self._evidence(chunk, offset, last))
        except _Refused as refused:
            self._refusal = refusal("fastq", *refused.args)
            return Examined(packed, self._refusal)

    def _evidence(self, chunk: memoryview, offset: int, last: bool) -> Evidence:
        from ese.estimators.qualities import long_range_size

        scores, sample, content_bytes = self._read(chunk)
        if last and not self._inflater.between_members:
            raise _Refused(*_DAMAGED)
        if offset == 0 and len(sample) >= _LEAST_SAMPLE_BYTES:
            self._advice = self._advise(sample, len(chunk) * len(sample) / content_bytes)
        sizes = {"as received": len(chunk), "zstd": long_range_size(scores, self._context.threads)}
        return reads.evidence(scores, sizes, self._advice)

    def _read(self, chunk: memoryview) -> tuple[bytes, bytes, int]:
        """The chunk's scores, the start of its content, and the size of all its content.

        A record that began in an earlier chunk is left out: its entropy is not all in this one.
        """
        found: list[bytes] = []
        text, sample = bytearray(), bytearray()
        room, content_bytes, unread = _MOST_SCORES_PER_BYTE * len(chunk), 0, 0
        for content in self._inflater.inflate(chunk):
            content_bytes += len(content)
            sample += content[: _PIECE_BYTES - len(sample)]
            if room > 0:
                text += content
            if len(text) >= unread + _PIECE_BYTES:
                scores, used = _codecs.fastq_scores(text)
                del text[: max(used, len(text) - _LONGEST_RECORD_BYTES)]
                found.append(scores)
                room, unread = room - len(scores), len(text)
        found.append(_codecs.fastq_scores(text)[0])
        return b"".join(found), bytes(sample), content_bytes

    def _advise(self, sample: bytes, zipped_bytes: float) -> str | None:
        from ese.content.reads import codec
        from ese.estimators.qualities import MARGIN

        packed = codec.pack(memoryview(sample), self._context)
        credit = float(1 - MARGIN) * packed.packed_scores
        saved = zipped_bytes - len(packed.data)
        if saved <= _SAVING_WORTH_A_NOTE * abs(zipped_bytes - credit):
            return None
        return (
            f"unzipped, it would need about {saved / (zipped_bytes - credit):.0%} less key: "
            "gzip -dc FILE.gz | ese encrypt - -o FILE.ese"
        )
