"""Any other content. One file cannot show its entropy, so it earns credit only if the user asks for that.

Even then it is screened for content that holds far less than a general compressor shows.
"""

import re
from fractions import Fraction

from ese.content.kind import Examined, Kind
from ese.estimators.interface import Evidence, refusal, windows

MARGIN = Fraction(60, 100)

_KIND = "general"
_LEAST_BYTES = 256  # less can save no key
_MUST_SHRINK_TO = Fraction(90, 100)
_MOST_OPAQUE = Fraction(1, 5)  # of the packed size; the margin covers less
_WINDOW_BYTES, _SAMPLING = 4 << 10, 16
_LEAST_WINDOWS, _MOST_WINDOWS = 32, 256

# A run of digits, how many must differ for it not to be a word or a number, and the bits in each.
_TEXT_ENCODINGS = (
    (re.compile(rb"[A-Za-z0-9+/_-]{60,}"), 30, 6),  # base64
    (re.compile(rb"[0-9A-Fa-f]{32,}"), 12, 4),
)

_SIGNATURES = (
    rb"\x1f[\x8b\x9d]",  # gzip, with BGZF and BAM; compress
    rb"PK(\x03\x04|\x05\x06|\x07\x08)",  # zip, with office documents
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # Zstandard; its skippable frame
    rb"BZh[1-9]|BZ3v1",
    rb"\xfd7zXZ\x00|\x5d\x00\x00|LZIP\x01",
    rb"7z\xbc\xaf\x27\x1c|Rar!\x1a\x07|7kSt",  # the last is zpaq
    rb"\x04\x22\x4d\x18|\xff\x06\x00\x00sNaPpY",  # LZ4, Snappy
    rb"CRAM[\x01-\x04]|NCBI\.sra|PAR1",
    rb"\xff\xd8\xff|\xff\x4f\xff\x51|\xff\x0a|\x00\x00\x00\x0c(jP  |JXL )",  # JPEG, -LS, 2000 and XL
    rb"\x89PNG|GIF8[79]a|RIFF....WEBP|%PDF-",
    rb"....ftyp|\x1a\x45\xdf\xa3|OggS|fLaC|ID3[\x02-\x04]",  # video and sound
)
_COMPRESSED = re.compile(b"|".join(_SIGNATURES), re.DOTALL)

# The prefix, or a UID of the standard after the binary length of its element.
_DICOM = re.compile(rb"\A.{128}DICM|\0.?1\.2\.840\.10008\.", re.DOTALL)

