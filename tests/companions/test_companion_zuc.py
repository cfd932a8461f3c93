import random
import shutil
import threading
from io import BytesIO
from types import SimpleNamespace

import gmalg
import pytest
from click.testing import CliRunner
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.hashes import SHA256

from companions import zuc_rsa, zuc_video
from companions.zuc import xor_keystream
from companions.zuc_packets import receive, send, split
from engines import give_up

PIECES = split(random.Random(0).randbytes(500), 50)


@pytest.fixture(scope="module")
def identity():
    return rsa.generate_private_key(65537, 3072)


@pytest.fixture
def packets(identity):
    return list(send(PIECES, identity.public_key(), period=4, lead=2))


def oracle(data, key, iv):
    generator = gmalg.ZUC(key, iv)
    keystream = b"".join(generator.generate() for _ in range(0, len(data), 4))
    return bytes(a ^ b for a, b in zip(data, keystream, strict=False))


@pytest.mark.parametrize(
    ("key", "iv", "words"),
    [
        ("00" * 16, "00" * 16, {1: "27bede74", 2: "018082da"}),
        ("ff" * 16, "ff" * 16, {1: "0657cfa0", 2: "7096398b"}),
        (
            "3d4c4be96a82fdaeb58f641db17b455b",
            "84319aa8de6915ca1f6bda6bfbd8c766",
            {1: "14f1c272", 2: "3279c419"},
        ),
        (
            "4d320bfad4c285bfd6b8bd00f39d8b41",
            "52959daba0bf176ece2dc315049eb574",
            {1: "ed4400e7", 2: "0633e5c5", 2000: "7a574cdb"},
        ),
    ],
)
def test_published_vectors(key, iv, words):
    keystream = xor_keystream(bytes(8000), bytes.fromhex(key), bytes.fromhex(iv))
    assert {n: keystream[4 * n - 4 : 4 * n].hex() for n in words} == words


def test_agrees_with_gmalg_at_every_length_around_a_block():
    draw = random.Random(1).randbytes
    for length in [*range(132), 5000]:
        data, key, iv = draw(length), draw(16), draw(16)
        assert xor_keystream(data, key, iv) == oracle(data, key, iv)
    assert zuc_rsa.cipher().encrypt(data, key) == oracle(data, key, bytes(16))


def test_a_short_key_is_refused():
    with pytest.raises(ValueError, match="16 bytes"):
        xor_keystream(b"", bytes(15), bytes(16))


def test_packets_carry_a_wrapped_key_only_ahead_of_a_change(identity, packets):
    assert [packet[0] for packet in packets] == [3, 0, 1, 0, 2, 0, 1, 0, 2, 0, 4]
    assert [len(packet) for packet in packets[:-1]] == [55 + 384 * (n in (0, 2, 6)) for n in range(10)]
    oaep = padding.OAEP(padding.MGF1(SHA256()), SHA256(), None)
    keys = [identity.decrypt(packets[n][5:389], oaep) for n in (0, 2, 6)]
    assert len(set(keys)) == 3
    for n, piece in enumerate(PIECES):
        assert oracle(packets[n][-50:], keys[n // 4], n.to_bytes(16)) == piece


def test_the_current_key_decrypts_while_the_next_is_unwrapped(identity, packets):
    may_finish = threading.Event()

    def decrypt(wrapped, scheme):
        assert wrapped in packets[0] or may_finish.wait(10)
        return identity.decrypt(wrapped, scheme)

    received = receive(BytesIO(b"".join(packets)), SimpleNamespace(decrypt=decrypt))
    assert [next(received).video for _ in range(4)] == PIECES[:4]
    may_finish.set()
    assert [packet.video for packet in received] == PIECES[4:]


@pytest.mark.parametrize(("lost", "cause"), [(0, "signals"), (2, "signals"), (4, "signals"), (10, "cut")])
def test_a_lost_signal_is_refused(identity, packets, lost, cause):
    del packets[lost]
    with pytest.raises(ValueError, match=cause):
        list(receive(BytesIO(b"".join(packets)), identity))


def test_weak_and_wrong_rsa_keys_are_refused(packets):
    weak = rsa.generate_private_key(65537, 2048)
    with pytest.raises(ValueError, match="3072"):
        next(send(PIECES, weak.public_key()))
    with pytest.raises(ValueError, match="wrong RSA key"):
        next(receive(BytesIO(b"".join(packets)), weak))


def test_a_clip_crosses_a_socket_and_decodes_to_the_same_frames(identity):
    if not shutil.which("ffmpeg"):
        give_up("the H.264 clip needs ffmpeg; install it")
    clip = zuc_video.make_clip(0.4)
    received = [arrival.packet for arrival in zuc_video.play(clip, 0, identity, period=8, lead=4)]
    frames = zuc_video.frame_hashes(b"".join(packet.video for packet in received))
    assert frames == zuc_video.frame_hashes(clip)
    assert len(set(frames)) == 10
    assert sum(packet.changed_key for packet in received) > 3


@pytest.mark.parametrize("length", [0, 3000])
def test_command(identity, tmp_path, monkeypatch, length):
    monkeypatch.chdir(tmp_path)
    private = identity.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    public = identity.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)
    data = random.Random(2).randbytes(length)
    for name, content in {"private": private, "public": public.replace(b"\n", b"\r\n"), "in": data}.items():
        (tmp_path / name).write_bytes(content)

    def run(line):
        return CliRunner().invoke(zuc_rsa.command, line).output

    assert "study only" in run("encrypt in sealed --key public")
    assert "must be RSA" in run("decrypt sealed out --key in")
    assert "private one" in run("decrypt sealed out --key public")
    run("decrypt sealed out --key private")
    assert (tmp_path / "out").read_bytes() == data
