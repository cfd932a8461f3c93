"""PIPO against its published vectors, and against a model that looks its S-box up one column at a time."""

import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from companions import pipo
from engines import give_up


def little(number):
    return bytes.fromhex(number)[::-1]


PLAINTEXT = little("098552F61E270026")
KEY = "6DC416DD779428D2 7E1D20AD2E152297"
VECTORS = {
    16: (little(KEY), little("6B6B2981AD5D0327")),
    32: (little("009A3AA476A96DB5 54A7120626D15633" + KEY), little("816DAE6FB6523889")),
}
each_key = pytest.mark.parametrize("key_len", VECTORS)
each_form = pytest.mark.parametrize("form", pipo.FORMS)


def substitute(column):
    a, b, c, d, e, f, g, h = (column >> i & 1 for i in range(8))
    f ^= g & h
    e ^= d & f
    h, g = h ^ e, g ^ d
    d ^= e | f
    f ^= h
    e ^= f & g
    c ^= a & b
    a ^= b | c
    b ^= a | c
    c ^= 1
    h, d, e = h ^ b, d ^ c, e ^ a
    u = g ^ (h & f)
    p, q, v = h ^ u, d ^ f, u ^ (d | e)
    bits = h, a ^ q, c ^ p, v, f ^ (v | e), e, d, b ^ e ^ (p & q)
    return sum(bit << 8 * row for row, bit in enumerate(bits))


COLUMN = 0x0101010101010101
S_BOX = {sum((x >> row & 1) << 8 * row for row in range(8)): substitute(x) for x in range(256)}


def model(data, key):
    words = [int.from_bytes(key[i : i + 8], "little") for i in range(0, len(key), 8)]
    out = b""
    for at in range(0, len(data), 8):
        state = int.from_bytes(data[at : at + 8], "little") ^ words[0]
        for i in range(1, {16: 13, 32: 17}[len(key)] + 1):
            rows = sum(S_BOX[state >> j & COLUMN] << j for j in range(8)).to_bytes(8, "little")
            turned = [
                row * 257 << n >> 8 & 255 for row, n in zip(rows, (0, 7, 4, 3, 6, 5, 1, 2), strict=True)
            ]
            state = int.from_bytes(turned, "little") ^ words[i % len(words)] ^ i
        out += state.to_bytes(8, "little")
    return out


@each_key
@each_form
def test_published_vectors(key_len, form):
    key, ciphertext = VECTORS[key_len]
    assert pipo.blocks(PLAINTEXT, key, form) == model(PLAINTEXT, key) == ciphertext
    assert pipo.blocks(ciphertext, key, form, inverse=True) == PLAINTEXT


@each_key
@each_form
def test_any_number_of_blocks(key_len, form):
    rng = random.Random(key_len)
    key, data = rng.randbytes(key_len), rng.randbytes(8 * 260)
    expected = model(data, key)
    for end in range(0, len(data) + 1, 8):
        assert pipo.blocks(data[:end], key, form) == expected[:end]
        assert pipo.blocks(expected[:end], key, form, inverse=True) == data[:end]


@each_key
@pytest.mark.parametrize("first", [0, 2**32 - 5, 2**64 - 70])
def test_counter_mode_carries_and_wraps(key_len, first):
    rng = random.Random(first)
    key, data = rng.randbytes(key_len), rng.randbytes(8 * 140)
    counters = b"".join(((first + i) % 2**64).to_bytes(8, "little") for i in range(140))
    expected = bytes(a ^ b for a, b in zip(data, model(counters, key), strict=True))
    for end in range(len(data) + 1):
        assert pipo.counter_mode(data[:end], key, counters[:8]) == expected[:end]


def test_the_compared_cipher_counts_from_zero():
    cipher = pipo.cipher()
    key = bytes(range(cipher.key_bytes(5)))
    assert cipher.encrypt(bytes(5), key) == model(bytes(8), key)[:5]


def test_a_part_of_a_block_is_refused():
    with pytest.raises(ValueError, match="whole blocks"):
        pipo.blocks(bytes(9), bytes(16))


def test_neon(tmp_path):
    compiler, emulator, driver = "aarch64-linux-gnu-gcc", "qemu-aarch64", tmp_path / "driver"
    if not (shutil.which(compiler) and shutil.which(emulator)):
        give_up("QEMU runs PIPO on NEON; install gcc-aarch64-linux-gnu, libc6-dev-arm64-cross, qemu-user")
    source = Path(__file__).with_name("pipo_driver.c")
    subprocess.run([compiler, "-O2", "-static", "-save-temps=obj", source, "-o", driver], check=True)
    assert "zip1" in next(tmp_path.glob("*.s")).read_text()
    for key, ciphertext in VECTORS.values():
        data, first = PLAINTEXT + ciphertext + random.Random(0).randbytes(8 * 99), little("FFFFFFFFFFFFFFF0")
        command = [emulator, "-cpu", "cortex-a72", driver, str(len(key))]
        actual = subprocess.check_output(command, input=key + first + data)
        both_ways = model(data, key) + pipo.blocks(data, key, "reference", inverse=True)
        assert actual == both_ways * len(pipo.FORMS) + pipo.counter_mode(data[:-3], key, first)


@each_key
def test_files_start_at_a_fresh_counter(key_len):
    key = VECTORS[key_len][0]
    for data in (b"", b"a short file"):
        one, other = pipo.encrypt(data, key), pipo.encrypt(data, key)
        assert one != other
        assert pipo.decrypt(one, key) == pipo.decrypt(other, key) == data


def test_bad_keys_and_cut_files_are_refused():
    with pytest.raises(ValueError, match="16 or 32 raw bytes, not 17"):
        pipo.encrypt(b"data", bytes(17))
    with pytest.raises(ValueError, match="shorter than"):
        pipo.decrypt(bytes(7), bytes(16))


def test_command(tmp_path):
    key, data = VECTORS[32][0], random.Random(0).randbytes(1001)
    (tmp_path / "key").write_bytes(key)
    (tmp_path / "sealed").write_bytes(pipo.encrypt(data, key))
    command = [sys.executable, "-m", "companions.pipo", "decrypt", "sealed", "opened", "--key", "key"]
    environment = os.environ | {"PYTHONPATH": str(Path(pipo.__file__).parents[1])}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, check=True)
    assert b"study only" in done.stderr
    assert (tmp_path / "opened").read_bytes() == data