# Reads, sequences, variants and annotations are close to a public reference. The first match names the cause.
_GENOMIC = {
    re.compile(rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?\s*+(%b)" % pattern): name
    for pattern, name in {
        rb"@[^\r\n]*+\r[A-Za-z.]{20}": "FASTQ whose lines end in CR instead of LF",
        rb"@[^\n]*+\n[A-Za-z.]{20,}+[ \t]": "FASTQ with spaces at the ends of its lines",
        rb"@[^\r\n]*+[\r\n]++(?i:[ACGTUNRYKMSWBDHV.-]{20})": "FASTQ in a form that ese cannot read",
        rb"(;[^\n]*+\n)*+>[^\r\n]*+[\r\n]++((?i:[ACGTUN]{20})|[A-Za-z*.-]{20,}+[ \t]*+([\r\n]|\Z))"
        rb"|LOCUS {7}": ("FASTA or GenBank, whose sequences are largely public"),
        rb"@(HD|SQ|RG|PG)\t[A-Z]{2}:|[!-~]++\t\d++\t[!-~]++\t\d++\t\d++\t(\*|(\d++[MIDNSHP=X])++)\t": (
            "SAM, whose reads are largely public"
        ),
        rb"##fileformat=VCF|#CHROM\tPOS\t|BCF\x02"
        rb"|[!-~]++\t\d++\t[!-~]++\t[ACGTN]++\t[!-~]++\t(\.|\d[\d.eE+]*+)\t": (
            "VCF, whose variants are largely public"
        ),
        rb"##gff-version|(#[^\n]*+\n)*+([^\t\n]++\t){3}\d++\t\d++\t[!-~]++\t[-+.]\t[012.]\t": (
            "GFF or GTF, whose annotations are largely public"
        ),
    }.items()
}

_SNIFF_BYTES = 1 << 10
_TAR_MAGIC = re.compile(rb"ustar(\x0000|  \x00)")
_TAR_MAGIC_AT, _TAR_BLOCK_BYTES = 257, 512


class General(Kind):
    """With --credit-general, all of a chunk counts unless screening refuses it."""

    _tail = b""  # of the previous chunk of a tar archive

    def skim(self, data: memoryview, offset: int) -> bool:
        self._screen(data, offset)
        return True

    def examine(self, chunk: memoryview, offset: int, last: bool) -> Examined:
        packed = self._pack_general(chunk)
        self._screen(chunk, offset)
        return Examined(packed, self._refusal or _evidence(chunk, len(packed.data)))

    def _screen(self, chunk: memoryview, offset: int) -> None:
        """Refuse the rest of the file if it, or a member of a tar archive, starts as misleading content."""
        if offset == 0:
            self.in_order = _is_tar(chunk)
            if not self.in_order and _misleading_content(chunk):
                self._refusal = why_uncredited(chunk)
        if self.in_order and self._refusal is None:
            seam = memoryview(self._tail + chunk[: 2 * _SNIFF_BYTES])  # a member's start may straddle chunks
            content = _misleading_member(seam, offset - len(self._tail)) or _misleading_member(chunk, offset)
            if content:
                self._refusal = refusal(_KIND, f"part of this archive is {content}")
            self._tail = (self._tail + chunk[-2 * _SNIFF_BYTES :])[-2 * _SNIFF_BYTES :]


def why_uncredited(start: memoryview) -> Evidence:
    if _is_tar(start):
        return refusal(_KIND, "it is a tar archive", "DICOM and FASTQ files earn theirs with encrypt -r")
    if content := _misleading_content(start):
        return refusal(_KIND, f"it is {content}")
    return refusal(_KIND, "ese does not read it as an instrument's output (DICOM or FASTQ)")


def _evidence(chunk: memoryview, packed_bytes: int) -> Evidence:
    from ese.estimators.general import ESTIMATORS

    if len(chunk) < _LEAST_BYTES:
        reason = "a chunk is too short to judge"
    elif packed_bytes > _MUST_SHRINK_TO * len(chunk):
        reason = "a chunk hardly shrinks"
    elif _opaque_bytes(chunk) > _MOST_OPAQUE * packed_bytes:
        reason = "much of a chunk looks compressed or encrypted, perhaps as base64 or hex"
    else:
        return Evidence(_KIND, MARGIN, chunk, trials=[estimator.on(chunk) for estimator in ESTIMATORS])
    return refusal(_KIND, reason, material=chunk)


def _is_tar(start: memoryview) -> bool:
    return _TAR_MAGIC.match(start, _TAR_MAGIC_AT) is not None


def _misleading_member(archive: memoryview, offset: int) -> str | None:
    for magic in _TAR_MAGIC.finditer(archive):
        start = magic.start() - _TAR_MAGIC_AT + _TAR_BLOCK_BYTES
        if (offset + start) % _TAR_BLOCK_BYTES == 0 and (content := _misleading_content(archive[start:])):
            return content
    return None


def _misleading_content(file: memoryview) -> str | None:
    start = bytes(file[:_SNIFF_BYTES])
    if _COMPRESSED.match(start):
        return "in a compressed format"
    if _DICOM.search(start):
        return "DICOM that ese cannot read in this form"
    text = start.replace(b"\0", b"")  # ASCII in UTF-16 loses its zeros
    return next((name for pattern, name in _GENOMIC.items() if pattern.match(text)), None)


def _opaque_bytes(chunk: memoryview) -> int:
    """About how much of the chunk's packed size is random-looking bytes, raw or encoded as text."""
    in_all = -(-len(chunk) // _WINDOW_BYTES)
    count = min(in_all, max(_LEAST_WINDOWS, in_all // _SAMPLING), _MOST_WINDOWS)
    taken = [bytes(window) for window in windows(chunk, count, _WINDOW_BYTES)]
    return sum(map(_opaque_in, taken)) * len(chunk) // sum(map(len, taken))


def _opaque_in(window: bytes) -> int:
    import zstandard

    if len(zstandard.compress(window, 1)) > _MUST_SHRINK_TO * len(window):
        return len(window)
    return max(
        sum(len(run) for run in pattern.findall(window) if len(set(run)) >= distinct) * bits // 8
        for pattern, distinct, bits in _TEXT_ENCODINGS
    )
