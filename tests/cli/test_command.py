import json
import os
import pty
import signal
import subprocess
import sys

import pytest

import ese
from samples import bases, fastq


@pytest.fixture
def reads(tmp_path, pool, monkeypatch):
    monkeypatch.setenv("ESE_POOL", str(pool.path))
    (tmp_path / "reads").write_bytes(fastq(100))
    return tmp_path / "reads"


def test_first_use_needs_no_set_up(run, tmp_path):
    (tmp_path / "genome.fastq").write_bytes(fastq(100))
    encrypted = run("encrypt", "--chunk", "512M", "genome.fastq")
    assert (encrypted.returncode, encrypted.stdout) == (0, b"")
    for words in (b"Made a key pool", b"one-time pad would spend", b"heuristic", b"MB/s", b"computational"):
        assert words in encrypted.stderr
    (tmp_path / "genome.fastq").unlink()
    assert b"OK" in run("verify", "genome.fastq.ese").stdout
    assert run("decrypt", "genome.fastq.ese").returncode == 0
    assert (tmp_path / "genome.fastq").read_bytes() == fastq(100)


@pytest.mark.parametrize("path", ["missing", "."])
def test_a_mistyped_command_makes_no_pool(run, private_home, path):
    assert run("encrypt", path).returncode == 1
    assert list(private_home.iterdir()) == []


def test_pipes(run, reads):
    encrypted = run("encrypt", "-", "--chunk", "1M", "--json", input=bases(3 << 20))
    assert json.loads(encrypted.stderr)["chunks"] == 3
    assert json.loads(run("inspect", "-", "--json", input=encrypted.stdout).stdout)["chunks"] == 3
    assert run("decrypt", "-", input=encrypted.stdout).stdout == bases(3 << 20)


def test_json(run, reads):
    encrypted = json.loads(run("encrypt", reads, "--chunk", "8K", "--json").stdout)
    inspected = json.loads(run("inspect", "reads.ese", "--json").stdout)
    for name in ("scheme", "chunks", "packed_bytes", "key_bytes"):
        assert encrypted[name] == inspected[name]
    assert encrypted["source_bytes"] == reads.stat().st_size
    assert encrypted["entropy_bits"] > 0
    assert sum(length for _, _, length in inspected["key_ranges"]) == encrypted["key_bytes"]


@pytest.mark.parametrize(
    ("args", "status"),
    [
        ("encrypt missing", 1),
        ("encrypt other", 1),
        ("encrypt reads", 1),
        ("encrypt reads -o out --pool missing", 1),
        ("encrypt reads -o reads --force", 2),
        ("encrypt reads -o out --chunk 5X", 2),
        ("encrypt reads cut.ese -o out", 2),
        ("encrypt reads --unknown", 2),
        ("decrypt reads", 2),
        ("decrypt reads.ese -o other", 2),
        ("decrypt reads -o out", 3),
        ("decrypt cut.ese", 3),
        ("inspect cut.ese", 3),
        ("decrypt reads.ese -o out --pool other", 4),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(run, reads, pool, tmp_path, args, status):
    ese.encrypt_file(reads, tmp_path / "reads.ese", pool=pool, chunk="8K")
    (tmp_path / "cut.ese").write_bytes((tmp_path / "reads.ese").read_bytes()[:-50])
    ese.KeyPool.create(tmp_path / "other").close()
    before = sorted(tmp_path.iterdir())
    result = run(*args.split())
    assert (result.returncode, result.stderr.count(b"\n")) == (status, 1), result.stderr
    assert sorted(tmp_path.iterdir()) == before
    assert reads.read_bytes() == fastq(100)


def test_an_empty_output_folder_is_refused(run, reads, tmp_path):
    assert run("encrypt", reads, "--output-dir", "").returncode == 2
    assert list(tmp_path.iterdir()) == [reads]


def test_goes_on_past_a_bad_file(run, reads, tmp_path):
    result = run("encrypt", "missing\x1b[2J", reads)
    assert result.returncode == 1
    assert b"\x1b" not in result.stderr
    assert (tmp_path / "reads.ese").exists()


def test_no_binary_to_a_terminal(run, reads):
    controller, terminal = pty.openpty()
    result = run("encrypt", reads, "-o", "-", stdout=terminal)
    os.close(controller)
    os.close(terminal)
    assert result.returncode == 2
    assert b"terminal" in result.stderr


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_leaves_nothing(reads, tmp_path, number, status):
    with subprocess.Popen(
        [sys.executable, "-m", "ese", "encrypt", "-", "-o", "out", "--chunk", "1M"],
        cwd=tmp_path,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        process.stdin.write(bases(3 << 20))  # returns once the command has read most of it
        process.send_signal(number)
        assert process.wait(30) == status
        assert b"Traceback" not in process.stderr.read()
    assert list(tmp_path.iterdir()) == [reads]


def test_help_loads_nothing_heavy():
    result = subprocess.run([sys.executable, "-X", "importtime", "-m", "ese", "--help"], capture_output=True)
    assert b"encrypt" in result.stdout
    for module in (b"cryptography", b"zstandard", b"sqlite3", b"numpy", b"_kernels"):
        assert module not in result.stderr


def test_every_public_name_loads():
    assert all(getattr(ese, name) for name in ese.__all__)
