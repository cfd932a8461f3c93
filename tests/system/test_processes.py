"""Forks, caps on memory, narrow locales and unusable standard streams."""

import errno
import os
import resource
import subprocess
import sys
import textwrap
import zlib
from functools import partial
from pathlib import Path

import imagecodecs
import pytest
import zstandard
from pydicom import uid

import ese
from dicom_samples import dicom, picture
from ese import cli
from ese.content import zstd
from ese.content.codecs import Context
from ese.content.dicom import frames as dicom_frames
from ese.system.memory import Buffers, is_shortage
from samples import fastq, noise

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and devices")

PRELUDE = """
import gc, io, os, signal, sys, threading, time, warnings
import ese
warnings.simplefilter("error")
warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
pool = sys.argv[1]

def in_child(work):
    '''It leaves as a program does, through every finaliser.'''
    if not (child := os.fork()):
        signal.alarm(20)
        work()
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0

def refused(call):
    try:
        call()
    except ese.UsageError as error:
        assert "forked process" in str(error)
    else:
        raise AssertionError("not refused")
"""


@pytest.fixture
def script(tmp_path, pool):
    """Runs code in a fresh process, which must end well and in silence."""

    def script(code):
        command = [sys.executable, "-X", "dev", "-c", PRELUDE + textwrap.dedent(code), pool.path]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
        assert (done.returncode, done.stderr) == (0, "")

    return script


@pytest.fixture
def sealed(tmp_path, pool):
    (tmp_path / "data").write_bytes(noise(100_000))
    ese.encrypt_file(tmp_path / "data", tmp_path / "data.ese", pool=pool, chunk="4K")


def one_line(done):
    assert done.returncode == 1
    (line,) = done.stderr.decode().splitlines()
    return line


@pytest.mark.parametrize("module", ["ese.api", "ese.content.zstd"])
def test_a_fork_waits_for_an_import_in_another_thread(script, module):
    script(f"""
        inside, forking = threading.Event(), threading.Event()
        os.register_at_fork(before=forking.set)

        def stall(event, arguments):
            if event == "exec" and arguments[0].co_filename.endswith({module.replace(".", "/")!r} + ".py"):
                inside.set()
                forking.wait()
                time.sleep(0.05)
                import logging
                logging.getLogger("as.libraries.do")

        sys.addaudithook(stall)
        encrypt = lambda: ese.encrypt(b"a" * 999, pool=pool)
        (thread := threading.Thread(target=encrypt)).start()
        assert inside.wait(20)
        start = time.monotonic()
        in_child(encrypt)
        assert time.monotonic() - start < 15
        thread.join()
    """)


@pytest.mark.parametrize("source", ["'data.ese'", "plain", "io.BytesIO(plain.read())"])
def test_a_reader_works_on_both_sides_of_a_fork(script, sealed, source):
    script(f"""
        with open("data", "rb") as file:
            data = file.read()
        with open("data.ese", "rb") as plain, ese.open({source}, pool=pool) as file:
            assert file.read(10) == data[:10]

            def read_on():
                assert file.read(50_000) == data[10:50_010]

            in_child(lambda: (in_child(read_on), read_on(), file.seek(0), file.read()))
            in_child(lambda: None)
            read_on()
            assert file.read() == data[50_010:]
    """)


def test_a_fork_in_the_middle_of_a_read_leaves_both_readers_sound(script, sealed):
    script("""
        with open("data", "rb") as file:
            data = file.read()
        file, inside, go = ese.open("data.ese", pool=pool), threading.Event(), threading.Event()
        preadv = os.preadv

        def stall(*arguments):
            os.preadv = preadv
            inside.set()
            go.wait()
            return preadv(*arguments)

        def read_all():
            file.seek(0)
            assert file.read() == data
            file.close()

        os.preadv = stall
        (thread := threading.Thread(target=read_all)).start()
        assert inside.wait(20)
        in_child(read_all)
        in_child(lambda: None)
        go.set()
        thread.join()
    """)


def test_a_reader_on_a_pipe_stays_with_the_parent(script, sealed):
    script("""
        import subprocess
        with subprocess.Popen(["cat", "data.ese"], stdout=subprocess.PIPE) as cat:
            with ese.open(cat.stdout, pool=pool) as file:
                file.read(10)
                in_child(lambda: refused(lambda: file.read(1)))
                assert len(file.read()) == 100_000 - 10
    """)


@pytest.mark.parametrize("target", ["'out'", "(plain := open('out', 'wb'))"])
def test_a_writer_stays_with_the_parent(script, target):
    script(f"""
        plain = io.BytesIO()
        file = ese.open({target}, "wb", pool=pool, chunk="1K")
        text = io.TextIOWrapper(file)
        file.write(b"a" * 3000)
        text.write("b")
        in_child(lambda: (refused(lambda: file.write(b"c")), refused(file.close), plain.close()))
        in_child(plain.close)
        text.close()
        plain.close()
        with ese.open("out", pool=pool) as file:
            assert file.read() == b"a" * 3000 + b"b"
    """)


@pytest.fixture
def compressed_image(tmp_path):
    pixels = picture()
    (tmp_path / "image").write_bytes(dicom([pixels], uid.JPEGLSLossless, [imagecodecs.jpegls_encode(pixels)]))
    return tmp_path / "image"


