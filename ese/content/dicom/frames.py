"""Finds the compressed frames that lie whole in a chunk, and has them decoded in a child process."""

import atexit
import json
import os
import re
import struct
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from pydicom import uid

from ese.content.dicom.header import DAMAGED, LOSSY, PixelData, Unusable
from ese.content.image import Array
from ese.limits import MAX_DICOM_ELEMENTS, decoder_memory_bytes, decoder_seconds
from ese.system.forks import after_fork
from ese.system.memory import memory_cap
from ese.system.programs import start_piped
from ese.system.threads import on_stop

_ITEM, _END = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0"
_ITEM_HEADER = struct.Struct("<4sI")

_CODECS: dict[str, str] = {
    uid.RLELossless: "RLE",
    **dict.fromkeys([uid.JPEGLossless, uid.JPEGLosslessSV1], "JPEG"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "JPEG-LS"),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "JPEG 2000"),
}
_MAY_BE_CUT = (uid.JPEG2000, uid.JPEG2000MC, uid.HTJ2K)  # these allow a reversible stream to be truncated

_J2K_START = b"\xff\x4f\xff\x51"
_OPENINGS = {
    "RLE": rb"[\x01-\x0f]\0\0\0\x40\0\0\0",
    "JPEG": rb"\xff\xd8\xff",
    "JPEG-LS": rb"\xff\xd8\xff",
    "JPEG 2000": _J2K_START + rb"|\0\0\0\x0cjP  ",
}
_SOF_LOSSLESS, _SOF_LS, _SOS, _SOT = 0xC3, 0xF7, 0xDA, 0x90
_WAVELET_AT = {0x52: 9, 0x53: 6}  # the byte of a COD or COC segment that is 1 for the reversible wavelet

_NOT_STARTED = "the process that decodes its image could not be started"
_NOT_CONFINED = "the process that decodes its image could not be confined (is libseccomp installed?)"
_NO_MEMORY = "the process that decodes its image failed, probably for lack of memory (raise ulimit -v)"

# What the child needs to find Python and its libraries. The rest of the environment may hold secrets.
_INHERITED = re.compile(
    r"HOME|PATH|(DY)?LD_LIBRARY_PATH"
    r"|PYTHON(HOME|PATH|PLATLIBDIR|USERBASE|NOUSERSITE|DONTWRITEBYTECODE|PYCACHEPREFIX)"
)


def codestreams(image: PixelData, data: memoryview, last: bool) -> Iterator[bytes]:
    """The frames that start and end in `data`, which is any part of the file from the pixel data on."""
    if image.syntax not in _CODECS:
        raise Unusable(DAMAGED)
    opening = re.compile(b"%b.{4}(%b)" % (_ITEM, _OPENINGS[_CODECS[image.syntax]]), re.DOTALL)
    first = opening.search(data)
    if first is None:
        return
    position = first.start()
    fragments: list[memoryview] = []
    for _ in range(MAX_DICOM_ELEMENTS):
        if position + _ITEM_HEADER.size > len(data):
            if last:
                break
            return
        tag, length = _ITEM_HEADER.unpack_from(data, position)
        if fragments and (tag == _END or opening.match(data, position)):
            yield b"".join(fragments)
            fragments.clear()
        if tag == _END:
            return
        if tag != _ITEM:
            break
        position += _ITEM_HEADER.size + length
        fragments.append(data[position - length : position])
    raise Unusable(DAMAGED)


def decode(image: PixelData, stream: bytes) -> Array:
    """Unsigned samples, by colour, row and column."""
    codec = _CODECS[image.syntax]
    try:
        if not _is_reversible(codec, stream):
            raise Unusable(LOSSY)
    except (IndexError, ValueError):
        raise Unusable(DAMAGED) from None
    sample = f"<u{image.sample_bytes}"
    memory = decoder_memory_bytes(image.frame_bytes) + len(stream)
    request = {
        "codec": codec,
        "length": len(stream),
        "shape": (image.rows, image.columns, image.colours),
        "sample": sample,
        "may_be_cut": image.syntax in _MAY_BE_CUT,
        "memory": memory,
        "seconds": decoder_seconds(image.frame_bytes),
    }
    try:
        reply = _child.ask(json.dumps(request).encode() + b"\n" + stream, 1 + image.frame_bytes)
    except Unusable:
        # Blame the image only if the decoder had all the memory that a valid frame can need.
        if (cap := memory_cap()) is not None and cap < memory:
            raise Unusable(_NO_MEMORY) from None
        raise
    if not reply[0]:
        raise Unusable(LOSSY)
    return np.frombuffer(reply[1:], sample).reshape(image.colours, image.rows, image.columns)


def _is_reversible(codec: str, stream: bytes) -> bool:
    """What the codestream's own header says."""
    if codec == "RLE":
        return True
    if codec == "JPEG 2000":
        segments = list(_segments(stream, stream.index(_J2K_START), _SOT))
        return all(body[_WAVELET_AT[marker]] == 1 for marker, body in segments if marker in _WAVELET_AT)
    headers = dict(_segments(stream, 0, _SOS))
    tolerance, _, dropped_bits = headers[_SOS][-3:]
    return not dropped_bits and (_SOF_LOSSLESS in headers or (_SOF_LS in headers and not tolerance))


def _segments(stream: bytes, start: int, final: int) -> Iterator[tuple[int, bytes]]:
    position = start + 2
    for _ in range(MAX_DICOM_ELEMENTS):
        if stream[position] != 0xFF:
            break
        marker = stream[position + 1]
        if marker == 0xFF:  # a fill byte
            position += 1
            continue
        stop = position + 2 + int.from_bytes(stream[position + 2 : position + 4], "big")
        yield marker, stream[position + 4 : stop]
        if marker == final:
            return
        position = stop
    raise ValueError


class _Child:
    """Runs decoder.py from when it is first needed, for later frames and files too, unless it fails."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def ask(self, request: bytes, reply_bytes: int) -> bytes:
        with self._lock:
            reply = b""
            try:
                if self._process is None or self._process.poll() is not None:
                    self.stop()
                    self._process = _start()
                    _await_ready(self._process)
                assert self._process.stdin and self._process.stdout
                with on_stop(self._process.kill), suppress(BrokenPipeError):
                    self._process.stdin.write(request)
                    self._process.stdin.flush()
                    reply = self._process.stdout.read(reply_bytes)
            except OSError:
                raise Unusable(_NOT_STARTED) from None
            finally:
                if len(reply) != reply_bytes:
                    self.stop()
            if len(reply) != reply_bytes:
                raise Unusable(DAMAGED)
            return reply

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with suppress(BrokenPipeError), process:
                process.kill()


def _start() -> "subprocess.Popen[bytes]":
    inherited = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    return start_piped(
        [sys.executable, "-P", Path(__file__).with_name("decoder.py")],
        env={**inherited, "OPENBLAS_NUM_THREADS": "1"},  # each of its threads reserves memory
        start_new_session=True,  # Ctrl-C is for the parent
    )


def _await_ready(process: "subprocess.Popen[bytes]") -> None:
    assert process.stdout
    with on_stop(process.kill):
        ready = process.stdout.read(1)
    if ready != b"\1":
        raise Unusable(_NOT_CONFINED if ready == b"\0" else _NOT_STARTED)


_child = _Child()
atexit.register(_child.stop)
after_fork(_child, _Child.forget)
