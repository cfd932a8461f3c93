"""The same cases on every back end: natively where the processor has it, else under SIMDe or QEMU."""

import platform
import random
import shutil
from bisect import bisect_left
from functools import cache
from itertools import pairwise

import galois
import pytest

import reference
from engines import Driver, Extension, build_driver, give_up, has_header
from ese import _kernels
from ese.gf2 import Field

KIB, MIB = 1 << 10, 1 << 20
METHODS = ["auto", "schoolbook", "karatsuba", "fft"]
NATIVE = _kernels.backends()
# A processor that has them all still emulates one, so that the emulated build cannot rot.
X86_LACKING = [name for name in ("avx512", "avx2", "pclmul") if name not in NATIVE] or ["avx512"]
EMULATED = [*(f"simde-{name}" for name in X86_LACKING), "qemu-neon"] if platform.machine() == "x86_64" else []
MOST_SHAPES = {"qemu": 16}  # it starts afresh for each product
RESIDUE_MODULUS = 1 << 64 | random.Random(0).getrandbits(64) | 1


@pytest.fixture(scope="session")
def simde_command(tmp_path_factory):
    if not has_header("simde/simde-common.h"):
        give_up("SIMDe emulates the back ends that this processor lacks; install libsimde-dev")
    return [build_driver(tmp_path_factory.mktemp("simde") / "driver", "-DESE_SIMDE")]


@pytest.fixture(scope="session")
def qemu_command(tmp_path_factory):
    compiler, emulator = "aarch64-linux-gnu-gcc", "qemu-aarch64"
    if not (shutil.which(compiler) and shutil.which(emulator)):
        give_up(
            "QEMU runs the NEON back end; install gcc-aarch64-linux-gnu, libc6-dev-arm64-cross, qemu-user"
        )
    program = build_driver(tmp_path_factory.mktemp("qemu") / "driver", "-static", compiler=compiler)
    return [emulator, "-cpu", "cortex-a72", program]


@pytest.fixture(params=NATIVE + EMULATED)
def engine(request):
    if request.param in NATIVE:
        previous = _kernels.backend()
        _kernels.use_backend(request.param)
        yield Extension()
        _kernels.use_backend(previous)
    else:
        emulator, backend = request.param.split("-")
        yield Driver(request.getfixturevalue(f"{emulator}_command"), backend, MOST_SHAPES.get(emulator))


def noise(length, label):
    return random.Random(f"{label} {length}").randbytes(length)


def operands(a_len, b_len):
    return noise(a_len, "a"), noise(b_len, "b")


def around(*lengths):
    return [length + step for length in lengths for step in (-1, 0, 1)]


def assert_same(actual, expected, case):
    """Names the first wrong byte, where pytest would compare megabytes line by line."""
    assert len(actual) == len(expected), case
    if actual != expected:
        wrong = reference.from_bytes(actual) ^ reference.from_bytes(expected)
        pytest.fail(f"{case}: byte {((wrong & -wrong).bit_length() - 1) // 8} of {len(actual)} is wrong")


def residue(p):
    """p mod RESIDUE_MODULUS in linear time: fold the upper half down, again and again."""
    powers = [0b10]  # x^(2^i)
    while 1 << len(powers) < p.bit_length():
        powers.append(reference.remainder(reference.times(powers[-1], powers[-1]), RESIDUE_MODULUS))
    for i in range(len(powers) - 1, 6, -1):
        while high := p >> (1 << i):
            p ^= high << (1 << i) ^ reference.times(high, powers[i])
    return reference.remainder(p, RESIDUE_MODULUS)


@cache
def true_product(a_len, b_len):
    """The reference's product of `operands`, or if that is too slow, one proved by its residue."""
    a, b = operands(a_len, b_len)
    if a_len * b_len <= 4 * KIB * 4 * KIB:
        return reference.multiply(a, b)
    product = _kernels.multiply(a, b)
    a_residue, b_residue, product_residue = (residue(reference.from_bytes(p)) for p in (a, b, product))
    assert product_residue == residue(reference.times(a_residue, b_residue)), (a_len, b_len)
    return product


