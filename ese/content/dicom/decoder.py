"""The program that decodes compressed frames, outside the process that holds key.

Native decoders can crash, hang or exhaust memory on a damaged stream, and a crafted one may take them over.
This runs as a script, confined and under limits on memory and processor time, and any failure ends it.
It imports nothing from `ese`, to start quickly.

It first sends a byte: 1 if it is ready, or 0 if it could not be confined. A request is a line of JSON and
then a codestream. The reply is a byte, 1 if the stream is lossless, and then unsigned little-endian
samples by colour, row and column.
"""

import errno
import json
import mmap
import resource
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray

# A reversible JPEG 2000 stream that was cut to a rate is shorter than its own pixels code to.
_COMPLETE_FROM = 0.97

_CODEC_FUNCTIONS = ("dicomrle_decode", "jpeg8_decode", "jpegls_decode", "jpeg2k_decode", "jpeg2k_encode")


def confine() -> None:
    """Leaves this process its memory, standard input and standard output, where the kernel has seccomp."""
    if sys.platform != "linux" or b"\nSeccomp:" not in Path("/proc/self/status").read_bytes():
        return
    import pyseccomp as seccomp  # raises if the system has no libseccomp

    def equal(argument: int, value: int) -> seccomp.Arg:
        return seccomp.Arg(argument, seccomp.EQ, value)

    allowed = [
        ("read", equal(0, 0)),
        ("write", equal(0, 1)),
        ("mmap", seccomp.Arg(3, seccomp.MASKED_EQ, mmap.MAP_ANONYMOUS, mmap.MAP_ANONYMOUS)),
        ("madvise", equal(2, mmap.MADV_DONTNEED)),
        ("madvise", equal(2, mmap.MADV_HUGEPAGE)),
        # Each frame has its own limit. The C library sets it through either call.
        ("prlimit64", equal(0, 0), equal(1, resource.RLIMIT_AS)),
        ("setrlimit", equal(0, resource.RLIMIT_AS)),
        *((call,) for call in ("brk", "mprotect", "mremap", "munmap", "futex", "clock_gettime")),
        *((call,) for call in ("setitimer", "rt_sigprocmask", "rt_sigreturn", "exit", "exit_group")),
    ]
    # An error and not a kill: other versions of a library may try calls that they can do without.
    rules = seccomp.SyscallFilter(seccomp.ERRNO(errno.EPERM))
    rules.set_attr(seccomp.Attr.CTL_TSYNC, 1)  # also binds any thread that a library has started
    for call in allowed:
        rules.add_rule(seccomp.ALLOW, *call)
    rules.load()


def _decode(codec: str, stream: bytes, shape: tuple[int, int, int], sample: str) -> NDArray[Any]:
    """Samples by row, column and colour."""
    rows, columns, colours = shape
    if codec == "RLE":
        planes = np.frombuffer(imagecodecs.dicomrle_decode(stream, sample), sample).reshape(colours, -1)
        return planes[:, : rows * columns].T.reshape(shape)
    if codec == "JPEG":
        space = "RGB" if colours == 3 else "GRAYSCALE"  # the same in and out, so nothing is converted
        pixels = imagecodecs.jpeg8_decode(stream, colorspace=space, outcolorspace=space)
    elif codec == "JPEG-LS":
        pixels = imagecodecs.jpegls_decode(stream)
    else:
        pixels = imagecodecs.jpeg2k_decode(stream, numthreads=1)  # HTJ2K too
    if pixels.shape == (colours, rows, columns) != shape:
        pixels = np.moveaxis(pixels, 0, -1)
    if pixels.shape[:2] != (rows, columns):
        raise ValueError
    return pixels.reshape(shape)


def _is_complete(stream: bytes, pixels: NDArray[Any]) -> bool:
    again = imagecodecs.jpeg2k_encode(pixels, codecformat="j2k", reversible=True, planar=False, numthreads=1)
    return len(stream) >= _COMPLETE_FROM * len(again)


def _serve() -> None:
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file would hold pixels
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    _, most_memory = resource.getrlimit(resource.RLIMIT_AS)
    for name in _CODEC_FUNCTIONS:
        getattr(imagecodecs, name)  # loads its library, while files can still be opened
    ready = False
    try:
        confine()
        ready = True
    finally:
        replies.write(bytes([ready]))
        replies.flush()
    while line := requests.readline():
        request = json.loads(line)
        with suppress(ValueError):  # the limit already in force is lower
            resource.setrlimit(resource.RLIMIT_AS, (request["memory"], most_memory))
        signal.setitimer(signal.ITIMER_PROF, request["seconds"])
        stream = requests.read(request["length"])
        pixels = _decode(request["codec"], stream, tuple(request["shape"]), request["sample"])
        lossless = not request["may_be_cut"] or _is_complete(stream, pixels)
        replies.write(bytes([lossless]))
        replies.write(np.moveaxis(pixels, -1, 0).astype(request["sample"]).tobytes())
        replies.flush()
        del stream, pixels


if __name__ == "__main__":
    _serve()
