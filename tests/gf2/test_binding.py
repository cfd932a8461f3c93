"""The bindings' edges: awkward buffers, a shortage of memory, and forks."""

import multiprocessing
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ese import _codecs, _estimation, _kernels
from ese.errors import UsageError

B, C, SIZE = 1000, 48, 256
CALLS = {
    "multiply": (lambda a, b, _, out: _kernels.multiply(a, b, out=out), 2 * SIZE),
    "public_string": (lambda a, b, c, out: _kernels.public_string(a, b, c, B, C, 1, out), SIZE),
    "small_bias": (lambda a, b, c, out: _kernels.small_bias(a, b, c, 100, 56, 1, out), SIZE),
    "xor": (lambda a, b, _, out: _kernels.xor(a, b, out), SIZE),
}
each_call = pytest.mark.parametrize(("call", "out_size"), CALLS.values(), ids=CALLS)
NOISE = random.Random(0).randbytes(5 * SIZE)
STRIDED = memoryview(bytearray(2 * SIZE))[::2]


def operands_in(space):
    return [space[at : at + SIZE] for at in (0, SIZE, 2 * SIZE)]


@each_call
def test_the_output_may_overlap_any_operand(call, out_size):
    expected = call(*operands_in(NOISE), None)
    for start in (0, 1, SIZE - 1, SIZE, SIZE + 9, 2 * SIZE, 3 * SIZE - 1):
        space = memoryview(bytearray(NOISE))
        call(*operands_in(space), space[start : start + out_size])
        assert space == NOISE[:start] + expected + NOISE[start + out_size :], start


@each_call
def test_strided_and_read_only_buffers_are_refused(call, out_size):
    a, b, c = operands_in(NOISE)
    backwards = memoryview(bytearray(out_size))[::-1]
    for arguments in (STRIDED, b, c, None), (a, STRIDED, c, None), (a, b, c, backwards):
        with pytest.raises(UsageError, match="not contiguous"):
            call(*arguments)
    with pytest.raises(UsageError, match="read-only"):
        call(a, b, c, bytes(out_size))


@pytest.mark.parametrize(
    "function",
    [
        _kernels.wipe,
        _codecs.fastq_first_record,
        _codecs.fastq_scores,
        _estimation.order0_bits,
        _estimation.fastq_score_bits,
    ],
)
def test_strided_input_is_refused(function):
    with pytest.raises(UsageError, match="not contiguous"):
        function(STRIDED)


def test_the_fastq_coder_refuses_a_read_only_output():
    with pytest.raises(UsageError, match="read-only"):
        _codecs.fastq_pack(b"text", bytes(14))
    with pytest.raises(UsageError, match="read-only"):
        _codecs.fastq_unpack(b"", b"", bytes(14))


SHORT_OF_MEMORY = """
import resource
from ese import _codecs, _estimation, _kernels as k

n = 1 << 23
a, out, work = bytes(n), bytearray(2 * n), bytearray(4 * n)
same = memoryview(out)[:n]
calls = [
    lambda: k.multiply(a, a),
    lambda: k.multiply(a, a, out=out),
    lambda: k.multiply(same, a, out=out),
    lambda: k.reduce(a, 1000, 1),
    lambda: k.public_string(a, a, a, 4 * n - 1, 2, None, same),
    lambda: k.small_bias(a, a, a, n, 2, None, same),
    lambda: _codecs.fastq_pack(a, work),
    lambda: _codecs.fastq_unpack(b"", b"", same),
    lambda: _estimation.fastq_score_bits(a),
]
before = resource.getrlimit(resource.RLIMIT_AS)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (1 << 20), before[1]))
for number, call in enumerate(calls):
    try:
        call()
    except MemoryError:
        continue
    raise SystemExit(f"call {number} raised no MemoryError")
resource.setrlimit(resource.RLIMIT_AS, before)
assert k.multiply(b"\\3" * 9999, b"\\1" + bytes(9999)) == b"\\3" * 9999 + bytes(10000)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the size of the address space from /proc")
@pytest.mark.caps_address_space
def test_a_shortage_is_a_memory_error():
    done = subprocess.run([sys.executable, "-c", SHORT_OF_MEMORY], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_works_after_and_during_a_shared_product():
    a = random.Random(1).randbytes(1 << 19)
    expected = _kernels.multiply(a, a, 3)

    def square():
        assert _kernels.multiply(a, a, 3) == expected

    with ThreadPoolExecutor(1) as executor:
        for busy in (0, 4):
            meanwhile = [executor.submit(square) for _ in range(busy)]
            child = multiprocessing.get_context("fork").Process(target=square, daemon=True)
            child.start()
            child.join(60)
            assert child.exitcode == 0
            for job in meanwhile:
                job.result()
