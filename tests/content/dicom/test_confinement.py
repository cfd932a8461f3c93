"""The process that decodes images has given up files, sockets and other processes before it sees a frame."""

import errno
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from pydicom import uid

from dicom_samples import colour_picture, dicom, j2k, picture, rle
from ese.content.dicom import frames as dicom_frames
from ese.content.dicom.header import HeaderReader, Unusable

pytestmark = [
    pytest.mark.skipif(
        sys.platform != "linux" or b"\nSeccomp:" not in Path("/proc/self/status").read_bytes(),
        reason="the kernel has no seccomp",
    ),
    pytest.mark.caps_address_space,
]

GREY = picture()

# Tries each statement, and prints the error number that it met, or 0.
PROBE = """
import json, os, resource, runpy, socket, sys, threading
script, confined, statements, port, other = json.loads(sys.argv[1])
held = os.open("key", os.O_RDWR)
early = socket.socket(type=socket.SOCK_DGRAM)
errors = {}
go, done = threading.Event(), threading.Event()

def attempt(name, statement):
    try:
        exec(statement, globals())
        errors[name] = 0
    except OSError as error:
        errors[name] = error.errno

def earlier_thread():
    go.wait()
    attempt("earlier thread", "open('key')")
    done.set()

threading.Thread(target=earlier_thread, daemon=True).start()
"".encode("idna")  # sockets load this on first use
if confined:
    runpy.run_path(script)["confine"]()
go.set()
done.wait()
for statement in statements:
    attempt(statement, statement)
print(json.dumps(errors), flush=True)
os._exit(0)
"""
FORBIDDEN = [
    "open('key').read()",
    "open('new', 'x')",
    "os.read(held, 1)",
    "os.write(held, b'x')",
    "os.stat('key')",
    "os.listdir()",
    "os.truncate('key', 0)",
    "os.chmod('key', 0o666)",
    "os.link('key', 'link')",
    "os.rename('old', 'renamed')",
    "os.unlink('spare')",
    "socket.socket().connect(('127.0.0.1', port))",
    "socket.socket(socket.AF_UNIX).connect('socket')",
    "early.sendto(b'x', ('127.0.0.1', port))",
    "os.fork() or os._exit(0)",
    "os.kill(other, 0)",
    "open(f'/proc/{other}/environ')",
    "resource.prlimit(other, resource.RLIMIT_AS)",
    "resource.prlimit(0, resource.RLIMIT_CORE, (0, 0))",
]


@pytest.fixture(autouse=True)
def fresh_child():
    dicom_frames._child.stop()
    yield
    dicom_frames._child.stop()


def decoded(pixels=GREY, syntax=uid.JPEGLSLossless, encode=imagecodecs.jpegls_encode):
    stream = encode(pixels)
    image = HeaderReader().feed(memoryview(dicom([pixels], syntax, [stream])), last=True)
    return np.moveaxis(dicom_frames.decode(image, stream), 0, -1).reshape(pixels.shape)


def lossless_jpeg(pixels):
    space = "RGB" if pixels.ndim == 3 else "GRAYSCALE"
    return imagecodecs.jpeg8_encode(
        pixels, lossless=True, bitspersample=8 * pixels.itemsize, colorspace=space, outcolorspace=space
    )


def status(pid):
    return dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())


@pytest.mark.parametrize("confined", [False, True])
def test_what_works_without_confinement_fails_with_it(tmp_path, monkeypatch, confined):
    monkeypatch.chdir(tmp_path)  # a socket's path must be short
    for name in ("key", "old", "spare"):
        Path(name).write_text("secret")
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.create_server("socket", family=socket.AF_UNIX),
    ):
        udp.bind(tcp.getsockname())
        script = str(Path(dicom_frames.__file__).with_name("decoder.py"))
        task = json.dumps([script, confined, FORBIDDEN, tcp.getsockname()[1], os.getpid()])
        output = subprocess.check_output([sys.executable, "-c", PROBE, task], timeout=60)
    expected = errno.EPERM if confined else 0
    assert json.loads(output) == dict.fromkeys(["earlier thread", *FORBIDDEN], expected)
    if confined:
        assert sorted(path.name for path in tmp_path.iterdir()) == ["key", "old", "socket", "spare"]
        assert Path("key").read_text() == "secret"


def test_the_decoder_is_confined_and_holds_nothing_before_its_first_frame(tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "secret")
    with (tmp_path / "key").open("w") as key:
        os.set_inheritable(key.fileno(), True)
        with dicom_frames._start() as child:
            dicom_frames._await_ready(child)
            theirs, ours = status(child.pid), status("self")
            assert int(theirs["Seccomp"]) == 2
            assert int(theirs["NoNewPrivs"]) == 1
            if "Seccomp_filters" in ours:  # a container may have put its own on both
                assert int(theirs["Seccomp_filters"]) == int(ours["Seccomp_filters"]) + 1
            assert sorted(path.name for path in Path(f"/proc/{child.pid}/fd").iterdir()) == ["0", "1", "2"]
            assert b"SOME_TOKEN" not in Path(f"/proc/{child.pid}/environ").read_bytes()
    assert child.returncode == 0


@pytest.mark.parametrize("pixels", [picture(1000, 1000), colour_picture()], ids=["grey", "colour"])
@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (uid.RLELossless, rle),
        (uid.JPEGLosslessSV1, lossless_jpeg),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (uid.JPEG2000Lossless, j2k),
        (uid.JPEG2000, j2k),  # is coded again, to see whether it was cut
        (uid.HTJ2KLossless, lambda pixels: imagecodecs.htj2k_encode(pixels, reversible=True)),
    ],
)
def test_each_codec_can_be_the_first_that_a_confined_decoder_needs(syntax, encode, pixels):
    assert np.array_equal(decoded(pixels, syntax, encode), pixels)
    assert int(status(dicom_frames._child._process.pid)["Seccomp"]) == 2


NO_LIBRARY = "import ctypes.util; ctypes.util.find_library = lambda name: None\n"
REFUSED = """
import errno, pyseccomp
rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
for call in ("seccomp", "prctl"):
    rules.add_rule(pyseccomp.ERRNO(errno.EPERM), call)
rules.load()
"""
OLD_KERNEL = "import pathlib; pathlib.Path.read_bytes = lambda path: b'Name: python'\n"


@pytest.fixture
def child_starts_with(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    return (tmp_path / "sitecustomize.py").write_text


@pytest.mark.parametrize("fault", [NO_LIBRARY, REFUSED], ids=["no libseccomp", "filter refused"])
def test_a_decoder_that_cannot_be_confined_takes_no_frame(child_starts_with, fault):
    child_starts_with(fault)
    with pytest.raises(Unusable, match="could not be confined"):
        decoded()
    with dicom_frames._start() as child:
        assert child.wait(60) != 0  # without waiting for a request


def test_a_decoder_that_cannot_start_does_not_blame_the_image(child_starts_with):
    child_starts_with("import sys; sys.modules['imagecodecs'] = None")
    with pytest.raises(Unusable, match="could not be started"):
        decoded()


def test_a_kernel_without_seccomp_still_decodes(child_starts_with):
    child_starts_with(OLD_KERNEL + NO_LIBRARY)
    assert np.array_equal(decoded(), GREY)