def check_products(engine, shapes, **options):
    if engine.most_shapes and len(shapes) > engine.most_shapes:
        shapes = random.Random(str(options)).sample(shapes, engine.most_shapes)
    for shape in shapes:
        assert_same(engine.multiply(*operands(*shape), **options), true_product(*shape), (shape, options))


def as_poly(data):
    return galois.Poly(reference.from_bytes(data))


def test_residue_agrees_with_long_division():
    for length in (0, 1, 16, 17, 100, 1024, 3001):
        p = reference.from_bytes(noise(length, "p"))
        assert residue(p) == reference.remainder(p, RESIDUE_MODULUS)


@pytest.mark.parametrize("method", METHODS)
def test_products_agree_with_galois(engine, method):
    for shape in [(1, 1), (8, 8), (33, 7), (100, 257), (1000, 300)]:
        a, b = operands(*shape)
        assert as_poly(engine.multiply(a, b, method)) == as_poly(a) * as_poly(b), shape


@pytest.mark.parametrize("method", METHODS)
def test_products_around_words_and_vectors(engine, method):
    lengths = [1, 2, *around(8, 16, 32, 64, 128)]
    check_products(engine, [(a, b) for a in lengths for b in lengths], method=method)


@pytest.mark.parametrize("method", METHODS)
def test_products_around_powers_of_two(engine, method):
    shapes = []
    for size in (1 << power for power in range(8, 15)):
        balanced = [(length, length) for length in around(size)]
        filling = [(length - size // 8, size // 8) for length in around(size)]
        blocks = [(3 * size + 5, length) for length in around(size)]
        streams = [(length, short) for length in around(size) for short in (3, 32)]
        shapes += balanced + filling + blocks + streams
    check_products(engine, shapes, method=method)


@pytest.mark.parametrize("method", METHODS)
def test_products_of_random_shapes(engine, method):
    rng = random.Random(1)
    shapes = [(int(2 ** rng.uniform(0, 15)), int(2 ** rng.uniform(0, 13))) for _ in range(60)]
    check_products(engine, shapes, method=method)


@pytest.mark.parametrize("long", [None, 200_000], ids=["balanced", "unbalanced"])
def test_products_where_the_method_changes(engine, long):
    def method(short):
        return _kernels.method_for(long or short, short)

    changes = [
        bisect_left(range(high), True, low, key=lambda short, low=low: method(short) != method(low))
        for low, high in pairwise(1 << power for power in range(18))
        if method(low) != method(high)
    ]
    assert changes
    check_products(engine, [(long or short, short) for short in around(*changes)])


@pytest.mark.parametrize("method", METHODS)
def test_empty_zero_and_full_operands(engine, method):
    for length in (0, 1, 64, 1000):
        full = b"\xff" * length
        for a, b in [(full, b""), (b"", full), (full, bytes(70)), (full, b"\x01"), (full, full)]:
            assert engine.multiply(a, b, method) == reference.multiply(a, b), (len(a), len(b))


@pytest.mark.parametrize("method", METHODS)
def test_unaligned_buffers(engine, method):
    for offset in (1, 3, 7, 8, 17, 33, 63):
        check_products(engine, [(5, 3), (1001, 32), (777, 300), (9000, 4099)], method=method, offset=offset)


@pytest.mark.parametrize("threads", [2, 3, 8, 48])
def test_thread_counts(engine, threads):
    check_products(engine, [(1, 1), (100, 9), (5 * MIB + 3, 33)], method="schoolbook", threads=threads)
    check_products(engine, [(100, 9), (MIB + 3, 1001)], method="karatsuba", threads=threads)
    many_blocks, one_block = (MIB + 3, 20_001), (MIB // 2 - 1, MIB // 2)
    check_products(engine, [(100, 9), many_blocks, one_block], method="fft", threads=threads)


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_products_that_outgrow_their_last_transform(engine, threads):
    """Whole blocks and a little more, which the planner adds to the last block as its excess."""
    shapes = [
        (blocks * (transform - key_len) + excess, key_len)
        for transform, key_len, blocks, excess in [
            (8 * KIB, 4 * KIB + 1, 1, 3),
            (64 * KIB, 36 * KIB, 1, 9001),
            (128 * KIB, 40 * KIB + 1, 3, 777),
            (512 * KIB, 200 * KIB + 3, 2, 20_001),
            (512 * KIB, 272 * KIB, 1, 70_001),
        ]
    ]
    check_products(engine, shapes, method="fft", threads=threads)


@pytest.mark.parametrize(
    "shape",
    [
        *[(length, 64 * KIB) for length in around(64 * KIB)],  # a transform of 2^20 bits
        *[(length, MIB) for length in around(MIB)],  # 2^24 bits
        (5_000_000, 380_000),
        (3 * MIB + 1, 2 * MIB + 77),
    ],
    ids=str,
)
def test_large_products(engine, shape):
    check_products(engine, [shape], threads=2, offset=1)


def test_large_product_with_a_sparse_operand(engine):
    a, b = noise(2 * MIB + 5, "a"), bytearray(300_001)
    for bit in (0, 63, 64, 1 << 16, (1 << 20) - 1, 1_234_567, 8 * len(b) - 1):
        b[bit // 8] |= 1 << bit % 8
    assert_same(engine.multiply(a, bytes(b), threads=2), reference.multiply(a, b), "sparse")


# The kernels reduce by any member of the family, so these put each term on and off the borders of words.
MODULI = [(2, 1), (3, 2), (31, 1), (31, 2), (32, 1), (63, 62), (64, 63), (65, 64), (128, 64), (513, 7)]
MODULI += [(1000, 1), (1000, 999), (4096, 512), (28_431, 8748)]


def test_reduction_agrees_with_galois(engine):
    for b, c in MODULI[:-1]:
        p = noise((2 * b + c) // 3 + 1, "p")
        assert as_poly(engine.reduce(p, b, c)) == as_poly(p) % galois.Poly(reference.pentanomial(b, c))


@pytest.mark.parametrize(("b", "c"), MODULI)
def test_reduction_of_any_length(engine, b, c):
    size = (2 * b + c + 7) // 8
    for offset, length in enumerate([0, 1, *around(size, size + 8, 2 * size), 5 * size + 100]):
        for p in (noise(length, "p"), b"\xff" * length):
            assert_same(engine.reduce(p, b, c, offset), reference.reduce(p, b, c), length)


def test_reduction_that_threads_share(engine):
    b, c = 17 * MIB + 3, 5 * MIB + 2
    p = noise((4 * b + 2 * c) // 8, "p")
    assert_same(engine.reduce(p, b, c), reference.reduce(p, b, c), (b, c))


@cache
def pad_case(data_len, key_len, b, c):
    arguments = noise(data_len, "data"), noise(key_len, "key"), noise((2 * b + c + 7) // 8, "public"), b, c
    return arguments, reference.public_string(*arguments)


@pytest.mark.parametrize(("b", "c"), MODULI[1:])
def test_pads(engine, b, c):
    size = (2 * b + c) // 8
    for data_len in {1, size // 2 + 1, size}:
        for offset, key_len in enumerate(sorted({1, 8, 32, 33, size // 8 + 1, size, size + 9})):
            arguments, expected = pad_case(data_len, key_len, b, c)
            assert_same(engine.public_string(*arguments, offset=offset), expected, (data_len, key_len))


@cache
def large_pad_case(data_len, key_len):
    field = Field.at_least(8 * data_len)
    b, c = field.b * field.stretch, field.c * field.stretch
    public, key = operands(field.byte_length, key_len)
    # Take the bits of `public` at and above the degree back out of the proved product.
    ignored = reference.from_bytes(public) >> field.degree
    product = reference.from_bytes(true_product(len(public), key_len))
    product ^= reference.times(ignored, reference.from_bytes(key)) << field.degree
    pad = reference.reduce(product.to_bytes(len(public) + key_len, "little"), b, c)[:data_len]
    data = noise(data_len, "data")
    expected = reference.from_bytes(data) ^ reference.from_bytes(pad)
    return (data, key, public, b, c), expected.to_bytes(data_len, "little")


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("key_len", [32, 1000, MIB // 8 + 32, MIB - 1])
def test_large_pads(engine, key_len, threads):
    arguments, expected = large_pad_case(MIB + 1, key_len)
    assert_same(engine.public_string(*arguments, threads=threads, offset=3), expected, key_len)


def powering_arguments(data_len, degree):
    c = degree // 16 * 2 + 2 - degree % 2
    size = (degree + 7) // 8
    return noise(data_len, "data"), noise(size, "x"), noise(size, "y"), (degree - c) // 2, c


@cache
def true_powering(data_len, degree):
    return reference.small_bias(*powering_arguments(data_len, degree))


def check_powering(engine, data_len, degree, **options):
    actual = engine.small_bias(*powering_arguments(data_len, degree), **options)
    assert_same(actual, true_powering(data_len, degree), (data_len, degree, options))


@pytest.mark.parametrize("method", ["auto", "karatsuba", "fft"])
def test_small_bias_around_bytes_and_words(engine, method):
    degrees = [8, 9, 15, *around(64, 128, 256, 264, 320, 512, 1024), 777, 2051, 4096]
    cases = [
        (data_len, degree)
        for degree in degrees
        for data_len in (0, degree // 8, degree // 8 + 1, 8 * (degree // 8), 37 * (degree // 8) - 1)
    ]
    for number, case in enumerate(random.Random(method).sample(cases, engine.most_shapes or len(cases))):
        check_powering(engine, *case, method=method, offset=number % 9)


@pytest.mark.parametrize("method", ["karatsuba", "fft"])
@pytest.mark.parametrize("degree", [2**15 - 1, 2**15, 2**15 + 1, 2**15 + 3001, 2**15 + 5000])
def test_small_bias_around_a_full_transform(engine, method, degree):
    """A product just over 2^16 bits has an excess, and one far over takes the next transform."""
    check_powering(engine, 6 * (degree // 8) + 5, degree, method=method, offset=1)


@pytest.mark.parametrize("method", ["karatsuba", "fft"])
def test_small_bias_in_spans(engine, method):
    degree = {"karatsuba": 1027, "fft": 8005}[method]
    check_powering(engine, 3 * 256 * KIB + 11, degree, method=method, threads=3)


@cache
def large_powering(data_len, degree):
    """Too long for the reference's product, so each product is proved by its residue."""
    data, x, block, b, c = powering_arguments(data_len, degree)
    x, block = ((reference.from_bytes(p) % (1 << degree)).to_bytes(len(p), "little") for p in (x, block))
    x_residue, pad = residue(reference.from_bytes(x)), block[: degree // 8]
    while len(pad) < data_len:
        product = _kernels.multiply(block, x)
        expected = residue(reference.times(residue(reference.from_bytes(block)), x_residue))
        assert residue(reference.from_bytes(product)) == expected
        block = reference.reduce(product, b, c)
        pad += block[: degree // 8]
    return (reference.from_bytes(data) ^ reference.from_bytes(pad[:data_len])).to_bytes(data_len, "little")


@pytest.mark.parametrize("threads", [1, 3])
def test_small_bias_in_a_transform_that_threads_share(engine, threads):
    case = 3 * MIB + MIB // 2, 2**22 + 100_003
    assert_same(engine.small_bias(*powering_arguments(*case), threads=threads), large_powering(*case), case)
