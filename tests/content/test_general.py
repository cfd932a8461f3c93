"""What --credit-general still refuses."""

import base64
import gzip
import io
import tarfile

import pytest

import ese
from dicom_samples import dicom, picture
from samples import bases, fastq, noise, tar

TEXT = bases(20_000)
IMAGE = dicom([picture(bits=8) >> 3], LossyImageCompression="01")
ALIGNMENTS = b"".join(
    b"r%d\t0\tchr1\t%d\t60\t90M\t*\t0\t0\t%b\t*\n" % (n, n, bases(90, n)) for n in range(200)
)
VARIANTS = b"".join(b"chr1\t%d\t.\tA\t%b\t50\tPASS\t.\n" % (n**3, bases(9, n)) for n in range(900))

MISLEADING = {
    "shifted DICOM": b" " + IMAGE[132:],
    "FASTA": b">chr1 a name\n" + TEXT,
    "soft-masked FASTA": b"\xef\xbb\xbf\r\n>chr1\r\n" + TEXT.lower(),
    "SAM": b"@HD\tVN:1.6\n" + ALIGNMENTS,
    "SAM without a header": ALIGNMENTS,
    "FASTQ in UTF-16": fastq(100).decode().encode("utf-16"),
    "FASTQ with CR": fastq(100).replace(b"\n", b"\r"),
    "FASTQ with spaces": fastq(100).replace(b"\n", b" \n"),
    "protein FASTA": b">sp|P1\n" + noise(9000).translate(b"EFILPQAC" * 32),
    "VCF": b"##fileformat=VCFv4.2\n" + VARIANTS,
    "VCF without a header": VARIANTS,
    "GTF": b"#!genome-build 38\n"
    + b"".join(b"1\tsrc\tgene\t%d\t9\t.\t+\t.\tid\n" % n**3 for n in range(900)),
    "gzip": gzip.compress(TEXT, 0),
}


@pytest.mark.parametrize(
    "start", [b"P1\t54\tM\tA\tward\tstable\t\n", b"> Dear doctor\nElectroencephalography was normal.\n"]
)
def test_text_that_only_resembles_a_genome_earns_credit(start):
    assert estimate(start + TEXT).entropy_bits > 0


def estimate(data, **options):
    return ese.estimate(io.BytesIO(data), credit_general=True, **options)


@pytest.mark.parametrize("name", MISLEADING)
def test_misleading_content_earns_nothing_alone_or_in_a_tar(name):
    for data in MISLEADING[name], tar(TEXT, MISLEADING[name]):
        result = estimate(data)
        assert result.entropy_bits == 0
        assert "earns no credit" in result.notes[0]


@pytest.mark.parametrize(("name", "cause"), [("FASTQ with CR", "in CR"), ("FASTQ with spaces", "spaces")])
def test_untidy_fastq_is_told_why_it_earns_nothing(name, cause):
    assert cause in estimate(MISLEADING[name]).notes[0]
    assert cause in ese.estimate(io.BytesIO(MISLEADING[name])).notes[0]


@pytest.mark.parametrize(
    "data",
    [
        base64.encodebytes(noise(30_000)),
        b'{"image": "%b"}' % base64.urlsafe_b64encode(noise(30_000)),
        noise(30_000).hex().encode(),
        TEXT + noise(30_000) + bytes(30_000),
        bytes(3 << 20),
    ],
    ids=["base64", "in JSON", "hex", "among other data", "blank"],
)
def test_random_looking_or_blank_bytes_earn_nothing_however_well_they_shrink(data):
    assert estimate(data).entropy_bits == 0


@pytest.mark.parametrize("format", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
@pytest.mark.parametrize("chunk", [1024, 1280, 1284, 1536, 1600])
def test_a_member_is_seen_wherever_a_chunk_ends(format, chunk):
    assert estimate(tar(b"a", IMAGE, format=format), chunk=chunk).entropy_bits < 8 * 100


@pytest.mark.parametrize("data", [tar(TEXT, bases(5000, 1)), b"> quoted\nwords of a reply\n" + TEXT])
def test_other_content_still_earns(data):
    assert estimate(data).entropy_bits > 0.35 * 2 * len(TEXT)
