"""What earns credit by default, and what the user is told of the rest."""

import gzip
import io
import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import ese
from dicom_samples import dicom, picture
from samples import bases, fastq, noise, tar


def array():
    np.save(file := io.BytesIO(), np.random.default_rng(0).poisson(100, 100_000))
    return file.getvalue()


GENERAL = {
    "seq": lambda: b"".join(b"%d\n" % n for n in range(1, 500_001)),
    "CSV": lambda: b"id,value\n" + b"".join(b"%d,%d\n" % row for row in enumerate(noise(20_000))),
    "array": array,
    "tar of reads": lambda: tar(fastq(300)),
}
UNCREDITED = GENERAL | {
    "zipped tar of reads": lambda: gzip.compress(tar(fastq(300))),
    "old tar of reads": lambda: b"reads.fq".ljust(512, b"\0") + fastq(300),
    "log that quotes reads": lambda: b"started\n" * 100 + fastq(300),
    "records without bases": lambda: b"".join(
        b"@%d\n%012d\n+\n%012d\n" % (n, n**3, n**3) for n in range(9999)
    ),
    "empty": lambda: b"",
    "one read": lambda: fastq(1),
    "half a read": lambda: b"@read\n" + bases(5000),
    "flat scores": lambda: b"".join(b"@r\n%s\n+\n%s\n" % (bases(100, n), b"F" * 100) for n in range(900)),
    "zipped half a read": lambda: gzip.compress(b"@read\n" + bases(200_000)),
    "cut gzip": lambda: gzip.compress(fastq(300))[:-100],
    "blank image": lambda: dicom([picture() * 0]),
    "lossy image": lambda: dicom([picture()], LossyImageCompression="01"),
    "cut image": lambda: dicom([picture()])[:-100],
}


def encrypt(data, pool, **options):
    return ese.encrypt_file(io.BytesIO(data), io.BytesIO(), pool=pool, **options)


def fingerprints(pool):
    with closing(sqlite3.connect(pool.path / "ledger.sqlite")) as ledger:
        return ledger.execute("SELECT * FROM fingerprints UNION SELECT * FROM recent_fingerprints").fetchall()


@pytest.mark.parametrize("name", GENERAL)
def test_only_credit_general_credits_general_data(name):
    data = GENERAL[name]()
    for options in ({}, {"margin": 0}, {"estimators": ["cat"]}, {"no_pack": True}, {"chunk": "16K"}):
        assert ese.estimate(io.BytesIO(data), **options).entropy_bits == 0
    assert ese.estimate(io.BytesIO(data), credit_general=True).entropy_bits > 0


@pytest.mark.parametrize("name", UNCREDITED)
def test_data_without_credit_gets_a_one_time_pad_a_reason_and_no_fingerprints(pool, name):
    report = encrypt(UNCREDITED[name](), pool)
    assert (report.entropy_bits, report.one_time_pad_chunks) == (0, report.chunks)
    [note] = report.notes
    assert "earns no credit" in note and "--entropy" not in note
    assert fingerprints(pool) == []


@pytest.mark.parametrize("start", [b"\xef\xbb\xbf", b"\r\n\r\n", b"# run 7\n", b"GT\n+\nFFFF\n"])
def test_reads_keep_their_credit_after_a_stray_start(start):
    usual, other = (ese.estimate(io.BytesIO(before + fastq(900))).entropy_bits for before in (b"", start))
    assert other == pytest.approx(usual, rel=0.01) != 0


def test_advice_that_differs_in_its_figure_is_shown_once(run, tmp_path):
    for level in (1, 9):
        (tmp_path / f"{level}.gz").write_bytes(gzip.compress(fastq(900, level), level))
    assert run("estimate", ".").stderr.count(b"less key") == 1


def test_each_cause_in_a_file_has_its_note(pool):
    image = dicom([picture(256, 256)], ImageComments="x" * 3000)
    assert encrypt(image, pool).notes == []
    assert "encrypted before" in encrypt(image, pool).notes[0]
    tags, pieces = encrypt(image, pool, chunk="2K").notes
    assert "no pixels" in tags and "--chunk" in pieces
    assert "--margin" in encrypt(fastq(300), pool, margin=1).notes[0]
    assert "asserted" in encrypt(fastq(300), pool, entropy=0).notes[0]


@pytest.mark.parametrize("options", [{"entropy": 0}, {"entropy": 0.5, "margin": 1}])
@pytest.mark.parametrize("more", [{}, {"no_pack": True}, {"chunk": "8K", "credit_general": True}])
def test_asserting_no_entropy_records_no_fingerprints(pool, options, more):
    for data in (bases(50_000), fastq(300), gzip.compress(fastq(300)), dicom([picture()])):
        assert encrypt(data, pool, **options, **more).entropy_bits == 0
    assert fingerprints(pool) == []
    assert encrypt(fastq(300), pool).entropy_bits > 0 and fingerprints(pool)


@pytest.mark.parametrize("command", ["encrypt -r data", "encrypt data/0 data/1 data/2", "estimate data"])
def test_a_note_is_shown_once_for_a_run(run, tmp_path, command):
    (tmp_path / "data").mkdir()
    for number in range(3):
        (tmp_path / f"data/{number}").write_bytes(bases(9000, number))
    said = run(*command.split()).stderr.decode()
    assert said.count("earns no credit") == 1 and "data/0 and 2 other files" in said
    assert "--entropy" not in said


def test_the_commands_take_credit_general(run, tmp_path):
    (tmp_path / "a").write_bytes(bases(9000))
    for command in ("estimate", "encrypt"):
        assert json.loads(run(command, "a", "--json", "--credit-general").stdout)["entropy_bits"] > 0
    plan = ["plan", "a", "--data-rate", "1MB/s", "--key-rate", "1MB/s", "--json"]
    usual, credited = (
        json.loads(run(*plan, *more).stdout)["key_ratio"] for more in ([], ["--credit-general"])
    )
    assert credited < 0.8 * usual
    assert b"earns no credit" in run(*plan[:-1]).stderr


def test_a_default_container_is_its_packed_size_and_about_200_bytes_a_chunk(pool):
    for data in (fastq(2000), gzip.compress(fastq(3000, 1)), dicom([picture(512, 256)]), bases(300_000)):
        report = encrypt(data, pool, chunk="100K")
        assert report.container_bytes == report.packed_bytes + 97 + 206 * report.chunks