def test_a_fork_has_a_decoder_of_its_own(script, compressed_image):
    script("""
        def check():
            assert ese.estimate("image").entropy_bits

        check()
        in_child(check)
        check()
    """)


@linux
@pytest.mark.caps_address_space
@pytest.mark.parametrize("kind", ["fastq", "dicom"])
def test_under_a_memory_cap_the_command_works_or_says_so(run, tmp_path, pool, kind):
    (tmp_path / "in").write_bytes(fastq(3000) if kind == "fastq" else dicom([picture()]))
    statuses = set()
    for mebibytes in (40, 80, 110, 140, 170, 200, 230, 600):
        cap = partial(resource.setrlimit, resource.RLIMIT_AS, (mebibytes << 20,) * 2)
        output = tmp_path / f"out{mebibytes}"
        done = run("encrypt", "-q", "--threads", "2", "--pool", pool.path, "in", "-o", output, preexec_fn=cap)
        assert output.exists() == (done.returncode == 0)
        assert not done.returncode or one_line(done).startswith("ese: out of memory; allow more")
        statuses.add(done.returncode)
    assert statuses == {0, 1}


def test_a_shortage_while_unpacking_is_not_damage(monkeypatch):
    def fail(packed):
        raise zstandard.ZstdError("zstd decompress error: Allocation error : not enough memory")

    monkeypatch.setattr(zstandard, "frame_content_size", fail)
    with pytest.raises(MemoryError):
        zstd.unpack_into(
            memoryview(zstandard.compress(b"a")), memoryview(bytearray(1)), Context(1, Buffers())
        )


def test_a_shortage_while_inflating_is_not_damage(monkeypatch, tmp_path):
    class Inflater:
        def decompress(self, *arguments):
            raise zlib.error("Error -4 while decompressing data")

    (tmp_path / "image").write_bytes(dicom([picture()], uid.DeflatedExplicitVRLittleEndian))
    monkeypatch.setattr(zlib, "decompressobj", lambda bits: Inflater())
    with pytest.raises(MemoryError):
        ese.estimate(tmp_path / "image")


def test_a_name_is_no_sign_of_a_shortage():
    error = ese.FileError("cannot read out of memory.txt")
    assert not is_shortage(error)
    error.__cause__ = OSError(errno.ENOMEM, "")
    assert is_shortage(error)


def test_a_decoder_that_dies_under_a_cap_does_not_blame_the_image(monkeypatch, compressed_image):
    dying = [sys.executable, "-c", "import os; os.write(1, b'\\1')"]
    dicom_frames._child.stop()
    monkeypatch.setattr(dicom_frames, "_start", partial(dicom_frames.start_piped, dying))
    monkeypatch.setattr(dicom_frames, "memory_cap", lambda: 300 << 20)
    estimate = ese.estimate(compressed_image)
    assert not estimate.entropy_bits
    assert "lack of memory" in str(estimate.notes)


@pytest.mark.parametrize("encoding", ["latin-1", "ascii"])
def test_any_name_prints_in_any_encoding(run, tmp_path, encoding):
    (tmp_path / "유전체").write_bytes(b"a")
    done = run("estimate", "유전체", "없음", env=os.environ | {"PYTHONIOENCODING": encoding})
    assert b"Key needed" in done.stdout
    assert b"no such file" in done.stderr
    assert b"Traceback" not in done.stderr


@pytest.mark.parametrize("words", ["--help", "estimate --json data", "pool status", "decrypt data.ese -o -"])
@pytest.mark.parametrize("full", [False, pytest.param(True, marks=linux)])
def test_an_unusable_standard_output_gets_one_line(run, monkeypatch, pool, sealed, words, full):
    def spoil():
        os.dup2(os.open("/dev/full", os.O_WRONLY), 1) if full else os.close(1)

    monkeypatch.setenv("ESE_POOL", str(pool.path))
    assert "cannot write standard output" in one_line(run(*words.split(), preexec_fn=spoil))


def test_a_command_that_prints_no_result_needs_no_standard_streams(run, tmp_path, pool, sealed):
    done = run(
        "decrypt", "--pool", pool.path, "data.ese", "-o", "out", preexec_fn=lambda: os.closerange(0, 3)
    )
    assert done.returncode == 0
    assert (tmp_path / "out").read_bytes() == (tmp_path / "data").read_bytes()


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_a_closed_standard_input_is_not_an_empty_file(run, tmp_path, pool, name):
    one_line(run("encrypt", "--pool", pool.path, name, "-o", "out", preexec_fn=lambda: os.close(0)))
    assert not (tmp_path / "out").exists()


def test_no_file_takes_a_standard_descriptor(script):
    script("""
        from ese.cli.process import prepare_standard_streams
        os.closerange(0, 3)
        prepare_standard_streams()
        assert os.open(os.devnull, os.O_RDONLY) > 2
    """)


def test_a_stray_system_error_does_not_blame_standard_output(monkeypatch, capsys):
    monkeypatch.setattr(cli.ese, "main", lambda *arguments, **keywords: Path("/missing").rmdir())
    assert cli._run([]) == 1
    assert capsys.readouterr().err == "ese: cannot use /missing: no such file or directory; check the path\n"
