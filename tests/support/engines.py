"""Two ways to reach a back end behind one interface, so that each arithmetic case is written once.

`offset` misaligns every buffer by that many bytes.
"""

import os
import subprocess

import pytest

from ese import _kernels
from places import ROOT

GUARD = b"\xa5" * 64


class Extension:
    """The installed extension, on the back end in use."""

    most_shapes = None

    def multiply(self, a, b, method="auto", threads=1, offset=0):
        a, b = _placed(a, offset), _placed(b, offset)
        if method != "auto":
            return _kernels.multiply_by(method, a, b, threads)
        return _written(len(a) + len(b), offset, lambda out: _kernels.multiply(a, b, threads, out=out))

    def reduce(self, p, b, c, offset=0):
        return _kernels.reduce(_placed(p, offset), b, c)

    def public_string(self, data, key, public, b, c, threads=1, offset=0):
        operands = [_placed(operand, offset) for operand in (data, key, public)]
        return _written(len(data), offset, lambda out: _kernels.public_string(*operands, b, c, threads, out))

    def small_bias(self, data, x, y, b, c, method="auto", threads=1, offset=0):
        operands = [_placed(operand, offset) for operand in (data, x, y)]
        return _written(
            len(data), offset, lambda out: _kernels.small_bias(*operands, b, c, threads, out, method)
        )


def _placed(data, offset):
    """`data` between nonzero bytes, which spoil the result if a kernel takes them in."""
    return memoryview(GUARD[:offset] + data + GUARD)[offset : offset + len(data)]


def _written(length, offset, write):
    start = len(GUARD) + offset
    space = bytearray(GUARD[:1] * (start + length) + GUARD)
    write(memoryview(space)[start : start + length])
    assert space[offset:start] == space[start + length :] == GUARD, "wrote outside the output"
    return bytes(space[start : start + length])


class Driver:
    """A build of native/driver.c, started by `command`. A slow one samples `most_shapes` of a list."""

    def __init__(self, command, backend, most_shapes=None):
        self.command = [*command, backend]
        self.most_shapes = most_shapes

    def multiply(self, a, b, method="auto", threads=1, offset=0):
        return self._run(a + b, method, threads, offset, "multiply", len(a), len(b))

    def reduce(self, p, b, c, offset=0):
        return self._run(p, "auto", 1, offset, "reduce", b, c, len(p))

    def public_string(self, data, key, public, b, c, threads=1, offset=0):
        operands = data + key + public
        return self._run(operands, "auto", threads, offset, "public-string", b, c, len(data), len(key))

    def small_bias(self, data, x, y, b, c, method="auto", threads=1, offset=0):
        return self._run(data + x + y, method, threads, offset, "small-bias", b, c, len(data))

    def _run(self, operands, *arguments):
        done = subprocess.run([*self.command, *map(str, arguments)], input=operands, capture_output=True)
        assert done.returncode == 0, f"{arguments}: {done.stderr.decode()}"
        return done.stdout


def build_driver(program, *flags, compiler="cc"):
    sources = ["tests/native/driver.c", "ext/common.c", *ROOT.glob("ext/gf2/**/*.c")]
    subprocess.run(
        [compiler, "-O2", "-pthread", "-Iext", *flags, *sources, "-o", program], cwd=ROOT, check=True
    )
    return program


def has_header(name):
    probe = subprocess.run(
        ["cc", "-E", "-x", "c", "-"], input=f"#include <{name}>".encode(), capture_output=True
    )
    return probe.returncode == 0


def give_up(reason):
    """For a check whose tool is missing. CI must skip none."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
