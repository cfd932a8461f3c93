"""Finds content that holds far less than a general compressor shows, by itself or in a tar archive."""

import re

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


class Screen:
    """Gets a file's chunks in order. An objection holds for the rest of the file."""

    def __init__(self) -> None:
        self._objection: str | None = None
        self.is_tar = False
        self._tail = b""

    def objection(self, chunk: memoryview, offset: int) -> str | None:
        """Why the chunk should earn nothing, if there is a reason."""
        if offset == 0:
            self.is_tar = is_tar(chunk)
            if not self.is_tar and (content := misleading_content(chunk)):
                self._objection = f"it is {content}"
        if self.is_tar and self._objection is None:
            seam = memoryview(self._tail + chunk[: 2 * _SNIFF_BYTES])  # a member's start may straddle chunks
            if content := _misleading_member(seam, offset - len(self._tail)) or _misleading_member(
                chunk, offset
            ):
                self._objection = f"part of this archive is {content}"
            self._tail = (self._tail + chunk[-2 * _SNIFF_BYTES :])[-2 * _SNIFF_BYTES :]
        return self._objection


def is_tar(start: memoryview) -> bool:
    return _TAR_MAGIC.match(start, _TAR_MAGIC_AT) is not None


def _misleading_member(archive: memoryview, offset: int) -> str | None:
    for magic in _TAR_MAGIC.finditer(archive):
        start = magic.start() - _TAR_MAGIC_AT + _TAR_BLOCK_BYTES
        if (offset + start) % _TAR_BLOCK_BYTES == 0 and (content := misleading_content(archive[start:])):
            return content
    return None


def misleading_content(file: memoryview) -> str | None:
    start = bytes(file[:_SNIFF_BYTES])
    if _COMPRESSED.match(start):
        return "in a compressed format"
    if _DICOM.search(start):
        return "DICOM that ese cannot read in this form"
    text = start.replace(b"\0", b"")  # ASCII in UTF-16 loses its zeros
    return next((name for pattern, name in _GENOMIC.items() if pattern.match(text)), None)
