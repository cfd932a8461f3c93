"""The Tinkerbell cipher against its paper's printed state and its paper's loop."""

import random
import shutil
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from companions import tinkerbell
from companions.tinkerbell_map import KEY_BYTES, START, crypt, dynamic_keys, key_stream, orbit
from companions.tinkerbell_mpi import crypt_in_parallel
from companions.tinkerbell_paper import PAPER_PROFILE, crypt_as_published, profile
from engines import give_up

KEY, DATA = random.Random(0).randbytes(KEY_BYTES), random.Random(1).randbytes(9001)


def test_the_printed_state():
    *_, x, y = orbit(START, 2500)
    assert str(x).startswith("-0.5044175778616422926572575875229294547046448096553074629030668113991951")
    assert str(y).startswith("-0.3460286548462436652145266889485621403916728515023067284157645131661259")


def test_the_printed_dynamic_key():
    x = Decimal("-0.50441757786164229265725758752292945470464480965530")
    y = Decimal("-0.34602865484624366521452668894856214039167285150230")
    assert dynamic_keys(bytes(KEY_BYTES), 1) == [(x, y)]


def test_key_stream_against_exact_fractions():
    states = [*orbit(START, 1000), *map(Decimal, ["0", "2545e-99", "2555e-99", "-2555e-99", "5095e-99"])]
    assert list(key_stream(states)) == [abs(round(Fraction(state) * 10**98)) % 255 for state in states]


@pytest.mark.parametrize(("size", "strips"), [(0, 1), (1, 2), (2048, 1), (2049, 1), (9001, 4)])
def test_same_ciphertext_as_the_papers_loop(size, strips):
    ciphertext = crypt(DATA[:size], KEY, strips)
    assert ciphertext == crypt_as_published(DATA[:size], KEY, strips)
    assert crypt(ciphertext, KEY, strips) == DATA[:size]


@pytest.mark.parametrize("index", [0, 31, 32, 63])
def test_one_key_bit_changes_nearly_every_byte(index):
    other = bytearray(KEY)
    other[index] ^= 1
    streams = (crypt(bytes(1000), key, 1) for key in (KEY, bytes(other)))
    assert sum(a != b for a, b in zip(*streams, strict=True)) > 980


@pytest.mark.parametrize("key", [b"\xff" * 64, b"\xff" * 32 + bytes(32), bytes(32) + b"\xff" * 32])
def test_extreme_keys_stay_on_the_attractor(key):
    assert all(abs(x) < 1.3 and abs(y) < 1.6 for x, y in dynamic_keys(key, 2))


def test_profile_covers_the_listing():
    shares = profile(DATA[:2000], START)
    assert shares.keys() == PAPER_PROFILE.keys()
    assert all(shares.values())


@pytest.mark.parametrize("processes", [2, 3])
def test_mpi_gives_the_serial_ciphertext(processes):
    if not shutil.which("mpiexec"):
        give_up("the parallel Tinkerbell cipher needs MPI; install openmpi-bin")
    assert crypt_in_parallel(DATA, KEY, processes).output == crypt(DATA, KEY)


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "key").write_bytes(KEY)
    return lambda line: CliRunner().invoke(tinkerbell.command(), ["--key", "key", *line.split()])


@pytest.mark.parametrize("shape", [(9, 7, 3), (9, 7, 4), (9, 3)])
def test_an_image_comes_back_exactly(command, shape):
    pixels = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    Image.fromarray(pixels).save("plain.png")
    assert command("encrypt plain.png secret.png --image").exit_code == 0
    assert command("decrypt secret.png back.png --image").exit_code == 0
    with Image.open("secret.png") as secret, Image.open("back.png") as back:
        assert secret.tobytes() == tinkerbell.cipher().encrypt(pixels.tobytes(), KEY)
        assert np.array_equal(back, pixels)


@pytest.mark.parametrize(("options", "cause"), [("--image", "not a whole PNG"), ("--key data", "needs 64")])
def test_bad_input_is_named(command, tmp_path, options, cause):
    (tmp_path / "data").write_bytes(DATA)
    result = command(f"encrypt data out {options}")
    assert result.exit_code == 1
    assert cause in result.stderr
    assert not (tmp_path / "out").exists()
